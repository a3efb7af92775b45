"""Outages, resets and stopped processes. The scenarios mostly wait, and so run side by side."""
import contextlib
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import DAEMON_PORT, Cluster, wait_until
from support.jobs import Site, proc_file
from support.needs import need_program, need_root

SCENARIOS = []


def scenario(hosts, route="daemons"):
    def register(play):
        SCENARIOS.append((play, hosts, route))
        return play
    return register


class Stage(Site):
    """A cluster with one job of gated_rank, which has a rank on each host unless told otherwise."""

    def __init__(self, ringrun, cluster, gated_rank):
        super().__init__(ringrun, cluster)
        self.gated_rank = gated_rank

    def begin(self, *options, ranks=None, launcher=None):
        self.ranks = ranks or len(self.place)
        words = [*(launcher or self.command(self.ranks)), *options, self.gated_rank]
        self.job = self.start_command(words, cwd=self.place.folder).wait_for("ready", self.ranks)
        return self.job

    def pid_of(self, rank):
        return int(re.search(rf"ready {rank} (\d+)", self.job.output)[1])

    def touch(self, name):
        (self.place.folder / name).touch()

    def meet(self):
        self.touch("meet")
        return self.job.wait_for("met", self.ranks)

    def await_message(self, text):
        wait_until(lambda: text in self.job.errors or self.job.process.poll() is not None, text)

    def finish(self):
        """Returns what ringrun has printed."""
        self.touch("stop")
        assert self.job.passes().output.count("done") == self.ranks
        return self.job.errors.splitlines()

    def reset(self, host, process_name):
        """Resets the TCP connections of these processes, and returns how many there were."""
        lines = self.place[host].check("ss", "-Htnp", "state", "established").splitlines()
        ends = [line.split()[2:4] for line in lines  # but not those that it has only inherited
                if f'(("{process_name}",' in line and line.count("pid=") == 1]
        for own, other in ends:
            self.place[host].check("ss", "-HKtn", "src", own, "dst", other)
        return len(ends)

    def await_end_of_processes(self, host=None):
        """After an outage, only the session of a dead ssh may wait on."""
        def are_gone():
            time.sleep(0.3)  # each look reads all of /proc
            return all(proc_file(pid, "comm").startswith("sshd")
                       for pid in self.processes(host=host))
        wait_until(are_gone, "the job's processes to end")

    def daemon_on(self, host):
        return self.processes("ringrun-daemon", host)[0]


@scenario(3, "ssh")
def an_outage_brings_one_warning_and_one_notice_though_ssh_dies_of_it(stage):
    stage.begin("--ssh-option", "ServerAliveInterval=1", ranks=6)
    stage.meet()
    stage.place[1].cut()
    stage.await_message("warning")
    assert len(stage.processes("ssh")) == 1
    stage.place[1].mend()
    stage.await_message("notice")
    assert stage.finish() == [
        "ringrun: warning: host h2 (ranks 2-3) has not answered for 10 s; "
        "--host-timeout allows 60 s",
        "ringrun: notice: host h2 (ranks 2-3) answers again"]


@scenario(2)
def a_stopped_daemon_is_told_from_an_outage(stage):
    stage.begin()
    stage.meet()
    stage.send(stage.daemon_on(1), signal.SIGSTOP)
    stage.await_message("warning")
    assert stage.reset(1, "ringrun-daemon") == 1
    stage.send(stage.daemon_on(1), signal.SIGCONT)
    warning, reason, notice = stage.finish()
    assert "host h2 (rank 1) has not answered" in warning and "answers again" in notice
    assert reason == "  it can be reached, so its daemon is stopped or stuck"


@scenario(2)
def a_firewall_that_refuses_is_no_dead_launcher(stage):
    stage.begin()
    stage.meet()
    stage.place[0].filter("meta l4proto tcp reject")
    time.sleep(5)
    stage.place[0].filter()
    assert stage.finish() == []


@scenario(2)
def a_stopped_launcher_outlasts_a_reset_and_the_timeout(stage):
    job = stage.begin("--host-timeout", "3")
    job.process.send_signal(signal.SIGSTOP)
    assert stage.reset(1, "ringrun-daemon") == 1
    time.sleep(6)
    job.process.send_signal(signal.SIGCONT)
    stage.meet()
    assert stage.finish() == []


@scenario(3)
def resets_lose_and_repeat_no_byte_and_no_signal(stage):
    """h3 is reached through h2."""
    script = ("exec 3<&0; trap 'echo signal >&2' USR1; echo up >&2; "
              "(cat <&3; until [ -e stop ]; do sleep 0.2; done) & until wait; do :; done")
    job = stage.job = stage.start_command(
        [stage.ringrun, *stage.place.launch_options(hosts=stage.place[1:]), "--fan-out", "1",
         "--stdin", "1", "sh", "-c", script], stdin=subprocess.PIPE, cwd=stage.place.folder)
    wait_until(lambda: job.errors.count("up") == 2, "the ranks")
    ends = [(1, "ringrun-daemon"), (0, "ringrun"), (2, "ringrun-daemon")] * 2
    blocks = [b"".join(b"%d %d\n" % (turn, line) for line in range(20_000)) for turn in range(6)]
    for turn, (host, name) in enumerate(ends):
        stage.place[1].filter("drop")  # so that the reset finds letters under way
        job.process.stdin.write(blocks[turn][:30_000])
        job.process.stdin.flush()
        job.process.send_signal(signal.SIGUSR1)
        wait_until(lambda: stage.reset(host, name), "a connection")
        stage.place[1].filter()
        job.process.stdin.write(blocks[turn][30_000:])
        wait_until(lambda: job.errors.count("signal") >= 2 * (turn + 1), "the signal")
    job.process.stdin.close()
    stage.touch("stop")
    assert job.passes().raw_output == b"".join(blocks)
    assert job.errors == "up\n" * 2 + "signal\n" * 12


@scenario(2)
def ranks_first_meet_during_an_outage_between_them(stage):
    stage.begin()
    port = re.search(r':(\d+) .*"ringrun",', "\n".join(
        line for line in stage.place[0].check("ss", "-Hltnp").splitlines()
        if f":{DAEMON_PORT} " not in line))[1]
    stage.place[0].filter(f"tcp dport != {port} reject with icmp type host-unreachable")
    stage.touch("meet")
    time.sleep(8)
    assert "met" not in stage.job.output
    stage.place[0].filter()
    assert stage.finish() == []


@scenario(2)
def ranks_first_meet_though_each_is_stopped_in_turn_for_longer_than_the_timeout(stage):
    stage.begin("--host-timeout", "3")
    stage.send(stage.pid_of(1), signal.SIGSTOP)
    stage.touch("meet")
    time.sleep(6)  # rank 0 gives up its own dial, and asks for one
    stage.send(stage.pid_of(0), signal.SIGSTOP)
    stage.send(stage.pid_of(1), signal.SIGCONT)
    time.sleep(5)
    stage.send(stage.pid_of(0), signal.SIGCONT)
    assert "error" not in "".join(stage.finish())


@scenario(2)
def a_reset_payload_connection_is_named(stage):
    stage.begin()
    stage.meet()
    assert stage.reset(1, "gated_rank") == 1
    assert re.match(r"rank \d \(h\d\) cannot be reached from rank \d \(h\d\): the TCP connection",
                    stage.job.ends_with(1).verdict)


@scenario(2)
def a_daemon_that_dies_with_unread_input_is_not_waited_for(stage):
    job = stage.begin("--host-timeout", "0")
    stage.send(stage.daemon_on(1), signal.SIGSTOP)
    time.sleep(1.5)
    stage.send(stage.daemon_on(1), signal.SIGKILL)
    assert job.ends_with(1).verdict.startswith("host h2 (rank 1) lost its daemon")


@scenario(2)
def a_launcher_that_was_killed_during_an_outage_is_not_waited_for(stage):
    job = stage.begin("--host-timeout", "0")
    stage.place[1].cut()
    job.process.kill()
    time.sleep(3)
    assert stage.processes("gated_rank", host=1)
    stage.place[1].mend()


@scenario(2)
def an_idle_daemon_finds_a_dead_launcher_whose_last_packets_were_lost(stage):
    job = stage.job = stage.shell(2, "echo up; exec sleep 999", "--host-timeout", "0")
    job.wait_for("up", 2)
    stage.place[1].cut()
    assert stage.reset(0, "ringrun")
    job.process.kill()
    time.sleep(3)
    assert stage.processes("sleep", host=1)
    stage.place[1].mend()


@scenario(2)
def a_daemon_that_is_terminated_does_not_wait_out_the_outage(stage):
    job = stage.begin("--host-timeout", "0")
    stage.place[1].cut()
    stage.send(stage.daemon_on(1), signal.SIGTERM)
    stage.await_end_of_processes(host=1)
    stage.place[1].mend()
    assert job.ends_with(1).verdict.startswith("host h2 (rank 1) lost its daemon")


@scenario(2)
def a_standing_daemon_that_is_terminated_does_not_wait_for_a_stopped_launcher(stage):
    job = stage.begin("--grace", "0.1")
    job.process.send_signal(signal.SIGSTOP)
    stage.place[1].daemon.terminate()
    assert stage.place[1].daemon.wait(30) == 0
    job.process.send_signal(signal.SIGCONT)
    assert job.ends_with(1).verdict.startswith("host h2 (rank 1) lost its daemon")


@scenario(2, "ssh")
def a_job_without_its_ssh_outlasts_being_suspended_as_a_whole(stage):
    stage.begin("--host-timeout", "4", "--grace", "0.1")
    stage.send(stage.processes("ssh")[0], signal.SIGKILL)
    time.sleep(2)
    keepers = stage.processes("ringrun-keeper")
    # A keeper continues its daemon, so it is stopped first. It is also the first to go on.
    order = [*keepers, *(pid for pid in stage.processes() if pid not in keepers)]
    for number, pause_seconds in (signal.SIGSTOP, 7), (signal.SIGCONT, 0):
        for pid in order:
            stage.send(pid, number)
        time.sleep(pause_seconds)
    stage.meet()
    assert "error" not in "".join(stage.finish())


@scenario(3)
def the_launchers_link_has_no_carrier(stage):
    job = stage.begin("--host-timeout", "4")
    stage.place.switch.ip(f"link set dev {stage.place[0].port} down")
    assert job.ends_with(1).verdict == (
        "the launcher's host h1 has lost its link: eth0 has no carrier\n"
        "  hosts h2, h3 (ranks 1-2) have not answered for 4 s")


@scenario(3)
def all_other_hosts_fall_silent_at_once(stage):
    job = stage.begin("--host-timeout", "4")
    stage.place[0].cut()
    assert job.ends_with(1).verdict.startswith(
        "the launcher's host h1 has lost touch with all other hosts at once")


@scenario(4)
def some_hosts_fall_silent_at_once(stage):
    job = stage.begin("--host-timeout", "4")
    stage.place.switch.ip(*(f"link set dev {host.port} nomaster" for host in stage.place[2:]))
    assert job.ends_with(1).verdict == "hosts h3, h4 (ranks 2-3) have not answered for 4 s"


@scenario(2, "ssh")
def under_mpiexec_a_job_outlives_resets_and_an_outage(stage):
    stage.begin(ranks=4, launcher=["mpiexec.hydra", "-hosts", "h1:2,h2:2", "-n", "4"])
    for host in (1, 0):  # no payload has a connection yet
        wait_until(lambda: stage.reset(host, "gated_rank"), "a connection")
    stage.meet()
    stage.place[1].cut()
    stage.await_message("warning")
    stage.place[1].mend()
    stage.await_message("notice")
    warning, _, notice = stage.finish()
    assert warning.startswith("ringrun: warning: host h2 (ranks 2-3) has not answered for 10 s")
    assert notice == "ringrun: notice: host h2 (ranks 2-3) answers again"


@pytest.fixture(scope="module")
def outcomes(request, ringrun, program):
    need_root()
    for name in ("sshd", "ss", "nft", "mpiexec.hydra"):
        need_program(name)
    gated_rank = program("gated_rank")

    def run(play, hosts, route):
        with contextlib.ExitStack() as stack:
            cluster = stack.enter_context(Cluster(hosts))
            cluster.start_sshd() if route == "ssh" else cluster.start_daemons(ringrun)
            stage = stack.enter_context(Stage(ringrun, cluster, gated_rank))
            try:
                play(stage)
                stage.await_end_of_processes()
            except TimeoutError as error:
                raise AssertionError(stage.job.errors) from error

    wanted = {item.callspec.params["play"] for item in request.session.items
              if item.module is request.module}
    with ThreadPoolExecutor(len(SCENARIOS)) as pool:
        yield {entry[0]: pool.submit(run, *entry) for entry in SCENARIOS if entry[0] in wanted}


@pytest.mark.parametrize("play", [entry[0] for entry in SCENARIOS], ids=lambda play: play.__name__)
def test_that(outcomes, play):
    outcomes[play].result()
