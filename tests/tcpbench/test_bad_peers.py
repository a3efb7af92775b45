"""Peers that refuse, stay silent, speak another protocol or stop. These tests have deadlines."""
import json
import os
import signal
import socket
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import Cluster, wait_until
from support.needs import need_program, need_root
from support.ports import reserved_port
from tcpbench.ends import LOOPBACK, at_once, client_words, document_of, run, serving, strict_json

COOKIE = b"c" * 36 + b"\0"


def framed(body):
    return struct.pack(">I", len(body)) + body


def error_within(seconds, words):
    began = time.monotonic()
    done = run(words)
    assert time.monotonic() - began < seconds
    assert done.returncode == 1
    error = strict_json(done.stdout)["error"]
    assert done.stderr.startswith("ringrun: error: " + error[:40])
    return error


def assert_serves(tcpbench, server):
    document = document_of(run(client_words(tcpbench, server.port, "-n 1M -J")))
    assert document["end"]["sum_received"]["bytes"] == 1 << 20


FALSE_SERVERS = {
    b"": "does not answer",
    b"\x09": "does not answer",
    b"SSH-2.0-OpenSSH\r\n": "does not speak iperf3's protocol: it sent 'SSH-2.0",
    b"\x80\xfe binary": "does not speak iperf3's protocol",
    b"\xff": "is busy",
    b"\x09\xfe" + struct.pack(">ii", 134, 2): "lacks that congestion algorithm",
}


@pytest.fixture(scope="module")
def errors_at_false_servers(tcpbench):
    def meet(greeting):
        with socket.create_server((LOOPBACK, 0)) as listener:
            def greet():
                with listener.accept()[0] as client:
                    client.sendall(greeting)
                    finished.wait()
            finished = threading.Event()
            threading.Thread(target=greet, daemon=True).start()
            try:
                return error_within(5, client_words(tcpbench, listener.getsockname()[1], "-J"))
            finally:
                finished.set()
    return at_once(meet, FALSE_SERVERS)


@pytest.mark.parametrize("greeting", FALSE_SERVERS)
def test_a_false_server_is_named_within_5_s(errors_at_false_servers, greeting):
    error = errors_at_false_servers[greeting].result()
    assert f"the server at {LOOPBACK} port" in error and FALSE_SERVERS[greeting] in error


def test_a_refused_connection_says_what_to_start(tcpbench):
    with reserved_port() as port:
        error = error_within(5, client_words(tcpbench, port, "--bidir -J"))
    assert "Connection refused; start `ringrun tcpbench -s`" in error


def test_an_unknown_congestion_algorithm_is_refused_by_the_server(tcpbench):
    with serving(tcpbench) as server:
        assert "(-C)" in error_within(5, client_words(tcpbench, server.port, "-C none -J"))
        assert_serves(tcpbench, server)


def test_a_busy_iperf3_is_called_busy(tcpbench):
    with serving([need_program("iperf3")]) as server:
        with socket.create_connection((LOOPBACK, server.port), timeout=30) as first:
            first.sendall(COOKIE)
            first.recv(1)
            first.sendall(framed(b'{"tcp":true,"parallel":1,"len":100,"time":1}'))
            first.recv(1)
            assert "is busy" in error_within(5, client_words(tcpbench, server.port, "-J"))


def test_false_clients_are_dropped_within_5_s_and_hold_nobody_up(tcpbench):
    def asks(**parameters):
        return COOKIE + framed(json.dumps(parameters).encode())

    def refused(number):
        return b"\x09\xfe" + struct.pack(">ii", number, 0)

    answers = {
        b"": b"\xff", b"abc": b"\xff", b"GET / HTTP/1.1\r\n\r\n": b"\xff",
        COOKIE: b"\x09\x0b",
        COOKIE + b"\xff\xff\xff\xff": refused(114),
        COOKIE + framed(b"{]"): refused(114),
        asks(tcp=True, parallel=100000): refused(6),
        asks(tcp=True, len=1 << 40): refused(7),
        asks(sctp=True): refused(13),
        asks(tcp=True): b"\x09\x0a" + refused(203)[1:],
        asks(udp=True): b"\x09\x0a" + refused(203)[1:],
    }
    with serving(tcpbench) as server:
        began = time.monotonic()
        clients = [socket.create_connection((LOOPBACK, server.port), timeout=30) for _ in answers]
        for number, (client, words) in enumerate(zip(clients, answers)):
            client.sendall(words.replace(b"ccc", b"%03d" % number, 1))
        assert_serves(tcpbench, server)
        assert time.monotonic() - began < 3
        for client, answer in zip(clients, answers.values()):
            with client:
                assert client.makefile("rb").read() == answer
        assert time.monotonic() - began < 5
        assert "it sent 'GET / HTTP" in server.log()
        document_of(run(client_words(tcpbench, server.port, "-u -k 3 -l 100 -J")))


def start_long_test(tcpbench, server, flags=""):
    client = subprocess.Popen(client_words(tcpbench, server.port, f"-t 60 -b 20M -J {flags}"),
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: " sec " in server.log(), "the first interval")
    return client


@pytest.mark.parametrize("flags", ["", "--bidir -u"])
def test_an_interrupted_client_prints_what_it_has(tcpbench, flags):
    with serving(tcpbench, "-i", "0.1") as server:
        client = start_long_test(tcpbench, server, flags)
        client.send_signal(signal.SIGINT)
        document = strict_json(client.communicate(timeout=5)[0])
        assert client.returncode == 128 + signal.SIGINT
        assert "interrupted" in document["error"] and document["end"]["sum_sent"]["bytes"] > 0
        wait_until(lambda: "was interrupted" in server.log(), "the server's error", 5)
        assert_serves(tcpbench, server)


def test_a_killed_client_leaves_the_server_serving(tcpbench):
    with serving(tcpbench, "-i", "0.1") as server:
        client = start_long_test(tcpbench, server, "-R -Z")
        client.kill()
        client.communicate()
        wait_until(lambda: "closed the connection" in server.log(), "the server's error", 5)
        assert_serves(tcpbench, server)


@pytest.mark.parametrize("number, words", [(signal.SIGKILL, "closed the connection"),
                                           (signal.SIGTERM, "was interrupted")])
def test_a_server_that_ends_is_named(tcpbench, number, words):
    with serving(tcpbench, "-i", "0.1") as server:
        client = start_long_test(tcpbench, server, "-Z")
        server.send_signal(number)
        assert words in strict_json(client.communicate(timeout=5)[0])["error"]
        assert client.returncode == 1


def seconds_to_notice(tcpbench, flags, freeze):
    """The server's host is cut off, or its process frozen. Both ends must say so, and recover."""
    with Cluster(2) as cluster:
        server = cluster[1].serve([*tcpbench, "-s", "-i", "0.1"], "listening")
        client = cluster[0].popen([*tcpbench, "-c", "h2", "-t", "60", "-b", "10M", "-J",
                                   *flags.split()], stdout=subprocess.PIPE)
        wait_until(lambda: " sec " in server.log.read_text(), "the first interval")
        if freeze:
            server.send_signal(signal.SIGSTOP)
        else:
            cluster[1].cut()
        began = time.monotonic()
        document = strict_json(client.communicate(timeout=60)[0])
        assert "the server at 10.77.0.2 port 5201 has" in document["error"]
        server.send_signal(signal.SIGCONT)
        wait_until(lambda: "error: the client at 10.77.0.1" in server.log.read_text(), "an error")
        seconds = time.monotonic() - began
        cluster[1].mend()
        for host in cluster:
            host.ip("neighbour flush all")
        document_of(cluster[0].run([*tcpbench, "-c", "h2", "-n", "1M", "-J"]))
        return seconds


VANISHINGS = [("", False), ("-R", False), ("-u", False), ("-u -R", False), ("-R", True)]


@pytest.fixture(scope="module", autouse=True)
def vanishings(tcpbench):
    """These only wait, so they go on behind the tests above."""
    with ThreadPoolExecutor(len(VANISHINGS)) as pool:
        yield {case: pool.submit(seconds_to_notice, tcpbench, *case)
               for case in VANISHINGS if os.geteuid() == 0}


@pytest.mark.parametrize("case", VANISHINGS, ids=str)
def test_both_ends_name_a_vanished_peer_within_15_s(vanishings, case):
    need_root()
    assert vanishings[case].result() < 15
