"""Deadlocks behind polling or other traffic, and legal programs that look like them."""
import re
import time

import pytest

from support.cluster import Cluster, wait_until
from support.faults import verdict_of
from support.needs import need_program, need_root

TESTS = ["Test", "Testany", "Testall", "Testsome", "Iprobe"]
CYCLE = r"ranks 0-1 \(\S+\) wait in a cycle: rank 0 -> rank 1 -> rank 0\n"


@pytest.fixture(scope="module")
def end_file(tmp_path_factory):
    return tmp_path_factory.mktemp("legal") / "end"


@pytest.fixture(scope="module")
def launch(start, ringrun, puzzling_rank):
    return lambda ranks, *words, transport="shm": start(
        ringrun, "-np", ranks, "--stall-timeout", 2, "--transport", transport, puzzling_rank,
        *words)


@pytest.fixture(scope="module")
def jobs(launch, end_file):
    """These mostly sleep, and so run side by side."""
    return {**{test: launch(2, "polls", test) for test in TESTS},
            **{case: launch(3, case) for case in ["chain", "two-sources", "masked"]},
            **{case: launch(2, case, end_file) for case in ["reads", "listens", "listens-to-one"]},
            "masked on tcp": launch(3, "masked", transport="tcp"),
            "served": launch(3, "served", end_file)}


@pytest.mark.parametrize("test", TESTS)
def test_a_deadlock_of_ranks_that_poll_and_nap(jobs, test):
    assert re.match(CYCLE + rf"  rank 0 has waited \d+ s in MPI_{test} .*from rank 1 with tag 0",
                    verdict_of(jobs[test].wait()))


@pytest.mark.parametrize("case", ["chain", "two-sources"])
def test_a_rank_that_polls_is_not_blamed_for_the_one_that_it_waits_for(jobs, case):
    assert re.match(r"rank 2 \(.*\) is late", verdict_of(jobs[case].wait()))


@pytest.mark.parametrize("case", ["masked", "masked on tcp"])
def test_a_deadlock_behind_unrelated_messages(jobs, case):
    assert re.match(CYCLE, verdict_of(jobs[case].wait()))


def test_threads_that_wait_for_each_other_are_no_cycle(jobs):
    assert re.match(r"ranks 0-1 \(\S+\) wait for each other, though another thread or request of "
                    r"ranks 0-1 may still end that\n", verdict_of(jobs["listens-to-one"].wait()))


def test_ranks_that_work_beside_their_waits_are_left_alone(jobs, end_file):
    time.sleep(2)  # on top of the stall timeout that the other jobs have reached
    end_file.touch()
    for case in ["reads", "listens", "served"]:
        assert jobs[case].wait().returncode == 0, jobs[case].stderr
        assert " wait" not in jobs[case].stderr


def test_ranks_that_spin_are_ended_and_those_that_compute_are_not(start, ringrun, puzzling_rank,
                                                                  tmp_path):
    computing, spinning = (
        start(ringrun, "-np", 2, "--stall-timeout", seconds, puzzling_rank, case, tmp_path / "end")
        for case, seconds in [("computes", 1), ("spins", 2)])
    try:
        assert re.match(CYCLE, verdict_of(spinning.wait()))
    finally:
        (tmp_path / "end").touch()
    assert computing.wait().returncode == 0, computing.stderr


def test_a_path_that_drops_packets_is_no_deadlock(start, ringrun, puzzling_rank):
    need_root()
    need_program("nft")
    with Cluster(3) as cluster:
        cluster.start_daemons(ringrun)
        job = start(ringrun, *cluster.launch_options(), "--stall-timeout", 2, puzzling_rank,
                    "token", popen=cluster[0].popen)
        wait_until(lambda: job.stdout.count("ready") == 3, "the ranks")
        cluster[2].filter(f"ip saddr {cluster[1].address} drop")
        assert re.match(r"the network has not delivered what rank 1 \(h2\) sent to rank 2 \(h3\); "
                        r"rank 2 has waited \d+ s in MPI_Recv from rank 1", verdict_of(job.wait()))
