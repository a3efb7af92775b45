"""--max-restarts and spare hosts."""
import json
import os
import re
import signal
import subprocess
import sys

import pytest

from support.cluster import DAEMON_PORT, wait_until
from support.needs import SOURCE_DIR

FIRST_ATTEMPT = "[ $RINGRUN_RESTART_COUNT = 0 ]"


def messages(job):
    """The first line of each, without "ringrun: " and pids."""
    return [re.sub(r", pid \d+", "", text)
            for text in re.findall(r"^ringrun: (.*)", job.errors, re.MULTILINE)]


def hostfile(folder, *entries):
    path = folder / "hosts.json"
    path.write_text(json.dumps({"hosts": entries}))
    return ["--hostfile", path]


def here(place, **fields):
    """An entry for this host, which its ranks know as $PLACE."""
    return {"host": "localhost", "env": {"PLACE": place}, **fields}


def start_with_spare(site, folder, script, *options, spare=True):
    """Ranks 0-1 are on h1 and ranks 2-3 on h2, and h3 is the spare."""
    port = {"daemon_port": DAEMON_PORT} if site.place.key_file else {}
    entries = [{"host": host.name, "slots": 2, "spare": host.name == "h3", **port}
               for host in site.place[:2 + spare]]
    key = ["--key-file", site.place.key_file] if port else []
    return site.start_command([site.ringrun, *hostfile(folder, *entries), *key, "--max-restarts",
                               "2", *options, "sh", "-c", script], cwd=folder)


def test_each_attempt_has_its_verdict_and_the_last_gives_the_status(local):
    job = local.shell(1, "echo $RINGRUN_RESTART_COUNT $TORCHELASTIC_RESTART_COUNT "
                         "$TORCHELASTIC_MAX_RESTARTS $TORCHELASTIC_RUN_ID $RINGRUN_RUN_ID; "
                         "exit $((RINGRUN_RESTART_COUNT + 2))", "--max-restarts", "2").ends_with(4)
    job_id = job.output.split()[3]
    assert job.output == "".join(f"{count} {count} 2 {job_id} {job_id}\n" for count in range(3))
    assert [re.sub(r"0 \(.*?\)", "0", text) for text in messages(job)] == [
        "error: rank 0 exited with status 2", "notice: restarting the job (1 of 2)",
        "error: rank 0 exited with status 3", "notice: restarting the job (2 of 2)",
        "error: rank 0 exited with status 4"]


def test_the_new_attempt_meets_no_process_of_the_old(every_site, summing_rank, tmp_path):
    script = (f"if {FIRST_ATTEMPT}; then trap '' TERM; setsid sleep 999 & echo $! $$ >>pids; "
              f"trap - TERM; exec {summing_rank} 999999999; fi; "
              f"for pid in $(cat pids); do [ -e /proc/$pid ] && exit 9; done; exec {summing_rank}")
    job = every_site.shell(4, script, "--max-restarts", "1", "--grace", "0.2", cwd=tmp_path)
    job.wait_for("joined", 4)
    every_site.send(every_site.processes("summing_rank")[-1], signal.SIGKILL)
    assert job.passes().output.count("done") == 4 and "was killed by SIGKILL" in job.verdict
    every_site.assert_nothing_left()


@pytest.mark.parametrize("shares_names", [False, True])
def test_spawned_worlds_and_published_names_end_with_their_attempt(local, program, tmp_path,
                                                                   shares_names):
    job = local.start(1, "--max-restarts", "1", "--log-dir", tmp_path, program("restarted_mpi"),
                      env={"RINGRUN_NAME_DIR": str(tmp_path) if shares_names else ""}).passes()
    assert job.output == "child of attempt 0 in world 1\nchild of attempt 1 in world 1\n"
    assert (tmp_path / "1.0.out").read_text() == job.output
    assert local.processes() == []


@pytest.mark.parametrize("words, status", [
    (["no-such-program"], 127), (["/etc/passwd"], 126), (["--wdir", "/absent", "true"], 1),
    (["--hostfile", "/absent", "true"], 2), (["--stdin", "9", "true"], 2),
    (["--timeout", "0.1", "sleep", "999"], 124)])
def test_a_mistake_or_the_time_limit_restarts_nothing(local, words, status):
    job = local.start(2, "--max-restarts", "3", *words).ends_with(status)
    assert len(messages(job)) == 1 and job.verdict


def test_an_option_that_a_rank_refuses_restarts_nothing(local, summing_rank):
    job = local.start(2, "--max-restarts", "3", "env", "RINGRUN_SCHEDULE=/absent", summing_rank)
    assert "/absent" in job.ends_with(2).verdict


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_restarts_nothing(local, number):
    job = local.shell(2, "echo up; exec sleep 999", "--max-restarts", "3").wait_for("up", 2)
    job.process.send_signal(number)
    assert messages(job.ends_with(128 + number)) == [f"error: the job was ended by {number.name}"]


def test_a_signal_while_an_attempt_winds_down_forbids_the_restart(local, tmp_path):
    script = ("if [ $RANK = 1 ]; then until [ -e ready ]; do sleep 0.01; done; exit 3; fi; "
              "sleep 999 & "
              "trap 'echo saving; until [ -e go ]; do sleep 0.01; done; echo saved; exit' TERM; "
              "touch ready; wait")
    job = local.shell(2, script, "--max-restarts", "3", cwd=tmp_path).wait_for("saving")
    job.process.terminate()
    (tmp_path / "go").touch()
    assert job.ends_with(143).output == "saving\nsaved\n"
    assert messages(job)[1:] == ["error: the job was ended by SIGTERM"]


def test_the_time_limit_covers_all_attempts(local):
    job = local.shell(1, "sleep 0.05; exit 3", "--max-restarts", "9999", "--timeout", "0.5")
    assert messages(job.ends_with(124))[-1].startswith("error: the job reached its time limit")


@pytest.mark.parametrize("source", ["file", "pipe"])
def test_each_attempt_reads_the_same_input(local, tmp_path, source):
    data = os.urandom(300_000)
    (tmp_path / "input").write_bytes(b"skipped" + data)
    script = f"if {FIRST_ATTEMPT}; then head -c 100000 >/dev/null; exit 1; fi; cat"
    with open(tmp_path / "input", "rb", buffering=0) as file:
        file.seek(len("skipped"))
        job = local.shell(1, script, "--max-restarts", "1",
                          stdin=file if source == "file" else subprocess.PIPE)
        if source == "pipe":
            job.process.stdin.write(data)
            job.process.stdin.close()
        assert job.passes().raw_output == data


def test_a_pipe_that_is_too_long_to_keep_forbids_the_restart(local):
    job = local.shell(1, "cat >/dev/null; exit 3", "--max-restarts", "1", stdin=subprocess.PIPE)
    job.process.stdin.write(bytes(65 << 20))
    job.process.stdin.close()
    assert messages(job.ends_with(3))[1].startswith("notice: the job is not restarted")


def test_spares_take_the_ranks_of_blamed_hosts_while_they_last(local, tmp_path):
    hosts = hostfile(tmp_path, here("small", spare=True, max_slots=1), here("a"),
                     here("tight", spare=True), here("b", slots=2),
                     here("roomy", spare=True, slots=4))
    script = ("echo $RINGRUN_RESTART_COUNT $RANK $PLACE >>places; [ $RANK = 2 ] || exec sleep 999; "
              "until [ $(wc -l <places) = $((3 * RINGRUN_RESTART_COUNT + 3)) ]; do sleep 0.01; "
              "done; exit 5")
    job = local.start_command([local.ringrun, *hosts, "--max-restarts", "3", "sh", "-c", script],
                              cwd=tmp_path).ends_with(5)
    assert sorted((tmp_path / "places").read_text().splitlines()) == [
        f"{count} {rank} {place if rank else 'a'}"
        for count, place in enumerate(["b", "roomy", "tight", "tight"]) for rank in range(3)]
    assert messages(job)[-2].endswith("no spare can take the place of localhost (ranks 1-2)")


def test_a_mismatch_blames_no_host(local, summing_rank, tmp_path):
    hosts = hostfile(tmp_path, here("a", slots=3), here("b", spare=True))
    script = f"echo $PLACE >&2; {FIRST_ATTEMPT} && count=$((RANK / 2 + 1)); {summing_rank} 1 $count"
    job = local.start_command([local.ringrun, *hosts, "--max-restarts", "1", "sh", "-c", script])
    assert messages(job.passes())[-1] == "notice: restarting the job (1 of 1)"
    assert "b" not in job.errors.splitlines()


def test_spares_are_shown_and_checked_before_the_start(local, tmp_path):
    hosts = hostfile(tmp_path, "localhost", {"host": "::1", "spare": True, "daemon_port": 7070})
    job = local.start_command([local.ringrun, *hosts, "--dry-run", "true"]).passes()
    assert job.output.startswith("localhost: rank 0 (this host)\n::1: spare (standing daemon")
    job = local.start_command([local.ringrun, *hosts, "--max-restarts", "1", "true"]).ends_with(2)
    assert "no --key-file" in job.verdict


WHERE = f"echo $RINGRUN_RESTART_COUNT $RANK $(hostname); {FIRST_ATTEMPT} && exec sleep 999; true"
MOVED = ["1 0 h1", "1 1 h1", "1 2 h3", "1 3 h3"]
# After a loss, the two survivors make different calls.
QUARREL = """
import array, os, ringrun
with ringrun.Runtime() as runtime:
    os.write(1, b"under way\\n")
    try:
        while os.environ["RINGRUN_RESTART_COUNT"] == "0":
            runtime.world.barrier()
    except ringrun.Error:
        pair = runtime.world.shrink()
        pair.barrier() if pair.rank == 0 else pair.all_reduce(array.array("i", [1]))
"""


@pytest.mark.parametrize("route", ["ssh", "daemons"])
def test_a_spare_takes_the_place_of_a_host_whose_daemon_died(make_site, tmp_path, route):
    site = make_site(route, 3)
    job = start_with_spare(site, tmp_path, WHERE).wait_for("\n", 4)
    site.send(site.processes("ringrun-daemon", host=1)[0], signal.SIGKILL)
    assert job.passes().lines[4:] == MOVED and job.verdict.startswith("host h2 (ranks 2-3) lost")
    assert messages(job)[-1] == ("notice: restarting the job (1 of 2); h3 takes the place of h2 "
                                 "(ranks 2-3)")
    site.assert_nothing_left()


def test_a_host_that_was_outlived_is_replaced_when_the_job_fails_otherwise(make_site, tmp_path):
    site = make_site("daemons", 3)
    script = f"PYTHONPATH={SOURCE_DIR}/bindings/python exec {sys.executable} -B -c '{QUARREL}'"
    job = start_with_spare(site, tmp_path, script, "--on-failure", "continue").wait_for("\n", 4)
    site.send(site.processes("ringrun-daemon", host=1)[0], signal.SIGKILL)
    assert "barrier" in job.passes().verdict and "h2" not in job.verdict
    assert messages(job)[-1] == ("notice: restarting the job (1 of 2); h3 takes the place of h2 "
                                 "(ranks 2-3)")


def test_hosts_that_cannot_be_started_take_turns_with_a_growing_pause(make_site, tmp_path):
    site = make_site("daemons", 3)
    for host in site.place[1:]:
        host.daemon.terminate()
        host.daemon.wait()
    job = start_with_spare(site, tmp_path, "true", "--max-restarts", "3")
    wait_until(lambda: "in 2 s" in job.errors, "the third restart")
    job.process.terminate()
    assert [text for text in messages(job.ends_with(143)) if "restarting" in text] == [
        "notice: restarting the job (1 of 3); h3 takes the place of h2 (ranks 2-3)",
        "notice: restarting the job in 1 s (2 of 3); h2 takes the place of h3 (ranks 2-3)",
        "notice: restarting the job in 2 s (3 of 3); h3 takes the place of h2 (ranks 2-3)"]


def test_a_lost_host_that_returns_takes_no_part(make_site, summing_rank, tmp_path):
    site = make_site("daemons", 3)
    script = (f"echo $RINGRUN_RESTART_COUNT $RANK $(hostname) >&2; {FIRST_ATTEMPT} && "
              f"exec {summing_rank} 999999999; until [ -e go ]; do sleep 0.02; done; "
              f"exec {summing_rank} 100")
    job = start_with_spare(site, tmp_path, script, "--host-timeout", "4").wait_for("joined", 4)
    site.place[1].cut()
    wait_until(lambda: all(line in job.errors for line in MOVED), "the second attempt")
    site.place[1].mend()
    (tmp_path / "go").touch()
    assert job.passes().output.count("done") == 4 and job.verdict.startswith("host h2 (ranks 2-3)")
    site.assert_nothing_left()


def test_a_lost_host_gets_new_ranks_only_when_its_old_ones_are_gone(make_site, tmp_path):
    site = make_site("daemons", 3)
    script = (f"if {FIRST_ATTEMPT}; then sleep 999 & "
              "trap 'sleep $((RANK / 2)); touch saved$RANK; exit' TERM; "
              "echo up; wait; fi; [ -e saved2 ] && [ -e saved3 ]")
    job = start_with_spare(site, tmp_path, script, "--host-timeout", "4", spare=False)
    job.wait_for("up", 4)
    site.send(site.processes("ringrun-daemon", host=1)[0], signal.SIGSTOP)
    assert job.passes().verdict.startswith("host h2 (ranks 2-3)")
    site.assert_nothing_left()
