"""MPI-IO gives the standard's results, and leaves only the program's own files."""
import pytest


@pytest.mark.parametrize("ranks, transport", [(2, "shm"), (3, "tcp")])
@pytest.mark.parametrize("case", [
    "modes", "pointers", "shared_pointers", "sizes", "hints", "bad_arguments", "odd_views",
    "external32", "registered", "busy_keeper", "atomic_mode", "other_writers", "background",
    "threads",
])
def test_case(run, ringrun, program, tmp_path, case, ranks, transport):
    done = run(ringrun, "-np", ranks, "--transport", transport, program("mpi_files"), case,
               tmp_path)
    assert (done.stdout, done.stderr) == ("passed\n", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_finalize_closes_what_is_open(run, ringrun, program, tmp_path, transport):
    run(ringrun, "-np", 2, "--transport", transport, program("mpi_files"), "left_open", tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"kept": "datadata"}
