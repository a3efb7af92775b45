"""MPI-IO on two hosts of two ranks each, which share a folder but no memory."""
import pytest

from support.cluster import Cluster
from support.needs import need_root


@pytest.fixture(scope="module")
def cluster(ringrun):
    need_root()
    with Cluster(2) as hosts:
        yield hosts.start_daemons(ringrun)


@pytest.mark.parametrize("case", ["shared_pointers", "busy_keeper", "atomic_mode", "background",
                                  "random_views"])
def test_case(cluster, ringrun, program, tmp_path, case):
    output = cluster[0].check(ringrun, *cluster.launch_options(2), program("mpi_files"), case,
                              tmp_path)
    assert output == "passed\n"
    assert {path.name for path in tmp_path.iterdir()} <= {"views"}
