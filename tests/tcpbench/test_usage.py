import pytest

from support.ports import reserved_port
from tcpbench.ends import LOOPBACK, client_words, run, serving, strict_json


@pytest.mark.parametrize("flags, words", [
    ("-P 129", "1 to 128"), ("-l 2M", "1048576"), ("-l 0", "-l cannot be 0"),
    ("-u -l 8", "16 to 65507"), ("-t 86401", "86400"), ("-t -1", "seconds"), ("-O 601", "600"),
    ("-O 0.5", "whole"), ("-w 1G", "(-w)"), ("-M 50", "(-M)"), ("-b fast", "100M"),
    ("-b nan", "100M"), ("-b 1M/0", "burst"), ("-R --bidir", "exclude"), ("-4 -6", "exclude"),
    ("-t 1 -n 1M", "give one"), ("-s", "exclude"), ("-1", "add -s"), ("-f x", "k, m, g"),
    ("-i 0.001", "(-i)"), ("--sizes 1K", "sweep"), ("-p 65536", "65535"), ("--sctp", "unknown"),
    ("-D", "add -s"), ("-b 10MBps", "bits per second"), ("--dscp 64", "0 to 63"),
    ("-S 4 --dscp 1", "give one"), ("-A 0,x", "0 to 1023"), ("--cport 65535 -P 2", "most 65534"),
    ("--connect-timeout 0", "from 1"), ("--logfile /nowhere/log", "cannot write"),
    ("-I /nowhere/pid", "cannot write"), ("--json-stream-full-output", "needs --json-stream"),
    ("-B 127.0.0.1%lo --bind-dev other", "two interfaces"),
    pytest.param("-T " + "x" * 8000, "limit of 7 KiB", id="a long title"),
])
def test_bad_usage_is_refused_before_connecting(ringrun, flags, words):
    with reserved_port() as port:
        done = run(client_words([ringrun, "tcpbench"], port, f"-J {flags}"))
    assert done.returncode == 2
    assert words in done.stderr
    assert words in strict_json(done.stdout)["error"]


@pytest.mark.parametrize("flags", ["-u", "-T x", "--cport 9", "--get-server-output", "-A 0,0"])
def test_a_server_refuses_the_clients_flags(ringrun, flags):
    done = run([ringrun, "tcpbench", "-s", "-B", LOOPBACK, *flags.split()])
    assert done.returncode == 2 and "client's to choose" in done.stderr


def test_a_port_in_use_is_named(ringrun):
    with serving([ringrun, "tcpbench"]) as server:
        done = run([ringrun, "tcpbench", "-s", "-B", LOOPBACK, "-p", server.port])
    assert done.returncode == 1
    assert f"port {server.port}: Address already in use" in done.stderr
