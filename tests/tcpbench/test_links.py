"""Links that are shaped or lossy, between network namespaces."""
import re

import pytest

from support.cluster import Cluster
from support.needs import need_program, need_root
from tcpbench.ends import at_once, document_of


@pytest.fixture
def tcpbench(ringrun):
    need_root()
    return [ringrun, "tcpbench"]


@pytest.fixture
def pair(tcpbench):
    with Cluster(2) as cluster:
        cluster[1].serve([*tcpbench, "-s"], "listening")
        yield cluster


def test_the_rates_never_exceed_a_shaped_link(tcpbench):
    """The send buffer takes much of a short test at once, long before the link carries it."""
    def measure(flags):
        with Cluster(2) as cluster:
            cluster[1].serve([*tcpbench, "-s"], "listening")
            for host in cluster:
                host.shape("20mbit", burst="16kb", latency="50ms")
            words = [*tcpbench, "-c", "h2", "-J", *flags.split()]
            return document_of(cluster[0].run(words))["end"]

    runs = at_once(measure, ["-t 1 -w 200K", "-t 1 -w 200K -R", "-n 2M -w 200K -P 2",
                             "-t 1 -O 1 -w 200K", "-t 1 -u -b 100M"])
    for flags, end in runs.items():
        sent, received = end.result()["sum_sent"], end.result()["sum_received"]
        assert 8e6 < received["bits_per_second"] <= 20e6, flags
        if "-u" not in flags:
            assert 8e6 < sent["bits_per_second"] <= 20e6, flags
        if "-u" not in flags and "-O" not in flags:
            assert received["bytes"] == sent["bytes"], flags


@pytest.mark.parametrize("client, flags", [("ringrun", ""), ("ringrun", "-R"), ("iperf3", "")])
def test_udp_loss_is_reported_within_a_point(tcpbench, pair, client, flags):
    pair[0 if flags == "-R" else 1].filter("udp length > 100 numgen inc mod 10 0 drop")
    program = tcpbench if client == "ringrun" else [need_program("iperf3")]
    end = document_of(pair[0].run([*program, "-c", "h2", "-u", "-b", "30M", "-l", "1000", "-t", "1",
                                   "-w", "200K", "-J", *flags.split()]))["end"]
    assert end["sum_received"]["lost_percent"] == pytest.approx(10, abs=1)


@pytest.mark.parametrize("flags", ["", "--no-offload"])
def test_every_datagram_of_a_batch_is_counted(tcpbench, pair, flags):
    words = [*tcpbench, "-c", "h2", "-u", "-b", "0", "-l", "100", "-k", "150", "-J", *flags.split()]
    received = document_of(pair[0].run(words))["end"]["sum_received"]
    assert (received["bytes"], received["packets"], received["lost_packets"]) == (15000, 150, 0)


def test_tcp_reports_retransmissions_on_a_lossy_link(tcpbench, pair):
    pair[1].filter("meta length > 1000 numgen inc mod 20 10 drop")
    end = document_of(pair[0].run([*tcpbench, "-c", "h2", "-n", "8M", "-J"]))["end"]
    assert end["sum_sent"]["retransmits"] > 0
    assert end["sum_received"]["bytes"] == 8 << 20


def test_datagrams_above_the_mtu_are_fragmented_or_refused(tcpbench, pair):
    words = [*tcpbench, "-c", "h2", "-u", "-l", "4000", "-k", "20", "-b", "0", "-J"]
    assert document_of(pair[0].run(words))["end"]["sum_received"]["bytes"] == 80000
    assert "give a smaller -l" in pair[0].run([*words, "--dont-fragment"]).stderr


def test_a_firewall_that_drops_udp_is_named(tcpbench, pair):
    pair[1].filter("meta l4proto udp drop")
    assert "answers over TCP but not over UDP" in pair[0].run([*tcpbench, "-c", "h2", "-u"]).stderr


@pytest.mark.parametrize("direction", ["", "-R"])
def test_packets_carry_the_code_point(tcpbench, pair, direction):
    def marked_packets(flags):
        receiver = pair[0 if direction else 1]
        receiver.filter("meta length > 1000 ip dscp ef counter")
        document_of(pair[0].run([*tcpbench, "-c", "h2", "-k", "3", "-l", "1200", "-J",
                                 *direction.split(), *flags.split()]))
        return int(re.search(r"packets (\d+)", receiver.check("nft", "list", "ruleset"))[1])

    assert marked_packets("") == 0
    assert marked_packets("--dscp 46") > 0
    assert marked_packets("--dscp ef -u") == 3


@pytest.mark.parametrize("protocol", ["", "-u"])
def test_an_end_uses_only_its_device(tcpbench, pair, protocol):
    def client(host, flags):
        return host.run([*tcpbench, "-k", "3", "-l", "1K", "-J", *f"{protocol} {flags}".split()])

    # The route to h2 leads nowhere, so only sockets that are bound to eth0 get there.
    pair[0].ip("link add name astray type veth peer name far", "link set dev astray up",
               "link set dev far up", f"route add {pair[1].address}/32 dev astray")
    pair[0].check("sysctl", "net.ipv4.conf.all.rp_filter=0", "net.ipv4.conf.eth0.rp_filter=0")
    assert client(pair[0], "-c h2 --connect-timeout 200").returncode == 1
    for flags in ("-c h2 --bind-dev eth0", "-c h2%eth0", f"-c h2 -B {pair[0].address}%eth0"):
        assert document_of(client(pair[0], flags))["end"]["sum_received"]["bytes"] == 3072
    assert "No such device" in client(pair[0], "-c h2 --bind-dev eth9").stderr

    pair[1].serve([*tcpbench, "-s", "-p", "5202", "--bind-dev", "lo"], "listening")
    assert document_of(client(pair[1], "-c 127.0.0.1 -p 5202"))
    assert "refused" in client(pair[0], "-c h2%eth0 -p 5202").stderr


def test_loss_in_the_receivers_socket_is_told_from_the_networks(tcpbench, pair):
    words = [*tcpbench, "-c", "h2", "-u", "-l", "1000", "-k", "2000", "-b", "0", "-w", "2K", "-J"]
    received = document_of(pair[0].run([*words, "--no-offload"]))["end"]["sum_received"]
    assert 0 < received["socket_overflows"] <= received["lost_packets"]
