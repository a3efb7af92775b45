"""Only the hard limit on descriptors bounds a job, and programs can still use select()."""
import resource

import pytest

from support.needs import need

FD_SETSIZE = 1024
STARTS = {"ringrun": [], "pmi": ["env", "-u", "RINGRUN_TICKET", "-u", "RINGRUN_SIZE"]}


@pytest.fixture(params=STARTS)
def all_to_all(request, local, program):
    """Gives each rank's next descriptor and soft limit, after a TCP all-to-all."""
    need(resource.getrlimit(resource.RLIMIT_NOFILE)[1] >= 2048, "`ulimit -Hn` is below 2048")

    def run_job(ranks, soft_limit, last_own_descriptor):
        job = local.start_command([
            "prlimit", f"--nofile={soft_limit}:2048", *local.command(ranks), "--transport", "tcp",
            "--algorithm", "pairwise", *STARTS[request.param], program("selecting_rank"),
            str(last_own_descriptor)])
        assert len(job.passes().lines) == ranks
        return [tuple(map(int, line.split())) for line in job.lines]
    return run_job


def test_a_job_may_need_more_than_the_soft_limit(all_to_all):
    assert {limit for _, limit in all_to_all(16, 12, 0)} == {2048}


def test_a_program_may_use_up_the_soft_limit(all_to_all):
    assert {limit for _, limit in all_to_all(3, 128, 128)} == {2048}


def test_sockets_leave_the_numbers_of_select_to_the_program(all_to_all):
    assert max(number for number, _ in all_to_all(24, FD_SETSIZE, 1010)) < FD_SETSIZE


def test_a_small_job_leaves_the_limit_alone(all_to_all):
    assert {limit for _, limit in all_to_all(3, FD_SETSIZE, 0)} == {FD_SETSIZE}
