"""Unmodified MPICH programs, and the PMI-1 server that they start through."""
import pytest

CLIENT = """
import os, socket, sys
pmi = socket.socket(fileno=int(os.environ["PMI_FD"])).makefile("rw")
for line in sys.argv[1:]:
    print(line.replace("@", os.environ["PMI_RANK"]), file=pmi, flush=True)
    print(os.environ["PMI_RANK"], pmi.readline(), end="")
"""
INIT = "cmd=init pmi_version=1 pmi_subversion=1"


def test_an_mpich_program_runs(local, mpich_program):
    job = local.start(3, "-x", "UCX_TLS=sm,self", mpich_program)
    assert job.passes().lines == [f"rank {rank} of 3: sum 3, 3 on this host" for rank in range(3)]


def test_an_mpich_program_spans_hosts_and_knows_its_neighbours(ssh, mpich_program):
    # Over UCX's TCP, MPICH 4.0's MPI_Finalize can hang, under its own mpiexec too.
    job = ssh.start(3, "-x", "UCX_TLS=tcp,self", mpich_program, "stay").wait_for("this host", 3)
    assert job.lines == [f"rank {rank} of 3: sum 3, {neighbours} on this host"
                         for rank, neighbours in enumerate([2, 2, 1])]


@pytest.mark.parametrize("action, status, words", [
    ("abort", 7, "aborted the job with code 7"), ("leave", 1, "without calling MPI_Finalize")])
def test_an_mpich_rank_that_gives_up_is_named(local, mpich_program, action, status, words):
    job = local.start(2, mpich_program, action).ends_with(status)
    assert job.verdict.startswith("rank 1 (") and words in job.verdict


def test_a_rank_that_never_initializes_does_not_hang_the_others(local, mpich_program):
    job = local.shell(2, f"[ $RANK = 1 ] || exec {mpich_program}").ends_with(1)
    assert job.verdict.startswith("rank 1 (") and "without calling MPI_Init" in job.verdict


def test_keys_cross_hosts_at_a_barrier_and_the_rest_is_declined(ssh):
    spawn = "mcmd=spawn\nexecname=a b\ntotspawns=2\nspawnssofar={}\nendcmd"
    exchange = [
        (INIT, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0"),
        ("cmd=get kvsname=k key=-1", "cmd=get_result rc=-1 msg=key_not_found value=unknown"),
        ("cmd=barrier_in", "cmd=barrier_out"),
        ("value=a=@,b  cmd=put key=-@ kvsname=k", "cmd=put_result rc=0 msg=success"),
        ("cmd=barrier_in", "cmd=barrier_out"),
        ("cmd=get kvsname=k key=-1", "cmd=get_result rc=0 msg=success value=a=1,b"),
        ("cmd=get kvsname=k key=PMI_process_mapping",
         "cmd=get_result rc=0 msg=success value=(vector,(0,2,1))"),
        ("cmd=lookup_name service=s", "cmd=lookup_result rc=-1 msg=not_supported"),
        (spawn.format(1) + "\n" + spawn.format(2), "cmd=spawn_result rc=-1 msg=not_supported"),
        ("cmd=finalize", "cmd=finalize_ack"),
    ]
    job = ssh.start(2, "python3", "-Sc", CLIENT, *(request for request, _ in exchange)).passes()
    assert [line[2:] for line in job.output.splitlines() if line.startswith("0 ")] == [
        reply for _, reply in exchange]


@pytest.mark.parametrize("line", ["hello", "cmd=dance", "cmd=put value=" + "x" * 5000],
                         ids=["no command", "unknown command", "too long"])
def test_a_broken_request_ends_the_job(local, line):
    job = local.start(1, "python3", "-Sc", CLIENT, INIT, line)
    assert "broke the PMI-1 protocol" in job.ends_with(1).verdict
