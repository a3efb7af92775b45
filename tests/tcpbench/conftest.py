import pytest

from support.needs import need_program


@pytest.fixture(scope="session")
def tcpbench(ringrun):
    return [ringrun, "tcpbench"]


@pytest.fixture(scope="session")
def programs(tcpbench):
    return {"ringrun": tcpbench, "iperf3": [need_program("iperf3")]}
