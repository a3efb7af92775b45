"""Builds the programs of this folder, with ringrun's compiler wrappers or with MPICH's."""
import functools
from pathlib import Path

import pytest

PROGRAMS_DIR = Path(__file__).parent


@pytest.fixture(scope="session")
def compiled(run, tmp_path_factory):
    @functools.cache
    def build(fortran_compiler, source, *flags, c_compiler=None):
        folder = tmp_path_factory.mktemp("fortran")
        objects = []
        if c_compiler:
            run(c_compiler, "-c", PROGRAMS_DIR / "in_c.c", cwd=folder)
            objects = ["in_c.o"]
        run(fortran_compiler, "-ffree-line-length-none", *flags, PROGRAMS_DIR / source, *objects,
            "-o", "program", cwd=folder)
        return folder / "program"

    return build


@pytest.fixture(params=["MPIF_H", "MPI", "F08"])
def interface(request):
    return request.param


@pytest.fixture
def topics(interface):
    """The arguments that make semantics.F90 check all that the interface has."""
    return ["arguments", "callbacks", "windows", "files"] + ["f08"] * (interface == "F08")
