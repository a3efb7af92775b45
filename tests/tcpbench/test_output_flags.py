"""iperf3's flags for what is printed, and where."""
import calendar
import contextlib
import re
import subprocess
import time

import pytest

from support.cluster import wait_until
from support.ports import reserved_port
from tcpbench.ends import (LOOPBACK, PAIRINGS, client_words, document_of, measure, run, serving,
                           strict_json)


def text_of(program, server, *flags):
    done = run([*client_words(program, server.port, "-n 1M"), *flags])
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def events_of(text):
    return [strict_json(line) for line in text.splitlines() if not line.startswith("ringrun:")]


@pytest.mark.parametrize("flag", ["-V", "--verbose"])
def test_verbose_adds_iperf3s_details_at_both_ends(tcpbench, flag):
    details = [r"^Time: \w{3}, \d\d \w{3} \d{4}", r"^ +Cookie: [a-z2-7]{36}$",
               r"^ +TCP MSS: 1000$", r"^Test Complete\. Summary Results:$",
               r"^Starting Test: protocol: TCP, 1 streams, .* 1048576 bytes to send, tos 0$",
               r"^CPU Utilization: local/\w+ [\d.]+% \([\d.]+%u/", r"^rcv_tcp_congestion reno$"]
    with serving(tcpbench, flag) as server:
        verbose = text_of(tcpbench, server, flag, "-M", 1000, "-C", "reno")
        wait_until(lambda: "rcv_tcp" in server.log(), "the server's summary")
        plain = text_of(tcpbench, server, "-M", 1000, "-C", "reno")
        for detail in details:
            assert re.search(detail, verbose, re.MULTILINE), verbose
            assert re.search(detail, server.log(), re.MULTILINE), server.log()
            assert not re.search(detail, plain, re.MULTILINE)


def test_every_line_starts_with_the_timestamp_and_the_title(tcpbench):
    began = int(time.time())
    with serving(tcpbench, "-1", "--timestamps=%s ") as server:
        lines = text_of(tcpbench, server, "--timestamps=%s ", "--title", "up %s").splitlines()
        assert server.wait(60) == 0
        server_lines = server.log().splitlines()
    assert min(len(lines), len(server_lines)) > 5
    assert all(line.split(" ", 1)[1].startswith("up %s:  ") for line in lines)
    assert all(began - 1 <= int(line.split()[0]) <= time.time() for line in lines + server_lines)


def test_a_timestamp_is_the_local_date_by_default(tcpbench, monkeypatch):
    monkeypatch.setenv("TZ", "EAST-5")
    with serving(tcpbench) as server:
        for line in text_of(tcpbench, server, "--timestamps", "-R").splitlines():
            stamp = time.strptime(line[:25], "%a %b %d %H:%M:%S %Y ")
            assert calendar.timegm(stamp) == pytest.approx(time.time() + 5 * 3600, abs=120)


def test_a_log_file_takes_the_output_and_the_errors_and_keeps_what_it_had(tcpbench, tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with serving(tcpbench) as server:
        assert text_of(tcpbench, server, "--logfile", log) == ""
        assert text_of(tcpbench, server, "--logfile", tmp_path / "json", "-J") == ""
    with reserved_port() as port:
        refused = run(client_words(tcpbench, port, f"--logfile {log}"))
    assert refused.returncode == 1 and "refused" in refused.stderr
    assert re.fullmatch(r"earlier\nConnecting.*receiver\n.*refused.*", log.read_text(), re.DOTALL)
    assert strict_json((tmp_path / "json").read_text())["end"]["sum_received"]["bytes"] == 1 << 20


def test_a_log_that_cannot_be_written_fails_the_test(tcpbench):
    with serving(tcpbench) as server:
        done = run(client_words(tcpbench, server.port, "-n 1M -J --logfile /dev/full"))
    assert done.returncode == 1 and "No space left" in done.stderr


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_the_client_gets_the_servers_output(programs, pairing):
    text = measure(programs, pairing, "-n 1M --get-server-output")["server_output_text"]
    assert "Accepted connection from 127.0.0.1" in text
    assert re.search(r"Bytes .* receiver$", text, re.MULTILINE), text
    assert "server_output_text" not in measure(programs, pairing, "-n 1M")


@pytest.mark.parametrize("form", ["-J", "--json-stream"])
def test_a_json_server_sends_json_with_the_clients_labels(programs, tcpbench, form):
    flags = "-n 1M -J --get-server-output -T uplink --extra-data rack7"
    with serving(tcpbench, form) as server:
        for client in programs.values():
            document = document_of(run(client_words(client, server.port, flags)))
            served = document["server_output_json"]
            assert served["start"]["cookie"] == document["start"]["cookie"]
            assert sum(interval["sum"]["bytes"] for interval in served["intervals"]) == (
                document["end"]["sum_received"]["bytes"])
            for end in (document, served):
                assert (end["title"], end["extra_data"]) == ("uplink", "rack7")
        assert "\nServer JSON output:\n{" in text_of(tcpbench, server, "--get-server-output")


@contextlib.contextmanager
def endless_client(tcpbench, server, flags):
    words = client_words(tcpbench, server.port, f"-t 60 -b 1M -l 1K {flags}")
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as client:
        try:
            yield client
        finally:
            client.kill()


def test_the_servers_output_is_of_the_clients_own_test(tcpbench):
    with serving(tcpbench, "-i", "0.01") as server, endless_client(tcpbench, server, "-u"):
        wait_until(lambda: "Jitter" in server.log(), "the other test")
        own, served = text_of(tcpbench, server, "-b", "40M", "--get-server-output").split(
            "\nServer output:\n")
    assert "receiver" in own and "receiver" in served
    assert served.count("Accepted connection") == 1 and " ms " not in served


def test_json_events_come_as_they_happen_and_end_an_interrupted_test(tcpbench):
    with serving(tcpbench) as server, \
            endless_client(tcpbench, server, "-i 0.05 -J --json-stream") as client:
        first = [strict_json(client.stdout.readline()) for _ in range(3)]
        assert [event["event"] for event in first] == ["start", "interval", "interval"]
        while first[-1]["data"]["sum"]["bytes"] == 0:
            first.append(strict_json(client.stdout.readline()))
        client.terminate()
        *_, error, end = events_of(client.stdout.read())
    assert error == {"event": "error", "data": "the test was interrupted"}
    assert end["event"] == "end" and end["data"]["sum_sent"]["bytes"] > 0


def test_json_events_hold_what_the_document_does(tcpbench):
    with serving(tcpbench, "-1", "--json-stream") as server:
        lines, brace, rest = text_of(tcpbench, server, "--json-stream", "--get-server-output",
                                     "--json-stream-full-output").partition("{\n")
        assert server.wait(60) == 0
        served = events_of(server.log())
    document = strict_json(brace + rest)
    assert [(event["event"], event["data"]) for event in events_of(lines)] == [
        ("start", document["start"]), *(("interval", data) for data in document["intervals"]),
        ("server_output_json", document["server_output_json"]), ("end", document["end"])]
    assert (served[0]["event"], served[-1]["event"]) == ("start", "end")
    assert {event["test"] for event in served} == {1}


def test_a_server_that_cannot_start_says_so_in_an_event(tcpbench):
    with serving(tcpbench) as server:
        done = run([*tcpbench, "-s", "-B", LOOPBACK, "-p", server.port, "-J", "--json-stream"])
    error, end = events_of(done.stdout)
    assert done.returncode == 1 and "in use" in error["data"] and end["event"] == "end"


def test_version(ringrun, tcpbench):
    assert run([*tcpbench, "-v"]).stdout == run([ringrun, "--version"]).stdout != ""
