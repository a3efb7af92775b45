"""Every way to make a communicator gives one that works: see creation.cpp."""
import pytest


@pytest.mark.parametrize("case, ranks, transport", [
    ("one thread", 2, "shm"),
    ("one thread", 7, "shm"),
    ("one thread", 5, "tcp"),
    ("threads", 4, "shm"),
    ("threads", 3, "tcp"),
    ("limit", 2, "shm"),
])
def test_creation(run, ringrun, program, case, ranks, transport):
    done = run(ringrun, "-np", ranks, "--transport", transport, program("mpi_communicators"), case)
    assert (done.stdout, done.stderr) == ("passed\n", "")
