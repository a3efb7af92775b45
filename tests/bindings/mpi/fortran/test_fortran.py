"""mpif.h, the mpi module and mpi_f08, through ringfort."""
import gzip
import re

import pytest

from support.needs import need


@pytest.fixture
def ringfort(build_dir):
    need((build_dir / "bin/ringfort").exists(), "Fortran was not built; run scripts/install-deps")
    return build_dir / "bin/ringfort"


@pytest.fixture
def semantics(compiled, build_dir, ringfort):
    # An optimizer acts on what the interfaces promise of their arguments.
    return lambda interface: compiled(ringfort, "semantics.F90", "-O1", f"-DWITH_{interface}",
                                      c_compiler=build_dir / "bin/ringcc")


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_semantics(run, ringrun, semantics, interface, topics, transport, tmp_path):
    result = run(ringrun, "-np", 3, "--transport", transport, semantics(interface), *topics,
                 cwd=tmp_path)
    assert (result.stdout, result.stderr) == ("passed on ringrun\n", "")


def test_spawning(run, ringrun, semantics, interface):
    assert run(ringrun, "-np", 3, semantics(interface), "spawning").stdout == "passed on ringrun\n"


def test_a_section_that_cannot_be_served_is_refused_with_the_reason(run, ringrun, semantics):
    result = run(ringrun, "-np", 1, semantics("F08"), "refusals", status=1)
    assert result.stdout == ""
    assert "MPI_Send: the count and the datatype reach beyond the array section" in result.stderr
    assert "MPI_Win_create: the array section has gaps" in result.stderr
    assert "MPI_Put: an item of the datatype crosses a gap" in result.stderr


def test_a_temporary_in_a_nonblocking_call_gets_one_warning(run, ringrun, ringfort, semantics):
    need(int(run(ringfort, "-dumpversion").stdout.split(".")[0]) >= 12, "it needs gfortran 12")
    errors = run(ringrun, "-np", 1, semantics("F08"), "temporary").stderr
    assert re.fullmatch(r"ringrun: warning: MPI_Irecv was given a temporary array.*\n", errors)


@pytest.mark.parametrize("flag", ["-std=f95", "-fsecond-underscore", "-no-pie"])
def test_fixed_form(run, ringrun, compiled, ringfort, flag):
    assert run(ringrun, "-np", 3, compiled(ringfort, "fixed_form.f", flag)).stdout == "3 1.5\n"


def test_a_profiler_replaces_procedures(run, ringrun, compiled, ringfort):
    output = run(ringrun, "-np", 1, compiled(ringfort, "profiled.f90")).stdout
    assert output == "barrier\nbcast of 3\n"


@pytest.mark.parametrize("module, call, complaint", [
    ("mpi", "MPI_Barrier(MPI_COMM_WORLD)", "Missing actual argument for argument .ierror."),
    ("mpi_f08", "MPI_Barrier(MPI_INTEGER)", "no specific subroutine"),
])
def test_the_compiler_finds_wrong_calls(run, ringfort, tmp_path, module, call, complaint):
    (tmp_path / "wrong.f90").write_text(f"use {module}\ncall {call}\nend\n")
    errors = run(ringfort, "-fsyntax-only", tmp_path / "wrong.f90", status=1).stderr
    assert re.search(complaint, errors)


@pytest.mark.parametrize("module, least", [("mpi", 800), ("mpi_f08", 1100)])
def test_the_library_has_every_procedure_of_a_module(run, build_dir, ringfort, module, least):
    text = gzip.decompress((build_dir / f"include/{module}.mod").read_bytes()).decode()
    # The compiler's record of an external procedure: its name, its module, and then attributes.
    records = re.findall(rf"'(p?mpi_\w+)'\s+'{module}'\s+''\s+1\s+\(\s*\(\s*PROCEDURE([^)]*)", text)
    declared = {f"{name}_" for name, attributes in records
                if "EXTERNAL" in attributes and "ABSTRACT" not in attributes}
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols",
                  build_dir / "lib/libringrun_fortran.so").stdout.split()
    assert len(declared) > least and declared <= set(symbols)
