"""--on-failure continue. RINGRUN_TEST_STORMS=N runs N storms on each way in place of a few."""
import contextlib
import os
import random
import re
import signal
import sys

import pytest

from support.cluster import Cluster, wait_until
from support.jobs import Site, ThisMachine
from support.needs import SOURCE_DIR, need_root

CONTINUE = ["--on-failure", "continue"]
STORMS = int(os.environ.get("RINGRUN_TEST_STORMS", 2))
WAYS = ["--transport shm", "--transport tcp", "--transport shm --protocol rendezvous"]
PACKAGE = {"PYTHONPATH": str(SOURCE_DIR / "bindings/python"), "PYTHONDONTWRITEBYTECODE": "1"}

PYTHON_SURVIVORS = """
import array, os, ringrun
with ringrun.Runtime() as runtime:
    world = runtime.world
    if world.rank == 0:
        os.kill(os.getpid(), 9)
    try:
        world.barrier()
    except ringrun.Error as error:
        assert error.is_recoverable and not error.ends_job and error.culprit == 0
        assert world.agree(6 if world.rank == 1 else 3) == 2
        world.revoke()
        survivors = world.shrink()
    values = array.array("i", [world.rank])
    survivors.all_reduce(values)
    os.write(1, f"{survivors.rank} {values[0]}\\n".encode())
"""
SAVER = """
import os, ringrun, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
runtime = ringrun.Runtime()
world, rank = runtime.world, runtime.world.rank
os.write(1, b"under way\\n")
try:
    while True:
        world.barrier()
        time.sleep(0.01)
except ringrun.Error as error:
    time.sleep(0.5)
    os.write(1, f"{rank} {'goes on' if error.is_recoverable else 'has saved'}\\n".encode())
    if not error.is_recoverable:
        os._exit(1)
with runtime:
    pass
"""


@pytest.fixture
def local(ringrun, tmp_path_factory):
    with Site(ringrun, ThisMachine(tmp_path_factory.mktemp("temporary"))) as site:
        yield site


@pytest.fixture
def three_hosts(ringrun):
    need_root()
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(Cluster(3))
        cluster.start_daemons(ringrun)
        yield stack.enter_context(Site(ringrun, cluster))


@pytest.fixture
def recovery(program):
    return program("mpi_recovery")


def warnings_of(job):
    return re.findall(r"^ringrun: warning: (.*)", job.errors, re.MULTILINE)


def assert_survived(job, ranks, victims):
    assert job.passes().output.count("survived") == ranks - len(victims), job.errors
    named = [re.match(r"rank (\d+) \(.*\) was killed by SIGKILL", text)
             for text in warnings_of(job)]
    assert all(named) and sorted(int(found[1]) for found in named) == sorted(victims), job.errors


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("case, victims", [("messages", [3]), ("agreements", [0, 2]),
                                           ("two_groups", [1]), ("windows", [3]), ("files", [3])])
def test_calls_after_a_loss(local, recovery, tmp_path, case, victims, transport):
    job = local.start(4, *CONTINUE, "--transport", transport, recovery, case, tmp_path / "file")
    assert_survived(job, 4, victims)


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_a_revocation_needs_no_option_and_no_loss(local, recovery, transport):
    assert_survived(local.start(4, "--transport", transport, recovery, "revocation"), 4, [])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", range(STORMS))
def test_ranks_die_at_random_moments(local, recovery, way, seed):
    draw = random.Random(f"{seed} {way}")
    ranks = draw.randint(3, 6)
    victims = sorted({0 if seed % 2 else ranks - 1, *draw.sample(range(ranks), ranks // 3)})
    job = local.start(ranks, *CONTINUE, *way.split(), recovery, "storm", str(seed),
                      *map(str, victims))
    assert_survived(job, ranks, victims)
    local.assert_nothing_left()


def test_a_fatal_handler_ends_the_job_with_the_loss_as_its_verdict(local, recovery):
    verdict = local.start(4, *CONTINUE, recovery, "fatal").ends_with(128 + signal.SIGKILL).verdict
    assert re.match(r"rank 2 \(.*\) was killed by SIGKILL.*\n(.*\n)*"
                    r"  rank \d: MPI_Barrier: rank 2 was lost", verdict)


def test_a_job_with_no_survivor_has_the_status_of_the_last(local, recovery):
    job = local.start(4, *CONTINUE, recovery, "hopeless").ends_with(3)
    assert re.match(r"rank 2 \(.*\) was killed by SIGKILL.*\n"
                    r"  then rank \d \(.*\) exited with status 3", job.verdict)
    assert len(warnings_of(job)) == 3


@pytest.mark.parametrize("flags", ["-disable-auto-cleanup", "--enable-recovery", "--with-ft ulfm"])
def test_other_launchers_flags_for_going_on(local, recovery, tmp_path, flags):
    assert_survived(local.start(4, *flags.split(), recovery, "messages", tmp_path / "file"), 4, [3])


def test_a_survivor_that_finalizes_in_place_of_shrinking_is_named(local, recovery):
    job = local.start(4, *CONTINUE, recovery, "deserted").ends_with(1)
    assert "MPI_Finalize" in job.verdict and "rank 2" not in job.verdict


def test_a_stall_is_not_blamed_on_the_lost_rank(local, recovery):
    job = local.start(4, *CONTINUE, "--stall-timeout", "3", recovery, "slow_worker").ends_with(1)
    assert job.verdict.startswith("rank 3 (")


def test_ranks_on_another_mpi_library_cannot_go_on(local):
    script = """test $RINGRUN_RANK = 1 && exit 7
                echo cmd=init pmi_version=1 pmi_subversion=1 >&$PMI_FD; exec sleep 60"""
    job = local.start(2, *CONTINUE, "bash", "-c", script).ends_with(7)
    assert job.verdict.startswith("rank 1 (")


def test_without_the_option_a_loss_ends_the_job(local, program):
    job = local.start(4, program("mpi_survivors")).ends_with(128 + signal.SIGKILL)
    assert job.verdict.startswith("rank 3 (")


def test_a_rank_that_never_joins_ends_the_job(local, program):
    # Rank 0 outlives its SIGTERM, so that its MPI_Init fails. It must not repeat the verdict.
    script = f'test $RINGRUN_RANK = 1 && exit; trap "" TERM; exec {program("mpi_survivors")}'
    job = local.shell(2, script, *CONTINUE)
    assert re.match(r"rank 1 \(.*\) exited with status 0 without joining", job.ends_with(1).verdict)


def test_plain_programs_go_on_too(local):
    job = local.shell(2, "test $RINGRUN_RANK = 1 && exit 7; sleep 0.5; echo done", *CONTINUE)
    assert job.passes().output == "done\n"
    assert re.fullmatch(r"rank 1 \(.*\) exited with status 7", *warnings_of(job))


def test_the_example(local, program):
    job = local.start(4, *CONTINUE, program("mpi_survivors")).passes()
    assert job.output == "3 ranks found that pi is 3.141593\n"
    assert re.match(r"rank 3 \(.*\) was killed by SIGKILL .* MPI_Allreduce #", *warnings_of(job))


def test_the_cpp_api(local, program):
    job = local.start(3, *CONTINUE, program("native_survivors")).passes()
    assert job.lines == sorted(2 * ["code 4, culprit 2, recoverable 1", "2 survivors agreed on 3",
                                    "code 10, culprit -1, recoverable 1"])


def test_the_python_package(local):
    job = local.start(3, *CONTINUE, sys.executable, "-c", PYTHON_SURVIVORS, env=PACKAGE)
    assert job.passes().lines == ["0 3", "1 3"]


def test_the_job_outlives_a_killed_daemon_and_a_silent_host(three_hosts, recovery):
    job = three_hosts.start(6, *CONTINUE, "--host-timeout", "2", recovery, "siege", "1", *"2345")
    job.wait_for("under way", 6)
    three_hosts.place[2].cut()
    three_hosts.send(three_hosts.wait_for_process("ringrun-daemon", host=1), signal.SIGKILL)
    assert job.passes().output.count("survived") == 2, job.errors
    assert all(any(text.startswith(f"host h{host} (") for text in warnings_of(job))
               for host in (2, 3)), job.errors
    three_hosts.place[2].mend()
    wait_until(lambda: not three_hosts.processes("mpi_recovery"), "the lost ranks to end")


def test_the_ranks_of_a_daemon_that_leaves_get_their_grace(three_hosts):
    job = three_hosts.start(3, *CONTINUE, sys.executable, "-c", SAVER, env=PACKAGE)
    job.wait_for("under way", 3)
    three_hosts.send(three_hosts.wait_for_process("ringrun-daemon", host=1), signal.SIGTERM)
    assert job.passes().lines[:3] == ["0 goes on", "1 has saved", "2 goes on"]
