import pytest


@pytest.fixture
def run_group(run, ringrun, program, tmp_path):
    """Runs a group of mpi_messages' cases on two ranks, and returns what they wrote to stderr."""
    def run_it(group, *options, level="single", status=0):
        done = run(ringrun, "-np", 2, *options, program("mpi_messages"), group, level, tmp_path,
                   status=status)
        assert status != 0 or done.stdout == "passed\n"
        return done.stderr

    return run_it
