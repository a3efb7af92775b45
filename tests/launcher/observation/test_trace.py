"""--trace: what the file holds, however the job ends."""
import json
import os
import re
import resource
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support.cluster import wait_until
from support.jobs import output_of, run, status_field
from support.needs import SOURCE_DIR, need

KEPT_CALLS = 65536


class Trace:
    def __init__(self, path):
        document = json.loads(path.read_text())
        self.summary = document["otherData"]
        self.events = document["traceEvents"]
        self.ranks = {event["pid"]: event["args"] for event in self.events
                      if event["name"] == "process_name"}

    def calls(self, rank, name=None):
        return [event for event in self.events
                if event["ph"] == "X" and event["pid"] == rank and name in (None, event["name"])]

    def names(self, rank):
        return [call["name"] for call in self.calls(rank)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.json"


@pytest.fixture
def traced_rank(program):
    return program("traced_rank")


def pid_of_sleeping(job, rank, ranks):
    pid = int(re.search(rf"hangs {rank} (\d+)", job.wait_for("hangs", ranks).output)[1])
    wait_until(lambda: status_field(pid, "State") == "S", "the rank to sleep in its call")
    return pid


def assert_all_are_in_each_sum_at_once(trace, ranks):
    slack_us = 2 * max(rank["clock_error_us"] for rank in trace.ranks.values())
    for calls in zip(*(trace.calls(rank, "MPI_Allreduce") for rank in range(ranks)), strict=True):
        assert (max(call["ts"] for call in calls)
                <= min(call["ts"] + call["dur"] for call in calls) + slack_us)


def test_an_mpi_program_appears_under_its_own_names(local, traced_rank, path):
    assert local.start(3, "--trace", path, traced_rank, "20").passes().errors == ""
    trace = Trace(path)
    assert trace.summary == {"finished": True, "dropped_calls": 0, "lost_ranks": 0}
    assert trace.names(0) == ["MPI_Init", *["MPI_Allreduce"] * 20, "MPI_Send", "MPI_Finalize"]
    assert trace.calls(0, "MPI_Send")[0]["args"] == {"count": 3, "peer": 1, "tag": 5}
    assert trace.ranks[2]["name"].startswith("rank 2 (")
    assert not any("unfinished" in event["args"] for event in trace.events)
    assert_all_are_in_each_sum_at_once(trace, 3)
    last_poll = trace.calls(1, "MPI_Test")[-1]
    assert last_poll["ts"] + last_poll["dur"] >= trace.calls(0, "MPI_Send")[0]["ts"]
    local.assert_nothing_left()


def test_the_native_api_is_traced_behind_a_wrapper_that_closes_descriptors(local, summing_rank,
                                                                           path):
    wrapper = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
    local.start(2, "--trace", path, sys.executable, "-c", wrapper, summing_rank, "3", "8").passes()
    trace = Trace(path)
    assert trace.names(1) == ["init", *["all_reduce"] * 3, "finalize"]
    assert trace.calls(1, "all_reduce")[0]["args"] == {"count": 8}


def test_a_long_job_keeps_its_latest_calls_and_says_so(local, traced_rank, path):
    local.start(1, "--trace", path, traced_rank, str(KEPT_CALLS + 1000)).passes()
    trace = Trace(path)
    assert trace.names(0) == [*["MPI_Allreduce"] * (KEPT_CALLS - 1), "MPI_Finalize"]
    assert trace.summary["dropped_calls"] == trace.ranks[0]["dropped_calls"] == 1002
    assert "1002 earlier calls dropped" in trace.ranks[0]["name"]


def test_a_killed_rank_keeps_its_unfinished_call(site, traced_rank, path):
    job = site.start(4, "--trace", path, traced_rank, "5", "hang")
    site.send(pid_of_sleeping(job, 2, 4), signal.SIGKILL)
    job.ends_with(128 + signal.SIGKILL)
    trace = Trace(path)
    assert trace.names(2) == ["MPI_Init", *["MPI_Allreduce"] * 5, "MPI_Barrier"]
    last = trace.calls(2)[-1]
    assert last["args"] == {"unfinished": True} and last["dur"] > 0


def test_the_file_is_whole_if_the_launcher_is_interrupted_or_killed(local, traced_rank, path):
    for number, has_calls in ((signal.SIGINT, True), (signal.SIGKILL, False)):
        job = local.start(2, "--trace", path, traced_rank, "1", "hang").wait_for("hangs", 2)
        job.process.send_signal(number)
        job.wait()
        trace = Trace(path)
        assert trace.summary["finished"] == bool(trace.calls(0)) == has_calls
        local.assert_nothing_left()


def test_a_lost_host_is_marked(ssh, traced_rank, path):
    job = ssh.start(4, "--trace", path, traced_rank, "1", "hang").wait_for("hangs", 4)
    ssh.send(ssh.wait_for_process("ringrun-daemon", host=1), signal.SIGKILL)
    job.ends_with(1)
    trace = Trace(path)
    assert trace.summary["lost_ranks"] == 2 and "lost" in trace.ranks[3]["name"]
    assert "MPI_Send" in trace.names(0)


def test_hosts_whose_clocks_differ_share_one_timeline(ssh, traced_rank, path, tmp_path):
    shift = "unshare --time --fork --monotonic 86400"
    need(run(*shift.split(), "true").returncode == 0, "time namespaces")
    client = tmp_path / "ssh"
    client.write_text('#!/bin/bash\n'
                      f'exec ssh "${{@:1:$#-1}}" "{shift} sh -c $(printf %q "${{!#}}")"\n')
    client.chmod(0o755)
    ssh.start(4, "--ssh-program", client, "--trace", path, traced_rank, "50").passes()
    trace = Trace(path)
    assert trace.ranks[0]["clock_error_us"] == 0 < trace.ranks[2]["clock_error_us"]
    assert_all_are_in_each_sum_at_once(trace, 4)


def test_a_file_that_fills_up_stays_whole(local, traced_rank, path):
    job = local.start(1, "--trace", path, "sh", "-c", f"echo up; cat; {traced_rank} 5000",
                      stdin=subprocess.PIPE).wait_for("up")
    resource.prlimit(job.pid, resource.RLIMIT_FSIZE, (300_000, 300_000))
    job.process.stdin.close()
    assert "cannot write all of the trace" in job.passes().errors
    trace = Trace(path)
    assert 0 < len(trace.calls(0)) == 5002 - trace.summary["dropped_calls"] < 5000


@pytest.mark.parametrize("name", ["absent/trace.json", ".", "fifo", "/dev/full"])
def test_a_file_that_cannot_be_written_is_refused_first(local, tmp_path, name):
    os.mkfifo(tmp_path / "fifo")
    job = local.shell(1, "echo ran", "--trace", name, cwd=tmp_path).ends_with(2)
    assert "for --trace" in job.verdict and job.output == ""


def test_a_trace_can_be_drawn(local, traced_rank, path):
    local.start(2, "--trace", path, traced_rank, "1").passes()
    first = Trace(path).calls(0)[0]
    picture = output_of(sys.executable, SOURCE_DIR / "scripts/draw-timeline", path, 0,
                        (first["ts"] + first["dur"]) / 1e3)
    assert {"rank 0", "rank 1", "MPI_Init"} <= set(ElementTree.fromstring(picture).itertext())
