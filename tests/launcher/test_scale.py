"""Many ranks on many hosts, and what they cost the launcher. Run with -s to see the figures."""
import os
import re
import shlex
import subprocess
import time

import pytest

from support.cluster import wait_until
from support.jobs import proc_file, sockets_of

FAN_OUT = 32
HEADER_BYTES = 66  # Ethernet, IPv4 and TCP
FRAMING = 1 + HEADER_BYTES / 1448 + 22 / 16384  # full packets, and TLS's records
ACKNOWLEDGEMENTS = HEADER_BYTES / (2 * 1448)
SMALL_MESSAGE_BYTES = 300  # an envelope or a heartbeat, with its packet and acknowledgement
CONNECTION_BYTES = 3000  # each way: the handshakes, and the move into the tree
PLAN_BYTES = 1000  # without the environment and the list of ranks
# Notes of its start, its line and its end; the line; its join; its doorbell, CPUs and port.
RANK_BYTES_UP = 3 * 17 + len("done 65535\n") + len("[65535,1000],") + 16 + (16 + 4) + 3
TIMESHEET_BYTES = len("[65535,[32000000,3200000,32000,640,0,[-1],[-1]]],")
# Its host's id in three tables; its doorbell; the id of its CPUs; its port and that port's id.
TABLE_BYTES_A_RANK = 3 * 2 + 16 + 1 + (2 + 2)
TABLE_BYTES_A_HOST = 64  # its name, what its ranks have in common, and its address


def test_1024_ranks_on_16_hosts_start_all_reduce_and_exit(make_site, summing_rank):
    site = make_site("ssh", 16)
    job = site.start(1024, summing_rank, "2", "4096", "pause", stdin=subprocess.PIPE)
    wait_until(lambda: job.output.count("joined") == 1024 or job.process.poll() is not None,
               "the first all-reduce", 300)
    assert job.process.poll() is None, job.errors
    assert len(sockets_of(job.pid)) == 16 + 2  # and the listeners for daemons and for status

    # The ranks of a host share one copy of a long table.
    tables = [set(re.findall(r"(\d+) +/memfd:ringrun-table", proc_file(pid, "maps")))
              for pid in site.processes("summing_rank", host=1)]
    assert len(tables) == 64 and tables[0] and all(files == tables[0] for files in tables)

    job.process.stdin.close()
    assert job.wait(300) == 0, job.errors
    assert job.lines == sorted([f"joined {rank} of 1024" for rank in range(1024)] +
                               [f"done {rank}" for rank in range(1024)])
    site.assert_nothing_left()


class Simulation:
    """The real launcher on h1, in a Slurm allocation whose srun plays all the nodes on h2."""

    def __init__(self, site, folder, simulated_hosts, hosts, slots, **variables):
        self.site, self.folder = site, folder
        play = shlex.join(site.place[1].command([simulated_hosts]))
        (folder / "srun").write_text(f'#!/bin/sh\n{play} "$@" >{folder}/messages\n'
                                     f'cat /proc/$PPID/status /proc/$PPID/stat >{folder}/usage\n')
        (folder / "srun").chmod(0o755)
        self.began = time.monotonic()
        self.job = site.start_command(
            [site.ringrun, "--start-timeout", "300", "true"], stdin=subprocess.PIPE,
            env={"PATH": f"{folder}:{os.environ['PATH']}", "SLURM_JOB_ID": "1",
                 "SLURM_JOB_NODELIST": f"node[1-{hosts}]",
                 "SLURM_TASKS_PER_NODE": f"{slots}(x{hosts})", **variables})

    def costs(self):
        """Of the launcher, once it has ended. Bytes include the packets' headers."""
        usage = (self.folder / "usage").read_text()
        ticks = usage.rpartition(")")[2].split()[11:13]
        link = re.search(r"eth0:(.*)", proc_file(self.site.place[0].pid, "net/dev"))[1].split()
        costs = {"cpu_seconds": sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
                 "memory_bytes": int(re.search(r"VmHWM:\s*(\d+)", usage)[1]) << 10,
                 "bytes_in": int(link[0]), "bytes_out": int(link[8]),
                 "relay_messages": int((self.folder / "messages").read_text()),
                 "seconds": time.monotonic() - self.began}
        print(costs)
        return costs


@pytest.fixture
def simulate(make_site, program, tmp_path):
    return lambda *shape, **variables: Simulation(
        make_site(None), tmp_path, program("simulated_hosts"), *shape, **variables)


@pytest.mark.parametrize("hosts, slots", [(64, 64), (512, 128)])
def test_the_launcher_starts_simulated_ranks_within_its_budget(simulate, hosts, slots):
    ranks = hosts * slots
    simulation = simulate(hosts, slots)
    job = simulation.job
    # One thread does the work of all hosts, which takes long on a busy machine.
    wait_until(lambda: job.output.count("up") == hosts or job.process.poll() is not None,
               "the hosts' heartbeats", 300)
    assert job.process.poll() is None, job.errors
    assert len(sockets_of(job.pid)) == FAN_OUT + 2
    environment_bytes = len(proc_file(job.pid, "environ").encode())
    job.process.stdin.close()
    assert job.passes().errors == ""
    assert job.lines == sorted(["up"] * hosts + [f"done {rank}" for rank in range(ranks)])

    costs = simulation.costs()
    assert costs["cpu_seconds"] <= 10 and costs["memory_bytes"] <= 1 << 30
    # Joins, three tables' rows, last digests and finalizes; and two heartbeats a second.
    assert costs["relay_messages"] <= hosts * (6 + 2 * costs["seconds"])
    both_ways = hosts * (CONNECTION_BYTES + SMALL_MESSAGE_BYTES * costs["seconds"])
    timesheets = ranks + max(1024, ranks / 32) * costs["seconds"]  # at finalize, and each second
    assert costs["bytes_in"] <= (FRAMING * RANK_BYTES_UP * ranks + both_ways
                                 + FRAMING * TIMESHEET_BYTES * timesheets
                                 + SMALL_MESSAGE_BYTES * costs["relay_messages"]
                                 + ACKNOWLEDGEMENTS * costs["bytes_out"])
    tables = FAN_OUT * (TABLE_BYTES_A_RANK * ranks + TABLE_BYTES_A_HOST * hosts)
    plans = hosts * (environment_bytes + PLAN_BYTES) + len("65535,") * ranks
    assert costs["bytes_out"] <= (FRAMING * (tables + plans) + both_ways
                                  + HEADER_BYTES * costs["relay_messages"])


def test_one_rank_that_differs_is_named_among_thousands(simulate):
    simulation = simulate(128, 64, SIMULATED_CULPRIT="5000")
    assert simulation.job.ends_with(1).verdict.splitlines()[0] == (
        "rank 5000 (node79) called broadcast #7 with root 1; ranks 0-4999,5001-8191 used 0")
    assert simulation.costs()["cpu_seconds"] <= 10
