"""Costs that must not grow with a host's ranks or a rank's history. `pytest -s` shows them."""
import os
import re
import signal
from statistics import median

import pytest

from support.needs import need_program

SAMPLES = 9


def counts_in(output):
    """Lines such as `stage name=1 other=2`, by stage and name."""
    print(output)
    return {stage: {name: int(value) for name, value in (field.split("=") for field in fields)}
            for stage, *fields in map(str.split, output.splitlines())}


@pytest.mark.parametrize("ranks", [16, 64, 256])
def test_shared_memory_is_at_most_1_mib_a_rank(run, ringrun, program, ranks):
    counts = counts_in(run(ringrun, "-np", ranks, program("mpi_scale"), "memory", 2 << 20).stdout)
    assert counts["links"]["shared_kib_per_rank"] >= 256, "the traffic did not fill the inboxes"
    assert counts["communicators"]["shared_kib_per_rank"] <= 1024


@pytest.fixture
def instructions(run, ringrun, program, tmp_path_factory):
    """Runs a case with rank 0 under callgrind, and returns the instructions of each sample."""
    def count(case, argument, ranks=1, options=()):
        folder = tmp_path_factory.mktemp("callgrind")
        words = [program("mpi_scale"), case, argument]
        others = [":", "-np", ranks - 1, *words] if ranks > 1 else []
        # With fast bins, free() saves up its work for whichever sample frees a large block next.
        # A failed test is reviewed a few times a second, so the clock would decide that count.
        run(ringrun, *options, "-x", "GLIBC_TUNABLES=glibc.malloc.mxfast=0",
            "-np", 1, need_program("valgrind"), "--tool=callgrind", "--quiet",
            "--collect-atstart=no", "--toggle-collect=counted_call",
            "--toggle-collect=*review_tests_with*", "--dump-after=end_sample",
            f"--callgrind-out-file={folder}/count", *words, *others)
        dumps = sorted(folder.glob("count.*"), key=lambda dump: int(dump.suffix[1:]))
        samples = [int(re.search(r"^totals: (\d+)", dump.read_text(), re.M)[1]) for dump in dumps]
        print(case, argument, samples)
        assert samples and all(samples)
        return samples

    return count


@pytest.mark.parametrize("options", [[], ["--protocol", "eager"], ["--transport", "tcp"]],
                         ids=["board", "links", "tcp"])
def test_an_all_to_all_does_not_slow_later_calls(instructions, options):
    samples = instructions("all_to_all", "-", ranks=32, options=options)
    all_reduce, idle_test, later_all_reduce, later_idle_test = (
        median(samples[first:first + SAMPLES]) for first in range(0, len(samples), SAMPLES))
    assert later_all_reduce <= 1.1 * all_reduce
    assert later_idle_test <= 1.1 * idle_test


@pytest.mark.parametrize("case, few", [("communicators", 400), ("backlog", 1000),
                                       ("requests", 1000)])
def test_eight_times_as_many_take_about_eight_times_the_instructions(instructions, case, few):
    for small, large in zip(instructions(case, few), instructions(case, 8 * few), strict=True):
        assert large <= 11 * small


def test_only_a_thread_that_does_nothing_but_poll_yields(run, ringrun, program):
    one_cpu = min(os.sched_getaffinity(0))
    counts = counts_in(run("taskset", "-c", one_cpu, ringrun, "-np", 2, program("mpi_scale"),
                           "yields", "-").stdout)
    assert counts["computing"]["yields"] == 0
    assert counts["polling"]["yields"] >= 500
    assert counts["waitsome"]["yields"] <= 20


def test_each_sender_may_leave_256_kib_with_a_rank_that_is_away(run, ringrun, program, tmp_path):
    run(ringrun, "-np", 7, program("mpi_scale"), "absent", tmp_path)


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_sender_that_ends_in_the_middle_of_a_write_is_the_culprit(run, ringrun, program, number):
    done = run(ringrun, "-np", 5, "--stall-timeout", 3, program("mpi_scale"), "interrupted",
               int(number), status=None)
    assert done.returncode != 0 and "ringrun: error: rank 1 " in done.stderr, done.stderr
    assert "half a message" not in done.stdout and "expected" not in done.stderr
    assert number == signal.SIGKILL or "the others got through" in done.stdout
