"""The stacks beneath verdicts, warnings and reports, and that taking them changes nothing."""
import os
import re
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from support.cluster import wait_until
from support.faults import verdict_of
from support.jobs import run, status_field
from support.needs import SOURCE_DIR, need, need_program

NO_CORE = ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh"]
WRAPPER = ["sh", "-c", 'ulimit -c 0; "$@"; exit $?', "sh"]
PYTHON_RANK = """
import ctypes, sys, time, ringrun
def culprit():
    if sys.argv[1] == "crash": ctypes.string_at(0)
    time.sleep(600)
culprit.__code__ = culprit.__code__.replace(co_name="odd\\x1b[2J")
def train(world):
    culprit() if world.rank == 2 else world.barrier()
with ringrun.Runtime() as runtime:
    print("joined")
    train(runtime.world)
"""
COLLECTING_RANK = """
import ctypes, gc, os, signal, sys, threading, ringrun
def place(): return os.getpid(), threading.get_ident()
gc.callbacks.append(lambda *_, home=place(): place() == home or os.write(1, b"collected astray"))
def descend(depth):
    if depth > 0: return descend(depth - 1)
    gc.set_threshold(1)
    if sys.argv[1] == "crash": ctypes.string_at(0)
    print("ready")
    signal.pause()
    print("collector is on:", gc.isenabled())
signal.signal(signal.SIGUSR1, lambda *_: None)
with ringrun.Runtime():
    descend(8)
"""


def at(function, words):
    """The frame of `function` at the one line of the program that has these words."""
    lines = Path(__file__).with_name("puzzling_rank.c").read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if words in line]
    return f"{function} at puzzling_rank.c:{number}"


def stack_in(text, ranks):
    found = re.search(rf"\n  stack of {ranks}:((?:\n    .*)+)", text)
    assert found, text
    return [line.strip() for line in found[1].splitlines()[1:]]


def functions_in(text, ranks):
    return [frame.split()[0] for frame in stack_in(text, ranks)]


def report_of(job, is_wanted=lambda report: True):
    """Asks where the ranks are, until it likes the answer."""
    def ask():
        before = job.stderr
        job.process.send_signal(signal.SIGQUIT)
        job.await_text(before + "ringrun: notice: where the ranks are:")
        report = job.stderr[len(before):]
        return is_wanted(report) and report
    return wait_until(ask, "the report")


@pytest.mark.parametrize("wrapper", [NO_CORE, WRAPPER], ids=["directly", "beneath a wrapper"])
def test_a_crash_is_shown_at_the_fault(ringrun, puzzling_rank, wrapper):
    done = run(ringrun, "-np", 2, *wrapper, puzzling_rank, "crash")
    assert done.returncode == 128 + signal.SIGSEGV
    assert stack_in(verdict_of(done), "rank 1") == [
        at("store_one", "/* the fault"), at("crash", "the call of the fault"),
        at("be_the_culprit", "crash(NULL);"), at("main", "be_the_culprit();")]


@pytest.mark.parametrize("kind, number, functions", [
    ("abort", signal.SIGABRT, r"(\w+ )*abort crash be_the_culprit main"),
    ("thread", signal.SIGSEGV, r"store_one crash"),
    ("jump", signal.SIGSEGV, r"0x0 crash be_the_culprit main"),
    ("overflow", signal.SIGSEGV, r"(recurse ){14}\(\d+ (recurse ){4}\(no"),
])
def test_other_crashes(ringrun, puzzling_rank, kind, number, functions):
    done = run(ringrun, "-np", 1, *NO_CORE, puzzling_rank, "crash", kind)
    assert done.returncode == 128 + number
    assert re.fullmatch(functions, " ".join(functions_in(verdict_of(done), "rank 0"))), done.stderr


def test_a_programs_own_handler_stays(ringrun, puzzling_rank):
    done = run(ringrun, "-np", 1, puzzling_rank, "own-handler")
    assert done.returncode == 30 + signal.SIGSEGV and "stack" not in done.stderr


def test_a_core_dump_still_shows_the_fault(ringrun, puzzling_rank, tmp_path):
    if not re.fullmatch(r"[^|/]+", Path("/proc/sys/kernel/core_pattern").read_text()):
        pytest.skip("this kernel writes no core dumps to the working folder")
    run(ringrun, "-np", 1, "sh", "-c", "ulimit -c 2048; exec $0 crash", puzzling_rank, cwd=tmp_path)
    [core] = tmp_path.iterdir()
    notes = core.read_bytes()
    _, code, _, address = struct.unpack_from("iiiQ", notes, notes.index(b"IGISCORE") + 16)
    assert (code, address) == (1, 0)  # SEGV_MAPERR, and not a signal that the process sent itself


@pytest.mark.parametrize("case, functions", [
    ("sleeps", ["take_a_nap", "be_the_culprit", "main"]),
    ("stops", ["be_the_culprit", "main"]),
    ("busy", ["compute", "be_the_culprit", "main"])])
def test_a_late_or_stopped_rank_is_shown(ringrun, puzzling_rank, case, functions):
    done = run(ringrun, "-np", 2, "--stall-timeout", 2, *WRAPPER, puzzling_rank, case)
    assert functions_in(verdict_of(done), "rank 1")[-len(functions):] == functions


def test_a_stopped_rank_stays_stopped_and_then_goes_on(start, ringrun, puzzling_rank):
    job = start(ringrun, "-np", 1, "sh", "-c", 'echo ": pid $$"; exec $0 stops', puzzling_rank)
    job.await_text("is stopped by SIGSTOP")
    assert "be_the_culprit" in functions_in(job.stderr, "rank 0")
    wait_until(lambda: status_field(job.culprit_pid(), "State") == "T", "the rank to be let go")
    assert "ready" not in job.stdout
    os.kill(job.culprit_pid(), signal.SIGCONT)
    job.await_text("is ready")


def test_reports_group_the_ranks_and_hide_the_librarys_frames(start, ringrun, puzzling_rank):
    job = start(ringrun, "-np", 4, puzzling_rank, "sleeps")
    job.await_text("is ready")
    report = report_of(job, lambda report: "ranks 0-2 have waited" in report)
    assert functions_in(report, "ranks 0-2") == ["MPI_Barrier", "main"]
    assert report.index("stack of rank 3") < report.index("stack of ranks 0-2")


def test_a_time_limit_shows_programs_that_never_join(ringrun):
    done = run(ringrun, "-np", 2, "--timeout", 1, "sh", "-c", "sleep 60; true")
    assert "nanosleep" in " ".join(stack_in(verdict_of(done), "ranks 0-1"))


def test_a_limit_on_file_sizes_does_not_kill_the_daemon(ringrun):
    done = run("sh", "-c", 'ulimit -f 2; exec "$0" -np 4 --timeout 1 sleep 60', ringrun)
    assert done.returncode == 124 and "no stack of ranks 0-3 (" in verdict_of(done)


def test_no_system_call_is_cut_short(start, ringrun, puzzling_rank):
    job = start(ringrun, "-np", 4, puzzling_rank, "fragile")
    wait_until(lambda: job.stdout.count("ready") == 4, "the ranks")
    assert "make_fragile_call" in functions_in(report_of(job), "rank 0")
    assert job.wait().returncode == 0, job.stderr


def test_a_debugger_is_left_in_place(start, ringrun, puzzling_rank):
    job = start(ringrun, "-np", 1, puzzling_rank, "sleeps")
    pid = job.culprit_pid()
    strace = need_program("strace")
    with subprocess.Popen([strace, "-qq", "-o", os.devnull, "-p", str(pid)]) as tracer:
        try:
            wait_until(lambda: status_field(pid, "TracerPid") != "0" or tracer.poll(), "strace")
            need(tracer.poll() is None, "strace may not attach here")
            # Attaching interrupts the sleep, and a traced thread has no stack until it resumes.
            report = report_of(job, lambda text: "no stack" not in text)
            assert "nanosleep" in " ".join(stack_in(report, "rank 0"))
            assert status_field(pid, "TracerPid") == str(tracer.pid)
        finally:
            tracer.terminate()


def test_a_process_that_forbids_ptrace_gets_a_reason(ringrun):
    script = "import ctypes, time; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); time.sleep(60)"
    no_privilege = [need_program("setpriv"), "--bounding-set=-sys_ptrace"] * (os.geteuid() == 0)
    done = run(*no_privilege, ringrun, "-np", 1, "--timeout", 2, sys.executable, "-S", "-c", script)
    assert "\n  no stack of rank 0 (ptrace is not allowed: " in verdict_of(done)


@pytest.fixture
def start_python(start, ringrun, build_dir, tmp_path):
    def start_ranks(ranks, source, fault):
        (tmp_path / "train.py").write_text(source)
        return start("env", f"PYTHONPATH={SOURCE_DIR}/bindings/python",
                     f"RINGRUN_LIBRARY={build_dir}/lib/libringrun.so", ringrun, "-np", ranks,
                     *NO_CORE, sys.executable, "-B", tmp_path / "train.py", fault)
    return start_ranks


@pytest.mark.parametrize("fault", ["crash", "late"])
def test_asking_python_collects_no_garbage(start_python, fault):
    job = start_python(1, COLLECTING_RANK, fault)
    if fault == "late":
        job.await_text("ready")
        report_of(job, lambda report: "descend at train.py:10" in report)
        job.process.send_signal(signal.SIGUSR1)
        job.await_text("collector is on: True")
    assert "descend at train.py" in job.wait().stderr and "astray" not in job.stdout


@pytest.mark.parametrize("fault", ["crash", "late"])
def test_a_python_program_shows_pythons_frames(start_python, fault):
    job = start_python(3, PYTHON_RANK, fault)
    if fault == "late":
        job.await_text("joined")
    text = verdict_of(job.wait()) if fault == "crash" else report_of(
        job, lambda report: "ranks 0-1 have waited" in report and "train.py:5" in report)
    assert stack_in(text, "rank 2")[-3:] == [
        rf"odd\x1b[2J at train.py:{4 if fault == 'crash' else 5}", "train at train.py:8",
        "<module> at train.py:11"]
    if fault == "late":
        assert stack_in(text, "ranks 0-1")[-2:] == stack_in(text, "rank 2")[-2:]
