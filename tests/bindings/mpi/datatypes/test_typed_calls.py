"""Datatypes and operators in a job."""
import pytest


@pytest.mark.parametrize("ranks, transport", [(2, "tcp"), (3, "shm")])
def test_typed_calls_give_the_standards_results(run, ringrun, program, ranks, transport):
    done = run(ringrun, "-np", ranks, "--transport", transport, program("mpi_typed_calls"))
    assert done.stdout == "passed\n"
    assert 1 <= done.stderr.count("MPI_DATATYPE_NULL") <= ranks
