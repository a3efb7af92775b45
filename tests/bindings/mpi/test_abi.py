"""The header and the library follow the standard ABI, as MPICH 5 has it."""
import re

import pytest

from support.needs import SOURCE_DIR, need_program

INCLUDE_DIR = SOURCE_DIR / "bindings/mpi/include"
PROGRAMS_DIR = SOURCE_DIR / "tests/bindings/mpi"
HEADER_TEXT = "".join(path.read_text() for path in sorted(INCLUDE_DIR.rglob("*.h")))
# The standard has these, and leaves them out of its ABI.
BEYOND_THE_ABI = re.compile(
    r"MPI_(Fint|Handler_function|F08_status|\w+_(c2f|f2c|c2f08|f082c|f2f08|f082f))$")


def declared_in(header):
    return set(re.findall(r"^(?:RINGRUN_MPI_API )?\w+ (MPIX?_\w+)\(", header.read_text(), re.M))


@pytest.fixture(scope="module")
def mpich_include_dir(peer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpich-include")
    (folder / "mpi.h").symlink_to(peer("mpich5") / "include/mpi_abi.h")
    return folder


def test_every_constant_and_type_equals_mpichs(run, build_dir, mpich_include_dir, tmp_path):
    constants = re.findall(r"^#define (MPI_\w+) ", HEADER_TEXT, re.MULTILINE)
    constants += re.findall(r"\b(MPI_\w+) = ", HEADER_TEXT)
    types = re.findall(r"^(?:typedef [\w *]+?|\}) (MPI_\w+)[;(]", HEADER_TEXT, re.MULTILINE)
    types = [name for name in types if not BEYOND_THE_ABI.match(name)]
    functions = declared_in(mpich_include_dir / "mpi.h")
    theirs = (mpich_include_dir / "mpi.h").read_text()
    constants += re.findall(r"^(?:#define| +) *(MPI_\w+) +[(=]", theirs, re.MULTILINE)
    assert len(functions) > 660
    assert len(constants) > 200 and {"MPI_Comm", "MPI_Status", "MPI_User_function"} < set(types)
    lines = [f'show("{name}", (long long){name}, typeid(+{name}));' for name in constants]
    lines += [f'show("{name}", 0, typeid({name}));' for name in types]
    lines += [f'show("{field}", offsetof(MPI_Status, {field}), typeid(MPI_Status().{field}));'
              for field in ("MPI_SOURCE", "MPI_TAG", "MPI_ERROR", "MPI_internal")]
    functions |= {"P" + name for name in functions if name.startswith("MPI_")}
    lines += [f'show("{name}", 0, typeid({name}));' for name in sorted(functions)]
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

    assert listing(build_dir / "include") == listing(mpich_include_dir)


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
    declared = declared_in(build_dir / "include/ringrun/mpi_functions.h")
    declared |= declared_in(build_dir / "generated/bindings/mpi/internal_functions.h")
    functions = {prefix + name for name in declared for prefix in ("", "P")}
    public = {name for name in symbols if not name.startswith("ringrun_MPI")}
    assert public == functions | set(re.findall(r"^extern .* (MPI_\w+);", HEADER_TEXT, re.M))


@pytest.mark.parametrize("compiler, standard", [("gcc", "c89"), ("g++", "c++98")])
def test_the_header_suits_old_programs(run, build_dir, compiler, standard):
    run(compiler, f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only",
        "-x", standard.rstrip("0123456789"), build_dir / "include/mpi.h")
