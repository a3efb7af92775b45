"""MPI's messages over Soft-RoCE."""
import pytest


@pytest.mark.parametrize("group", ["transfers", "partitions"])
def test_buffers_with_gaps(rdma_host, ringrun, program, group):
    done = rdma_host.run([ringrun, "-np", "2", "--transport", "verbs", program("mpi_messages"),
                          group, "single", "/tmp"])
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr
