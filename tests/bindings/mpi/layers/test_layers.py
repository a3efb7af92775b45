"""The layers have the ABIs of MPICH and Open MPI, as those libraries' own files show them."""
import re
from pathlib import Path

import pytest

from support.needs import SOURCE_DIR, need_program

HERE = Path(__file__).parent


@pytest.fixture
def build(run, peer, tmp_path):
    def build_for(library, source, *flags):
        language = "cxx" if source.suffix == ".cpp" else "cc"
        if library == "debian":
            command = [need_program(f"mpi{language}.mpich")]
        else:
            prefix = peer(library)
            command = ["g++" if language == "cxx" else "gcc", f"-I{prefix}/include"]
            flags += (f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-Wl,--allow-shlib-undefined",
                      *["-lmpicxx"] * (language == "cxx"), "-lmpi")
        run(*command, "-w", source, "-o", tmp_path / "app", *flags)
        return tmp_path / "app"

    return build_for


@pytest.mark.parametrize("library, name, flags", [
    ("debian", "MPICH", ["-fno-pie", "-no-pie"]),
    # conda-forge's MPICH checks no arguments, so it cannot pass the part about errors.
    ("mpich5", None, ["-Wl,-z,now,--disable-new-dtags"]),
    ("openmpi5", "Open", ["-fno-pie", "-no-pie"]),
    ("openmpi5", "Open", ["-fPIC", "-Wl,-z,now"]),
], ids=["debian", "mpich5", "openmpi5-copied-handles", "openmpi5"])
def test_a_program_passes_on_both_libraries(run, ringrun, build, tmp_path, library, name, flags):
    program = build(library, HERE / "conversions.c", *flags)
    if name:
        theirs = run(program, cwd=tmp_path, UCX_TLS="sm,self", OMPI_MCA_pml="ob1",
                     OMPI_MCA_btl="self")
        assert theirs.stdout == f"passed on {name}\n"
    for transport in ("shm", "tcp"):
        ours = run(ringrun, "--replace-mpi", "-np", 3, "--transport", transport, program,
                   cwd=tmp_path)
        assert (ours.stdout, ours.stderr) == ("passed on ringrun\n", "")


@pytest.mark.parametrize("library", ["debian", "mpich5"])
def test_mpichs_cxx_library_works_over_the_layer(run, ringrun, build, library):
    program = build(library, HERE / "cxx_bindings.cpp")
    assert run(ringrun, "--replace-mpi", "-np", 3, program).stdout == "8 -3 1 1\n"


@pytest.mark.parametrize("abi, library", [("mpich", "mpich5"), ("openmpi", "openmpi5")])
def test_the_constants_are_those_of_the_header(run, build, peer, tmp_path, abi, library):
    header = (peer(library) / "include/mpi.h").read_text()
    rows = [row.split() for row in
            (SOURCE_DIR / f"bindings/mpi/table/{abi}_abi.txt").read_text().splitlines()
            if row and not row.startswith("#")]
    checks = [f"#ifdef {name}\nCHECK({name}, (void*){name} == (void*)&{variable[0]})\n#endif"
              if variable else f"CHECK({name}, (int)(long)({name}) == (int){value})"
              for name, value, *variable in rows
              if f"REMOVED_IN_MPI30({name}," not in header]
    assert len(checks) > 250
    source = tmp_path / "constants.c"
    source.write_text('#include <mpi.h>\n#include <stdio.h>\n'
                      '#define CHECK(name, holds) if (!(holds)) puts(#name);\n'
                      'int main(void) {\n%s\n}' % "\n".join(checks))
    assert run(build(library, source)).stdout == ""


def test_every_name_that_a_program_can_import_is_there(run, build_dir, peer):
    def names_in(library, which="--defined-only"):
        return set(run("nm", "--dynamic", which, "--format=just-symbols", library).stdout.split())

    def debians(name):
        return next(Path("/usr/lib").glob(f"*-linux-gnu/{name}"))

    need_program("hpcc")  # brings Debian's Open MPI
    public = re.compile(r"P?MPIX?_([A-Z][a-z]\w+|T_\w+|GPU_\w+|F(08)?_STATUS\w+|\w*WEIGHT\w+)"
                        r"|MPIR_Dup_fn|OMPI_C_\w+")
    layers = build_dir / "lib/ringrun"
    for ours, theirs in [("mpich/libmpi.so.12", peer("mpich5") / "lib/libmpi.so.12"),
                         ("mpich/libmpich.so.12", debians("libmpich.so.12")),
                         ("openmpi/libmpi.so.40", peer("openmpi5") / "lib/libmpi.so.40"),
                         ("openmpi/libmpi.so.40", debians("libmpi.so.40"))]:
        wanted = set(filter(public.fullmatch, names_in(theirs)))
        assert len(wanted) > 800 and wanted - names_in(layers / ours) == set()
    header = (peer("openmpi5") / "include/mpi.h").read_text()
    variables = set(re.findall(r"extern struct ompi_predefined_\w+ (\w+)", header))
    assert len(variables) > 100 and variables - names_in(layers / "openmpi/libmpi.so.40") == set()


def test_an_extension_that_is_missing_says_so(run, ringrun, build, tmp_path):
    source = tmp_path / "stream.c"
    source.write_text("#include <mpi.h>\nint main(void) { MPIX_Stream stream; MPI_Init(0, 0);"
                      "return MPIX_Query_cuda_support() ? 0 : MPIX_Stream_create(0, &stream); }")
    failed = run(ringrun, "--replace-mpi", "-np", 1, build("mpich5", source), status=1)
    assert "MPIX_Stream_create: this is another library's extension" in failed.stderr


def test_cuda_is_supported_where_there_is_a_driver(run, ringrun, build, gpu_env, tmp_path):
    source = tmp_path / "query.c"
    source.write_text("#include <mpi.h>\nint main(void) { int cuda, hip; MPI_Init(0, 0);"
                      "MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &cuda);"
                      "MPIX_GPU_query_support(MPIX_GPU_SUPPORT_HIP, &hip); MPI_Finalize();"
                      "return !(MPIX_Query_cuda_support() && cuda && !hip); }")
    run(ringrun, "--replace-mpi", "-np", 1, build("mpich5", source), **gpu_env)
