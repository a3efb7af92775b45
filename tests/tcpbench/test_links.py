"""Links that are shaped or lossy, between network namespaces."""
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


def test_the_headline_never_exceeds_a_shaped_link(tcpbench):
    """The send buffer takes much of a short test at once, so the sender's figure is too high."""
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
