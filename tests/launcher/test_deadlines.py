"""Promises about time. The cases that wait for a silent host run side by side."""
import signal
import subprocess
import time

from support.cluster import wait_until
from support.jobs import status_field


def test_a_rank_that_dies_ends_the_job_within_a_second(site):
    job = site.shell(4, "trap '' TERM; echo $$; exec sleep 999", "--grace", "0.5")
    job.wait_for("\n", 4)
    site.send(int(job.lines[-1]), signal.SIGKILL)
    killed_at = time.monotonic()
    job.ends_with(137)
    assert time.monotonic() - killed_at < 1


def test_ranks_that_die_on_sigterm_do_not_wait_for_the_grace(site):
    job = site.shell(4, "echo $$; exec sleep 999").wait_for("\n", 4)
    stopped, killed = map(int, job.lines[:2])
    site.send(stopped, signal.SIGSTOP)
    wait_until(lambda: status_field(stopped, "State") == "T", "the rank to stop")
    site.send(killed, signal.SIGKILL)
    killed_at = time.monotonic()
    job.ends_with(137)
    assert time.monotonic() - killed_at < 1
    assert "SIGKILL ended" not in job.errors


def test_the_verdict_does_not_wait_for_the_grace(site):
    job = site.shell(4, "trap '' TERM; echo $$; exec sleep 999").wait_for("\n", 4)
    site.send(int(job.lines[-1]), signal.SIGKILL)
    killed_at = time.monotonic()
    wait_until(lambda: "ringrun: error: " in job.errors, "the verdict")
    assert time.monotonic() - killed_at < 1 and job.process.poll() is None


def test_silence_ends_a_job_only_if_a_host_is_lost(make_site, summing_rank, tmp_path):
    timeout = ["--host-timeout", "5"]

    def plain(site):
        return site.shell(4, "setsid sleep 999 & echo up; wait", *timeout).wait_for("up", 4)

    def busy(site):
        return site.start(4, *timeout, summing_rank, "1000000000", "8").wait_for("joined", 4)

    def printing(site):
        return site.shell(4, "echo up >&2; exec head -c 20M /dev/zero", *timeout,
                          stdout=subprocess.PIPE)

    cut = [plain(make_site("ssh")), plain(make_site("daemons"))]
    # Output that is written late in the silence must not make the wait start again.
    cut.append(make_site("ssh").shell(
        4, f"echo up; until [ -e {tmp_path}/cut ]; do sleep 0.1; done; sleep 4; echo; sleep 999",
        *timeout).wait_for("up", 4))
    frozen = plain(make_site("ssh"))
    unread = printing(make_site("ssh"))
    suspended = printing(make_site("ssh"))
    # Its ranks print only once the launcher is stopped, and more than its socket holds.
    stopped = make_site("ssh").shell(
        4, f"echo up >&2; until [ -e {tmp_path}/go ]; do sleep 0.1; done; "
           "head -c 1M /dev/zero >&2 & head -c 20M /dev/zero; wait", *timeout,
        stdout=subprocess.PIPE)
    for job in (unread, suspended, stopped):
        wait_until(lambda: job.errors.count("up") == 4, "the ranks")
    stopped.process.send_signal(signal.SIGSTOP)
    (tmp_path / "go").touch()
    stopped_at = time.monotonic()
    suspended.process.send_signal(signal.SIGTSTP)
    wait_until(lambda: status_field(suspended.pid, "State") == "T", "the launcher to stop")
    cut.append(busy(make_site("ssh")))

    frozen.site.send(frozen.site.processes("ringrun-daemon", host=1)[0], signal.SIGSTOP)
    began = time.monotonic()
    for job in cut:
        job.site.place[1].cut()
    (tmp_path / "cut").touch()
    for job in [*cut, frozen]:
        assert job.ends_with(1).verdict.startswith("host h2 (ranks 2-3) has not answered for 5 s")
    for job in cut:  # on the far side too, where only sshd's session may wait on
        wait_until(lambda: job.site.processes() == job.site.processes("sshd"), "the far side")
    frozen.site.assert_nothing_left()
    assert time.monotonic() - began < 10

    suspended.process.send_signal(signal.SIGCONT)
    time.sleep(max(0, stopped_at + 11 - time.monotonic()))
    stopped.process.send_signal(signal.SIGCONT)
    for job in (unread, suspended, stopped):
        assert len(job.process.stdout.read()) == 4 * (20 << 20)
        job.passes()
