"""A faulty MPI program gets one verdict, which names the rank and what it did."""
import pytest


def verdict_of(done):
    [verdict] = [line for line in done.stderr.splitlines() if line.startswith("ringrun: error: ")]
    return verdict


@pytest.mark.parametrize("fault, status, words", [
    ("op", 1, ["called MPI_Allreduce #2 with op MPI_MAX; ranks 0,2-3 used MPI_SUM"]),
    ("type", 1, ["MPI_Allreduce #2 with type MPI_LONG; ranks 0,2-3 used MPI_DOUBLE"]),
    ("count", 1, ["MPI_Allreduce #2 with count 0"]),
    ("root", 1, ["MPI_Bcast #3 with root 1"]),
    ("collective", 1, ["called MPI_Barrier #2; ranks 0,2-3 called MPI_Allreduce"]),
    ("split", 1, ["called MPI_Comm_split #2; ranks 0,2-3 called MPI_Allreduce"]),
    ("finalize", 1, ["called MPI_Finalize; ranks 0,2-3 called MPI_Allreduce #2"]),
    ("sign", 1, ["MPI_Allreduce #2 with type MPI_UNSIGNED; ranks 0,2-3 used MPI_INT"]),
    ("location", 1, ["with op MPI_MINLOC; ranks 0,2-3 used MPI_MAXLOC"]),
    ("complex", 1, ["with count 3; ranks 0,2-3 used 2"]),
    ("longer", 1, ["MPI_Bcast #3 with size 24 B; ranks 0,2-3 used 16 B"]),
    ("exit", 1, ["exited"]),
    ("kill", 137, ["SIGKILL"]),
    ("abort", 42, ["abort"]),
    ("destination", 1, ["MPI_Send: the destination is 9, but the ranks are 0 to 3 (MPI_ERR_RANK)"]),
])
def test_the_verdict_names_the_rank(run, ringrun, program, fault, status, words):
    verdict = verdict_of(run(ringrun, "-np", 4, program("mpi_faulty"), fault, status=status))
    assert verdict.startswith("ringrun: error: rank 1 ")
    assert all(word in verdict for word in words), verdict


@pytest.mark.parametrize("fault, words", [
    ("recv", " in MPI_Recv from rank 2 with tag 5"),
    ("waitall", " in MPI_Waitall (recv from rank 2 with tag 5)"),
    ("wait", " in MPI_Wait (MPI_Ibarrier #1) on the communicator of ranks 0-2 for ranks 0,2"),
])
def test_a_wait_is_told_under_the_name_that_the_program_called(run, ringrun, program, fault, words):
    done = run(ringrun, "-np", 3, "--stall-timeout", 3, program("mpi_faulty"), fault, status=1)
    assert "wait in a cycle" in verdict_of(done)
    assert " in MPI_Allreduce #" in done.stderr and words in done.stderr, done.stderr


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("case, function, types", [
    ("sum", "MPI_Allreduce", ["MPI_UNSIGNED", "MPI_INT"]),
    ("product", "MPI_Reduce", ["MPI_UNSIGNED_SHORT", "MPI_SHORT"]),
    ("alias", "MPI_Allreduce", ["MPI_INT64_T", "MPI_LONG"]),
    ("pair", "MPI_Allreduce", ["MPI_2INTEGER", "MPI_2INT"]),
    ("empty", "MPI_Allreduce", ["MPI_DOUBLE", "MPI_INT"]),
    ("broadcast", "MPI_Bcast", ["MPI_UNSIGNED", "MPI_INT"]),
])
def test_harmless_types_get_one_warning(run, ringrun, program, transport, case, function, types):
    done = run(ringrun, "-np", 4, "--transport", transport, program("mpi_harmless"), case)
    [warning] = [line for line in done.stderr.splitlines() if "warning" in line]
    assert f" called {function} #1 with type " in warning
    assert all(f" {name};" in warning for name in types)


def test_types_that_mpi_allows_to_differ_get_no_warning(run, ringrun, program):
    assert "warning" not in run(ringrun, "-np", 4, program("mpi_harmless"), "legal").stderr


def test_a_call_before_initialization_says_so(run, program):
    done = run(program("mpi_faulty"), "early", status=1)
    assert "MPI_Comm_rank: called before MPI_Init" in done.stderr


def test_a_refusal_to_join_is_printed_by_the_process_that_gets_it(run, ringrun, program):
    done = run(ringrun, "-np", 1, "env", "RINGRUN_SIZE=2", program("mpi_harmless"), "legal",
               status=1)
    assert "ringrun: error: MPI_Init: " in done.stderr and "cannot join as rank 0" in done.stderr
