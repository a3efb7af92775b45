"""Schedules from files give right results on the engine.

MSCCL_CORPUS may name a folder of other people's schedules. Those named bad_* must be rejected.
"""
import json
import os
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.checker import assert_algorithm_ran, ways_in
from support.jobs import output_of, run
from support.needs import SOURCE_DIR

SAMPLE = SOURCE_DIR / "configs/schedules/allreduce-3.xml"
CORPUS = Path(os.environ.get("MSCCL_CORPUS", "no corpus"))
on_each_transport = pytest.mark.parametrize("transport", ["shm", "tcp"])


def corpus(wanted):
    """The files for which wanted(name, coll) holds, or a skipped test that says why not."""
    if "MSCCL_CORPUS" not in os.environ:
        return [pytest.param(None, marks=pytest.mark.skip(reason="MSCCL_CORPUS is not set"))]
    paths = sorted(CORPUS.glob("*.xml"))
    assert paths, f"{CORPUS} holds no schedule"
    return [pytest.param(path, id=path.stem) for path in paths
            if wanted(path.name, ElementTree.parse(path).getroot().get("coll"))]


@pytest.fixture
def check(ringrun, program, request):
    """Compares calls of every type, operator and size, in place or not, with a reference."""
    def run_check(path, transport, cases=40, most_bytes=3_000_000, arguments=()):
        facts = json.loads(output_of(ringrun, "verify", "--json", path))
        seed = zlib.crc32(request.node.name.encode())
        done = run(ringrun, "-np", facts["ranks"], "--transport", transport, "--schedule", path,
                   program("collectives_check"), seed, cases,
                   most_bytes if facts["ranks"] <= 8 else 200_000, *arguments,
                   "--only", facts["collective"], "--world", "--root-zero", "--tell-what-ran")
        assert done.returncode == 0, done.stdout + done.stderr[-3000:]
        assert "cases passed" in done.stdout
        assert_algorithm_ran(ways_in(done.stdout), "schedule", facts["collective"],
                             excuses="noncommutative,uneven")
    return run_check


@on_each_transport
def test_all_nine_types_of_step(check, transport):
    check(SAMPLE, transport)


@on_each_transport
@pytest.mark.parametrize("collective, size", [
    ("allgather", "1G"), ("reduce_scatter", "1G"), ("allreduce", "1G"), ("allreduce", "64"),
    ("alltoall", "1G"), ("bcast", "1G")])
def test_synthesized(ringrun, check, tmp_path, transport, collective, size):
    output_of(ringrun, "synth", "--topology", SOURCE_DIR / "configs/topologies/dgx1.json",
              "--collective", collective, "--size", size, "-o", tmp_path / "made.xml")
    check(tmp_path / "made.xml", transport)


@pytest.mark.parametrize("collective", ["allreduce", "reduce_scatter"])
def test_averages(ringrun, check, tmp_path, collective):
    path = SAMPLE
    if collective != "allreduce":
        path = tmp_path / "made.xml"
        topology = tmp_path / "star.json"
        topology.write_text(json.dumps({"ranks": 3, "switches": ["leaf"], "links": [
            {"from": rank, "to": "leaf", "gigabytes_per_second": 1, "latency_us": 1}
            for rank in range(3)]}))
        output_of(ringrun, "synth", "--topology", topology, "--collective", collective,
                  "--size", "1G", "-o", path)
    check(path, "tcp", 100, "16K", ["--averages"])
    check(path, "shm", 20, "6M", ["--averages", "--long"])


def test_a_schedule_that_cannot_serve_its_collective_is_warned_of_once(ringrun, program):
    done = run(ringrun, "-np", 3, "--schedule", SAMPLE, "--reproducible",
               program("collectives_check"), 1, 10, "4K", "--only", "allreduce", "--world")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("cannot serve a call of all_reduce, since it is not reproducible") == 1


def test_a_schedule_that_needs_equal_chunks_runs_on_any_size(check, tmp_path):
    # Each rank parks the chunk that it gets first in the place of another.
    def gpu(rank):
        steps = [("s", "i", 0, "o", -1), ("r", "i", -1, "o", 3 - 2 * rank),
                 ("cpy", "o", 3 - 2 * rank, "o", 2 - 2 * rank),
                 ("s", "i", 1, "o", -1), ("r", "i", -1, "o", 3 - 2 * rank),
                 ("cpy", "i", 0, "o", 2 * rank), ("cpy", "i", 1, "o", 2 * rank + 1)]
        return (f'<gpu id="{rank}" i_chunks="2" o_chunks="4" s_chunks="0">'
                f'<tb id="0" send="{1 - rank}" recv="{1 - rank}" chan="0">' + "".join(
                    '<step s="{}" type="{}" srcbuf="{}" srcoff="{}" dstbuf="{}" dstoff="{}" cnt="1"'
                    ' depid="-1" deps="-1" hasdep="0"/>'.format(number, *step)
                    for number, step in enumerate(steps)) + "</tb></gpu>")
    (tmp_path / "parks.xml").write_text(
        f'<algo nchunksperloop="4" ngpus="2" coll="allgather" inplace="0">{gpu(0)}{gpu(1)}</algo>')
    check(tmp_path / "parks.xml", "shm")


def test_other_calls_use_the_built_in_choice(ringrun, program):
    done = run(ringrun, "-np", 2, "--schedule", SAMPLE, "--verbose", program("collectives_check"),
               1, 10, "--only", "allreduce,bcast", "--world")
    assert done.returncode == 0, done.stderr
    assert "built in: the schedule is for all_reduce on 3 ranks" in done.stderr
    assert "uses schedule" not in done.stderr


def test_one_rank_of_a_host_verifies_a_schedule(ringrun, program):
    done = run(ringrun, "-np", 3, "--schedule", SAMPLE, "--verbose", program("all_reduce"))
    assert done.returncode == 0 and "uses schedule" in done.stderr, done.stderr
    assert done.stderr.count("has verified the schedule") == 1


@pytest.mark.parametrize("wrong_ranks", ["[012]", "1"])
def test_a_file_that_only_the_ranks_see_is_verified_too(ringrun, program, tmp_path, wrong_ranks):
    for folder, step_type in (("right", "re"), ("wrong", "cpy")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "s.xml").write_text(
            SAMPLE.read_text().replace('type="re"', f'type="{step_type}"'))
    script = (f'cd "$1"; case $RINGRUN_RANK in {wrong_ranks}) cd wrong;; *) cd right;; esac; '
              'RINGRUN_SCHEDULE=s.xml exec "$2"')
    done = run(ringrun, "-np", 3, "sh", "-c", script, "sh", tmp_path, program("all_reduce"))
    assert done.returncode == 2 and "s.xml is a wrong schedule" in done.stderr


def test_a_wrong_schedule_never_runs(ringrun, program, tmp_path):
    wrong = tmp_path / "wrong.xml"
    wrong.write_text(SAMPLE.read_text().replace('type="re"', 'type="cpy"'))
    done = run(ringrun, "-np", 3, "--schedule", wrong, program("collectives_check"), 1, 1)
    assert done.returncode != 0
    assert "wrong schedule: rank 0, thread block 3, step 2: leaves input chunk 3" in done.stderr


@on_each_transport
@pytest.mark.parametrize("path", corpus(lambda name, coll: coll != "custom" and name[:4] != "bad_"))
def test_corpus_files_give_right_results(check, path, transport):
    check(path, transport, cases=20)


@pytest.mark.parametrize("path", corpus(lambda name, coll: name[:4] == "bad_"))
def test_wrong_corpus_files_are_rejected_with_the_place(ringrun, path):
    done = run(ringrun, "verify", "--json", path)
    assert done.returncode == 1
    first = json.loads(done.stdout)["problems"][0]
    assert first["message"].startswith(
        f"rank {first['rank']}, thread block {first['thread_block']}, step {first['step']}: ")
