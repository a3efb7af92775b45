"""How near the bound the synthesizer comes, and whether GPU executors could load the result."""
import json
from collections import Counter
from xml.etree import ElementTree

import pytest

from support.jobs import output_of, run
from support.needs import SOURCE_DIR

# The all-gather rate of the tightest cut, in GB/s.
BOUNDS = {"dgx1": 171.43, "a100-2": 346.67, "a100-2-slow-nic": 325.33, "a100-4": 266.67,
          "clos-32": 12.903, "mesh-5x5": 104.17, "torus-3x3x3": 311.54, "two-racks": 0.05}

# From the executors' sources.
RCCL = {"steps": 64, "blocks": 64, "channels": 128, "blocks on a channel": 32, "count": 71}
AZURE = {"steps": 64, "blocks": 1024, "channels": 32, "blocks on a channel": 32, "count": 71,
         "elements": 4096, "chunks": 32768, "awaited blocks": 128}


@pytest.fixture
def synth(ringrun):
    return lambda topology, collective, size, *more: json.loads(output_of(
        ringrun, "synth", "--topology", SOURCE_DIR / f"configs/topologies/{topology}.json",
        "--collective", collective, "--size", size, "--json", *more))


def exceeded(path, limits):
    """Those of the limits that some rank of the file exceeds, with what it has."""
    most = Counter()
    elements = ElementTree.iterparse(path, ["start", "end"])
    _, algo = next(elements)
    for event, gpu in elements:
        if (event, gpu.tag) != ("end", "gpu"):
            continue
        steps = gpu.findall("tb/step")
        sharing = Counter((way, block.get("chan")) for block in gpu for way in ("send", "recv")
                          if block.get(way) != "-1")
        most |= {"steps": max(map(len, gpu)), "blocks": len(gpu),
                 "channels": 1 + max(int(block.get("chan")) for block in gpu),
                 "blocks on a channel": max(sharing.values()),
                 "count": max(int(step.get("cnt")) for step in steps),
                 "elements": 1 + int(algo.get("ngpus")) + len(gpu) + len(steps),
                 "chunks": max(int(gpu.get(f"{buffer}_chunks")) for buffer in "ios"),
                 "awaited blocks": 1 + max(int(step.get("depid")) for step in steps)}
        gpu.clear()
    assert 0 < most["channels"] <= int(algo.get("nchannels"))
    return {name: most[name] for name in limits if most[name] > limits[name]}


def check_near_the_bound(report, bound):
    assert report["bytes"] / report["lower_bound_us"] / 1e3 == pytest.approx(bound, 1e-4)
    assert 0.99 <= report["lower_bound_us"] / report["predicted_us"] <= 1


@pytest.mark.parametrize("topology", BOUNDS)
def test_a_long_all_gather_is_within_a_hundredth_of_the_cut_bound(synth, topology):
    check_near_the_bound(synth(topology, "allgather", "16G"), BOUNDS[topology])


@pytest.mark.parametrize("topology, bound, executor, limits", [
    ("h800-16", 197.04, "RCCL", RCCL), ("h800-64", 195.88, "Azure", AZURE)], ids=["128", "512"])
def test_so_is_a_large_one_that_fits_an_executor(synth, tmp_path, topology, bound, executor,
                                                 limits):
    report = synth(topology, "allgather", "16G", "-o", tmp_path / "made.xml")
    check_near_the_bound(report, bound)
    assert exceeded(tmp_path / "made.xml", limits) == {}
    assert executor in [each["executor"] for each in report["gpu_executors"] if each["fits"]]


def test_an_executor_can_be_required(ringrun, tmp_path):
    star = tmp_path / "star.json"
    star.write_text(json.dumps({"shape": "clos", "leaves": 1, "ranks_per_leaf": 40, "message_us": 0,
                                "leaf_link": {"gigabytes_per_second": 1, "latency_us": 10}}))
    words = ["synth", "--topology", star, "--collective", "allgather", "--size", "320",
             "-o", tmp_path / "made.xml"]
    output_of(ringrun, *words)
    assert exceeded(tmp_path / "made.xml", RCCL) == {"blocks": 2 * 39 + 1}
    output_of(ringrun, *words, "--executor", "rccl")
    assert exceeded(tmp_path / "made.xml", RCCL) == {}


def test_an_executor_that_nothing_fits_is_refused(ringrun, tmp_path):
    hub = tmp_path / "hub.json"
    hub.write_text(json.dumps({"ranks": 34, "links": [
        {"from": 0, "to": rank, "gigabytes_per_second": 1, "latency_us": 1}
        for rank in range(1, 34)]}))
    done = run(ringrun, "synth", "--topology", hub, "--collective", "allgather", "--size", "1K",
               "--executor", "rccl")
    assert done.returncode == 2
    assert "RCCL: 67 thread blocks in a rank, above 64" in done.stderr


@pytest.mark.parametrize("collective", ["reduce_scatter", "allreduce", "alltoall", "bcast"])
@pytest.mark.parametrize("topology", ["dgx1", "two-racks", "a100-2", "torus-3x3x3"])
def test_the_other_collectives_reach_nine_tenths(synth, topology, collective):
    report = synth(topology, collective, "1G")
    assert 0.9 <= report["lower_bound_us"] / report["predicted_us"] <= 1


def test_a_short_all_gather_on_dgx1_takes_two_hops(synth):
    report = synth("dgx1", "allgather", "1K")
    assert report["hops"] == 2
    assert 2 * 0.7 < report["predicted_us"] < 3 * 0.7


def test_a_ring_crosses_between_two_racks_seven_times_where_four_will_do(synth):
    report = synth("two-racks", "allgather", "32M")
    assert report["ring_us"] / report["predicted_us"] == pytest.approx(7 / 4, 0.02)
