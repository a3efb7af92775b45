"""A faulty MPI program gets one verdict, which names the rank and what it did."""
import pytest


def verdict_of(done):
    [verdict] = [line for line in done.stderr.splitlines() if line.startswith("ringrun: error: ")]
    return verdict


@pytest.mark.parametrize("fault, status, words", [
    ("op", 1, ["all_reduce #2", "op max", "sum"]),
    ("type", 1, ["all_reduce #2", "i64", "f64"]),
    ("count", 1, ["all_reduce #2"]),
    ("root", 1, ["broadcast #3", "root 1"]),
    ("collective", 1, ["barrier", "all_reduce"]),
    ("exit", 1, ["exited"]),
    ("kill", 137, ["SIGKILL"]),
    ("abort", 42, ["abort"]),
    ("destination", 1, ["MPI_Send: the destination is 9, but the ranks are 0 to 3 (MPI_ERR_RANK)"]),
    ("window", 1, ["MPI_Win_create_dynamic", "MPI_ERR_UNSUPPORTED_OPERATION"]),
])
def test_the_verdict_names_the_rank(run, ringrun, program, fault, status, words):
    verdict = verdict_of(run(ringrun, "-np", 4, program("mpi_faulty"), fault, status=status))
    assert verdict.startswith("ringrun: error: rank 1 ")
    assert all(word in verdict for word in words), verdict


def test_an_unsupported_function_returns_its_name_to_a_program_that_asks(run, ringrun, program):
    done = run(ringrun, "-np", 2, program("mpi_faulty"), "handled_window")
    assert done.stdout.startswith("1 MPI_Win_create_dynamic: ")


def test_a_call_before_initialization_says_so(run, program):
    done = run(program("mpi_faulty"), "early", status=1)
    assert "MPI_Comm_rank: called before MPI_Init" in done.stderr
