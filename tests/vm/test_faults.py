"""The twelve faults on verbs. An emulator is no place to time them."""
import pytest

from support.faults import FAULTS


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_a_fault_ends_the_job_and_names_its_rank(rdma_host, ringrun, program, fault):
    done = rdma_host.run([ringrun, "-np", "3", "--transport", "verbs",
                          *fault.arguments(program("faulty_rank"), stall_seconds=3)])
    fault.check(done, emulated=True)
