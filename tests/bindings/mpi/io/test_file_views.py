"""Random views reach the bytes that a naive reference predicts, and no others."""
import pytest


@pytest.mark.parametrize("ranks, transport, seed", [
    (1, "shm", 1), (2, "shm", 2), (2, "tcp", 3), (3, "shm", 4), (4, "tcp", 5), (5, "shm", 6),
])
def test_random_views(run, ringrun, program, tmp_path, ranks, transport, seed):
    done = run(ringrun, "-np", ranks, "--transport", transport, program("mpi_files"),
               "random_views", tmp_path, seed)
    assert done.stdout == "passed\n"
