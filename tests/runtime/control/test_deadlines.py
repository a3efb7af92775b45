"""The twelve faults, and how soon they end the job. tests/vm runs them on verbs."""
import re
import time

import pytest

from support.faults import FAULTS
from support.jobs import run

TRANSPORTS = ["shm", "tcp"]


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_a_fault_ends_the_job_in_time_and_names_its_rank(ringrun, faulty_rank, fault, transport):
    done = run(ringrun, "-np", 4, "--transport", transport, *fault.arguments(faulty_rank))
    ended = time.monotonic()
    fault.check(done)
    assert ended - float(re.search(r" at (\S+)", done.stdout)[1]) < fault.seconds


def test_a_rank_that_waits_uses_next_to_no_cpu(start, ringrun, faulty_rank):
    jobs = [start(ringrun, "-np", 2, "--transport", transport, faulty_rank, "late", 1, 3)
            for transport in TRANSPORTS]
    for job in jobs:
        assert job.wait().returncode == 0 and "warning" not in job.stderr
        assert float(re.search(r"rank 0: cpu (\S+)", job.stdout)[1]) < 0.1
