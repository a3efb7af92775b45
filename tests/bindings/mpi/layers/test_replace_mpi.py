"""--replace-mpi gives a process ringrun's MPI library however it asks for one, and no other."""
import shutil
import subprocess
import sys

import pytest

from support.cluster import Cluster
from support.jobs import Site
from support.needs import need_program, need_root

# These calls are the same in every ABI. Only a launcher that both ranks join lets them return.
CALLS = """
int MPI_Init(void*, void*), MPI_Finalize(void), MPI_Get_library_version(char*, int*), puts(char*);
int main(void) {
  char text[8192];
  int length;
  MPI_Init(0, 0);
  MPI_Get_library_version(text, &length);
  text[7] = 0;
  puts(text);
  return MPI_Finalize();
}"""
ANOTHER_MPI = """
int MPI_Init(void) { return 0; }
int MPI_Finalize(void) { return 0; }
int PMPI_Group_incl(void) { return 0; }
int MPI_Get_library_version(char* text) { return !__builtin_strcpy(text, "another"); }"""
OPEN_ALL = "import ctypes, sys\nfor name in sys.argv[1:]: mpi = ctypes.CDLL(name)\n"
PRINT_LIBRARY = ("text = ctypes.create_string_buffer(8192)\n"
                 "mpi.MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))\n"
                 "print(text.value[:7].decode())")


@pytest.fixture
def cc(tmp_path):
    """Builds a file in tmp_path, which is its RPATH. A name with `.so` in it is a library's."""
    def build(name, source, *flags):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        kind = ["-shared", "-fPIC", f"-Wl,-soname,{path.name}"] if ".so" in name else []
        subprocess.run(["cc", "-w", *kind, "-o", path, "-xc", "-", "-xnone",
                        "-Wl,--no-as-needed,--disable-new-dtags,-rpath,$ORIGIN", *flags],
                       input=source, text=True, check=True, cwd=tmp_path)
        return path

    return build


@pytest.fixture
def replaced(run, ringrun):
    return lambda *words, **options: run(ringrun, "--replace-mpi", "-np", 2, *words, **options)


@pytest.fixture
def refusal(replaced):
    return lambda *words: replaced(*words, status=127).stderr


@pytest.mark.parametrize("name", ["libmpi.so.12", "libmpich.so.12", "libmpi.so.40",
                                  "libmpi_abi.so.0", "libmpi_abi.so.1"])
def test_a_library_is_replaced_whatever_the_rpath_says(run, ringrun, replaced, cc, name):
    app = cc("app", CALLS, cc(name, ANOTHER_MPI))
    assert replaced(app).stdout == "ringrun\n" * 2
    assert replaced("sh", "-c", f"LD_PRELOAD= LD_LIBRARY_PATH=/ {app}").stdout == "ringrun\n" * 2
    assert run(ringrun, "-np", 1, app).stdout == "another\n"


@pytest.mark.parametrize("asked", ["libmpi.so.12", "libmpi.so", "{}/libmpi.so",
                                   "{}/libmpi.so.12.3"])
def test_dlopen(replaced, cc, tmp_path, asked):
    (tmp_path / "libmpi.so").symlink_to(cc("libmpi.so.12.3", ANOTHER_MPI))
    done = replaced(sys.executable, "-Sc", OPEN_ALL + PRINT_LIBRARY, asked.format(tmp_path),
                    LD_LIBRARY_PATH=tmp_path)
    assert done.stdout == "ringrun\n" * 2


def test_other_hosts(ringrun, cc):
    need_root()
    need_program("sshd")
    app = cc("app", CALLS, cc("libmpi.so.40", ANOTHER_MPI))
    with Cluster(2) as cluster, Site(ringrun, cluster) as site:
        cluster.start_sshd()
        assert site.start(2, "--replace-mpi", str(app)).passes().lines == ["ringrun"] * 2


def test_a_tree_whose_path_ld_audit_cannot_hold_and_one_that_is_incomplete(
    run, build_dir, cc, tmp_path
):
    tree = tmp_path / "a:b"
    for name in ("bin/ringrun", "lib/libmpi_abi.so.1", "lib/ringrun/line_buffering.so",
                 "lib/ringrun/replace_mpi.so", "lib/ringrun/mpich/libmpi.so.12"):
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(build_dir / name, tree / name)
    command = [tree / "bin/ringrun", "--replace-mpi", "-np", 2,
               cc("app", CALLS, cc("libmpi.so.12", ANOTHER_MPI))]
    assert run(*command).stdout == "ringrun\n" * 2
    for name, status in (("mpich/libmpi.so.12", 127), ("replace_mpi.so", 1)):
        (tree / "lib/ringrun" / name).unlink()
        assert "install the whole of ringrun" in run(*command, status=status).stderr


@pytest.mark.parametrize("name, reason", [
    ("libmpi_mpifh.so.40", "needs libmpi_mpifh.so.40, Open MPI's Fortran library"),
    ("libmpi_cxx.so.40", "needs libmpi_cxx.so.40, Open MPI's C++ library"),
    ("libmpi.so.20", "needs libmpi.so.20, an MPI library of an ABI that ringrun does not have"),
    ("libmpi.so.120", "an MPI library of an ABI that ringrun does not have"),
    ("libvendor.so.1", "libvendor.so.1 has an MPI library inside it"),
])
def test_a_library_that_cannot_be_served_is_named(refusal, cc, name, reason):
    assert reason in refusal(cc("app", CALLS, cc(name, ANOTHER_MPI)))


def test_a_library_with_only_the_old_kind_of_hash_table_is_seen_too(refusal, cc):
    library = cc("libvendor.so.1", ANOTHER_MPI, "-Wl,--hash-style=sysv")
    assert "has an MPI library inside it" in refusal(cc("app", CALLS, library))


@pytest.mark.parametrize("first, second, abis", [
    ("libmpi.so.12", "libmpi.so.40", ("for MPICH, and", "for Open MPI;")),
    ("libmpi.so.12", "libmpi_abi.so.1", ("for MPICH, and", "for the standard ABI;")),
    ("libmpi_abi.so.1", "libmpich.so.12", ("for the standard ABI, and", "for MPICH;")),
])
def test_a_process_gets_one_abi(refusal, cc, first, second, abis):
    modules = [cc(f"module{number}.so", "", cc(name, ANOTHER_MPI))
               for number, name in enumerate((first, second))]
    errors = refusal(sys.executable, "-Sc", OPEN_ALL, *modules)
    assert f"module0.so is built {abis[0]} {modules[1]} {abis[1]}" in errors


def test_mpich_that_escapes_the_loader_ends_the_job(replaced, tmp_path):
    """To the daemon, that is the same as a statically linked MPICH."""
    subprocess.run([need_program("mpicc.mpich"), "-w", "-xc", "-", "-o", tmp_path / "app"],
                   input=CALLS, text=True, check=True)
    failed = replaced("env", "-u", "LD_AUDIT", tmp_path / "app", status=1, UCX_TLS="sm,self")
    assert "an MPI library that --replace-mpi could not replace" in failed.stderr
    assert failed.stdout == ""


def test_other_programs_keep_their_static_tls_and_small_stacks(replaced, cc):
    allocator = cc("liballocator.so", """
        __attribute__((tls_model("initial-exec"))) __thread char cache[6000];
        void* use_cache(void* unused) { return cache; }""")
    app = cc("app", """
        #include <limits.h>
        #include <pthread.h>
        void* use_cache(void*);
        int main(void) {
          pthread_t thread;
          pthread_attr_t small;
          pthread_attr_init(&small);
          pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
          return pthread_create(&thread, &small, use_cache, 0) || pthread_join(thread, 0);
        }""", allocator, "-pthread", "-Wl,-z,now")
    assert replaced(app).stderr == ""


MAPPED_LIBSTDCXX = "print(*{row.split()[-1] for row in open('/proc/self/maps') if 'stdc+' in row})"


def test_a_newer_libstdcxx_that_the_program_needs_later_is_taken(replaced, cc, tmp_path):
    systems = subprocess.check_output(["c++", "-print-file-name=libstdc++.so.6"], text=True).strip()
    own = shutil.copy(systems, tmp_path / "libstdc++.so.6")
    module = cc("module.so", "", cc("libmpi.so.12", ANOTHER_MPI))
    assert replaced(sys.executable, "-Sc", OPEN_ALL + MAPPED_LIBSTDCXX,
                    module).stdout == f"{own}\n" * 2


def test_an_older_libstdcxx_that_the_program_loads_first_is_passed_over(replaced, cc, tmp_path):
    (tmp_path / "versions").write_text("GLIBCXX_3.4 { global: *; };")
    module = cc("module.so", "", cc("libstdc++.so.6", "int old;", "-Wl,--version-script=versions"))
    done = replaced(sys.executable, "-Sc", OPEN_ALL + PRINT_LIBRARY, module, "libmpi.so.12")
    assert done.stdout == "ringrun\n" * 2
