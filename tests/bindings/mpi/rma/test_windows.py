"""One-sided calls give the standard's results, on every way to a target's memory."""
import pytest

from support.cluster import Cluster
from support.needs import need_root

both_transports = pytest.mark.parametrize("transport", ["shm", "tcp"])


@pytest.fixture
def check(run, ringrun, program):
    def run_case(options, *arguments):
        done = run(ringrun, *options, program("mpi_windows"), *arguments)
        assert (done.stdout, done.stderr) == ("passed\n", "")

    return run_case


@pytest.mark.parametrize("seed, options", enumerate([
    ["-np", 3],
    ["-np", 3, "--transport", "tcp"],
    ["-np", 2, "--protocol", "rendezvous"],
    ["-np", 2, "--transport", "tcp", "--protocol", "rendezvous"],
]))
def test_random_epochs_equal_the_reference(check, seed, options):
    check(options, "random", 10 * seed, 1)


@both_transports
def test_accumulates_are_atomic_and_locks_exclude(check, transport):
    check(["-np", 3, "--transport", transport], "atomicity")


@both_transports
def test_threads_share_a_window(check, transport):
    check(["-np", 2, "--transport", transport], "threads")


@both_transports
def test_a_target_that_makes_no_call_is_served(check, transport):
    check(["-np", 3, "--transport", transport], "computing")


def test_an_allocated_window_needs_nothing_of_its_target(run, ringrun, program):
    assert run(ringrun, "-np", 2, program("mpi_windows"), "stopped").stdout == "passed\n"


def test_windows_in_shared_memory_start_no_thread(check):
    check(["-np", 2], "no_thread")


@pytest.mark.parametrize("ranks, transport", [(1, "shm"), (3, "shm"), (2, "tcp")])
def test_properties_and_error_classes(check, ranks, transport):
    check(["-np", ranks, "--transport", transport], "interface")


@both_transports
def test_windows_leak_nothing_and_pack_nothing_whole(check, transport):
    check(["-np", 2, "--transport", transport], "resources")


def test_a_target_serves_origins_on_its_own_host_and_on_another(ringrun, program):
    need_root()
    with Cluster(2) as cluster:
        cluster.start_daemons(ringrun)
        for case in (["atomicity"], ["interface"], ["computing"], ["random", "50", "1"]):
            done = cluster.launch([ringrun], ["-np", "3", program("mpi_windows"), *case], slots=2)
            assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr
