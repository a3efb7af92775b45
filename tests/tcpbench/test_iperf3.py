"""Every kind of test, with Debian's iperf3 at one end or the other."""
import json
import re
import socket
import struct
import time

import pytest

from support.cluster import wait_until
from support.needs import need
from tcpbench.ends import (LOOPBACK, PAIRINGS, at_once, client_words, document_of, measure, run,
                           serving)

BITS_PER_SECOND = 2e6
# Paced, so that all of them can run at once and the right figure is known.
TIMED = [f"-t 2 -b 2M -l 1400 {protocol} {shape}".replace("  ", " ").strip()
         for protocol in ("", "-u") for shape in ("", "-R", "--bidir", "-P 3", "--bidir -P 2")]
TIMED += ["-t 2 -b 2M -l 1400 -O 1 -u", "-t 2 -b 2M -l 1400 -O 1 -R",
          "-t 2 -b 2M/5 -l 1400 -u -R --udp-counters-64bit"]


@pytest.fixture(scope="module")
def timed_runs(programs):
    return at_once(lambda case: measure(programs, *case),
                   [(pairing, flags) for pairing in PAIRINGS for flags in TIMED])


@pytest.mark.parametrize("flags", TIMED)
@pytest.mark.parametrize("pairing", PAIRINGS)
def test_both_ends_agree_on_a_paced_rate(timed_runs, pairing, flags):
    document = timed_runs[pairing, flags].result()
    streams = document["start"]["test_start"]["num_streams"]
    suffixes = ["", "_bidir_reverse"] if "--bidir" in flags else [""]
    assert len(document["end"]["streams"]) == streams * len(suffixes)
    for suffix in suffixes:
        for side in ("sum_sent", "sum_received"):
            assert document["end"][side + suffix]["bits_per_second"] == pytest.approx(
                streams * BITS_PER_SECOND, rel=0.3)
        if "-u" in flags:
            assert document["end"]["sum_received" + suffix]["lost_packets"] == 0
            assert document["end"]["sum_received" + suffix]["packets"] > 200 * streams
    assert any(interval["sum"]["omitted"] for interval in document["intervals"]) == ("-O" in flags)


def key_paths(value, path=""):
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, path + "[]")}
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in key_paths(item, f"{path}.{key}")}
    return {path}


@pytest.mark.parametrize("flags", TIMED)
def test_json_has_every_key_of_iperf3s(timed_runs, flags):
    theirs = timed_runs["iperf3 to ringrun", flags].result()
    ours = timed_runs["ringrun to iperf3", flags].result()
    assert key_paths(theirs) - key_paths(ours) == set()


@pytest.mark.parametrize("flags", [flags for flags in TIMED if "-O" not in flags])
def test_intervals_add_up_to_the_total(timed_runs, flags):
    document = timed_runs["ringrun to ringrun", flags].result()
    total = document["end"]["sum_received" if "-R" in flags else "sum_sent"]
    assert sum(interval["sum"]["bytes"] for interval in document["intervals"]) == total["bytes"]
    assert document["end"]["sum_sent"]["bytes"] == document["end"]["sum_received"]["bytes"]


@pytest.mark.parametrize("flags", ["-n 16M", "-n 16M -Z", "-n 16M -R -Z", "-k 128 -P 2 -N"])
@pytest.mark.parametrize("pairing", PAIRINGS)
def test_counted_tests_move_their_bytes(programs, pairing, flags):
    end = measure(programs, pairing, flags)["end"]
    if pairing == "ringrun to ringrun":
        assert end["sum_sent"]["bytes"] == end["sum_received"]["bytes"] == 16 << 20
    assert end["sum_sent"]["bytes"] >= 16 << 20
    assert 0 < end["sum_received"]["bytes"] <= end["sum_sent"]["bytes"]
    assert end["cpu_utilization_percent"]["host_total"] > 0
    assert end["cpu_utilization_percent"]["remote_total"] > 0


@pytest.mark.parametrize("count", [{"num": 1 << 20}, {"blockcount": 8}])
def test_the_server_sends_until_a_threaded_iperf3_ends_a_counted_test(tcpbench, count):
    """From 3.16 on, iperf3 ends it only with an interval, and divides by all of that time."""
    parameters = json.dumps({"tcp": True, "time": 0, "reverse": True, "len": 131072,
                             "client_version": "3.21", **count}).encode()
    cookie = b"c" * 36 + b"\0"
    with serving(tcpbench) as server, \
            socket.create_connection((LOOPBACK, server.port), 30) as control:
        control.sendall(cookie)
        assert control.recv(1) == b"\x09"
        control.sendall(struct.pack(">I", len(parameters)) + parameters)
        assert control.recv(1) == b"\x0a"
        with socket.create_connection((LOOPBACK, server.port), 30) as stream:
            stream.sendall(cookie)
            with stream.makefile("rb") as data:
                assert len(data.read(16 << 20)) == 16 << 20


@pytest.mark.parametrize("rate, burst", [("2Mbps", ""), ("2Mbit/s", "/2"), ("2Mbits/sec", "")])
def test_long_forms_and_units(programs, rate, burst):
    document = measure(programs, "ringrun to ringrun", f"--udp --reverse --bandwidth {rate}{burst} "
                       "--bytes 0.01M --length 1.1K --parallel 2 --dscp af41")
    asked = document["start"]["test_start"]
    assert [asked[key] for key in ("target_bitrate", "bytes", "blksize", "tos")] == [
        2_000_000, 10485, 1126, 0x88]


def test_json_has_the_keys_that_iperf_3_21_adds(programs):
    start = measure(programs, "ringrun to ringrun", "-u -b 0 -k 9 -i 0.5 --fq-rate 1G")["start"]
    assert start["fq_rate"] == 10**9
    assert [start["test_start"][key] for key in ("interval", "gso", "gro")] == [0.5, 1, 1]
    assert start["timestamp"]["timemillisecs"] == pytest.approx(1000 * time.time(), abs=120_000)


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_socket_options_reach_both_ends(programs, pairing):
    document = measure(programs, pairing, "-n 1M -w 64K -M 1000 -C reno")
    assert document["start"]["sndbuf_actual"] == 2 * 65536  # the kernel doubles it
    assert document["end"]["sender_tcp_congestion"] == "reno"
    assert document["end"]["receiver_tcp_congestion"] == "reno"
    if pairing.startswith("ringrun"):
        gauges = document["intervals"][-1]["streams"][0]
        assert gauges["rtt"] > 0
        assert gauges["snd_cwnd"] % 988 == 0 or gauges["snd_cwnd"] % 1000 == 0


def test_one_server_runs_several_iperf3_clients_at_once(programs):
    kinds = ["", "-R", "-u -l 1000", "-u -l 1000 -P 2", "-u -l 1000 --bidir"]
    with serving(programs["ringrun"]) as server:
        runs = at_once(lambda kind: run(client_words(
            programs["iperf3"], server.port, f"-t 1 -b 1M -J {kind}")), kinds)
        for done in runs.values():
            assert document_of(done.result())["end"]["sum_received"]["bytes"] > 0
        wait_until(lambda: re.search(r"^test \d: .* receiver$", server.log(), re.MULTILINE),
                   "the server's summary")


def test_text_has_iperf3s_columns_in_the_chosen_unit(programs):
    with serving(programs["iperf3"]) as server:
        done = run(client_words(programs["ringrun"], server.port, "-n 4M -P 2 -f K"))
    assert re.search(r"^\[SUM\] +0\.00-\S+ +sec +4\.00 MBytes +\d+ KBytes/sec +\d+ +sender$",
                     done.stdout, re.MULTILINE), done.stdout


def test_ipv6(programs):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        need(False, "loopback has no IPv6 address")
    with serving(programs["ringrun"], address="::1") as server:
        for client in programs.values():
            document = document_of(run([*client, "-6", "-c", "::1", "-p", server.port, "-J",
                                        "-u", "-k", "5", "-l", "100"]))
            assert document["start"]["connected"][0]["remote_host"] == "::1"
        refused = run([*programs["ringrun"], "-4", "-c", "::1", "-p", server.port])
        assert refused.returncode == 1 and "-4" in refused.stderr
