"""Ranks that MPICH's mpiexec or srun starts. Rank 0 is then the coordinator."""
import functools
import os
import re

import pytest

from support.cluster import Cluster, wait_until
from support.faults import BY_NAME, verdict_of
from support.needs import need_program, need_root
from support.slurm import PROGRAMS, Slurm

SRUN = ["srun", "--mpi=pmi2", "-N2", "--ntasks-per-node=2"]


@pytest.fixture(scope="module")
def cluster():
    """mpiexec listens on all addresses, so it too runs in a namespace."""
    need_root()
    with Cluster(2) as hosts:
        yield hosts


@pytest.fixture(scope="module")
def slurm(cluster):
    return Slurm(cluster)


@pytest.fixture(params=["mpiexec", "srun"])
def launch(request, cluster):
    if request.param == "mpiexec":
        place, launcher = cluster[0], [need_program("mpiexec.hydra"), "-n", "4"]
    else:
        place, launcher = request.getfixturevalue("slurm"), SRUN
    return lambda *words, **options: place.run([*launcher, *words], **options)


@pytest.fixture(scope="module", autouse=True)
def job_cut_in_two(start, faulty_rank):
    """To notice the cut takes 5 s, so this job sleeps while the other tests run."""
    need_root()
    for name in PROGRAMS:
        need_program(name)
    with Cluster(2) as hosts:
        job = start(*SRUN, faulty_rank, "cycle", 0, popen=functools.partial(
            Slurm(hosts).popen, env={"RINGRUN_HOST_TIMEOUT": "5"}))
        job.culprit_pid()
        hosts[1].cut()
        yield job, hosts


def test_a_job_passes(launch, faulty_rank):
    done = launch(faulty_rank, "none", 0)
    assert done.returncode == 0 and done.stdout.count("finalized") == 4, done


def test_pmi_also_works_over_a_port(cluster, faulty_rank):
    done = cluster[0].run([need_program("mpiexec.hydra"), "-pmi-port", "-n", 3, faulty_rank,
                           "none", 0])
    assert done.returncode == 0 and done.stdout.count("finalized") == 3, done


@pytest.mark.parametrize("name", ["op", "roots", "late"])
def test_a_fault_is_diagnosed_and_ends_every_rank(launch, faulty_rank, name):
    fault = BY_NAME[name]
    done = launch(faulty_rank, name, 2, env={"RINGRUN_STALL_TIMEOUT": "2" if fault.stalls else ""})
    assert re.match(fault.verdict, verdict_of(done).splitlines()[0])
    assert done.returncode != 0


@pytest.mark.parametrize("fault, culprit, words", [
    ("abandon", 2, "left the job without finalizing"),
    ("exit", 2, "left the job without finalizing"),
    ("exit", 0, "left the job without finalizing"),
    ("stop", 0, "has not answered"),
])
def test_a_rank_that_is_gone_is_named_even_if_it_coordinates(launch, faulty_rank, fault, culprit,
                                                             words):
    done = launch(faulty_rank, fault, culprit, env={"RINGRUN_STALL_TIMEOUT": "2"})
    assert verdict_of(done).startswith(f"rank {culprit} (") and words in verdict_of(done)
    assert done.returncode != 0


@pytest.mark.parametrize("culprit, node", [(0, "n1"), (2, "n2")])
def test_a_killed_rank_ends_the_whole_slurm_step(slurm, faulty_rank, culprit, node):
    done = slurm.run([*SRUN, faulty_rank, "kill", culprit])
    assert re.match(rf"rank {culprit} \({node}\b.*left the job", verdict_of(done))


def test_a_lost_host_ends_the_ranks_on_both_sides(job_cut_in_two, faulty_rank):
    job, hosts = job_cut_in_two
    job.await_text("ringrun: error: host n2 (ranks 2-3) has not answered for 5 s")
    wait_until(lambda: not any(os.path.realpath(f"/proc/{pid}/exe") == faulty_rank
                               for pid in hosts.processes()), "the ranks to end")
