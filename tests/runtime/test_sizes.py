"""Very large messages."""
import json

from support.jobs import output_of

KIB_PER_MIB = 1024


def test_a_count_past_32_bits(ringrun, program):
    output_of(ringrun, "-np", 2, program("scenario"), "huge_count")


def test_a_ranks_own_memory_is_small_and_does_not_grow(ringrun, program):
    printed = output_of(ringrun, "-np", 4, program("scenario"), "own_memory", "64M,640M")
    reports = [json.loads(line) for line in printed.splitlines()]
    for rank in range(4):
        small, large = [report for report in reports if report["rank"] == rank]
        assert 0 < large["own_kib"] < 10 * KIB_PER_MIB
        assert large["own_kib"] - small["own_kib"] < KIB_PER_MIB / 4
        # The kernel keeps the peak only roughly.
        assert large["peak_kib"] - small["peak_kib"] < KIB_PER_MIB
