"""scripts/compare works; its figures are no test's business."""
import json
import statistics

import pytest

from support.jobs import output_of, run
from support.needs import SOURCE_DIR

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


def test_an_unknown_case_is_refused():
    done = run(COMPARE, "alreduce")
    assert done.returncode == 2 and "--list" in done.stderr
