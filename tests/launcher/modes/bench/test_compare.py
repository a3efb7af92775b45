"""scripts/compare works; its figures are no test's business."""
import json
import os
import statistics

import pytest

from support.jobs import output_of, run
from support.needs import SOURCE_DIR, need, need_program, need_root

COMPARE = SOURCE_DIR / "scripts/compare"


def test_each_kind_of_case_runs_and_is_checked(build_dir, tmp_path):
    printed = output_of(COMPARE, "read-alloc", "others", "pingpong", "stream", "launch-4",
                        "--build", build_dir, "--output", tmp_path, "--peers", "mpich5",
                        "--rounds", 1, "--time", 0, "--sizes", "16K,20000")
    cases = json.loads((tmp_path / "results.json").read_text())["cases"]
    assert len(cases) == 10
    for case in cases:
        assert f"\n{case['name']}: " in printed
        assert "ringrun" in (tmp_path / f"{case['name']}.svg").read_text()
        medians = {name: statistics.median(times["20000"])
                   for name, times in case["times_us"].items()}
        ours = medians.pop("ringrun")
        assert ours > 0
        assert case["ratios"][1:] == pytest.approx([peer / ours for peer in medians.values()])


def test_the_floor_is_compared_run_by_run(build_dir, tmp_path):
    need(len(os.sched_getaffinity(0)) >= 2, "the floor spins on two CPUs")
    printed = output_of(COMPARE, "floor", "--build", build_dir, "--output", tmp_path,
                        "--peers", "none", "--rounds", 1, "--time", 0)
    (case,) = json.loads((tmp_path / "results.json").read_text())["cases"]
    pairs = zip(case["times_us"]["ringrun"]["8"], case["times_us"]["bare loops"]["8"])
    assert f"takes {statistics.median(ours / floor for ours, floor in pairs):.2f} times" in printed


def test_ucc_and_han_run_on_two_hosts(build_dir, tmp_path):
    need_root()
    need_program("sshd")
    output_of(COMPARE, "hosts-bcast", "hosts-alltoall", "--build", build_dir, "--output", tmp_path,
              "--peers", "openmpi5-ucc,openmpi5-han", "--rounds", 1, "--time", 0, "--sizes", "16K")
    cases = json.loads((tmp_path / "results.json").read_text())["cases"]
    columns = [{name.split()[-1] for name in case["times_us"]} for case in cases]
    need(columns[0] != {"ringrun"}, "run scripts/install-peers openmpi5")
    assert columns == [{"ringrun", "ucc", "han"}, {"ringrun", "ucc"}]


def test_sockets_within_a_host_are_noticed(build_dir, tmp_path):
    need_root()
    need_program("sshd")
    done = run(COMPARE, "hosts-bcast", "--build", build_dir, "--output", tmp_path,
               "--peers", "none", "--ringrun-options=--transport tcp")
    assert done.returncode == 1 and "shared memory within them" in done.stderr


def test_an_unknown_case_is_refused():
    done = run(COMPARE, "alreduce")
    assert done.returncode == 2 and "--list" in done.stderr
