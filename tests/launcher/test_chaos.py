"""Faults at random moments. A seed fixes the kind of victim, the fault and the moment.

The first test kills or stops any process of a job, the launcher and ssh too. RINGRUN_CHAOS_RUNS
sets the number of its runs. The second also cuts links, and has jobs recover; RINGRUN_CHAOS_SEEDS
gives its seeds, as in 0-999 or 17,40, and RINGRUN_CHAOS_CLUSTERS how many run side by side.
"""
import collections
import concurrent.futures
import os
import random
import re
import signal
import time

import pytest

from support import chaos
from support.cluster import wait_until
from support.jobs import proc_file, status_field
from support.needs import need_program, need_root

RUNS = int(os.environ.get("RINGRUN_CHAOS_RUNS", "24"))
# Each rank has a descendant in another session, which draws the shutdown out to the whole grace.
RANK_SCRIPT = "(trap '' TERM; setsid sleep 999 &); exec \"$0\" 300"
ROUTES = ("local", "ssh", "daemons")


class Victim:
    def __init__(self, site, pid):
        self.pid = pid
        self.name = proc_file(pid, "comm").strip()
        found = re.search(r"\0RINGRUN_RANK=(\d+)", proc_file(pid, "environ"))
        self.rank = found and int(found[1])
        self.host = r"\S+" if site.is_local else "h2" if pid in site.processes(host=1) else "h1"


def wait_for_stage(job, stage, chance):
    marks = {"start-up": None, "run": "joined", "shutdown": "done"}
    if marks[stage]:
        job.wait_for(marks[stage])
    time.sleep(chance.uniform(0, 0.06) * chance.choice([0.1, 1]))


def pick_victim(site, job, name, chance):
    """One of that name, as soon as there is one, unless the job ends first."""
    def has_role(pid):  # between fork and exec, a child still bears its parent's name
        if name == "ringrun-daemon":
            return status_field(status_field(pid, "PPid"), "Name") == "ringrun-keeper"
        return name != "ringrun" or pid == job.pid

    pids = wait_until(lambda: list(filter(has_role, site.processes(name)))
                      or job.process.poll() is not None, name)
    return None if pids is True else Victim(site, chance.choice(sorted(pids)))


def check_killed(job, victim):
    status = job.wait(30)
    if victim.pid == job.pid:
        return
    if status == 0:  # it had done its part
        assert job.output.count("done") == 4
        assert re.fullmatch(r"(ringrun: warning: SIGKILL ended processes left .*\n)?", job.errors)
    elif victim.name == "summing_rank":
        assert status == 137
        assert re.match(rf"rank \d \({victim.host}, pid {victim.pid}\) was killed by SIGKILL",
                        job.verdict)
        assert victim.rank is None or job.verdict.startswith(f"rank {victim.rank} ")
    else:
        assert re.match(rf"host {'h2' if victim.name == 'ssh' else victim.host} \(", job.verdict)


def check_stopped(job, victim, chance):
    """The job must go on if the victim is continued, and must end on Ctrl-C if it is not."""
    site = job.site
    if victim.name == "summing_rank":
        wait_until(lambda: not status_field(victim.pid, "State") or re.search(
            rf"warning: rank \d \({victim.host}, pid {victim.pid}\) .*stopped", job.errors),
            "the warning", 30)
    if victim.pid == job.pid or chance.random() < 0.5:
        time.sleep(chance.uniform(0, 0.2))
        site.send(victim.pid, signal.SIGCONT)
        assert job.wait(30) == 0 and job.output.count("done") == 4, job.errors
    else:
        job.process.send_signal(signal.SIGINT)
        assert job.wait(30) in (0, 130, -signal.SIGINT), job.errors


@pytest.mark.parametrize("seed", range(RUNS))
def test_no_hang_no_survivor_and_the_right_culprit(request, summing_rank, seed):
    chance = random.Random(seed)
    route = ROUTES[seed % len(ROUTES)]
    site = request.getfixturevalue(route)
    stage = chance.choice(["start-up", "run", "shutdown"])
    name = chance.choice(["ringrun", "ringrun-keeper", "ringrun-daemon", "summing_rank",
                          "summing_rank", *["ssh"] * (route == "ssh")])
    number = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGSTOP])
    print(f"{route}: {number.name} to {name} during {stage}")

    job = site.start(4, "--grace", "0.1", "sh", "-c", RANK_SCRIPT, summing_rank)
    wait_for_stage(job, stage, chance)
    victim = pick_victim(site, job, name, chance)
    if victim is None or not site.send(victim.pid, number):
        print("too late")
        job.passes()
    elif number == signal.SIGKILL:
        check_killed(job, victim)
    else:
        check_stopped(job, victim, chance)
    site.assert_nothing_left()


def test_a_bad_day_ends_with_the_right_result_or_verdict(ringrun, program):
    need_root()
    need_program("sshd")
    ranges = [item.split("-") for item in os.environ.get("RINGRUN_CHAOS_SEEDS", "0-15").split(",")]
    seeds = [seed for ends in ranges for seed in range(int(ends[0]), int(ends[-1]) + 1)]
    clusters = int(os.environ.get("RINGRUN_CHAOS_CLUSTERS", min(24, 1 + len(seeds) // 4)))
    outcomes = []

    def note(outcome, story):
        outcomes.append(outcome)
        if story:
            print(f"\n{story}", flush=True)

    shared_seeds = iter(seeds)
    with concurrent.futures.ThreadPoolExecutor(clusters) as pool:
        for thread in [pool.submit(chaos.run_seeds, ringrun, program("chaos_rank"), shared_seeds,
                                   note) for _ in range(clusters)]:
            thread.result()
    print(f"\n{len(outcomes)} runs ended with {dict(collections.Counter(outcomes))}")
    assert len(outcomes) == len(seeds) and outcomes.count("failure") == 0


def test_a_host_that_is_lost_before_any_rank_joins_is_blamed_for_it(daemons, program, tmp_path):
    script = f"echo up; until [ -e go ]; do sleep 0.02; done; exec {program('chaos_rank')} 1 0"
    job = daemons.shell(4, script, "--on-failure", "continue", cwd=tmp_path).wait_for("up", 4)
    daemons.send(daemons.processes("ringrun-daemon", host=1)[0], signal.SIGKILL)
    wait_until(lambda: "warning: host h2" in job.errors, "the warning")
    (tmp_path / "go").touch()
    assert job.ends_with(1).verdict.startswith("host h2 (ranks 2-3) lost its daemon")
