"""Faults in making communicators, and in collectives that run as messages: see faulty.c."""
import pytest


@pytest.fixture
def faulty(run, ringrun, program):
    def errors_of(fault, *options, status=1):
        return run(ringrun, "-np", 4, *options, program("mpi_faulty_communicators"), fault,
                   status=status).stderr

    return errors_of


def verdict_in(errors):
    """Nothing else may repeat it."""
    [verdict] = [line for line in errors.splitlines()
                 if line.startswith("ringrun: ") and "warning" not in line]
    return verdict.removeprefix("ringrun: error: ")


@pytest.mark.parametrize("fault, transport, words", [
    ("late_dup", "shm", "in MPI_Comm_dup #1 for rank 1"),
    ("late_idup", "tcp", "in MPI_Wait (MPI_Comm_idup #1) for rank 1"),
    ("late_create_group", "shm", "in MPI_Comm_create_group (recv from rank 1"),
    ("inter_late_create", "tcp", "in MPI_Intercomm_create (recv from rank 1 with tag 5)"),
    ("inter_late_merge", "shm", "in MPI_Intercomm_merge #1 on the communicator of ranks 0-3"),
    ("inter_late_recv", "shm", "in MPI_Recv from rank 1 with tag 7"),
    ("inter_late_allreduce", "tcp", "in MPI_Allreduce (recv from rank 0)"),
    ("ring_late", "shm", "in MPI_Neighbor_allgather (recv from rank 1)"),
    ("ring_late_wait", "tcp", "in MPI_Wait (MPI_Ineighbor_alltoall (recv from rank 1))"),
    ("persistent_late", "shm", "in MPI_Wait (MPI_Allreduce_init #1)"),
])
def test_a_stall_names_the_call_and_the_late_rank(faulty, fault, transport, words):
    errors = faulty(fault, "--stall-timeout", 3, "--transport", transport)
    assert verdict_in(errors).startswith("rank 1 (") and " is late" in verdict_in(errors)
    assert words in errors


@pytest.mark.parametrize("fault, transport, words", [
    ("gather_for_dup", "shm", "called MPI_Allgather #1; ranks 0,2-3 called MPI_Comm_dup"),
    ("split_for_dup", "tcp", "called MPI_Comm_split #1; ranks 0,2-3 called MPI_Comm_dup"),
    ("group", "shm", "failed: MPI_Comm_create: this rank gave another group"),
    ("inter_collective", "tcp", "MPI_Barrier #1 on the communicator of ranks 0-3; ranks 0,2-3 "
                                "called MPI_Allreduce"),
    ("inter_op", "shm", "with op MPI_MAX; ranks 0,2 used MPI_SUM"),
    ("ring_collective", "shm", "ranks 0,2-3 called MPI_Neighbor_allgather"),
    ("persistent_op", "tcp", "MPI_Allreduce_init #1 on the communicator of ranks 0-3 with op "),
    ("many_kept", "shm", "MPI_Bcast #1 on the communicator of ranks 0-3 with root 1"),
    ("many_freed", "shm", "MPI_Bcast #1 on the communicator of ranks 0-3 with root 1"),
])
def test_a_mismatch_names_the_call_and_the_culprit(faulty, fault, transport, words):
    verdict = verdict_in(faulty(fault, "--transport", transport))
    assert verdict.startswith("rank 1 (") and words in verdict


@pytest.mark.parametrize("fault, words", [
    ("subgroup", ["disagrees with rank 1 (", "gave MPI_Comm_create_group different members"]),
    ("ring_count", ["MPI_Neighbor_allgather: ", "a block of 4 bytes, and rank 1 sent more"]),
])
def test_a_fault_between_two_ranks_names_both(faulty, fault, words):
    verdict = verdict_in(faulty(fault))
    assert all(word in verdict for word in words), verdict


def test_topologies_that_differ_get_one_warning(faulty):
    [warning] = faulty("periods", status=0).splitlines()
    assert "rank 1 gave MPI_Cart_create another topology than rank 0" in warning
