"""Ports, names and MPI_Comm_join, within a job and between jobs."""
import re
import shlex
import socket
import stat

import pytest

from support.jobs import run


def port_of(server):
    return server.wait_for("\n").output.split()[0]


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_two_halves_of_a_world_connect(here, worlds, transport):
    assert here.start(4, "--transport", transport, worlds, "halves").passes().errors == ""


def test_a_server_takes_one_job_after_another(here, worlds):
    server = here.start(2, worlds, "server", "4")
    port = port_of(server)
    assert len(port) < 256  # MPICH's MPI_MAX_PORT_NAME
    client = shlex.join([worlds, "client", port])
    clients = [here.start_command([worlds, "client", port]),
               here.start(2, "--transport", "tcp", worlds, "client", port),
               here.shell(1, f"{client} && {client}")]
    for job in (*clients, server):
        assert job.passes().errors == ""


def test_a_connected_job_that_crashes_fails_the_other(here, worlds):
    server = here.start(1, worlds, "server", "1", "crash")
    here.start(1, worlds, "client", port_of(server), "crash").ends_with(137)
    assert re.search(r"rank 0 of another job \(.*\) has gone without disconnecting",
                     server.ends_with(1).verdict)


def test_a_disconnected_job_that_crashes_does_not(here, worlds):
    server = here.start(1, "--stall-timeout", "5", worlds, "server", "2", "crash_later")
    port = port_of(server)
    here.start(1, worlds, "client", port, "crash_later").ends_with(137)
    # The server outlasts the delay after which it would have blamed that client.
    assert re.fullmatch(r"rank 0 \(.*\) has waited \d+ s in MPI_Comm_accept for a client"
                        r"\n  stack of rank 0:(\n    .*)+", server.ends_with(1).verdict)


def test_a_stuck_connect_says_so(here, worlds):
    server = here.start(1, worlds, "server", "0", "stay")
    client = here.start(2, "--stall-timeout", "3", worlds, "client", port_of(server))
    assert re.match(r"rank 1 \(.*\) has waited \d+ s in MPI_Comm_connect for the server to accept",
                    client.ends_with(1).verdict)
    server.process.terminate()


def test_names_belong_to_the_job(here, worlds):
    here.start(2, worlds, "names").passes()
    here.start_command([worlds, "names"]).passes()


def test_jobs_share_the_names_in_a_folder(here, worlds, tmp_path):
    shared = {"RINGRUN_NAME_DIR": str(tmp_path)}
    server = here.start(1, worlds, "server", "1", env=shared)
    port_of(server)
    assert [stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()] == [0o600]
    assert "is not published" in here.start(1, worlds, "client", "lookup").ends_with(1).verdict
    here.start(1, worlds, "client", "lookup", env=shared).passes()
    server.passes()
    assert list(tmp_path.iterdir()) == []


def test_two_processes_join_over_their_socket(here, worlds):
    ends = socket.socketpair()
    with ends[0], ends[1]:
        for job in [here.start_command([worlds, "join"], stdin=end) for end in ends]:
            job.passes()


def test_a_socket_with_other_data_does_not_join(worlds):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"hello")
        assert "the socket has other data" in run(worlds, "join", stdin=theirs).stderr


def test_jobs_on_different_hosts_connect(there, worlds, ringrun):
    server = there.start(2, worlds, "server", "1")
    client = there.place[2].run([ringrun, "-np", "2", worlds, "client", port_of(server)])
    assert (client.stdout, client.stderr) == ("passed\n", "")
    assert server.passes().errors == ""
