"""Hosts find each other with no flag, on networks as they really are."""
import json
import re
import socket
import subprocess

import pytest

from support.cluster import wait_until


def add_docker_bridges(cluster):
    for host in cluster:
        # eth0's address is renewed on a newer device, so that docker0's is listed first.
        host.ip("link add name docker0 type bridge", "address add 172.17.0.1/16 dev docker0",
                "link add name inner type veth peer name outer", "link set dev inner up",
                "link set dev outer master docker0 up", "link set dev docker0 up",
                "link add name uplink type bridge mcast_snooping 0", "address flush dev eth0",
                "link set dev eth0 master uplink", "link set dev uplink up",
                f"address add {host.address}/24 dev uplink")
    # A carrier may take a second to show, and the launcher offers no address that lacks one.
    wait_until(lambda: all(re.search("state (UP|UNKNOWN)", host.check("ip", "link", "show", name))
                           for host in cluster for name in ("uplink", "docker0")), "the bridges")


def resolve_own_names_to_loopback(cluster):
    for host in cluster:
        host.set_names({**{other.name: other.address for other in cluster}, host.name: "127.0.1.1"})


def hide_all_names_from_workers(cluster):
    for host in cluster[1:]:
        host.set_names({})


def assert_job_sums(site, summing_rank, *options):
    job = site.start(6, *options, summing_rank, "3").passes()
    assert job.output.count("done") == 6


@pytest.mark.parametrize("route", ["ssh", "daemons"])
@pytest.mark.parametrize("quirk", [add_docker_bridges, resolve_own_names_to_loopback,
                                   hide_all_names_from_workers])
def test_a_quirk_of_the_network_needs_no_flag(make_site, summing_rank, route, quirk):
    site = make_site(route, 3)
    quirk(site.place)
    assert_job_sums(site, summing_rank)


@pytest.mark.parametrize("route", ["ssh", "daemons"])
@pytest.mark.parametrize("ipv4, ipv6", [(False, True), (True, False), (True, True)])
def test_either_ip_version_will_do(make_site, summing_rank, route, ipv4, ipv6):
    assert_job_sums(make_site(route, 3, ipv4=ipv4, ipv6=ipv6), summing_rank)


@pytest.mark.parametrize("network", ["fast0", "10.99.0.0/16"])
def test_payload_takes_the_interface_that_is_named(make_site, ringrun, network):
    cluster = make_site("daemons", 2).place
    cluster[0].ip(f"link add name fast0 type veth peer name fast0 netns {cluster[1].pid}")
    for number, host in enumerate(cluster, 1):
        host.ip(f"address add 10.99.0.{number}/24 dev fast0", "link set dev fast0 up")

    def sent_bytes(device):
        [link] = json.loads(cluster[0].check("ip", "-json", "-statistics", "link", "show", device))
        return link["stats64"]["tx"]["bytes"]

    def all_reduce_on(interface):
        return cluster.launch([ringrun, "bench"], [
            "-np", "2", "--collective", "allreduce", "--sizes", "4M", "--iterations", "1",
            "--warmup", "0", "--interface", interface])

    done = all_reduce_on(network)
    assert done.returncode == 0, done.stderr
    assert sent_bytes("eth0") < 1 << 20 and sent_bytes("fast0") > 4 << 20
    refused = all_reduce_on("10.98.0.0/16")
    assert refused.returncode != 0 and "no address on '10.98.0.0/16'" in refused.stderr


def test_every_listener_keeps_to_the_port_range(make_site, summing_rank):
    site = make_site("ssh", 3)
    for host in site.place:
        host.filter("tcp flags == syn tcp dport != { 22, 5000-5009 } reject with tcp reset")
    assert_job_sums(site, summing_rank, "--port-range", "5000-5009")
    job = site.start(3, "--port-range", "5000-5009", "printenv", "MASTER_PORT")
    assert job.passes().lines == ["5009"] * 3
    assert "--port-range" in site.start(3, "true").ends_with(1).verdict


def test_the_last_rank_takes_no_port_of_the_range(make_site, summing_rank):
    job = make_site(None, 1).start(4, "--transport", "tcp", "--port-range", "5000-5003",
                                   summing_rank, "3")
    assert job.passes().output.count("done") == 4


def test_a_job_on_one_host_listens_on_loopback_only(make_site, summing_rank):
    site = make_site(None, 1)
    site.start(3, "--transport", "tcp", summing_rank, "2", "10", "pause",
               stdin=subprocess.PIPE).wait_for("joined", 3)
    listeners = [line.split()[3] for line in site.first_host.check("ss", "-Htln").splitlines()]
    assert listeners and all(address.startswith("127.0.0.1:") for address in listeners)


def test_strangers_during_start_up_do_no_harm(local, summing_rank, tmp_path):
    job = local.shell(4, f"until [ -e go ]; do sleep 0.02; done; exec {summing_rank}", "--verbose",
                      cwd=tmp_path)
    port = wait_until(lambda: re.search(r"listens on port (\d+)", job.errors), "the port")[1]
    closes, babbles, silent = (socket.create_connection(("127.0.0.1", port)) for _ in range(3))
    with babbles, silent:
        closes.close()
        babbles.sendall(b"GET")
        (tmp_path / "go").touch()
        assert job.passes().output.count("done") == 4
