"""However a job ends, it says why and leaves nothing behind."""
import re
import signal
import time

import pytest

from support.cluster import wait_until
from support.jobs import status_field

# A child, a child in its own session, and an orphan that ignores SIGTERM.
BROOD = ("sleep 999 & setsid sleep 999 & (trap '' TERM; setsid sleep 999 &); echo up; wait")


@pytest.mark.parametrize("action, status, words", [
    ("exit 3", 3, "status 3"), ("kill -SEGV $$", 139, "was killed by SIGSEGV")])
def test_the_culprit_gives_the_verdict_and_the_status(site, action, status, words):
    job = site.shell(4, "ulimit -c 0; [ $RANK = 2 ] || exec sleep 999; "
                        f"echo $$; echo why >&2; {action}").ends_with(status)
    assert re.match(rf"rank 2 \(\S+, pid {job.output.strip()}\) .*{words}", job.verdict)
    assert job.errors.startswith("why\n")
    site.assert_nothing_left()


def test_a_job_that_passes_leaves_no_stray_process(every_site):
    job = every_site.shell(4, "trap '' TERM; setsid sleep 999 & sleep 999 &", "--grace", "0.1")
    assert job.passes().errors == ("ringrun: warning: SIGKILL ended processes left by ranks 0-3, "
                                   "still running 0.1 s after SIGTERM; --grace gives more time\n")
    assert every_site.processes("sleep") == []
    every_site.assert_nothing_left()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_the_launcher_ends_everything(site, number):
    job = site.shell(4, BROOD, "--grace", "0.1").wait_for("up", 4)
    job.process.send_signal(number)
    assert job.ends_with(128 + number).verdict == f"the job was ended by {number.name}"
    assert site.processes("sleep") == []
    site.assert_nothing_left()


def test_nothing_survives_a_killed_launcher(every_site):
    job = every_site.shell(4, BROOD, "--grace", "0.1").wait_for("up", 4)
    job.process.kill()
    every_site.assert_nothing_left()


@pytest.mark.parametrize("name, number", [("ringrun-daemon", signal.SIGKILL),
                                          ("ringrun-daemon", signal.SIGTERM),
                                          ("ringrun-keeper", signal.SIGKILL)])
def test_nothing_survives_a_killed_daemon_or_keeper(every_site, name, number):
    job = every_site.shell(4, BROOD, "--grace", "0.1").wait_for("up", 4)
    every_site.send(every_site.processes(name, host=1)[0], number)
    host = r"\S+ \(ranks 0-3\)" if every_site.is_local else r"h2 \(ranks 2-3\)"
    assert re.match(rf"host {host} lost its daemon", job.ends_with(1).verdict)
    every_site.assert_nothing_left()


def test_a_wrappers_child_dies_though_keeper_and_daemon_are_killed_together(local):
    local.shell(2, "trap '' TERM; sleep 999 & echo up; wait").wait_for("up", 2)
    both = local.processes("ringrun-keeper") + local.processes("ringrun-daemon")
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in reversed(both):
            local.send(pid, number)
    local.assert_nothing_left()


def test_a_job_outlives_its_ssh_and_still_leaves_nothing(ssh):
    job = ssh.shell(4, BROOD, "--grace", "0.1").wait_for("up", 4)
    ssh.send(ssh.processes("ssh")[0], signal.SIGKILL)
    time.sleep(3)  # longer than a keeper gives a daemon that is to end
    assert len(ssh.processes("sh", host=1)) == 2 and job.errors == ""
    ssh.send(ssh.processes("ringrun-daemon", host=1)[0], signal.SIGSTOP)
    job.process.kill()
    ssh.assert_nothing_left()


def test_grace_lets_ranks_save_even_behind_a_wrapper(ssh):
    # A child that is forked under the trap could catch the signal before its exec, and live on.
    saver = "sleep 999 & trap 'sleep 3; echo saved; exit' TERM; echo up; wait"
    job = ssh.start(4, "sh", "-c", 'sh -c "$0"; exit', saver).wait_for("up", 4)
    job.process.terminate()
    assert job.ends_with(143).output.count("saved") == 4
    assert "SIGKILL" not in job.errors


def test_the_default_grace_is_30_s_and_ends_with_the_ranks(local, tmp_path):
    saver = ("sleep 999 & trap 'until [ -e go ]; do sleep 0.1; done; echo saved; exit' TERM; "
             "echo up; wait")
    job = local.shell(2, saver, cwd=tmp_path).wait_for("up", 2)
    job.process.terminate()
    wait_until(lambda: "notice: the job's processes have up to 30 s" in job.errors, "the notice")
    assert job.verdict == "the job was ended by SIGTERM"
    (tmp_path / "go").touch()
    assert job.wait(15) == 143 and job.output.count("saved") == 2


def test_ranks_that_needed_sigkill_are_named(site):
    job = site.shell(4, "[ $((RANK % 2)) = 0 ] || trap '' TERM; echo up; exec sleep 999",
                     "--grace", "2.5").wait_for("up", 4)
    job.process.terminate()
    assert "warning: SIGKILL ended ranks 1,3, still running 2.5 s" in job.ends_with(143).errors


def test_a_second_ctrl_c_cuts_the_grace_short(local):
    script = "trap 'echo deaf' TERM; echo up; while :; do sleep 999 & wait; done"
    job = local.shell(2, script, "--grace", "999").wait_for("up", 2)
    job.process.send_signal(signal.SIGINT)
    job.wait_for("deaf", 2).process.send_signal(signal.SIGINT)
    assert "SIGKILL ended ranks 0-1 at the second Ctrl-C" in job.ends_with(130).errors
    local.assert_nothing_left()


def test_a_user_signal_reaches_each_rank_once(site):
    script = ("trap 'echo got $RANK' USR1; trap 'exit 0' USR2; sleep 999 & echo up; "
              "while kill -0 $!; do wait; done")
    job = site.shell(4, script).wait_for("up", 4)
    job.process.send_signal(signal.SIGUSR1)
    job.wait_for("got", 4).process.send_signal(signal.SIGUSR2)
    assert job.passes().lines == ["got 0", "got 1", "got 2", "got 3"] + ["up"] * 4


def test_nohup_keeps_a_job_running(local):
    job = local.start_command(["nohup", *local.command(1), "sh", "-c",
                               "trap 'exit 0' USR1; echo up; sleep 999 & wait"]).wait_for("up")
    job.process.send_signal(signal.SIGHUP)
    job.process.send_signal(signal.SIGUSR1)
    job.passes()


def test_ctrl_z_suspends_the_whole_job_until_it_is_continued(site):
    job = site.shell(4, "trap 'exit 0' USR1; sleep 999 & echo up; wait").wait_for("up", 4)
    everyone = [job.pid, *site.processes("sh")]
    job.process.send_signal(signal.SIGTSTP)
    wait_until(lambda: {status_field(pid, "State") for pid in everyone} == {"T"}, "all to stop")
    job.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "T" not in {status_field(pid, "State") for pid in everyone}, "all to go on")
    job.process.send_signal(signal.SIGUSR1)
    assert job.passes().errors == ""


def test_a_stopped_rank_is_reported_and_still_ends_with_the_job(site):
    job = site.shell(2, "[ $RANK = 0 ] || kill -STOP $$; sleep 999")
    wait_until(lambda: re.search(r"warning: rank 1 .*stopped", job.errors), "the warning")
    job.process.send_signal(signal.SIGQUIT)
    wait_until(lambda: "notice: " in job.errors, "the status")
    assert job.process.poll() is None
    job.process.terminate()
    job.ends_with(143)
    site.assert_nothing_left()
