"""An installed tree, moved to a path with a space in it, serves every way of building."""
import os
import re
import shlex

import pytest

from support.jobs import output_of, run
from support.needs import SOURCE_DIR, need_program

PROJECTS = SOURCE_DIR / "tests/package/projects"
EXAMPLES = SOURCE_DIR / "examples"


def job_output(prefix, program):
    return output_of("env", "-u", "LD_LIBRARY_PATH", prefix / "bin/ringrun", "-np", 4, program)


def test_nothing_names_the_checkout_or_the_first_prefix(prefix, build_dir):
    for name in ["bin/ringrun", "lib/libringrun.so", "lib/libmpi_abi.so.1", "include/mpi.h",
                 "lib/libringrun_marker.so",
                 "lib/ringrun/line_buffering.so", "lib/ringrun/replace_mpi.so",
                 "lib/ringrun/mpich/libmpich.so.12", "lib/ringrun/openmpi/libmpi.so.40"]:
        assert (prefix / name).exists()
    for path in filter(os.path.isfile, prefix.glob("[!s]*/**/*")):  # all but share/
        content = path.read_bytes()
        if content.startswith(b"\x7fELF"):
            assert "not found" not in output_of("ldd", path)
            content = output_of("readelf", "--dynamic", path).encode()
        for place in (SOURCE_DIR, build_dir, prefix.parent):
            assert f"{place}/".encode() not in content, path


def test_no_binary_loads_libraries_from_the_working_folder(prefix, build_dir):
    folders = []
    for tree in (prefix, build_dir):
        for path in filter(os.path.isfile, [*tree.glob("*bin/*"), *tree.glob("lib*/**/*")]):
            with open(path, "rb") as file:
                if file.read(4) != b"\x7fELF":
                    continue
            dynamic = output_of("readelf", "--dynamic", path)
            for search_path in re.findall(r"Library r(?:un)?path: \[(.*)\]", dynamic):
                folders += [(path, folder) for folder in search_path.split(":")]
    assert folders
    assert [entry for entry in folders if not entry[1].startswith(("/", "$ORIGIN"))] == []


def test_modes_find_their_side_programs(prefix):
    assert "right" in output_of(prefix / "bin/ringrun", "bench", "--sizes", 8, "--iterations", 2)


def test_replace_mpi_finds_its_libraries(prefix):
    listed = output_of(prefix / "bin/ringrun", "--replace-mpi", "-np", 1, "ldd",
                       need_program("NPmpich2"))
    assert f"{prefix}/lib/ringrun/mpich/libmpi.so.12" in listed
    assert f"{prefix}/lib/ringrun/../libmpi_abi.so.1" in listed


def test_find_package(prefix, tmp_path):
    output_of("cmake", "-GNinja", "-S", PROJECTS / "installed", "-B", tmp_path,
              f"-DCMAKE_PREFIX_PATH={prefix}", f"-DEXAMPLES={EXAMPLES}")
    output_of("cmake", "--build", tmp_path, "--target", "job")


def test_pkg_config(prefix, tmp_path):
    flags = output_of("env", f"PKG_CONFIG_PATH={prefix}/lib/pkgconfig", "pkg-config", "--cflags",
                      "--libs", "ringrun")
    output_of("cc", "-std=c99", "-pedantic", "-Werror", PROJECTS / "native.c", "-o",
              tmp_path / "app", *shlex.split(flags))
    assert job_output(prefix, tmp_path / "app") == "6\n"


@pytest.mark.parametrize("wrapper, source, printed", [
    ("ringcc", PROJECTS / "native.c", "6\n"),
    ("ringcc", PROJECTS / "mpi/sum.c", "6\n"),
    ("ringcxx", EXAMPLES / "all_reduce.cpp", ""),
], ids=["native", "mpi", "c++"])
def test_wrappers_compile_and_link(prefix, tmp_path, wrapper, source, printed):
    link = tmp_path / "mpicc"
    link.symlink_to(prefix / "bin" / wrapper)
    output_of(link, "-Wall", "-Werror", "-c", source, "-o", tmp_path / "app.o")
    output_of(link, tmp_path / "app.o", "-o", tmp_path / "app")
    assert job_output(prefix, tmp_path / "app") == printed


def test_wrappers_show_their_commands(prefix):
    ringcc = prefix / "bin/ringcc"
    shown = output_of("env", "RINGRUN_CC=ccache gcc", ringcc, "-show", "-c", 'a "b".c')
    assert shlex.split(shown) == ["ccache", "gcc", "-c", 'a "b".c', f"-I{prefix}/include"]
    assert f"-L{prefix}/lib" in shlex.split(output_of(ringcc, "--showme:link"))
    output_of(ringcc, "-v")
    assert "RINGRUN_CC" in run("env", "RINGRUN_CC=no-such-cc", ringcc, "a.c").stderr


def test_cmake_finds_mpi_through_the_wrappers(prefix, tmp_path):
    output_of("cmake", "-GNinja", "-S", PROJECTS / "mpi", "-B", tmp_path,
              f"-DMPI_C_COMPILER={prefix}/bin/ringcc", f"-DMPI_CXX_COMPILER={prefix}/bin/ringcxx")
    output_of("cmake", "--build", tmp_path)
    assert job_output(prefix, tmp_path / "app") == "6\n"
