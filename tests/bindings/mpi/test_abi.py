"""The header and the library follow the standard ABI, as MPICH 5 has it."""
import re

import pytest

from support.needs import SOURCE_DIR, need_program

INCLUDE_DIR = SOURCE_DIR / "bindings/mpi/include"
PROGRAMS_DIR = SOURCE_DIR / "tests/bindings/mpi"
HEADER_TEXT = "".join(path.read_text() for path in sorted(INCLUDE_DIR.rglob("*.h")))
FUNCTIONS = set(re.findall(r"^RINGRUN_MPI_DECLARE\(\w+, (\w+),", HEADER_TEXT, re.MULTILINE))


@pytest.fixture(scope="module")
def mpich_include_dir(peer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpich-include")
    (folder / "mpi.h").symlink_to(peer("mpich5") / "include/mpi_abi.h")
    return folder


def test_every_constant_and_type_equals_mpichs(run, mpich_include_dir, tmp_path):
    constants = re.findall(r"^#define (MPI_\w+) ", HEADER_TEXT, re.MULTILINE)
    constants += re.findall(r"\b(MPI_\w+) = ", HEADER_TEXT)
    types = re.findall(r"^(?:typedef [\w *]+?|\}) (MPI_\w+)[;(]", HEADER_TEXT, re.MULTILINE)
    assert len(constants) > 200 and {"MPI_Comm", "MPI_Status", "MPI_User_function"} < set(types)
    lines = [f'show("{name}", (long long){name}, typeid(+{name}));' for name in constants]
    lines += [f'show("{name}", 0, typeid({name}));' for name in types]
    lines += [f'show("{field}", offsetof(MPI_Status, {field}), typeid(MPI_Status().{field}));'
              for field in ("MPI_SOURCE", "MPI_TAG", "MPI_ERROR", "MPI_internal")]
    lines += [f'show("{name}", 0, typeid({prefix}{name}));'
              for name in sorted(FUNCTIONS) for prefix in ("MPI_", "PMPI_")]
    source = tmp_path / "constants.cpp"
    source.write_text("""
        #include <mpi.h>
        #include <cstddef>
        #include <cstdio>
        #include <typeinfo>
        void show(const char* name, long long value, const std::type_info& type) {
          std::printf("%%s %%lld %%s\\n", name, value, type.name());
        }
        int main() { %s show("size", sizeof(MPI_Status), typeid(int)); }
    """ % "\n".join(lines))

    def listing(include_dir):
        run("g++", "-I", include_dir, source, "-o", tmp_path / "constants")
        return run(tmp_path / "constants").stdout.splitlines()

    assert listing(INCLUDE_DIR) == listing(mpich_include_dir)


def test_a_binary_built_for_mpich_runs_on_ringrun(
    run, ringrun, build_dir, peer, mpich_include_dir, tmp_path
):
    mpich = peer("mpich5")
    binary = tmp_path / "semantics"
    source = tmp_path / "all.cpp"
    source.write_text("".join(f'#include "{path}"\n' for path in PROGRAMS_DIR.glob("semantics*")))
    run("g++", "-std=c++20", "-pthread", "-I", mpich_include_dir, source, "-o", binary,
        mpich / "lib/libmpi_abi.so", "-Wl,--allow-shlib-undefined")
    assert f"{build_dir}/lib/libmpi_abi.so.1" in run(
        "ldd", binary, LD_LIBRARY_PATH=build_dir / "lib").stdout
    ours = run(ringrun, "-np", 3, binary, "threads", LD_LIBRARY_PATH=build_dir / "lib")
    assert ours.stdout == "passed\n"
    theirs = run(need_program("mpiexec.mpich"), "-hosts", "127.0.0.1", "-n", 2, "env",
                 f"LD_LIBRARY_PATH={mpich}/lib", binary, UCX_TLS="sm,self")
    assert theirs.stdout == "passed\n"


def test_the_library_exports_what_the_header_declares_and_no_more(run, build_dir):
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols",
                  build_dir / "lib/libmpi_abi.so.1").stdout.split()
    assert set(symbols) == {prefix + name for name in FUNCTIONS for prefix in ("MPI_", "PMPI_")}


def test_the_manual_lists_exactly_those_functions():
    manual = (SOURCE_DIR / "docs/mpi.md").read_text()
    tables = manual[manual.index("## Functions"):manual.index("## Datatypes")]
    rows = "".join(line for line in tables.splitlines() if line.startswith("|"))
    listed = set()
    for name, large_count in re.findall(r"`(\w+)(\(_c\))?`", rows):
        listed |= {name, name + "_c"} if large_count else {name}
    assert listed == FUNCTIONS


@pytest.mark.parametrize("compiler, standard", [("gcc", "c89"), ("g++", "c++98")])
def test_the_header_suits_old_programs(run, compiler, standard):
    run(compiler, f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only",
        "-x", standard.rstrip("0123456789"), INCLUDE_DIR / "mpi.h")
