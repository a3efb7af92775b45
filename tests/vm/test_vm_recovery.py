"""--on-failure continue over Soft-RoCE."""
import pytest


@pytest.mark.parametrize("case, survivors", [("storm 1 0 2", 2), ("messages", 3), ("windows", 3)])
def test_the_survivors_go_on_over_verbs(rdma_host, ringrun, program, case, survivors):
    done = rdma_host.run([ringrun, "-np", "4", "--transport", "verbs", "--on-failure", "continue",
                          program("mpi_recovery"), *case.split()])
    assert (done.returncode, done.stdout) == (0, "survived\n" * survivors), done.stderr
