"""How near the bound the synthesizer comes. scripts/benchmarks/synthesis has 512 ranks."""
import json

import pytest

from support.jobs import output_of
from support.needs import SOURCE_DIR

# The all-gather rate of the tightest cut, in GB/s.
BOUNDS = {"dgx1": 171.43, "a100-2": 346.67, "a100-2-slow-nic": 325.33, "a100-4": 266.67,
          "h800-16": 197.04, "mesh-5x5": 104.17, "torus-3x3x3": 311.54, "two-racks": 0.05}


@pytest.fixture
def synth(ringrun):
    return lambda topology, collective, size: json.loads(output_of(
        ringrun, "synth", "--topology", SOURCE_DIR / f"configs/topologies/{topology}.json",
        "--collective", collective, "--size", size, "--json"))


@pytest.mark.parametrize("topology", BOUNDS)
def test_a_long_all_gather_reaches_nine_tenths_of_the_cut_bound(synth, topology):
    report = synth(topology, "allgather", "16G")
    assert report["bytes"] / report["lower_bound_us"] / 1e3 == pytest.approx(BOUNDS[topology], 1e-4)
    assert 0.9 <= report["lower_bound_us"] / report["predicted_us"] <= 1


@pytest.mark.parametrize("collective", ["reduce_scatter", "allreduce", "alltoall", "bcast"])
@pytest.mark.parametrize("topology", ["dgx1", "two-racks", "a100-2", "torus-3x3x3"])
def test_so_do_the_other_collectives(synth, topology, collective):
    report = synth(topology, collective, "1G")
    assert 0.9 <= report["lower_bound_us"] / report["predicted_us"] <= 1


def test_a_short_all_gather_on_dgx1_takes_two_hops(synth):
    report = synth("dgx1", "allgather", "1K")
    assert report["hops"] == 2
    assert 2 * 0.7 < report["predicted_us"] < 2.1 * 0.7


def test_a_ring_crosses_between_two_racks_seven_times_where_four_will_do(synth):
    report = synth("two-racks", "allgather", "32M")
    assert report["ring_us"] / report["predicted_us"] == pytest.approx(7 / 4, 0.02)
