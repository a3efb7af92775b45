"""With lib/ringrun/bin first on PATH, build systems take ringrun as their MPI."""
import os
import shlex
import shutil

import pytest

from support.jobs import output_of, run
from support.needs import SOURCE_DIR, need_program

PROJECT = SOURCE_DIR / "tests/package/projects/mpi"


@pytest.fixture(autouse=True)
def first_on_path(prefix, monkeypatch):
    monkeypatch.setenv("PATH", f"{prefix}/lib/ringrun/bin:{os.environ['PATH']}")


def assert_runs_on_ringrun(prefix, program):
    assert f"libmpi_abi.so.1 => {prefix}/lib/" in output_of("ldd", program)
    assert output_of("mpirun", "-np", 4, program) == "6\n"


def test_cmake(prefix, tmp_path):
    output_of("cmake", "-GNinja", "-S", PROJECT, "-B", tmp_path)
    assert "\n6\n" in output_of("cmake", "--build", tmp_path, "--target", "job")
    assert f"MPIEXEC_EXECUTABLE:FILEPATH={prefix}/" in (tmp_path / "CMakeCache.txt").read_text()
    assert_runs_on_ringrun(prefix, tmp_path / "app")


def test_meson(prefix, tmp_path):
    log = output_of(need_program("meson"), "setup", tmp_path, PROJECT)
    assert log.count(f"found: YES ({prefix}/lib/ringrun/bin/") == 2
    output_of("ninja", "-C", tmp_path)
    assert_runs_on_ringrun(prefix, tmp_path / "app")


def test_autoconf(prefix, tmp_path):
    need_program("automake")
    folder = shutil.copytree(PROJECT, tmp_path / "project")
    for command in ([need_program("autoreconf"), "--install"], ["./configure"], ["make"]):
        output_of(*command, cwd=folder)
    assert_runs_on_ringrun(prefix, folder / "app")


def test_the_wrappers_take_other_mpis_ways_to_name_the_compiler(prefix):
    def compiler(*words):
        return shlex.split(output_of("env", *words, "-compile_info"))[0]
    assert compiler("OMPI_CC=a", "mpicc") == compiler("MPICH_CXX=a", "mpic++") == "a"
    assert compiler("OMPI_CC=a", "RINGRUN_CC=b", "mpicc") == "b"
    assert compiler("RINGRUN_CC=b", "mpicc", "-cc=c") == "c"
    assert compiler("OMPI_CC=a", prefix / "bin/ringcc") == "cc"


ONLY_CXX17 = "int concept;\n"
ONLY_CXX20 = "template <typename T> concept Any = true;\n"


@pytest.mark.parametrize("wrapper, flags, source, compiles", [
    ("bin/ringcxx", [], "#include <mpi.h>\n" + ONLY_CXX17, True),
    ("bin/ringcxx", [], '#include <mpi.h>\n#include "own.h"\n' + ONLY_CXX20, True),
    ("bin/ringcxx", [], ONLY_CXX17, True),
    ("bin/ringcxx", [], ONLY_CXX20, True),
    ("bin/ringcxx", ["-std=c++17"], ONLY_CXX20, False),
    ("lib/ringrun/bin/mpicxx", [], "#include <mpi.h>\n" + ONLY_CXX17, True),
    ("lib/ringrun/bin/mpicxx", [], ONLY_CXX20, False),
], ids=["mpi", "native", "old", "new", "chosen", "mpicxx-old", "mpicxx-new"])
def test_only_files_that_need_it_get_cxx20(prefix, tmp_path, wrapper, flags, source, compiles):
    (tmp_path / "own.h").write_text("#include <ringrun/ringrun.hpp>\n")
    (tmp_path / "a.cpp").write_text(source)
    command = ["env", "RINGRUN_CXX=c++ -std=gnu++17", prefix / wrapper, *flags, "-MD", "-c"]
    assert (run(*command, "a.cpp", "-o", "b.o", cwd=tmp_path).returncode == 0) == compiles
    if compiles:
        assert {path.name for path in tmp_path.iterdir()} == {"own.h", "a.cpp", "b.o", "b.d"}


def test_a_source_on_standard_input_gets_its_standard_too(prefix):
    for source in (ONLY_CXX17, ONLY_CXX20):
        assert source in output_of(prefix / "bin/ringcxx", "-xc++", "-E", "-", stdin=None,
                                   input=source)
        output_of("env", "RINGRUN_CXX=c++ -std=gnu++17", prefix / "bin/ringcxx", "-xc++",
                  "-fsyntax-only", "-", stdin=None, input=source)
