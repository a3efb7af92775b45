"""All tests that need an RDMA device live in this folder, and share one boot of two guests."""
import pytest

from support.needs import need_program
from support.rdma import boot_vms, has_active_device, this_machine


@pytest.fixture(scope="session")
def vms():
    """Two guests on a wire. One that fails to boot or has no device fails the tests."""
    need_program("qemu-system-x86_64")
    with boot_vms() as both:
        yield both


@pytest.fixture(scope="session")
def vm(vms):
    return vms[0]


@pytest.fixture(scope="session")
def rdma_host(request):
    """A device for tests that need only run(), check() and folder: real, if there is one."""
    if has_active_device():
        with this_machine() as host:
            yield host
    else:
        yield request.getfixturevalue("vm")
