"""Seeded random programs see the same on ringrun as on Debian's MPICH."""
import pytest

from support.needs import SOURCE_DIR, need_program

PROGRAMS = [(1, 1, 300), (2, 2, 800), (3, 3, 500), (4, 4, 300), (5, 7, 200)]
SOURCES = [SOURCE_DIR / "tests/bindings/mpi" / name
           for name in ("random_program.cpp", "mpich_yield.cpp")]
MPICH_SETTINGS = {
    "UCX_TLS": "sm,self",
    # MPICH 4.0's shared-memory MPI_Reduce crashes in place at a root other than 0.
    "MPIR_CVAR_DEVICE_COLLECTIVES": "none",
    # Its ring cuts blocks by elements, which fails where the ranks' datatypes differ.
    "MPIR_CVAR_ALLGATHERV_INTRA_ALGORITHM": "brucks",
    "MPIR_CVAR_IALLGATHERV_INTRA_ALGORITHM": "sched_brucks",
}


@pytest.fixture(scope="module")
def on_mpich(run, tmp_path_factory):
    binary = tmp_path_factory.mktemp("mpich") / "random_program"
    run(need_program("mpicxx.mpich"), "-std=c++20", "-DMPICH_SKIP_MPICXX", "-o", binary, *SOURCES)
    return binary


@pytest.mark.parametrize("seed, ranks, steps", PROGRAMS)
def test_results_equal_mpichs(run, ringrun, program, on_mpich, tmp_path, seed, ranks, steps):
    def logs(name):
        return [(tmp_path / f"{name}.{rank}").read_text().splitlines() for rank in range(ranks)]

    run(need_program("mpiexec.mpich"), "-hosts", "127.0.0.1", "-n", ranks, on_mpich, seed, steps,
        tmp_path / "mpich", **MPICH_SETTINGS)
    expected = logs("mpich")
    assert all(len(log) >= steps for log in expected)
    for transport in ("shm", "tcp"):
        done = run(ringrun, "-np", ranks, "--transport", transport, program("mpi_random_program"),
                   seed, steps, tmp_path / transport)
        assert "error" not in done.stderr
        assert logs(transport) == expected
