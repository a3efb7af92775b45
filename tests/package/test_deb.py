"""The .deb declares what it loads, and runs the main job once dpkg has installed it."""
import re

import pytest

from support.jobs import output_of
from support.needs import SOURCE_DIR, need_program, need_root

# In a mount namespace of its own, where what dpkg writes goes to memory.
INSTALL_AND_RUN = """
set -e
deb=$1 example=$2 script=$3 layers=$4
mount -t tmpfs tmpfs "$layers"
for folder in /usr /etc /var; do
  mkdir -p "$layers/upper$folder" "$layers/work$folder"
  mount -t overlay overlay \\
    -o "lowerdir=$folder,upperdir=$layers/upper$folder,workdir=$layers/work$folder" "$folder"
done
dpkg --install "$deb" >&2
cd "$layers"
ringcxx "$example" -o app
ringrun -np 4 ./app
command -v ringrun
ringrun -np 4 python3 "$script"
dpkg --remove ringrun >&2
test ! -e /usr/lib/python3/dist-packages/ringrun
"""


@pytest.fixture(scope="module")
def deb(build_dir, tmp_path_factory):
    need_program("dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("deb")
    output_of("cpack", "--config", build_dir / "CPackConfig.cmake", "-B", folder)
    (package,) = folder.glob("ringrun_*.deb")
    return package


def test_every_library_comes_from_a_dependency(deb, tmp_path):
    depends = re.findall(r"(?:^|, )([^ ,\n]+)", output_of("dpkg-deb", "--field", deb, "Depends"))
    assert {"ibverbs-providers", "libhwloc15"} <= set(depends)
    assert not [name for name in depends if name.endswith("-dev")]
    # A dependency may be a name that another package provides.
    installed = output_of("dpkg-query", "-W", "-f", "${binary:Package} ${Package} ${Provides}\n")
    packages = [names[0] for names in map(re.compile("[ ,]+").split, installed.splitlines())
                if set(names) & set(depends)]
    provided = {line.rpartition("/")[2] for line in output_of("dpkg", "-L", *packages).splitlines()}

    output_of("dpkg-deb", "--extract", deb, tmp_path)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    programs = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "--dynamic", *programs)))
    assert "libibverbs.so.1" in needed
    assert needed <= provided | {path.name for path in files}


def test_the_installed_package_runs_the_main_job(deb, tmp_path):
    need_root()
    printed = output_of("env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "unshare", "--mount",
                        "--propagation", "private", "sh", "-c", INSTALL_AND_RUN, "sh", deb,
                        SOURCE_DIR / "examples/all_reduce.cpp",
                        SOURCE_DIR / "tests/package/projects/sum.py", tmp_path)
    assert printed.split() == ["/usr/bin/ringrun", "6", "/usr/lib/python3/dist-packages",
                               "/usr/lib"]
