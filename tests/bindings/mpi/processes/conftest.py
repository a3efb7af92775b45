import pytest

from support.cluster import Cluster
from support.jobs import Site, ThisMachine
from support.needs import need_program, need_root


@pytest.fixture(scope="session")
def worlds(program):
    return program("mpi_worlds")


@pytest.fixture
def here(ringrun, tmp_path_factory):
    with Site(ringrun, ThisMachine(tmp_path_factory.mktemp("tmp"))) as site:
        yield site
        site.assert_nothing_left()


@pytest.fixture(scope="module")
def cluster():
    need_root()
    need_program("sshd")
    with Cluster(3) as hosts:
        yield hosts.start_sshd()


@pytest.fixture
def there(ringrun, cluster):
    with Site(ringrun, cluster) as site:
        yield site
        site.assert_nothing_left()
