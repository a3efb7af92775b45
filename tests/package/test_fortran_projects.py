"""CMake finds the Fortran parts of an installed tree."""
import os

from support.jobs import output_of
from support.needs import SOURCE_DIR, need


def test_cmake(prefix, tmp_path, monkeypatch):
    need((prefix / "bin/ringfort").exists(), "Fortran was not built; run scripts/install-deps")
    monkeypatch.setenv("PATH", f"{prefix}/lib/ringrun/bin:{os.environ['PATH']}")
    output_of("cmake", "-GNinja", "-S", SOURCE_DIR / "tests/package/projects/fortran", "-B",
              tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    for program in (tmp_path / "by_find_mpi", tmp_path / "by_package"):
        assert f"libringrun_fortran.so.0 => {prefix}/lib/" in output_of("ldd", program)
        assert output_of("mpirun", "-np", 4, program) == "6\n"
