"""Inside a real Slurm allocation."""
import signal

import pytest

from support.cluster import Cluster, wait_until
from support.jobs import Site
from support.needs import need_program, need_root
from support.slurm import PROGRAMS, Slurm


@pytest.fixture(scope="module")
def slurm():
    need_root()
    for name in PROGRAMS:
        need_program(name)
    with Cluster(2) as cluster:
        yield Slurm(cluster)


@pytest.fixture
def submit(slurm, ringrun):
    with Site(ringrun, slurm.cluster) as site:
        slurm.wait_until_idle()
        yield lambda *words, **options: site.start_command(words, env=slurm.environment, **options)
        site.assert_nothing_left()


@pytest.fixture
def allocate(submit, ringrun):
    """Runs ringrun with two slots on each of two nodes."""
    return lambda *words, **options: submit("salloc", "-Q", "-N2", "--ntasks-per-node=2", ringrun,
                                            *words, **options)


def test_ranks_fill_the_allocation_with_no_hostfile(allocate):
    job = allocate("sh", "-c", 'echo $RANK $SLURMD_NODENAME $(hostname) $SLURM_NTASKS "$0"',
                   "a  $b")
    assert job.passes().lines == ["0 n1 h1 4 a  $b", "1 n1 h1 4 a  $b", "2 n2 h2 4 a  $b",
                                  "3 n2 h2 4 a  $b"]
    assert job.errors == ""


def test_fewer_ranks_use_fewer_nodes(allocate):
    assert allocate("-np", "1", "hostname").passes().lines == ["h1"]


def test_a_batch_script_runs_collectives(submit, ringrun, summing_rank, tmp_path):
    submit("sbatch", "-Q", "-N2", "-n4", "-o", tmp_path / "log", "--wrap",
           f"{ringrun} {summing_rank}; echo status $?").passes()
    log = wait_until(lambda: (tmp_path / "log").exists() and "status" in (
        text := (tmp_path / "log").read_text()) and text, "the batch job")
    assert log.count("done") == 4 and log.endswith("status 0\n")


def test_a_failed_rank_is_named_with_its_node(allocate):
    job = allocate("sh", "-c", "[ $RANK != 3 ] || exit 5; setsid sleep 999 & wait")
    assert job.ends_with(5).verdict.startswith("rank 3 (n2, pid ")


@pytest.mark.parametrize("victim, host", [("ringrun", 0), ("ringrun-daemon", 1), ("srun", 0)])
def test_nothing_survives_a_killed_process(allocate, victim, host):
    job = allocate("sh", "-c", "setsid sleep 999 & echo up; wait").wait_for("up", 4)
    job.site.send(min(job.site.processes(victim, host)), signal.SIGKILL)
    job.wait()
    if victim == "ringrun-daemon":
        assert job.ends_with(1).verdict.startswith("host n2 (ranks 2-3) lost its daemon")
    elif victim == "srun":
        assert job.ends_with(1).verdict.startswith("host n")
    job.site.assert_nothing_left()


def test_copies_of_the_launcher_do_not_each_fill_the_allocation(submit, ringrun):
    job = submit("srun", "-N2", "--ntasks-per-node=1", ringrun, "hostname").ends_with(2)
    assert job.lines == ["h1", "h2"]
    assert "run ringrun once" in job.verdict


def test_ranks_start_under_srun_itself(submit, summing_rank):
    job = submit("srun", "--mpi=pmi2", "-N2", "-n4", summing_rank)
    assert job.passes().output.count("of 4") == job.output.count("done") == 4


def test_srun_without_pmi_is_refused_and_not_run_as_four_jobs_of_one(submit, summing_rank):
    job = submit("srun", "--mpi=none", "-N2", "-n4", summing_rank)
    assert job.wait() != 0 and job.output == ""
    assert "--mpi=pmi2" in job.errors
