"""Jobs over Soft-RoCE: on one host, across a wire, and on hosts that differ."""
import contextlib
import json
import re
import time

import pytest

from support.checker import assert_algorithm_ran, assert_protocol_ran, ways_in

KIB = 1 << 10
MIB = 1 << 20
VERBS = ["--transport", "verbs"]
ALL_REDUCE = ["--collective", "allreduce", "--type", "f64", "--warmup", "0", "--json"]
PROTOCOLS = ["eager", "rendezvous"]
GRADIENT = ["--sizes", "512K", "--iterations", "2"]  # of 65,536 elements
DOWN = ("rdma link delete rxe0 && ip link add spare type veth peer name unplugged &&"
        " rdma link add rxe0 type rxe netdev spare")
UP = "rdma link delete rxe0 && ip link delete spare && rdma link add rxe0 type rxe netdev eth0"


def results_of(done):
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)["results"]
    assert results and all(result["verified"] for result in results)
    return results


def verdict_of(done):
    assert done.returncode == 1, done.stderr
    verdicts = [line for line in done.stderr.splitlines() if line.startswith("ringrun: error: ")]
    assert len(verdicts) == 1, done.stderr
    return verdicts[0]


@contextlib.contextmanager
def crossing(vm, least_bytes):
    """Proves that so much data went through the device, and always found a receive posted."""
    before = vm.counters()
    yield
    after = vm.counters()
    assert after["sent_pkts"] - before["sent_pkts"] >= least_bytes // 4096
    assert after["rcvd_rnr_err"] == before["rcvd_rnr_err"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_four_ranks_all_reduce_through_the_device(vm, ringrun, protocol):
    with crossing(vm, 2 * 6 * 512 * KIB):
        done = vm.run([ringrun, "bench", "-np", "4", *VERBS, "--protocol", protocol, *ALL_REDUCE,
                       *GRADIENT])
    [result] = results_of(done)
    assert (result["transport"], result["protocol"]) == ("verbs", protocol)


def test_the_protocol_goes_by_size(rdma_host, ringrun):
    done = rdma_host.run([ringrun, "bench", "-np", "2", *VERBS, *ALL_REDUCE, "--sizes", "1K,512K",
                          "--iterations", "1"])
    assert [result["protocol"] for result in results_of(done)] == PROTOCOLS


@pytest.mark.parametrize("ranks, protocol", [(2, "auto"), (3, "eager"), (4, "rendezvous"),
                                             (5, "auto"), (9, "auto")])
def test_collectives_equal_the_scalar_reference(rdma_host, ringrun, program, ranks, protocol):
    cases = 160 // ranks
    output = rdma_host.check([ringrun, "-np", ranks, *VERBS, "--protocol", protocol,
                              program("collectives_check"), ranks, cases, 300 * KIB,
                              "--tell-what-ran"])
    passed = re.search(rf"(\d+) cases passed on {ranks} ranks", output)
    assert int(passed[1]) > cases
    assert_protocol_ran(ways_in(output), "verbs", protocol)


def test_averages_are_the_exact_mean_of_extreme_values(rdma_host, ringrun, program):
    collectives = "allreduce,reduce_scatter"
    output = rdma_host.check([ringrun, "-np", 3, *VERBS, "--algorithm", "ring",
                              program("collectives_check"), 1, 24, 32 * KIB, "--averages",
                              "--only", collectives, "--world", "--tell-what-ran"])
    assert_algorithm_ran(ways_in(output), "ring", collectives)


@pytest.mark.parametrize("memory", ["library", "registered"])
def test_memory_that_the_device_can_reach(rdma_host, ringrun, memory):
    results_of(rdma_host.run([ringrun, "bench", "-np", "2", *VERBS, "--memory", memory, "--json",
                              "--collective", "allreduce,allgather,bcast", "--sizes", "1M",
                              "--iterations", "2", "--warmup", "0"]))


def test_two_hosts_that_lose_one_packet_in_a_hundred(vms, ringrun):
    before = vms[1].counters()
    with vms[0].losing(1), vms[1].losing(1), crossing(vms[0], 4 * 512 * KIB):
        done = vms.launch([ringrun, "bench"], ["-np", "4", *VERBS, *ALL_REDUCE, *GRADIENT,
                                               "--protocol", ",".join(PROTOCOLS)], slots=2)
    assert [result["protocol"] for result in results_of(done)] == PROTOCOLS
    # Over 700 packets went each way, so the chance that none was lost is under one in a million.
    recoveries = ["out_of_seq_request", "duplicate_request", "completer_retry_err"]
    after = vms[1].counters()
    assert any(after[name] > before[name] for name in recoveries)


def test_an_unprivileged_user_with_8_mib_of_locked_memory(vm, ringrun, build_dir):
    bench = [*vm.unprivileged(build_dir, 8 * MIB), ringrun, "bench", *VERBS, *ALL_REDUCE]
    with crossing(vm, 4 * 6 * 512 * KIB):
        results_of(vm.run([*bench, "-np", "4", "--protocol", ",".join(PROTOCOLS), *GRADIENT]))
    with crossing(vm, 2 * 256 * MIB):
        results_of(vm.run([*bench, "-np", "2", "--sizes", "256M", "--iterations", "1",
                           "--in-place", "--memory", "library"], timeout=600))


def test_64_kib_of_locked_memory_gives_the_limit_the_need_and_the_remedy(vm, ringrun, build_dir,
                                                                         program):
    verdict = verdict_of(vm.run([*vm.unprivileged(build_dir, 64 * KIB), ringrun, "-np", "2", *VERBS,
                                 program("all_reduce")]))
    for words in ["limit is 64 KiB", "needs at least", "ulimit -l"]:
        assert words in verdict


def transports_between(vms, ringrun, *options):
    done = vms.launch([ringrun, "bench"], ["-np", "4", *ALL_REDUCE, *GRADIENT, *options], slots=2)
    return set(results_of(done)[0]["transport"].split("+"))


def test_hosts_with_different_gid_indexes_and_mtus_agree(vms, ringrun):
    # The useful address comes second, and leaves a hole in the table.
    renumber = ("ip address flush dev eth0 scope global && ip address add 192.0.2.2/24 dev eth0 &&"
                " ip address add 192.0.2.3/32 dev eth0 && ip address add 10.77.0.2/24 dev eth0 &&"
                " ip address delete 192.0.2.3/32 dev eth0")
    restore = "ip address flush dev eth0 scope global && ip address add 10.77.0.2/24 dev eth0"
    with vms[1].changed(renumber, restore), vms[1].with_mtu(1500), crossing(vms[1], 512 * KIB):
        gids = vms[1].check("cat /sys/class/infiniband/rxe0/ports/1/gids/[13]").split()
        assert [gid[-9:] for gid in gids] == ["c000:0202", "0a4d:0002"]
        assert transports_between(vms, ringrun) == {"shm", "verbs"}


def test_a_host_without_a_device_is_reached_by_tcp_unless_verbs_is_demanded(vms, ringrun, program):
    with vms[1].without_device():
        assert transports_between(vms, ringrun) == {"shm", "tcp"}
        verdict = verdict_of(vms.launch([ringrun], ["-np", "2", *VERBS, program("all_reduce")]))
    assert "vm2" in verdict and "no RDMA device" in verdict


def test_a_device_that_is_down_is_not_passed_over_in_silence(vms, ringrun, program):
    with vms[1].changed(DOWN, UP):
        verdict = verdict_of(vms.launch([ringrun], ["-np", "2", program("all_reduce")]))
    for words in ["vm2", "rxe0 port 1 is down", "--transport tcp"]:
        assert words in verdict


def test_devices_that_are_down_on_every_host_give_tcp_and_one_notice(vms, ringrun, program):
    with vms[0].changed(DOWN, UP), vms[1].changed(DOWN, UP):
        done = vms.launch([ringrun], ["-np", "4", program("all_reduce")], slots=2)
    assert done.returncode == 0, done.stderr
    assert "vm1 is reached by TCP and not RDMA: rxe0 port 1 is down" in done.stderr
    assert done.stderr.count("not RDMA") == 1


def test_a_device_whose_node_is_hidden_gives_tcp_and_says_why(vms, ringrun, program):
    with vms[1].changed("mv /dev/infiniband /dev/hidden", "mv /dev/hidden /dev/infiniband"):
        done = vms.launch([ringrun], ["-np", "2", program("all_reduce")])
    assert done.returncode == 0, done.stderr
    assert "vm2 is reached by TCP and not RDMA: rxe0 has no /dev/infiniband/uverbs" in done.stderr


def test_dropped_udp_4791_fails_the_start_naming_hosts_devices_and_gids(vms, ringrun, program):
    vms.launch_options(ringrun)  # starts the daemon
    with vms[1].dropping_roce():
        start = time.monotonic()
        verdict = verdict_of(vms.launch([ringrun], ["-np", "2", "--host-timeout", "5",
                                                    program("all_reduce")]))
        assert time.monotonic() - start < 40
    for words in ["vm1", "vm2", "rxe0", "10.77.0.1", "10.77.0.2", "UDP port 4791"]:
        assert words in verdict
