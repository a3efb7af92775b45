"""Programs that were built with MPICH's Fortran interfaces run under --replace-mpi."""
import re

import pytest

from support.needs import need_program


@pytest.fixture
def semantics(compiled):
    return lambda interface: compiled(
        need_program("mpifort.mpich"), "semantics.F90", "-O0", "-DFOR_MPICH", f"-DWITH_{interface}",
        c_compiler=need_program("mpicc.mpich"))


def test_semantics(run, ringrun, semantics, interface, topics, tmp_path):
    result = run(ringrun, "--replace-mpi", "-np", 3, semantics(interface), *topics, cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("passed on ringrun\n", "")


def test_spawning(run, ringrun, semantics, interface):
    result = run(ringrun, "--replace-mpi", "-np", 3, semantics(interface), "spawning")
    assert result.stdout == "passed on ringrun\n"


def test_a_program_that_is_not_position_independent(run, ringrun, compiled):
    program = compiled(need_program("mpifort.mpich"), "fixed_form.f", "-fno-pie", "-no-pie")
    assert run(ringrun, "--replace-mpi", "-np", 3, program).stdout == "3 1.5\n"


# MPICH's extensions, what only its own modules use, and spellings that gfortran never asks for.
NOT_SERVED = re.compile(
    r".*(mpix|stream|delete_error).*"
    r"|__mpi_c_interface_.*|.*_MOD_.*(_c2f|_f2c|_c2f08|_f082c|_assign_.*)|mpirinit._|_init|_fini"
    r"|P?MPI\w+|p?mpi_\w*[^_]")


def test_the_library_has_the_names_of_debians_and_of_mpich_5(run, build_dir, peer):
    def symbols_of(library):
        return set(run("nm", "--dynamic", "--defined-only", "--format=just-symbols",
                       library).stdout.split())

    debians = run(need_program("mpifort.mpich"), "-print-file-name=libmpichfort.so").stdout.strip()
    theirs = symbols_of(debians) | symbols_of(peer("mpich5") / "lib/libmpifort.so.12")
    needed = {name for name in theirs if not NOT_SERVED.fullmatch(name)}
    assert len(needed) > 3000
    assert needed - symbols_of(build_dir / "lib/ringrun/mpich/libmpifort.so.12") == set()
