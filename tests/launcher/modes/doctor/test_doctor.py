"""`ringrun doctor` among four namespace hosts, of which h3 may be ill."""
import json

import pytest

from support.cluster import Cluster
from support.needs import need_root
from tcpbench.ends import at_once, run, strict_json


def shape_all(cluster, rate="40mbit"):
    """At this rate the links are the limit, however busy the machine is."""
    for host in cluster:
        host.shape(rate, burst="32kb", latency="50ms")


def drop_from(*addresses):
    return f"ip saddr {{ {', '.join(addresses)} }} drop"


def black_hole(cluster):
    for host in cluster:
        host.set_mtu(9000)
        host.set_mtu(9000, switch_port=True)
    cluster[2].set_mtu(4000, switch_port=True)
    # Large packets of the launcher's own would vanish too.
    cluster[0].ip("route add 10.77.0.3 dev eth0 advmss 1400")
    cluster[2].ip("route add 10.77.0.1 dev eth0 advmss 1400")


def stop_daemon(cluster):
    cluster[2].daemon.kill()
    cluster[2].daemon.wait()


# What is done to the cluster, who is to blame, and words of the finding.
AILMENTS = {
    "slow link": (lambda c: c[2].shape("10mbit", "32kb", "50ms"), "h3", "at h3, when it sends"),
    "loss": (lambda c: c[2].lose(3), "h3", "packet loss at h3"),
    "wrong MTU": (lambda c: c[2].set_mtu(1400), "h3", "h1 has 1500 and h3 has 1400"),
    "black hole": (black_hole, "h3", "bytes vanish, though the hosts allow 9000"),
    "unreachable host": (lambda c: c[2].filter(drop_from("10.77.0.2", "10.77.0.4")), "h3",
                         "unreachable over TCP at h3"),
    "unreachable pair": (lambda c: c[2].filter(drop_from("10.77.0.2")), "h2",
                         "unreachable over TCP between h2 and h3"),
    "dead host": (stop_daemon, "h3", "h3 could not be examined"),
}


def faults_of(done):
    findings = strict_json(done.stdout)["findings"]
    faults = [finding for finding in findings if finding["severity"] == "fault"]
    assert done.returncode == (1 if faults else 0), done.stderr
    return faults


@pytest.fixture(scope="module")
def examinations(ringrun):
    def examine(ailment):
        with Cluster(4) as cluster:
            cluster.start_daemons(ringrun)
            shape_all(cluster)
            AILMENTS[ailment][0](cluster)
            return cluster.launch([ringrun, "doctor"], ["--json", "--time", "0.4"])
    need_root()
    return at_once(examine, AILMENTS)


@pytest.mark.parametrize("ailment", AILMENTS)
def test_exactly_the_ill_host_is_named(examinations, ailment):
    _, host, words = AILMENTS[ailment]
    done = examinations[ailment].result()
    faults = faults_of(done)
    assert {fault["host"] for fault in faults} == {host}, faults
    assert any(words in fault["message"] for fault in faults), faults
    # The others were measured all the same.
    paths = {(path["from"], path["to"]): path for path in strict_json(done.stdout)["paths"]}
    assert paths["h1", "h4"]["bits_per_second"] == pytest.approx(40e6, rel=0.5)


def test_a_baseline_shows_what_no_comparison_of_hosts_can(ringrun, tmp_path):
    need_root()
    saved = tmp_path / "baseline.json"
    with Cluster(2, ipv4=False, ipv6=True) as cluster:
        def faults(*flags):
            return faults_of(cluster.launch([ringrun, "doctor"], ["--json", "-t", "0.3", *flags]))

        cluster.start_daemons(ringrun)
        shape_all(cluster, "200mbit")
        assert faults("--save", saved) == []
        assert json.loads(saved.read_text())["version"] == 1
        assert faults("--baseline", saved) == []
        shape_all(cluster, "40mbit")
        assert "below the baseline between h1 and h2" in faults("--baseline", saved)[0]["message"]


def test_interface_chooses_the_network_to_measure(ringrun):
    need_root()
    with Cluster(2) as cluster:
        for number, host in enumerate(cluster, 1):
            host.ip(f"address add 10.78.0.{number}/24 dev eth0")
        cluster.start_daemons(ringrun)
        shape_all(cluster)
        done = cluster.launch([ringrun, "doctor"],
                              ["--json", "-t", "0.2", "--interface", "10.78.0.0/24"])
    assert [path["to_address"] for path in strict_json(done.stdout)["paths"]] == [
        "10.78.0.2", "10.78.0.1"]


def test_without_a_hostfile_this_host_is_examined(ringrun):
    done = run([ringrun, "doctor", "--json", "-t", "0.2", "--transport", "tcp"])
    assert faults_of(done) == []
    assert strict_json(done.stdout)["paths"][0]["bits_per_second"] > 0


@pytest.mark.parametrize("flags, words", [
    ("--baseline /nowhere", "cannot read"), ("--baseline /dev/null", "not valid JSON"),
    ("--baseline /dev/zero", "limit of 64 MiB"),
    ("--save /nowhere/file", "cannot write"), ("-t 0", "0.2 to 60"), ("-np 2", "no -np"),
    ("--save-topology /nowhere/file", "cannot write"),
    ("--hosts localhost:1025 --save-topology /dev/null", "at most 1024 ranks")])
def test_bad_usage(ringrun, flags, words):
    done = run([ringrun, "doctor", "--json", *flags.split()])
    assert done.returncode == 2 and words in strict_json(done.stdout)["error"]


def test_a_huge_baseline_is_refused_unread(ringrun, tmp_path):
    with (tmp_path / "huge").open("w") as file:
        file.truncate(1 << 40)
    done = run([ringrun, "doctor", "--baseline", tmp_path / "huge"])
    assert done.returncode == 2 and "limit of 64 MiB" in done.stderr
