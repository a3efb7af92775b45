"""ringrun status. Other jobs of this user may be running too."""
import json
import os
import re
import signal
import subprocess
import sys

import pytest

from support.cluster import wait_until
from support.jobs import output_of, proc_file, run, status_field
from support.needs import need_root

NOBODY = 65534


@pytest.fixture
def hung(local, program):
    return local.start(3, program("traced_rank"), "4", "hang").wait_for("hangs", 3)


def listed(ringrun, *words):
    document = json.loads(output_of(ringrun, "status", "--json", *words))
    return {job["job"]: job for job in document["jobs"]}


def as_nobody(script, *words):
    """Starts Python, which gives up root once it has loaded."""
    need_root()
    prologue = f"import os, socket, sys\nos.setuid({NOBODY})\ns = socket.socket(socket.AF_UNIX)\n"
    return subprocess.Popen([sys.executable, "-c", prologue + script, *words], text=True,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def test_it_shows_where_each_rank_is(ringrun, local, hung):
    def ranks():
        return listed(ringrun, hung.pid)[str(hung.pid)]["ranks"]

    def ranks_asleep():
        seen = ranks()
        return [rank["state"] for rank in seen] == ["running", "waiting", "waiting"] and seen

    asleep = wait_until(ranks_asleep, "the ranks to sleep in their calls")
    assert [(rank["rank"], rank["last_call"]) for rank in asleep] == [
        (0, "MPI_Allreduce #4"), (1, "MPI_Recv from rank 0 with tag 9"), (2, "MPI_Barrier #5")]
    job = listed(ringrun)[str(hung.pid)]
    assert job["program"].endswith("traced_rank") and job["seconds"] > 0
    assert all(f"hangs {rank['rank']} {rank['pid']}\n" in hung.output for rank in job["ranks"])

    local.send(job["ranks"][0]["pid"], signal.SIGSTOP)
    wait_until(lambda: ranks()[0]["state"] == "stopped", "the stop to show")
    table = output_of(ringrun, "status", hung.pid)
    assert re.match(rf"job {hung.pid}: \S+traced_rank, 3 ranks, for 0:0", table)
    assert re.search(r"^ *1 +\S+ +\d+ +waiting .* MPI_Recv from rank 0 with tag 9", table, re.M)


def test_the_ranks_of_a_large_job_share_rows(ringrun, local):
    job = local.shell(20, "echo up; exec sleep 300").wait_for("up", 20)
    wait_until(lambda: re.search(rf"job {job.pid}: sh, 20 ranks.*\n.*\n0-19 +running +-",
                                 output_of(ringrun, "status")), "all ranks to show")


def test_a_stopped_launcher_is_listed_and_a_killed_one_is_not(ringrun, local, hung):
    hung.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: status_field(hung.pid, "State") == "T", "the launcher to stop")
    assert listed(ringrun)[str(hung.pid)]["launcher"] == "stopped"
    hung.process.send_signal(signal.SIGCONT)
    assert len(listed(ringrun, hung.pid)[str(hung.pid)]["ranks"]) == 3

    hung.process.kill()
    hung.wait()
    assert str(hung.pid) not in listed(ringrun)
    done = run(ringrun, "status", hung.pid, "--json")
    assert done.returncode == 1 and "no running job" in json.loads(done.stdout)["error"]
    local.assert_nothing_left()


def test_a_bad_job_number_is_refused(ringrun):
    assert run(ringrun, "status", "seven").returncode == 2


def test_a_launcher_tells_another_user_nothing(hung):
    name = re.search(rf"@(ringrun-status-\d+-{hung.pid}-\w+)", proc_file("self", "net/unix"))[1]
    with as_nobody("s.connect('\\0' + sys.argv[1])\nprint(s.recv(100))", name) as caller:
        assert caller.communicate(timeout=60)[0] == "b''\n"


def test_another_users_socket_is_not_listed(ringrun):
    script = "s.bind('\\0' + sys.argv[1])\ns.listen()\nprint(flush=True)\nsys.stdin.read()"
    with as_nobody(script, f"ringrun-status-{os.geteuid()}-{os.getpid()}-0") as impostor:
        assert impostor.stdout.readline() == "\n"
        assert run(ringrun, "status", os.getpid()).returncode == 1
