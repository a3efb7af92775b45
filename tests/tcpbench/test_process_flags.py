"""iperf3's flags for where an end runs and how it connects."""
import contextlib
import os
import re
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support.cluster import wait_until
from support.needs import need
from support.ports import reserved_port
from tcpbench.ends import LOOPBACK, at_once, client_words, document_of, run, serving


@contextlib.contextmanager
def daemon_of(pid_file):
    """Yields the pid, and afterwards ends that process and waits for it."""
    pid = int(pid_file.read_text())
    process = os.pidfd_open(pid)
    try:
        yield pid
    finally:
        signal.pidfd_send_signal(process, signal.SIGTERM)
        assert select.select([process], [], [], 60)[0]
        os.close(process)


def test_a_daemon_serves_once_its_command_has_returned(tcpbench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pid_file, log = Path("pid"), Path("log")
    with reserved_port() as port:
        words = [*tcpbench, "-sD", "-B", LOOPBACK, "-p", port, "-I", pid_file, "--logfile", log]
        assert run(words).returncode == 0  # which also waits for the ends of its pipes
        with daemon_of(pid_file) as pid:
            assert os.getsid(pid) == pid
            assert document_of(run(client_words(tcpbench, port, "-n 1M -J")))
            wait_until(lambda: "receiver" in log.read_text(), "the daemon's log")
            second = run(words)
            assert second.returncode == 1 and f"process {pid}" in second.stderr
            assert int(pid_file.read_text()) == pid
    assert not pid_file.exists()


def test_a_daemon_that_cannot_listen_fails_its_command(tcpbench, tmp_path):
    with serving(tcpbench) as server:
        done = run([*tcpbench, "--server", "--daemon", "--bind", LOOPBACK, "--port", server.port,
                    "--pidfile", tmp_path / "pid"])
    assert done.returncode == 1 and "in use" in done.stderr
    assert not (tmp_path / "pid").exists()


def test_a_stale_pid_file_is_replaced_and_another_file_is_not(tcpbench, tmp_path):
    path = tmp_path / "pid"
    path.write_text(str(2**31 - 1))
    with serving(tcpbench, "-I", path) as server:
        assert int(path.read_text()) == server.pid
        path.write_text("notes")
        done = run(client_words(tcpbench, server.port, f"-n 1M -I {path}"))
    assert done.returncode == 2 and "no pid file" in done.stderr
    assert path.read_text() == "notes"


def cpus_of_threads(pid):
    """Those of the main thread come first."""
    threads = sorted(map(int, os.listdir(f"/proc/{pid}/task")), key=lambda thread: thread != pid)
    return [os.sched_getaffinity(thread) for thread in threads]


@pytest.mark.parametrize("client", ["ringrun", "iperf3"])
def test_affinity_holds_every_thread_of_both_ends(programs, tcpbench, client):
    need(len(os.sched_getaffinity(0)) > 1, "there is only one CPU")
    first, second, *_ = sorted(os.sched_getaffinity(0))
    with serving(tcpbench, "--affinity", str(first), "-i", "0.05") as server:
        words = client_words(programs[client], server.port, f"-t 60 -b 1M -P 2 -A {first},{second}")
        with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: "[SUM]" in server.log(), "the first interval")
                assert all(cpus == {first} for cpus in cpus_of_threads(process.pid))
                # The server itself stays. The test has a thread, and one for each stream.
                assert cpus_of_threads(server.pid) == [{first}, {second}, {second}, {second}]
            finally:
                process.kill()


@pytest.mark.parametrize("server", ["ringrun", "iperf3"])
def test_a_cpu_that_an_end_lacks_is_named(programs, tcpbench, server):
    need(os.cpu_count() < 1024, "there is a CPU 1023")
    with serving(programs[server]) as served:
        here = run(client_words(tcpbench, served.port, "-A 1023"))
        there = run(client_words(tcpbench, served.port, f"-A {min(os.sched_getaffinity(0))},1023"))
    assert here.returncode == 2 and "CPU 1023" in here.stderr
    assert there.returncode == 1
    assert server == "iperf3" or "cannot run on that CPU" in there.stderr


@pytest.mark.parametrize("protocol", ["", "-u"])
def test_streams_come_from_the_chosen_address_and_ports_time_after_time(tcpbench, protocol):
    with serving(tcpbench, "-J") as server, reserved_port() as port:
        flags = f"-k 4 -l 1K -P 2 --bidir -J --get-server-output {protocol}"
        for _ in range(2):
            document = document_of(run(client_words(
                tcpbench, server.port, f"{flags} --bind 127.0.0.9 --cport {port}")))
            seen = document["server_output_json"]["start"]["connected"]
            assert [(stream["remote_host"], stream["remote_port"]) for stream in seen] == [
                ("127.0.0.9", port + index) for index in range(4)]
        taken = run(client_words(tcpbench, server.port, f"{protocol} --cport {server.port}"))
    assert taken.returncode == 1 and re.search("in use.*--cport", taken.stderr)


def test_the_connect_timeout_shortens_or_lengthens_the_wait(tcpbench):
    def seconds_to_fail(milliseconds):
        began = time.monotonic()
        done = run(client_words(tcpbench, port, f"--connect-timeout {milliseconds}"))
        assert done.returncode == 1 and "timed out" in done.stderr
        return time.monotonic() - began

    # A listener whose queue is full lets further connections go unanswered.
    with socket.create_server((LOOPBACK, 0), backlog=0) as listener, \
            socket.create_connection(listener.getsockname()):
        port = listener.getsockname()[1]
        waits = at_once(seconds_to_fail, [200, 4000])
    assert 0.2 <= waits[200].result() < 3.5
    assert waits[4000].result() >= 4
