"""Verdicts and warnings beyond the twelve faults, under ringrun's own launcher."""
import os
import re
import signal
import sys

import pytest

from support.cluster import wait_until
from support.faults import verdict_of
from support.jobs import run


def diagnostics(job):
    """Its standard error, less the notice that there are more ranks than cores."""
    return re.sub(r"ringrun: notice: .*slot.*\n", "", job.stderr)


@pytest.fixture(scope="module", autouse=True)
def long_jobs(start, ringrun, faulty_rank):
    """A late rank takes half a minute, so these sleep while the other tests run."""
    return (start(ringrun, "-np", 4, faulty_rank, "late", 2, 600),
            start(ringrun, "-np", 3, "--transport", "tcp", faulty_rank, "chain", 2, 600),
            start(ringrun, "-np", 3, faulty_rank, "cycle", 0),
            start(ringrun, "-np", 3, "--stall-timeout", 10, faulty_rank, "cycle", 0),
            start(ringrun, "-np", 2, "sh", "-c", '"$0" stop 1; true', faulty_rank))


@pytest.fixture
def launch(ringrun):
    return lambda *words: run(ringrun, "-np", 4, *words)


def test_the_verdict_shows_both_calls_and_reaches_the_ranks(launch, faulty_rank):
    done = launch("sh", "-c", 'trap "" TERM; exec "$0" op 2', faulty_rank)
    assert verdict_of(done).splitlines()[1:] == [
        "  rank 2: all_reduce #7 (type f64, op max, count 1024)",
        "  ranks 0-1,3: all_reduce #7 (type f64, op sum, count 1024)"]
    assert done.stdout.count("status 5, culprit 2: rank 2 (") == 4


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("fault", ["roots", "racing-roots", "freed-roots", "looping-roots"])
def test_two_ranks_that_are_both_root_never_finalize(ringrun, faulty_rank, fault, transport):
    done = run(ringrun, "-np", 2, "--transport", transport, faulty_rank, fault, 1, 0)
    assert re.match(r"rank 0 \(\S+\) called broadcast #(7|\d on the communicator of ranks 0-1) "
                    r"with root 0; rank 1 \(\S+\) used 1\n", verdict_of(done))
    assert done.returncode == 1 and "finalized" not in done.stdout


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("fault, words", [("looping-roots", "with root 3; ranks 0-2 used 0"),
                                          ("looping-free", "called comm_free; ranks 0-2 called")])
def test_a_fault_on_one_of_many_short_lived_communicators(launch, faulty_rank, fault, words,
                                                          transport):
    verdict = verdict_of(launch("--transport", transport, faulty_rank, fault, 3, 0))
    assert verdict.startswith("rank 3 (") and words in verdict


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("fault, words", [
    ("behind-size", "called broadcast #1007 with size 9 B; ranks 0-2 used 8 B"),
    ("behind-root", "called broadcast #1007 with root 1; ranks 0-2 used 0"),
    ("behind-finalize", "called finalize; ranks 0-2 called broadcast #1007"),
    ("endless-roots", "called broadcast #5007 with root 3; ranks 0-2 used 0"),
    ("crowded-roots", "called broadcast #1 on the communicator of ranks 0-3 with root 3; "),
])
def test_a_call_is_named_among_thousands(launch, faulty_rank, fault, words, transport):
    verdict = verdict_of(launch("--transport", transport, faulty_rank, fault, 3))
    assert verdict.startswith("rank 3 (") and words in verdict, verdict


@pytest.mark.parametrize("fault, status, words", [
    ("skip", 1, "called finalize; ranks 0-1,3 called all_reduce #7"),
    ("fail", 3, "exited with status 3 without finalizing"),
    ("abort", 7, "aborted the job with status 7"),
    ("abandon", 1, "left the job without finalizing"),
])
def test_other_ways_to_leave(launch, faulty_rank, fault, status, words):
    done = launch(faulty_rank, fault, 2)
    assert verdict_of(done).startswith("rank 2 (") and words in verdict_of(done)
    assert done.returncode == status


def test_a_rank_that_exits_without_joining_is_named(launch, faulty_rank):
    done = launch("sh", "-c", '[ "$RINGRUN_RANK" = 2 ] || exec "$0" none 0', faulty_rank)
    assert re.match(r"rank 2 .* exited with status 0 without joining", verdict_of(done))


@pytest.mark.parametrize("wrapper", [
    ["sh", "-c", '"$@" && "$@"', "sh"],
    [sys.executable, "-S", "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"],
], ids=["twice in a row", "with descriptors closed"])
def test_ranks_join_from_beneath_a_wrapper(launch, faulty_rank, wrapper):
    done = launch(*wrapper, faulty_rank, "none", 0)
    assert (done.returncode, diagnostics(done)) == (0, "")
    assert done.stdout.count("rank 3: finalized") == (2 if wrapper[0] == "sh" else 1)


@pytest.mark.parametrize("habit", ["fork", "signal", "nest"])
def test_children_and_signals_of_a_rank_do_no_harm(launch, faulty_rank, habit):
    done = launch(faulty_rank, habit, 2)
    assert (done.returncode, diagnostics(done)) == (0, "")
    assert ("has joined already" in done.stdout) == (habit == "nest")


def test_a_rank_that_outlives_sigterm_is_not_left_hanging(start, ringrun, faulty_rank):
    job = start(ringrun, "-np", 2, "--grace", 60, "sh", "-c",
                '[ "$RINGRUN_RANK" = 1 ] || trap "" TERM; exec "$0" late 1', faulty_rank)
    job.culprit_pid()
    job.process.terminate()
    assert "rank 0: status 4, culprit -1: the job is being ended" in job.wait().stdout


def test_sigquit_shows_every_rank_and_the_job_goes_on(start, ringrun, faulty_rank):
    job = start(ringrun, "-np", 4, faulty_rank, "stop", 2)
    job.await_text("is stopped by SIGSTOP")

    def others_are_seen_waiting():
        before = job.stderr
        job.process.send_signal(signal.SIGQUIT)
        job.await_text(before + "ringrun: notice: where the ranks are:")
        return "ranks 0-1,3 have waited" in job.stderr

    wait_until(others_are_seen_waiting, "the other ranks to sleep in their call")
    assert re.search(r"\n  ranks 0-1,3 have waited .* s in all_reduce #7 for rank 2\n"
                     r"  rank 2 \(.*\): stopped by SIGSTOP\n", job.stderr)
    os.kill(job.culprit_pid(), signal.SIGCONT)
    assert job.wait().returncode == 0


def test_long_waits_are_reported_and_not_ended(long_jobs):
    late, chain, cycle, fatal, hidden = long_jobs
    words = "wait in a cycle: rank 0 -> rank 1 -> rank 2 -> rank 0\n  rank 0 has waited"
    assert words in verdict_of(fatal.wait()) and fatal.returncode == 1
    cycle.await_text(words)
    hidden.await_text("has not answered")
    assert f"pid {hidden.culprit_pid()}) has not answered" in hidden.stderr
    late.await_text("is late")
    chain.await_text("is late")
    assert re.match(r"ringrun: warning: rank 2 \(.*\) is late, and last called all_reduce #6; "
                    r"ranks 0-1,3 have waited 3\d s in all_reduce #7 for rank 2\n",
                    diagnostics(late))
    assert re.match(r"ringrun: warning: rank 2 .* rank 1 has waited .* from rank 2 .*\n"
                    r"  rank 0 has waited .* in recv from rank 1 with tag 5\n",
                    diagnostics(chain))
    assert all(job.process.poll() is None for job in (late, chain, cycle, hidden))
