"""Daemons that relay for others. With seven hosts and a fan-out of 2, the tree is:

    launcher - h1 - h3 - h7          Host hN has ranks 2N - 2 and 2N - 1.
             |    ` h4
             ` h2 - h5
                  ` h6
"""
import re
import signal
import subprocess
import time

import pytest

from support.cluster import wait_until
from support.jobs import sockets_of

# Each rank counts aloud until the file appears, and then says how far it came.
COUNTING = ('trap "" TERM; echo up; n=0; until [ -e "$0" ]; do echo $RANK $n; n=$((n + 1)); '
            'sleep 1; done; echo $RANK reached $n')


def start(site, *words, **options):
    return site.start(14, "--fan-out", "2", *words, **options)


def daemon_of(site, name):
    return site.processes("ringrun-daemon", host=int(name[1:]) - 1)[0]


def assert_counted(job, ranks):
    for rank in ranks:
        *numbers, last = re.findall(rf"^{rank} (.*)", job.output, re.MULTILINE)
        assert [*numbers, last] == [*map(str, range(len(numbers))), f"reached {len(numbers)}"]


@pytest.fixture
def site(make_site):
    return make_site("daemons", 7)


def test_the_launcher_talks_to_two_daemons(make_site, summing_rank):
    job = start(make_site("ssh", 7), summing_rank, "2", "10", "pause", stdin=subprocess.PIPE)
    assert len(sockets_of(job.wait_for("joined", 14).pid)) == 2 + 2  # and two listeners
    job.process.stdin.close()
    assert job.passes().output.count("done") == 14 and job.errors == ""
    job.site.assert_nothing_left()


def test_input_output_and_pmi_pass_through_relays(site, mpich_program, tmp_path):
    data = bytes(range(256)) * 12_000
    (tmp_path / "data").write_bytes(data)
    with (tmp_path / "data").open() as source:
        assert start(site, "--stdin", "13", "cat", stdin=source).passes().raw_output == data
    job = site.start(7, "--fan-out", "1", "-x", "UCX_TLS=tcp,self", mpich_program, "stay")
    assert job.wait_for("this host", 7).output.count("sum 21") == 7


def test_hosts_that_cannot_reach_their_parent_stay_with_the_launcher(site):
    site.place[1].filter(f"ip saddr != {site.place[0].address} reject")
    assert start(site, "hostname").passes().lines == sorted(2 * [h.name for h in site.place])


def test_a_rank_deep_in_the_tree_is_named(site, program):
    verdict = start(site, program("faulty_rank"), "op", "13").ends_with(1).verdict
    assert verdict.startswith("rank 13 (h7) called all_reduce #7 with op max; ranks 0-12 used sum")


@pytest.mark.parametrize("name, ranks", [("h1", "0-1"), ("h3", "4-5"), ("h7", "12-13")])
def test_a_killed_daemon_is_named_and_those_beneath_it_lose_no_line(site, tmp_path, name, ranks):
    job = start(site, "sh", "-c", COUNTING, tmp_path / "stop").wait_for("up", 14)
    site.send(daemon_of(site, name), signal.SIGKILL)
    wait_until(lambda: "error" in job.errors, "the verdict")
    (tmp_path / "stop").touch()
    assert job.ends_with(1).verdict.startswith(f"host {name} (ranks {ranks}) lost its daemon")
    assert_counted(job, set(range(14)) - set(map(int, ranks.split("-"))))
    site.assert_nothing_left()


def test_nothing_survives_a_killed_launcher(site):
    start(site, "sh", "-c", "echo up; exec sleep 999").wait_for("up", 14).process.kill()
    site.assert_nothing_left()


def test_a_silent_relay_gets_nobody_else_blamed(make_site, summing_rank, tmp_path):
    """The cases wait for the host timeout, and so run side by side."""
    def counting():
        return start(make_site("daemons", 7), "--host-timeout", "10", "sh", "-c", COUNTING,
                     tmp_path / "stop")

    jobs = frozen, cut, half_cut, rack_cut, paused, unheard = [counting() for _ in range(6)]
    summing = start(make_site("daemons", 7), summing_rank, "2", "10", "pause",
                    stdin=subprocess.PIPE).wait_for("joined", 14)
    for job in jobs:
        job.wait_for("up", 14)
    sockets_before = len(sockets_of(paused.pid))

    for job in (frozen, paused, summing):
        job.site.send(daemon_of(job.site, "h1"), signal.SIGSTOP)
    unheard.process.send_signal(signal.SIGSTOP)
    cut.site.place[2].cut()
    half_cut.site.place[1].filter(f"ip saddr {half_cut.site.place[0].address} drop")
    for host in (5, 4, 1):  # the leaves first, or they might find another way
        rack_cut.site.place[host].cut()

    wait_until(lambda: len(sockets_of(paused.pid)) == sockets_before + 2, "h3 and h4 to come back")
    time.sleep(2)
    for job in (paused, summing):
        job.site.send(daemon_of(job.site, "h1"), signal.SIGCONT)
    summing.process.stdin.close()
    assert summing.passes().errors == ""

    named = {frozen: "h1 (ranks 0-1)", cut: "h3 (ranks 4-5)", half_cut: "h2 (ranks 2-3)",
             rack_cut: "h2 (ranks 2-3)"}
    wait_until(lambda: all("error" in job.errors for job in named), "the verdicts")
    unheard.process.send_signal(signal.SIGCONT)
    time.sleep(1)
    assert len(sockets_of(unheard.pid)) == sockets_before  # a stopped launcher keeps its tree
    (tmp_path / "stop").touch()
    for job, host in named.items():
        assert job.ends_with(1).verdict.startswith(f"host {host} has not answered for 10 s")
    assert "hosts h5, h6 (ranks 8-11) are heard only through a silent host" in rack_cut.verdict
    assert_counted(frozen, range(2, 14))
    assert_counted(cut, [12, 13])
    assert_counted(half_cut, range(8, 12))
    for job in (paused, unheard):
        assert job.passes().errors == ""
        assert_counted(job, range(14))
    for job in jobs:
        job.site.assert_nothing_left()


def test_ranks_meet_though_only_one_of_their_hosts_can_dial(make_site, summing_rank):
    site = make_site("daemons")
    site.place[1].filter("tcp flags == syn tcp dport != 7070 reject with tcp reset")
    assert site.start(4, summing_rank, "3").passes().output.count("done") == 4
