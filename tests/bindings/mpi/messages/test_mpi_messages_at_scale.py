"""Long messages, very many of them, and waits that stall."""
import pytest

on_both = pytest.mark.parametrize("transport", ["shm", "tcp"])


@on_both
@pytest.mark.parametrize("protocol", [[], ["--protocol", "rendezvous"]],
                         ids=["usual", "rendezvous"])
@pytest.mark.parametrize("group", ["transfers", "memory"])
def test_buffers_with_gaps(run_group, transport, protocol, group):
    assert run_group(group, "--transport", transport, *protocol) == ""


@on_both
def test_both_ranks_may_send_many_messages_before_they_receive(run_group, transport):
    assert run_group("sending_first", "--transport", transport) == ""


def test_many_pending_messages_and_requests(run_group):
    assert run_group("backlogs") == ""


@pytest.mark.parametrize("group, waits", [
    ("stalled_probe", ["MPI_Mprobe from rank 1 with tag 4",
                       "MPI_Buffer_flush (send to rank 0 with tag 5)"]),
    ("stalled_partitions", ["MPI_Wait (partition 1 from rank 1 with tag 4)",
                            "MPI_Waitany (recv from rank 0 with tag 5)"]),
])
def test_a_stalled_wait_names_its_function_and_its_peer(run_group, group, waits):
    verdict = run_group(group, "--stall-timeout", 3, status=1)
    assert "wait in a cycle" in verdict and all(wait in verdict for wait in waits), verdict
