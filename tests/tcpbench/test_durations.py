"""The sweep and doctor with their default settings, each of which has 30 s."""
import time
from xml.etree import ElementTree

import pytest

from support.cluster import Cluster
from support.needs import need_root
from tcpbench.ends import document_of, run


def test_with_no_arguments_it_sweeps_1_b_to_1_mib_within_30_s(ringrun, tmp_path):
    began = time.monotonic()
    done = run([ringrun, "tcpbench", "--json", "--plot", tmp_path / "a.svg"])
    results = document_of(done)["results"]
    assert time.monotonic() - began < 30
    assert [result["bytes"] for result in results] == [1 << power for power in range(21)]
    for result in results:
        assert result["bits_per_second"] == pytest.approx(
            8 * result["bytes"] * result["messages"] / result["seconds"], rel=0.2)
        assert result["margin_percent"] <= 5 or result["converged"] is False
        assert 0 < result["rtt_min_us"] <= result["rtt_p50_us"] <= result["rtt_p99_us"]
    assert results[-1]["bits_per_second"] > 20 * results[0]["bits_per_second"]
    assert results[-1]["rtt_min_us"] > results[0]["rtt_min_us"]
    assert "loopback" in "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())


def test_healthy_hosts_over_ssh_get_no_fault_within_30_s(ringrun, tmp_path):
    need_root()
    with Cluster(4) as cluster:
        cluster.start_sshd()
        for host in cluster:
            host.shape("1gbit")
        began = time.monotonic()
        done = cluster.launch([ringrun, "doctor"], ["--plot", tmp_path / "map.svg"])
        assert time.monotonic() - began < 30
    assert done.returncode == 0, done.stdout + done.stderr
    assert "No fault found." in done.stdout and "from \\ to" in done.stdout
    assert "h4" in "".join(ElementTree.parse(tmp_path / "map.svg").getroot().itertext())
