"""MPI's collectives give the right results in every form, on every kind of communicator."""
import pytest


@pytest.fixture
def check(run, ringrun, program):
    def run_case(case, ranks, *options):
        done = run(ringrun, "-np", ranks, *options, program("mpi_collectives"), case)
        assert done.stdout == "passed\n"
        return done.stderr

    return run_case


@pytest.mark.parametrize("ranks, transport", [(2, "shm"), (3, "tcp"), (7, "shm")])
def test_short_blocks(check, ranks, transport):
    assert check("short", ranks, "--transport", transport) == ""


@pytest.mark.parametrize("ranks, transport", [(2, "tcp"), (4, "shm")])
def test_long_strided_blocks(check, ranks, transport):
    assert check("long", ranks, "--transport", transport) == ""


@pytest.mark.parametrize("algorithm", [
    "bruck", "chain", "direct", "gathered", "halving_doubling", "hierarchical",
    "hierarchical_doubling", "hierarchical_grid", "hierarchical_tree", "linear",
    "one_shot", "ordered", "pairwise", "recursive_doubling", "relayed", "ring", "scatter_gather",
    "sliced", "sparse", "tree"])
def test_every_algorithm_takes_strided_buffers(check, algorithm):
    check("long_in_one_group", 3, "--algorithm", algorithm)


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_a_strided_buffer_is_never_packed_whole(check, transport):
    check("memory", 2, "--transport", transport)


@pytest.mark.parametrize("case", ["odd_count", "odd_call"])
def test_a_mismatch_at_the_roster_names_its_rank(run, ringrun, program, case):
    done = run(ringrun, "-np", 11, "--algorithm", "hierarchical_grid", program("mpi_collectives"),
               case, status=1)
    assert done.stderr.startswith("ringrun: error: rank 3 ") and "expected" not in done.stderr
