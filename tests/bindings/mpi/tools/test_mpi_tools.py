"""The tool interface: see tool.cpp."""
import pytest


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_a_tool_sets_an_option_and_counts_calls(run, ringrun, program, transport):
    done = run(ringrun, "-np", 2, "--transport", transport, program("mpi_tool"))
    assert done.stdout == f"{transport}\n"
    assert "ring" in [line for line in done.stderr.splitlines() if "all_reduce" in line][0][8:]
