"""MPI_Comm_spawn: the new worlds work with the old, and belong to the job."""
import re
import signal
from pathlib import Path

import pytest

from support.cluster import wait_until
from support.jobs import proc_file, sockets_of


def passes_quietly(job):
    job.passes()
    assert (job.output, job.errors) == ("passed\n", "")


@pytest.mark.parametrize("ranks, transport", [(1, "auto"), (2, "shm"), (2, "tcp")])
def test_messages_collectives_windows_and_files_span_worlds(here, worlds, tmp_path, ranks,
                                                            transport):
    file = tmp_path / "file"
    passes_quietly(here.start(ranks, "--transport", transport, worlds, "traffic", file))
    letters = "abcde"[:ranks + 3]
    assert file.read_text() == letters + letters[::-1]


@pytest.mark.parametrize("case, ranks", [("three", 2), ("tasks", 1), ("threads", 2)])
def test_many_worlds(here, worlds, case, ranks):
    passes_quietly(here.start(ranks, worlds, case))


def test_each_program_gets_its_arguments_folder_and_number(here, ringrun, worlds, tmp_path):
    for name in ("work", "bin"):
        (tmp_path / name).mkdir()
    (tmp_path / "bin" / "helper").symlink_to(worlds)
    job = here.start_command([ringrun, "-np", "2", "--hosts", "localhost:7", "--tag-output", worlds,
                              "programs", "work", "missing:bin"], cwd=tmp_path).passes()
    assert job.lines == [
        "[0] passed",
        f"[1.0] 0 of 3, program 0, universe 7, in {tmp_path}/work "
        "<programs> <> <two words> <$HOME>",
        f"[1.1] 1 of 3, program 1, universe 7, in {tmp_path} <programs>",
        f"[1.2] 2 of 3, program 1, universe 7, in {tmp_path} <programs>"]


@pytest.mark.parametrize("options, words, reason", [
    ([], ["no-such-program"], "it is not on the PATH"),
    ([], ["true"], "ended without calling MPI_Init"),
    ([], ["false"], "exited with status 1"),
    ([], ["true", "wdir", "/no/such/folder"], "cannot enter the folder"),
    ([], ["true", "host", "elsewhere.invalid"], "is no host of the job"),
    (["--nooversubscribe"], ["true"], "have room for 1 of the 2 ranks")])
def test_a_program_that_does_not_start_is_an_error_of_the_call(here, ringrun, worlds, options,
                                                               words, reason):
    job = here.start_command([ringrun, "-np", "2", "--hosts", "localhost:3", *options, worlds,
                              "unstartable", *words]).passes()
    assert reason in job.output
    assert job.errors == ""


@pytest.mark.parametrize("fault, status, verdict", [
    ("crash", 137, r"world 1 \('.*mpi_worlds'\): rank 1 \(.*\) was killed by SIGKILL"),
    ("abort", 9, r"world 1 \('.*mpi_worlds'\): rank 1 \(.*\) aborted the job with status 9"),
    ("mismatch", 1, r"rank 0 of world 0 and rank \d of world 1 made different calls")])
def test_a_fault_in_a_child_ends_the_job(here, worlds, fault, status, verdict):
    assert re.match(verdict, here.start(1, worlds, "fault", fault).ends_with(status).verdict)


def test_each_world_says_where_its_ranks_are(here, worlds):
    job = here.start(1, worlds, "fault", "stay").wait_for("waiting")

    def says_both_waits():
        here.send(job.pid, signal.SIGQUIT)
        return re.search(r"world 0 .*\n.* in MPI_Recv from rank 1 of world 1 \(.*\) with tag 4.*\n"
                         r"(  .*\n)*"  # its stack
                         r"world 1 .*\n.*rank 0 has waited .* for rank 0 of world 0", job.errors)

    wait_until(says_both_waits, "the report")
    here.send(job.pid, signal.SIGTERM)
    assert job.ends_with(143).verdict == "the job was ended by SIGTERM"


def test_a_wait_that_another_world_may_end_is_no_cycle(here, worlds):
    verdict = here.start(2, "--stall-timeout", "4", worlds, "any_source").ends_with(1).verdict
    assert re.match(r"world 0 .* for rank 0 of world 1 \(.*\) or any other", verdict)
    assert "cycle" not in verdict


def test_the_job_lasts_until_its_last_world_ends(here, worlds, tmp_path):
    job = here.start(1, worlds, "outliving", tmp_path / "go").wait_for("passed")
    wait_until(lambda: len(here.processes("ringrun-keeper")) == 1, "the first world to end")
    assert job.process.poll() is None
    (tmp_path / "go").touch()
    assert job.passes().lines == ["child is done", "disconnected", "passed"]


def test_a_rank_that_never_spawns_does_not_listen(here, worlds):
    job = here.start(2, worlds, "idle").wait_for("ready", 2)
    rows = [line.split() for table in ("tcp", "tcp6")
            for line in proc_file("self", f"net/{table}").splitlines()[1:]]
    listening = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
    assert listening & set(sockets_of(job.pid))
    for pid in re.findall(r"ready (\d+)", job.output):
        assert not listening & set(sockets_of(pid))
        assert len(list(Path(f"/proc/{pid}/task").iterdir())) == 2
    job.process.terminate()


@pytest.mark.parametrize("case", ["traffic", "three"])
def test_a_process_with_no_launcher_spawns(here, worlds, case):
    passes_quietly(here.start_command([worlds, case]))
    assert here.processes() == []


def test_a_process_with_no_launcher_fails_with_its_child(here, worlds):
    job = here.start_command([worlds, "fault", "crash"]).ends_with(1)
    assert re.match(r"ringrun: error: world 1 .* rank 1 .* was killed by SIGKILL", job.errors)


def test_the_children_of_a_process_with_no_launcher_end_with_it(here, worlds):
    job = here.start_command([worlds, "fault", "stay"]).wait_for("waiting")
    job.process.kill()
    here.assert_nothing_left()
    assert job.verdict == "the process that spawned these ranks has ended without finalizing"


def start_on_first_host(site, *words):
    return site.start_command([site.ringrun, "-np", "1", *site.place.launch_options(2), *words])


@pytest.mark.parametrize("host_key, hosts", [([], "h1 h2 h2"), (["h3,localhost"], "h3 h3 h1")])
def test_children_take_the_free_slots_of_hosts_that_had_no_rank(there, worlds, host_key, hosts):
    job = start_on_first_host(there, worlds, "hosts", *host_key).passes()
    assert job.lines == [*(f"{rank} {host}" for rank, host in enumerate(hosts.split())), "passed"]


def test_three_worlds_on_three_hosts(there, worlds):
    passes_quietly(start_on_first_host(there, worlds, "three"))


def test_a_crash_on_another_host_names_it(there, worlds):
    job = start_on_first_host(there, worlds, "fault", "crash").ends_with(137)
    assert re.match(r"world 1 \('.*'\): rank 1 \(h2, pid \d+\) was killed by SIGKILL", job.verdict)


FOREIGN_PROGRAM = r"""
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  MPI_Comm other;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&other);
  if (other == MPI_COMM_NULL) {
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                   MPI_ERRCODES_IGNORE);
  }
  MPI_Get_library_version(version, &length);
  printf("%.7s\n", version);
  MPI_Comm_disconnect(&other);
  return MPI_Finalize();
}
"""


def test_replace_mpi_reaches_the_children(here, peer, run, tmp_path):
    source, built = tmp_path / "foreign.c", tmp_path / "foreign"
    source.write_text(FOREIGN_PROGRAM)
    run(peer("mpich5") / "bin" / "mpicc", source, "-o", built, MPICH_CC="cc")
    assert here.start(1, "--replace-mpi", built).passes().lines == ["ringrun"] * 3
