"""Legal MPI programs get the standard's results, and are never accused."""
import pytest


@pytest.mark.parametrize("ranks, transport", [(2, "shm"), (3, "tcp"), (6, "shm")])
@pytest.mark.parametrize("arguments", [[], ["threads"]], ids=["one thread", "threads"])
def test_the_standards_promises_hold(run, ringrun, program, ranks, transport, arguments):
    done = run(ringrun, "-np", ranks, "--transport", transport, program("mpi_semantics"),
               *arguments)
    assert done.stdout == "passed\n"
    assert "error" not in done.stderr


@pytest.mark.parametrize("case, level, transport", [
    ("calls_after_main", "serialized", "shm"),
    ("threads_that_end", "multiple", "shm"),
    ("calls_in_an_operator", "serialized", "tcp"),
    ("calls_in_an_operator", "multiple", "shm"),
    ("buffered_sends", "serialized", "shm"),
    ("buffered_sends", "multiple", "tcp"),
    ("deep_types", "serialized", "shm"),
])
def test_corners(run, ringrun, program, tmp_path, case, level, transport):
    done = run(ringrun, "-np", 2, "--transport", transport, program("mpi_corners"), case, level,
               tmp_path)
    assert done.stdout == "passed\n"


def test_without_a_launcher_a_program_is_a_job_of_one(run, program):
    assert run(program("mpi_semantics"), "threads").stdout == "passed\n"


def test_a_profiler_can_replace_a_function(run, ringrun, program):
    run(ringrun, "-np", 2, program("mpi_faulty"), "none")


def test_the_example_gives_one_result_on_any_number_of_ranks(run, ringrun, program):
    results = {run(ringrun, "-np", ranks, program("mpi_heat")).stdout for ranks in (1, 3, 4)}
    assert len(results) == 1
    assert results.pop().startswith("After 500 steps")
