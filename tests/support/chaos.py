"""Seeded faults in jobs on namespace hosts, and what each must lead to.

Ranks 0-1 are on h1, with the launcher, 2-3 on h2 and 4-5 on h3. The spare is h4.
"""
import contextlib
import dataclasses
import json
import os
import random
import re
import select
import signal
import subprocess
import time

from .cluster import DAEMON_PORT, Cluster
from .jobs import Site, proc_file, status_field

RANKS = 6
HOST_TIMEOUT_SECONDS = 4
# A fault that lasts no longer must not end the job. The rest of the timeout is for the gap between
# two heartbeats, and for TCP's next retransmission.
HARMLESS_SECONDS = 1.3
HANG_SECONDS = 60
ROUNDS, PAUSE_MS = 25, 10

POLICIES = {"abort": [], "restart": ["--max-restarts", 3], "spare": ["--max-restarts", 3],
            "continue": ["--on-failure", "continue"]}
KILLS = ["kill rank"] * 3 + ["kill daemon", "kill keeper"]
PAUSES = ["stop rank", "stop daemon", "stop daemon", "cut host", "cut host", "cut launcher"]


@dataclasses.dataclass
class Plan:
    seed: int
    policy: str
    route: str
    options: list
    fault: str
    host: int
    stage: str
    delay_seconds: float
    lasts: object  # seconds, or until the "verdict" or the job's "end"
    second_kill_seconds: object  # into the recovery, or None

    @staticmethod
    def draw(seed):
        chance = random.Random(f"plan {seed}")
        policy = chance.choice(list(POLICIES))
        fault = chance.choice(KILLS + PAUSES)
        stage = chance.choice(["start-up", "run", "finalize"])
        longest_delay = {"start-up": 0.1, "run": 0.2, "finalize": 0.03}[stage]
        lasts = chance.uniform(0, 1)
        if fault in PAUSES and chance.random() < 0.5:
            needs_host_again = policy == "restart" or (policy, fault) == ("spare", "cut launcher")
            lasts = "verdict" if needs_host_again else chance.choice(["verdict", "end"])
            lasts = HOST_TIMEOUT_SECONDS + 1 if fault == "stop rank" else lasts
        return Plan(
            seed, policy, "ssh" if chance.random() < 0.1 else "daemons",
            chance.choice([[], [], [], ["--transport", "tcp"], ["--fan-out", "1"]]), fault,
            {"cut launcher": 0, "cut host": chance.choice([1, 2])}.get(fault, chance.randrange(3)),
            stage, chance.uniform(0, longest_delay) * chance.choice([0.2, 1]), lasts,
            chance.uniform(0, 0.03) if policy != "abort" and chance.random() < 0.3 else None)


class Run:
    """One plan's job. It keeps what the job printed, and what was really done to it."""

    def __init__(self, site, program, plan):
        self.site, self.plan = site, plan
        self.chance = random.Random(plan.seed)
        self.text = {"out": "", "err": ""}
        self.diary = []
        self.killed_pids = []  # of ranks
        self.is_fatal = False  # whether the first fault may end the attempt
        self.had_joined = False  # by the time of that fault
        self.began = time.monotonic()
        self.job = site.first_host.popen(self._command(program), text=False,
                                         stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self._pipes = {self.job.stdout.fileno(): "out", self.job.stderr.fileno(): "err"}

    def _command(self, program):
        cluster, plan = self.site.place, self.plan
        port = {"daemon_port": DAEMON_PORT} if plan.route == "daemons" else {}
        hosts = [{"host": "h1"}, {"host": "h2", **port}, {"host": "h3", **port},
                 *[{"host": "h4", "spare": True, **port}] * (plan.policy == "spare")]
        hostfile = cluster.folder / "hosts.json"
        hostfile.write_text(json.dumps({"hosts": hosts}))
        return [self.site.ringrun, "--hostfile", hostfile, "--key-file", cluster.key_file,
                "--ppn", 2, "--host-timeout", HOST_TIMEOUT_SECONDS, "--start-timeout", 15,
                "--grace", 1, *POLICIES[plan.policy], *plan.options, program, ROUNDS, PAUSE_MS]

    def note(self, text):
        self.diary.append(f"{time.monotonic() - self.began:7.3f} {text}")

    def messages(self, level):
        """With their indented lines."""
        return re.findall(rf"^ringrun: {level}: (.*(?:\n  .*)*)", self.text["err"], re.MULTILINE)

    def losses(self):
        """The warnings of a job that goes on without a rank or a host."""
        loss = r"hosts? |the launcher's|rank \d \S+ pid \d+\) (was|exited|left)"
        return [text for text in self.messages("warning")
                if self.plan.policy == "continue" and re.match(loss, text)]

    def follow(self, until=lambda: False, seconds=None):
        """Reads the job's output until the condition holds, the time is over or the job ends."""
        deadline = time.monotonic() + (HANG_SECONDS if seconds is None else seconds)
        while self._pipes and not (found := until()):
            left_seconds = deadline - time.monotonic()
            if left_seconds <= 0:
                assert seconds is not None, "the job hangs"
                break
            poller = select.poll()
            for pipe in self._pipes:
                poller.register(pipe, select.POLLIN)
            for pipe, _ in poller.poll(left_seconds * 1000):
                text = os.read(pipe, 1 << 16).decode(errors="replace")
                self.text[self._pipes[pipe]] += text
                for line in text.splitlines():
                    self.note(f"| {line}")
                if not text:
                    del self._pipes[pipe]
        return self._pipes and found

    def pick(self, role, hosts):
        """A rank, daemon or keeper, as soon as there is one, unless the job ends first."""
        def has_role(pid):
            name = proc_file(pid, "comm").strip()
            if role == "daemon" and name == "ringrun-daemon":  # so is a rank before its exec
                return status_field(status_field(pid, "PPid"), "Name") == "ringrun-keeper"
            if role == "rank" and name == "chaos_rank":  # so is its child at first
                return status_field(status_field(pid, "PPid"), "Name") == "ringrun-daemon" and (
                    pid not in self.killed_pids and status_field(pid, "NSsid") != str(pid))
            return role == "keeper" and name == "ringrun-keeper" and (
                status_field(status_field(pid, "PPid"), "Name") != "ringrun-keeper")

        for pause_seconds in (0.002 * 1.3 ** turn for turn in range(32)):
            pids = [pid for host in hosts for pid in self.site.place[host].processes()]
            if pids := sorted(filter(has_role, pids)):
                return self.chance.choice(pids)
            if not self._pipes:
                break
            self.follow(seconds=pause_seconds)
        return None

    def send(self, role, hosts, number):
        pid = self.pick(role, hosts)
        if pid is None or not self.site.send(pid, number):
            return None
        self.note(f"{number.name} to the {role} with pid {pid}")
        self.killed_pids += [pid] * (role == "rank" and number == signal.SIGKILL)
        return pid

    @contextlib.contextmanager
    def fault(self):
        action, role = self.plan.fault.split()
        host = self.site.place[self.plan.host]
        pid = None
        began = time.monotonic()
        if action == "cut":
            host.cut()
            self.note(f"cut {host.name} off")
        else:
            pid = self.send(role, [self.plan.host],
                            signal.SIGKILL if action == "kill" else signal.SIGSTOP)
            began = time.monotonic()
        try:
            yield
        finally:
            if action == "cut":
                host.mend()
            elif action == "stop" and pid:
                self.site.send(pid, signal.SIGCONT)
            self.note("the fault is over")
            # On a busy machine a short fault may last longer than planned.
            is_long = time.monotonic() - began > HARMLESS_SECONDS
            self.is_fatal = action == "kill" or (is_long and role != "rank")

    def play(self):
        plan = self.plan
        mark = {"start-up": "", "run": "joined", "finalize": "finishing"}[plan.stage]
        self.follow(lambda: mark in self.text["out"])
        self.follow(seconds=plan.delay_seconds)
        self.had_joined = "joined" in self.text["out"]
        with self.fault():
            if plan.lasts == "end":
                self.play_recovery()
                # A lost host must clean up by itself, but sshd waits for its link.
                self.assert_nothing_left(spared="sshd\n")
            elif plan.lasts == "verdict":
                self.follow(lambda: self.messages("error") or self.losses())
            elif plan.fault in PAUSES:
                self.follow(seconds=plan.lasts)
        self.play_recovery()
        self.assert_nothing_left()

    def play_recovery(self):
        if self.plan.second_kill_seconds is not None and self.follow(
                lambda: "restarting the job" in self.text["err"] or self.losses()):
            self.follow(seconds=self.plan.second_kill_seconds)
            self.send("rank", [host for host in range(3) if host != self.plan.host],
                      signal.SIGKILL)
        self.follow()
        self.note(f"status {self.job.wait()}")

    def assert_nothing_left(self, spared=None):
        deadline = time.monotonic() + HANG_SECONDS
        while pids := [pid for pid in self.site.processes() if proc_file(pid, "comm") != spared]:
            left_ms = (deadline - time.monotonic()) * 1000
            assert left_ms > 0, f"left behind: {[proc_file(pid, 'comm') for pid in pids]}"
            with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pids[0])) as process:
                poller = select.poll()
                poller.register(process, select.POLLIN)
                poller.poll(left_ms)
        assert [file for host in self.site.place for file in host.files_left()] == []

    def close(self):
        self.job.kill()
        self.job.communicate()


def blames_first_fault(run, text):
    plan = run.plan
    if not run.is_fatal or plan.fault == "kill rank":
        return False
    if plan.fault == "cut launcher":
        # With no second host to hear from, the launcher cannot know whose link is down.
        return re.match(r"the launcher's host h1 |host h[23] .* could not be started|"
                        r"host h[23] .*\n.*may lie at either end", text)
    host = rf"host h{plan.host + 1} \(ranks {2 * plan.host}-{2 * plan.host + 1}\) "
    what = "lost " if plan.fault in KILLS else "has not answered"
    return re.match(rf"{host}({what}|could not be started)", text)


def check_blame(run, texts):
    """Each text must name a fault that was committed, and no fault may be named twice."""
    pids = list(run.killed_pids)
    first_fault_left = 2 if (run.plan.policy, run.plan.fault) == ("continue", "cut launcher") else 1
    for text in texts:
        killed = re.match(r"rank \d \(h\d, pid (\d+)\) was killed by SIGKILL", text)
        if killed and int(killed[1]) in pids:
            pids.remove(int(killed[1]))
        else:
            assert first_fault_left and blames_first_fault(run, text), f"wrong blame: {text}"
            first_fault_left -= 1


def last_lines(run, attempt):
    """(rank, host, members) for each rank that ended its work."""
    return sorted((int(rank), host, int(members)) for rank, host, members in re.findall(
        rf"^done (\d) on (h\d) in attempt {attempt} with (\d+)$", run.text["out"], re.MULTILINE))


def check_whole_result(run, verdicts):
    assert run.text["err"].count("notice: restarting the job") == len(verdicts), "wrong restarts"
    hosts = [f"h{rank // 2 + 1}" for rank in range(RANKS)]
    blamed = [found[1] for verdict in verdicts
              if (found := re.match(r"(?:rank \d \(|host )(h\d)", verdict))]
    if run.plan.policy == "spare" and blamed:
        hosts = ["h4" if host == blamed[0] else host for host in hosts]
    assert last_lines(run, len(verdicts)) == [
        (rank, hosts[rank], 2 ** RANKS - 1) for rank in range(RANKS)], "wrong result or placement"


def check_survivors_result(run):
    """A victim may have been in the last sum, and may even have printed it."""
    plan = run.plan
    victims = {int(rank) for rank, pid in re.findall(r"started (\d) pid (\d+)", run.text["out"])
               if int(pid) in run.killed_pids}
    if run.is_fatal and plan.fault != "kill rank":
        victims |= {2, 3, 4, 5} if plan.fault == "cut launcher" else {2 * plan.host,
                                                                      2 * plan.host + 1}
    done = last_lines(run, 0)
    ranks = {rank for rank, _, _ in done}
    assert ranks | victims == set(range(RANKS)), "a survivor is missing"
    assert len({members for _, _, members in done}) == 1, "the survivors disagree"
    assert all(done[0][2] >> rank & 1 for rank in ranks), "a survivor was left out of the sum"


def judge(run):
    """Returns a word for the outcome, which must be the right result or the right verdict."""
    policy = run.plan.policy
    verdicts, losses = run.messages("error"), run.losses()
    check_blame(run, losses)
    check_blame(run, verdicts)  # a loss is named again if the others then wait for it in init
    if policy in ("abort", "continue") and verdicts:
        assert len(verdicts) == 1, "several verdicts"
        assert run.job.returncode == (137 if verdicts[0].startswith("rank") else 1), "wrong status"
        # Only a loss between init and finalize can be outlived, and not that of all other hosts.
        assert (policy == "abort" or not run.had_joined or "finishing" in run.text["out"]
                or verdicts[0].startswith("the launcher's")), "the survivors did not go on"
        return "verdict"
    assert run.job.returncode == 0, "the job failed"
    if losses:
        check_survivors_result(run)
        return "survivors"
    check_whole_result(run, verdicts)
    return "restart" if verdicts else "result"


def run_seeds(ringrun, program, seeds, on_outcome):
    """Takes seeds from an iterator that other threads share, and runs them on a cluster of its own.

    `on_outcome` gets a word for each run, and for one that failed its story too.
    """
    with contextlib.ExitStack() as stack:
        site, has_sshd = None, False
        for seed in seeds:
            plan = Plan.draw(seed)
            if site is None:
                cluster = stack.enter_context(Cluster(4)).start_daemons(ringrun)
                site, has_sshd = Site(ringrun, cluster), False
            if plan.route == "ssh" and not has_sshd:
                has_sshd = bool(site.place.start_sshd())
            with contextlib.closing(Run(site, program, plan)) as run:
                try:
                    run.play()
                    on_outcome(judge(run), None)
                except AssertionError as failure:
                    on_outcome("failure", "\n".join([f"seed {seed}: {failure}", str(plan),
                                                     *run.diary]))
                    site = None
            if site is None:
                stack.close()  # what a failed run has left must not spoil the next
