"""`ringrun rdmabench` on a device."""
import json
from xml.etree import ElementTree

import pytest

OPS = ["write", "read", "send"]


def document_of(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_operation_is_measured_and_plotted(rdma_host, ringrun):
    plot = rdma_host.folder / "rdma.svg"
    document = document_of(rdma_host.run([ringrun, "rdmabench", "--op", ",".join(OPS), "--sizes",
                                          "1,64K", "--time", "0.05", "--json", "--plot", plot]))
    results = document["results"]
    assert [(row["op"], row["bytes"]) for row in results] == [
        (op, size) for op in OPS for size in (1, 65536)]
    for row in results:
        assert row["verified"] and row["checked_messages"] > 0
        bits_per_second = 8 * row["bytes"] * row["messages_per_second"]
        assert row["bits_per_second"] == pytest.approx(bits_per_second)
        assert 0 < row["median_us"] <= row["p99_us"]
    assert set(OPS) <= set(ElementTree.parse(plot).getroot().itertext())


def test_several_shallow_queue_pairs_both_ways_with_every_payload_checked(vms, ringrun):
    before = vms[1].counters()["sent_pkts"]
    document = document_of(vms.launch([ringrun, "rdmabench"], [
        "--op", ",".join(OPS), "--sizes", "100,9001", "--qps", "3", "--bidir",
        "--depth", "2", "--check", "--iterations", "50", "--json"]))
    assert document["hosts"] == ["vm1", "vm2"]
    assert "10.77.0.1" in document["path"] and "10.77.0.2" in document["path"]
    assert len(document["results"]) == 6
    for row in document["results"]:
        assert row["verified"] and row["checked_messages"] >= row["messages"] == 100
    assert vms[1].counters()["sent_pkts"] - before > 3 * 100 * (1 + 3)


def test_the_rate_never_exceeds_that_of_a_shaped_wire(vms, ringrun):
    with vms[0].changed("tc qdisc add dev eth0 root tbf rate 10mbit burst 10k limit 10m",
                        "tc qdisc del dev eth0 root"):
        document = document_of(vms.launch([ringrun, "rdmabench"], [
            "--op", "write,send", "--sizes", "16K", "--iterations", "32", "--json"]))
    for row in document["results"]:
        assert 0 < row["bits_per_second"] < 10e6 * (1 + 10 / 512)  # with the bucket's burst


def test_the_table_names_the_path(rdma_host, ringrun):
    heading, columns, row = rdma_host.check(
        [ringrun, "rdmabench", "--sizes", "4K", "--iterations", "5"]).splitlines()
    assert "GID" in heading and "MTU" in heading and "bandwidth" in columns
    assert row.startswith("write") and "4 KiB" in row and row.endswith("right")


@pytest.mark.parametrize("flags, status, words", [
    (["--op", "atomic"], 2, "write, read, send"),
    (["--sizes", "2G"], 2, "1 GiB"),
    (["-np", "3"], 2, "two ends"),
    (["--device", "nosuch0"], 1, "nosuch0"),
])
def test_a_refusal_is_one_json_document_that_names_the_cause(rdma_host, ringrun, flags, status,
                                                             words):
    done = rdma_host.run([ringrun, "rdmabench", "--json", *flags])
    assert done.returncode == status
    assert words in json.loads(done.stdout)["error"]


def test_buffers_past_the_locked_memory_limit_are_refused_with_the_remedy(vm, ringrun, build_dir):
    done = vm.run([*vm.unprivileged(build_dir, 8 << 20), ringrun, "rdmabench", "--sizes", "16M"])
    assert done.returncode == 1
    assert "limit of 8 MiB" in done.stderr and "ulimit -l" in done.stderr
