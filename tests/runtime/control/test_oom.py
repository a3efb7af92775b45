"""The kernel's OOM killer, in a small memory control group beneath the test's own."""
import contextlib
import re
import uuid
from pathlib import Path

import pytest

from support.cluster import wait_until
from support.faults import verdict_of
from support.jobs import run
from support.needs import need_program, need_root

LIMIT = str(48 << 20)
# The kernel's log names a victim by an id that means nothing in such a namespace.
OWN_PIDS = ["unshare", "--pid", "--fork", "--mount-proc"]


@pytest.fixture
def in_small_group():
    """The words of a wrapper that runs its command in the group."""
    need_root()
    own = Path("/proc/self/cgroup").read_text()
    if version_1 := re.search(r":memory:(.*)", own):
        parent = Path("/sys/fs/cgroup/memory" + version_1[1])
        settings = {"memory.limit_in_bytes": LIMIT, "memory.swappiness": "0"}
    else:
        parent = Path("/sys/fs/cgroup" + own.partition("0::")[2].strip())
        settings = {"memory.max": LIMIT, "memory.swap.max": "0"}
    group = parent / f"ringrun-test-{uuid.uuid4().hex}"

    def is_removed():
        with contextlib.suppress(OSError):
            group.rmdir()
        return not group.exists()

    try:
        try:
            group.mkdir()
            for name, value in settings.items():
                (group / name).write_text(value)
        except OSError as error:
            pytest.skip(f"this machine allows no memory control group: {error}")
        yield ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]
    finally:
        wait_until(is_removed, "the control group to empty")


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; exit $?', "sh"]],
                         ids=["directly", "beneath a wrapper"])
def test_the_verdict_says_that_the_oom_killer_took_a_rank(ringrun, puzzling_rank, in_small_group,
                                                          wrapper):
    done = run(*in_small_group, ringrun, "-np", 2, *wrapper, puzzling_rank, "greedy")
    assert done.returncode == 137
    assert re.match(r"rank 1 .*\n  the OOM killer took .*its control group", verdict_of(done))


def test_without_the_kernels_log_it_says_what_the_counter_shows(ringrun, puzzling_rank,
                                                                in_small_group):
    need_program("unshare")
    done = run(*in_small_group, *OWN_PIDS, ringrun, "-np", 2, puzzling_rank, "greedy")
    assert verdict_of(done).splitlines()[1:] == [
        "  the OOM killer took a process of its control group at that moment, most likely this one"]


@pytest.mark.parametrize("namespace", [[], OWN_PIDS], ids=["with the log", "without"])
def test_a_plain_sigkill_is_not_put_down_to_an_earlier_victim(ringrun, puzzling_rank,
                                                              in_small_group, namespace):
    done = run(*in_small_group, *namespace, ringrun, "-np", 2, puzzling_rank, "greedy-child",
               "exec dd if=/dev/zero of=/dev/null bs=256M count=1")
    assert "SIGKILL" in verdict_of(done) and "OOM" not in done.stderr
