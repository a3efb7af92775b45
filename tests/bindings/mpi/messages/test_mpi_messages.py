"""MPI's messages and requests keep the standard's promises, and harmless faults get one warning."""
import pytest

on_both = pytest.mark.parametrize("transport", ["shm", "tcp"])


@on_both
@pytest.mark.parametrize("group",
                         ["requests", "cancelling", "buffers", "partitions", "legal_types"])
def test_a_legal_program_is_never_accused(run_group, transport, group):
    assert run_group(group, "--transport", transport) == ""


@on_both
def test_threads(run_group, transport):
    assert run_group("threads", "--transport", transport, level="multiple") == ""


@on_both
@pytest.mark.parametrize("group, words", [
    ("types", " with tag 5 was sent as MPI_FLOAT and received as MPI_INT"),
    ("null_type", "MPI_DATATYPE_NULL"),
    ("ready", " was sent in ready mode before its receive was posted"),
    ("one_buffer", "MPI_Sendrecv was given one buffer"),
    ("unreceived",
     "rank 1 never received 2 messages, the first of 8 bytes with tag 8 from rank 0"),
])
def test_a_harmless_fault_gets_one_warning(run_group, transport, group, words):
    [warning] = run_group(group, "--transport", transport).splitlines()
    assert warning.startswith("ringrun: warning: ") and words in warning
