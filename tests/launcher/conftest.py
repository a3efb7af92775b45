"""Places to run jobs. Of four ranks on a cluster, 0 and 1 are on h1, and 2 and 3 on h2."""
import contextlib
import shlex
import subprocess

import pytest

from support.cluster import Cluster
from support.jobs import Site, ThisMachine
from support.needs import SOURCE_DIR, need_program, need_root


@pytest.fixture
def make_site(ringrun):
    """Makes a Site on a new cluster, which a test may change as it likes."""
    with contextlib.ExitStack() as stack:
        def make(route="ssh", size=2, **cluster_options):
            need_root()
            cluster = stack.enter_context(Cluster(size, **cluster_options))
            if route == "ssh":
                need_program("sshd")
                cluster.start_sshd()
            elif route == "daemons":
                cluster.start_daemons(ringrun)
            return stack.enter_context(Site(ringrun, cluster))
        yield make


@pytest.fixture
def local(ringrun, tmp_path_factory):
    with Site(ringrun, ThisMachine(tmp_path_factory.mktemp("temporary"))) as site:
        yield site


@pytest.fixture
def ssh(make_site):
    return make_site("ssh")


@pytest.fixture
def daemons(make_site):
    return make_site("daemons")


@pytest.fixture(params=["local", "ssh"])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["local", "ssh", "daemons"])
def every_site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def mpiexec(local, build_dir, tmp_path):
    """Starts a line of shell words in tmp_path, under one of the launcher's names."""
    def start(line, name="mpiexec", **options):
        launcher = local.ringrun if name == "ringrun" else build_dir / "lib/ringrun/bin" / name
        return local.start_command([launcher, *shlex.split(line)], cwd=tmp_path, **options)
    return start


@pytest.fixture(scope="session")
def summing_rank(program):
    return program("summing_rank")


@pytest.fixture(scope="session")
def mpich_program(tmp_path_factory):
    path = tmp_path_factory.mktemp("mpich") / "mpich_rank"
    subprocess.run([need_program("mpicc.mpich"), "-o", path,
                    SOURCE_DIR / "tests/launcher/programs/mpich_rank.c"], check=True)
    return str(path)
