"""`ringrun doctor` between two hosts with Soft-RoCE."""
import json


def examine(vms, ringrun):
    done = vms.launch([ringrun, "doctor"], ["--json", "--time", "0.4"])
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def test_doctor_surveys_ports_and_measures_rdma_both_ways(vms, ringrun):
    document = examine(vms, ringrun)
    for host in document["hosts"]:
        (port,) = host["rdma_ports"]
        assert (port["name"], port["state"], port["mtu_bytes"]) == ("rxe0 port 1", "active", 4096)
        assert any("10.77.0." in gid for gid in port["gids"])
        assert port["retransmissions"] >= 0
    assert [path["rdma_bits_per_second"] > 0 for path in document["paths"]] == [True, True]
    assert not any("unreachable" in finding["message"] for finding in document["findings"])


def test_doctor_names_a_pair_that_tcp_connects_and_rdma_does_not(vms, ringrun):
    with vms[1].dropping_roce():
        document = examine(vms, ringrun)
    assert any(finding["severity"] == "fault"
               and "unreachable over RDMA between vm1 and vm2" in finding["message"]
               for finding in document["findings"]), document["findings"]
    assert all(path["bits_per_second"] > 0 for path in document["paths"])
