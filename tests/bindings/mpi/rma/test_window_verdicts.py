"""A one-sided program that is stuck gets a verdict that names the call and the rank to blame."""
import pytest


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("how, words", [
    ("fence", ["error: rank 2 ", " is late", " in MPI_Win_fence"]),
    ("free", ["error: rank 2 ", "called MPI_Win_free", "ranks 0-1,3 called MPI_Win_fence"]),
    ("range", ["error: rank 2 ", "MPI_Put: the access goes from byte 16 to 20",
               "MPI_ERR_RMA_RANGE"]),
    ("lock", ["error: rank 2 ", " is late", " in MPI_Win_lock (lock at rank 0, held by rank 2)"]),
    ("cycle", ["wait in a cycle", " in MPI_Win_lock (lock at rank 0, held by rank 2)"]),
    ("start", ["error: rank 2 ", " is late", " in MPI_Win_start (MPI_Win_post of rank 2)"]),
    ("wait", ["error: rank 2 ", " is late", " in MPI_Win_wait (MPI_Win_complete of rank 2)"]),
])
def test_the_verdict_names_the_call_and_the_culprit(run, ringrun, program, transport, how, words):
    done = run(ringrun, "-np", 4, "--transport", transport, "--stall-timeout", 3,
               program("mpi_windows"), "stall", how, status=1)
    assert all(word in done.stderr for word in words), done.stderr
