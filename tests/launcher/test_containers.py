"""Hosts that are as mean as containers. Each limit is set inside a host's own mount namespace."""
import os
import subprocess
import time

import pytest

from support.jobs import proc_file

LARGE_SUM = ["2", str(2 << 20)]  # 16 MiB, twice


def test_a_tiny_dev_shm_is_enough(make_site, summing_rank):
    site = make_site(None, 1)
    site.first_host.check("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", "/dev/shm")
    job = site.start(4, "--transport", "shm", summing_rank, *LARGE_SUM)
    assert job.passes().output.count("done") == 4
    site.assert_nothing_left()


def test_cross_memory_reads_may_be_denied_to_some_ranks_or_all(local, program, summing_rank):
    deny = program("deny_cross_memory")
    for denied in ("1", "*"):
        script = f'case $RANK in {denied}) exec "$0" "$@";; esac; exec "$@"'
        job = local.start(3, "--transport", "shm", "sh", "-c", script, deny, summing_rank,
                          *LARGE_SUM)
        assert job.passes().output.count("done") == 3


def cpu_seconds(pid):
    user_ticks, system_ticks = proc_file(pid, "stat").rpartition(")")[2].split()[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def test_no_process_spins_while_ranks_wait(make_site, summing_rank):
    """The quota is stated as a cgroup states it, but no kernel enforces it."""
    plain, rationed = make_site("daemons"), make_site(None, 1)
    rationed.first_host.check("sh", "-ec", "mount -t tmpfs tmpfs /sys/fs/cgroup; "
                                           "echo 50000 100000 >/sys/fs/cgroup/cpu.max")
    jobs = [site.start(4, summing_rank, "2", "10", "pause", stdin=subprocess.PIPE)
            for site in (plain, rationed)]
    pids = [pid for job in jobs for pid in job.wait_for("joined", 4).site.processes()]
    before = {pid: cpu_seconds(pid) for pid in pids}
    time.sleep(3)
    assert max(cpu_seconds(pid) - before[pid] for pid in pids) < 0.1
    for job in jobs:
        job.process.stdin.close()
        job.passes()


@pytest.mark.parametrize("moved", ["1", "*"])
def test_a_wrapper_may_move_ranks_to_other_network_namespaces(make_site, summing_rank, moved):
    site = make_site("daemons", 4)
    _, host, *containers = site.place
    script = (f'set -- {containers[0].pid} {containers[1].pid}; shift $RANK; case $RANK in {moved})'
              ' exec nsenter --target $1 --net "$0" 3;; esac; exec "$0" 3')
    job = site.start_command([site.ringrun, *site.place.launch_options(2, [host]), "sh", "-c",
                              script, summing_rank])
    assert job.passes().output.count("done") == 2
