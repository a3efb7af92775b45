"""`ringrun tcpbench` starting both ends itself."""
import signal
import subprocess

import pytest

from support.cluster import Cluster
from support.needs import need_root
from tcpbench.ends import at_once, document_of, run, strict_json


def test_measuring_flags_apply_to_a_sweep(ringrun):
    runs = at_once(lambda flags: run([ringrun, "tcpbench", *flags.split()]), [
        "-J -n 3M -l 1K -P 2 -Z -N -C reno", "-J -u -b 8M --sizes 100,1K -t 0.5 -R",
        "-J --bidir -b 10M -l 1K -t 0.5 -O 0.2", "-l 1K -b 8M -t 0.2 -f m"])
    *documents, text = (done.result() for done in runs.values())
    counted, udp, both_ways = (document_of(done)["results"] for done in documents)
    assert [(result["bytes"], result["messages"]) for result in counted] == [(1024, 3072)]
    assert [result["bytes"] for result in udp] == [100, 1024]
    for result in udp:
        assert result["socket_overflows"] == 0 or result["lost_percent"] > 0
        assert result["bits_per_second"] == pytest.approx(8e6, rel=0.3) and "jitter_ms" in result
    assert both_ways[0]["bits_per_second"] == pytest.approx(20e6, rel=0.3)
    assert both_ways[0]["reverse_bits_per_second"] == pytest.approx(10e6, rel=0.3)
    assert "converged" in text.stdout and "1 KiB" in text.stdout and " Mbit/s" in text.stdout


@pytest.mark.parametrize("flags, words", [
    ("--logfile x", "not for a sweep"), ("--bind 127.0.0.1", "none|core|numa"),
    ("--sizes 0", "1 to 1048576"), ("--sizes 2M", "1 to 1048576"), ("-u --sizes 8", "16 to"),
    ("-np 3", "two ends"), ("-t 0", "-t 0.1"), ("--plot /nowhere/a.svg", "cannot write")])
def test_bad_usage(ringrun, flags, words):
    done = run([ringrun, "tcpbench", "--json", *flags.split()])
    assert done.returncode == 2 and words in strict_json(done.stdout)["error"]


def test_an_interrupted_sweep_ends_at_once(ringrun):
    sweep = subprocess.Popen([ringrun, "tcpbench", "-b", "1M", "-t", "0.1", "--sizes", "1:1M"],
                             stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    sweep.stdout.readline()
    sweep.send_signal(signal.SIGINT)
    sweep.communicate(timeout=10)
    assert sweep.returncode == 128 + signal.SIGINT


def test_between_hosts_with_a_firewall_a_docker0_and_a_shaped_link(ringrun):
    need_root()
    with Cluster(2) as cluster:
        cluster.start_daemons(ringrun)
        for host in cluster:
            host.ip("link add docker0 type bridge", "address add 172.17.0.1/16 dev docker0",
                    "link set docker0 up")
            host.filter("ct state established accept",
                        "tcp dport { 7070, 7100-7120 } accept", "meta l4proto tcp drop")
        cluster[0].shape("100mbit", burst="32kb")
        flags = ["--json", "--sizes", "64K", "--port-range", "7100-7120"]
        document = document_of(cluster.launch([ringrun, "tcpbench"], flags))
        assert (document["sender"], document["receiver"]) == ("h1", "h2")
        assert 60e6 < document["results"][0]["bits_per_second"] <= 100e6

        blocked = cluster.launch([ringrun, "tcpbench"], [*flags, "-p", "7200"])
        assert blocked.returncode == 1
        assert "to h2: no connection to port 7200" in strict_json(blocked.stdout)["error"]
