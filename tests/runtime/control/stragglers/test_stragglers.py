"""Real jobs with and without a slow rank. They mostly sleep, and so all run side by side."""
import re

import pytest

STEP_MS = 100
ENDLESS = 1200  # steps: these jobs are ended once they have warned

# The launcher's options, the pattern, the slow ranks, and how the warning begins.
SLOW = [("-np 4", "all_reduce", "2", r"rank 2 \(\S+\) is"),
        ("-np 2 --transport tcp", "all_reduce", "1", r"rank 1 \(\S+\) is"),
        ("-np 5", "all_reduce", "13", r"ranks 1,3 \(\S+\) are"),
        ("-np 4", "halo", "0", r"rank 0 \(\S+\) is"),
        ("-np 3 --transport tcp", "any_halo", "1", r"rank 1 \(\S+\) is"),
        ("-np 4", "halves", "3", r"rank 3 \(\S+\) is")]
INNOCENT = [("-np 4", "all_reduce", "none", 90),
            ("-np 4", "halo", "none", 90),
            ("-np 4", "all_reduce", "random", 60),
            ("-np 4", "all_reduce", "once", 40),
            ("-np 4", "master", "none", 90),
            ("-np 2", "master", "none", 90),
            ("-np 4", "gathering_master", "none", 90)]


@pytest.fixture(scope="module")
def jobs(start, ringrun, program):
    def run(options, pattern, slow, steps):
        return start(ringrun, "--oversubscribe", *options.split(), program("uneven_rank"), pattern,
                     steps, STEP_MS, slow)
    return {**{case: run(*case[:3], ENDLESS) for case in SLOW},
            **{case: run(*case) for case in INNOCENT}}


@pytest.mark.parametrize("case", SLOW, ids=lambda case: " ".join(case[:3]))
def test_a_rank_that_is_a_tenth_slower_is_named(jobs, case):
    job = jobs[case]
    job.await_text(" s\n")
    found = re.fullmatch(rf"ringrun: warning: {case[3]} slow: the others waited ([\d.]+) s for "
                         r"(?:it|them) in the last (\d+) s\n", job.stderr)
    job.process.terminate()
    assert found, job.stderr
    assert 0 < float(found[1]) < int(found[2]) / 4


@pytest.mark.parametrize("case", INNOCENT, ids=lambda case: " ".join(case[:3]))
def test_nobody_is_named(jobs, case):
    job = jobs[case].wait()
    assert (job.returncode, job.stderr) == (0, "")
