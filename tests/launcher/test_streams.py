"""Standard input, output and error."""
import collections
import contextlib
import hashlib
import os
import pty
import random
import select
import signal
import subprocess
import time

import pytest

from support.cluster import wait_until
from support.jobs import proc_file, status_field

# Blocks of 4096 bytes, as stdio writes them: nearly every line is split between writes.
LONG_LINES = ("yes $(printf %05000d 0 | tr 0 $RANK) | head -n {count} | "
              "dd obs=4096 ibs=1M status=none {redirect}")


def test_no_long_line_is_torn_or_lost(site):
    job = site.shell(4, LONG_LINES.format(count=20_000, redirect=""), stdout=subprocess.PIPE,
                     bufsize=1 << 20)
    assert collections.Counter(job.process.stdout) == {
        str(rank).encode() * 5000 + b"\n": 20_000 for rank in range(4)}
    job.passes()


def test_both_streams_in_one_pipe_keep_their_lines(local):
    job = local.shell(4, LONG_LINES.format(count=1000, redirect=">&$((1 + RANK % 2))"),
                      stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert sorted(collections.Counter(job.process.stdout).values()) == [1000] * 4


def test_a_line_that_is_written_slowly_stays_whole(local):
    job = local.shell(3, "printf $RANK; sleep 0.2; echo $RANK")
    assert job.passes().lines == ["00", "11", "22"]


def test_streams_stay_apart_and_can_be_tagged(site):
    job = site.shell(2, r"printf 'a\n\nb\rc\r\nlast'; echo e >&2", "--tag-output").passes()
    for tag in ("[0] ", "[1] "):
        assert f"{tag}a\n{tag}\n{tag}b\r{tag}c\r\n" in job.output
        assert f"{tag}last" in job.output.split("\n")
    assert sorted(job.errors.splitlines()) == ["[0] e", "[1] e"]


def test_an_unfinished_last_line_spoils_no_other_line(local):
    job = local.shell(2, "if [ $RANK = 0 ]; then printf last; else sleep 0.2; echo whole; fi")
    assert job.passes().output == "whole\nlast"


def test_the_verdict_starts_a_line_of_its_own(local):
    job = local.shell(1, "printf oops >&2; exit 3").ends_with(3)
    assert job.errors.startswith("oops\nringrun: error: rank 0 ")


def test_a_progress_bar_shows_while_its_rank_runs(site):
    job = site.shell(2, r"[ $RANK = 0 ] || { printf '\r10%%'; read a; printf '\r20%%'; read a; }",
                     "--stdin", "1", stdin=subprocess.PIPE, bufsize=0)
    for step in ("\r10%", "\r20%"):
        job.wait_for(step).process.stdin.write(b"\n")
    assert job.passes().output == "\r10%\r20%"


def test_binary_output_arrives_exactly(site, tmp_path):
    data = random.Random(1).randbytes(3 << 20) + bytes(3 << 20) + b"\r\xff"
    (tmp_path / "data").write_bytes(data)
    job = site.shell(2, "[ $RANK = 0 ] || cat data", cwd=tmp_path)
    assert job.passes().raw_output == data


def test_head_ends_the_job(site):
    job = site.start(4, "yes", stdout=subprocess.PIPE)
    assert job.process.stdout.readline() == b"y\n"
    job.process.stdout.close()
    assert job.ends_with(128 + signal.SIGPIPE).errors == ""
    site.assert_nothing_left()


def test_a_full_disk_fails_the_job(local):
    with open("/dev/full", "w") as full:
        job = local.start(2, "echo", "lost", stdout=full)
    assert "cannot write to standard output: No space left" in job.ends_with(1).verdict


def wait_until_blocked(site, count):
    """Until this many `yes` ranks have stopped making progress."""
    def written():
        return [proc_file(pid, "io") for pid in site.processes("yes")]
    history = []
    wait_until(lambda: history.append(written()) or (
        len(history[-1]) == count and history[-12:] == [history[-1]] * 12), "blocked ranks")


def test_a_reader_that_stops_costs_no_memory_and_does_not_hold_up_ctrl_c(site):
    job = site.start(4, "yes", stdout=subprocess.PIPE)
    wait_until_blocked(site, 4)
    for pid in [job.pid, *site.processes("ringrun-daemon")]:
        assert int(status_field(pid, "VmHWM")) < 40_000
    job.process.send_signal(signal.SIGINT)
    assert job.wait(15) == 130 and "SIGINT" in job.verdict
    assert "the rest of standard output is dropped" in job.errors
    site.assert_nothing_left()


def test_a_slow_reader_gets_all_that_an_interrupted_job_printed(local):
    script = "sleep 999 & trap 'yes | head -c 400000; exit' TERM; echo up >&2; wait"
    job = local.shell(1, script, stdout=subprocess.PIPE, bufsize=0)
    wait_until(lambda: "up" in job.errors, "the rank")
    job.process.terminate()
    received = 0
    while piece := job.process.stdout.read(16384):
        received += len(piece)
        time.sleep(0.1)
    assert received == 400_000
    job.ends_with(143)


def test_a_verdict_does_not_wait_for_a_reader_of_the_output(local):
    job = local.start(2, "yes", stdout=subprocess.PIPE)
    wait_until_blocked(local, 2)
    local.send(local.processes("yes")[0], signal.SIGKILL)
    assert wait_until(lambda: job.errors, "the verdict") and "SIGKILL" in job.verdict
    assert set(job.process.stdout.read()) == set(b"y\n")
    job.ends_with(137)


@pytest.mark.parametrize("reader", [0, 3])
def test_input_arrives_whole_and_then_its_end(site, reader):
    data = random.Random(2).randbytes(1_000_000) * 50
    job = site.shell(4, "echo $RANK $(md5sum)", "--stdin", str(reader), stdin=subprocess.PIPE)
    job.process.communicate(data)
    assert job.passes().lines == [
        f"{rank} {hashlib.md5(data if rank == reader else b'').hexdigest()} -" for rank in range(4)]


def test_input_that_nobody_reads_holds_nothing_up(local):
    with open("/dev/zero") as endless:
        assert local.start(2, "head", "-c", "5", stdin=endless).passes().raw_output == bytes(5)
    local.start(2, "true", stdin=subprocess.PIPE).passes()
    assert local.start(2, "--stdin", "none", "cat", stdin=subprocess.PIPE).passes().output == ""


@contextlib.contextmanager
def terminal_running(local, script):
    """Gives functions to type on a terminal, and to wait for text on it."""
    master, slave = pty.openpty()
    job = local.start_command(["setsid", "--ctty", "bash", "-mc", script, "bash",
                               *local.command(2)], stdin=slave, stdout=slave, stderr=slave)
    screen = bytearray()

    def shows(text):
        if select.select([master], [], [], 0)[0]:
            screen.extend(os.read(master, 4096))
        return text.encode() in screen

    yield (lambda text: os.write(master, text.encode()),
           lambda text: wait_until(lambda: shows(text), f"{text!r} on the terminal"))
    job.passes()
    os.close(master)
    os.close(slave)


def test_a_prompt_shows_on_a_terminal_before_its_answer(local):
    script = "\"$@\" sh -c '[ $RANK = 1 ] || { printf name?; read a; echo hello $a; }'; exit $?"
    with terminal_running(local, script) as (type_in, expect):
        expect("name?")
        type_in("ana\n")
        expect("hello ana")


def test_a_background_job_is_not_stopped_for_reading_the_terminal(local):
    with terminal_running(local, '"$@" sh -c "sleep 0.1; echo ran" & wait $!') as (type_in, expect):
        type_in("typed ahead\n")
        expect("ran")
