"""Programs from Debian and conda-forge run unchanged, and on ringrun's library."""
import re
from pathlib import Path

import pytest

from support.needs import need, need_program

CHECKS = Path(__file__).parent / "packaged"


@pytest.fixture
def launch(run, ringrun, build_dir, tmp_path):
    """Returns the job's output, once the loader's log shows which MPI each rank ran on."""
    def run_job(ranks, *command):
        done = run(ringrun, "--replace-mpi", "-np", ranks, "env", "LD_DEBUG=libs",
                   f"LD_DEBUG_OUTPUT={tmp_path}/loader", *command, cwd=tmp_path, OMP_NUM_THREADS=1,
                   OPENBLAS_NUM_THREADS=1)
        loaded = [re.findall(r"calling init: (.*/libmpi(?!cxx)[^/\n]*)\n", log.read_text())
                  for log in tmp_path.glob("loader.*")]
        libraries = [Path(path).resolve() for paths in loaded for path in paths]
        assert libraries.count((build_dir / "lib/libmpi_abi.so.1").resolve()) == ranks
        assert [path for path in libraries if build_dir not in path.parents] == []
        return done.stdout + done.stderr

    return run_job


@pytest.mark.parametrize("package, printed", [
    ("mpi4py", ["objects and arrays on ringrun"]),
    ("h5py", ["4 rows of 500 on ringrun"]),
    ("petsc", ["jacobi on ringrun", "hypre on ringrun", "mumps on ringrun"]),
])
def test_a_python_package_built_for_mpich(launch, peer, package, printed):
    python = peer("programs") / "bin/python"
    assert launch(4, python, "-B", CHECKS / f"use_{package}.py").splitlines() == printed


def test_scalapack_in_fortran_and_c_built_for_debians_mpich(launch, tmp_path):
    programs = list(Path("/usr/lib").glob("*/scalapack/mpich-tests/xdlu"))
    need(programs, "scalapack-mpi-test is not installed; run scripts/install-deps --test")
    # One matrix of 30 by 30, in blocks of 4, with 3 right-hand sides, on a grid of 2 by 2.
    settings = ["'LU'", "'ringrun'", "'LU.out'", 6, 1, 30, 30, 1, 4, 1, 3, 1, 2, 1, 2, 2, 1.0, "T"]
    (tmp_path / "LU.dat").write_text("".join(f"{each}\n" for each in settings))
    assert " 1 tests completed and passed residual checks" in launch(4, programs[0])


def test_netpipe_built_for_debians_mpich(launch):
    printed = launch(2, need_program("NPmpich2"), "-i", "-u", 70000, "-n", 3)
    sizes = re.findall(r"(\d+) bytes +3 times --> +Integrity check passed", printed)
    assert len(sizes) == printed.count("-->") and int(sizes[-1]) > 65536


def test_hpcc_built_for_open_mpi(launch, tmp_path):
    program = need_program("hpcc")
    # HPL's input: two titles, where to write, and then counts followed by their values.
    settings = ["HPL", "ringrun", "HPL.out", 8, 1, 200, 1, 40, 0, 1, 2, 2, 16.0, 1, 2, 1, 4, 1, 2,
                1, 1, 1, 1, 1, 1, 2, 64, 0, 0, 1, 8, "PTRANS", 0, 200, 0, 40]
    (tmp_path / "hpccinf.txt").write_text("".join(f"{each}\n" for each in settings))
    launch(4, program)
    results = (tmp_path / "hpccoutf.txt").read_text().splitlines()
    assert {"Success=1", "CommWorldProcs=4", "HPL_N=200"} <= set(results)
