"""ringrun tune."""
import json
import os
import pty
import subprocess

import pytest

from support.jobs import output_of, run


@pytest.fixture
def tune(ringrun, tmp_path):
    return [ringrun, "tune", "-o", tmp_path / "table.json", "--time", 0, "--rounds", 2]


def test_jobs_follow_the_table(ringrun, tune, tmp_path):
    job = ["-np", 3, "--collective", "allreduce,bcast", "--sizes", "64,8K,256K", "--json"]
    tuned = json.loads(output_of(*tune, *job, "--plot", tmp_path / "gain.svg"))["results"]
    assert len(tuned) == 6 and "<svg" in (tmp_path / "gain.svg").read_text()
    for point in tuned:
        times = point["median_us"]
        assert {"ring", "tree", "one_shot"} <= set(times) and "direct" not in times
        quickest = min(times.values())
        is_worth_it = quickest < times[point["built_in"]] / 1.05
        assert times[point["algorithm"]] == (quickest if is_worth_it else times[point["built_in"]])

    timed = json.loads(output_of(ringrun, "bench", *job, "--iterations", 1,
                                 "--tuning", tmp_path / "table.json"))["results"]
    assert [row["algorithm"] for row in timed] == [point["algorithm"] for point in tuned]


def test_a_table_keeps_the_rules_of_other_jobs(tune, tmp_path):
    for ranks in (2, 3, 2):
        assert "--tuning" in output_of(*tune, "-np", ranks, "--collective", "barrier")
    rules = json.loads((tmp_path / "table.json").read_text())["rules"]
    assert [rule["ranks"] for rule in rules] == [3, 2]


def test_another_file_is_not_overwritten(tune, tmp_path):
    (tmp_path / "table.json").write_text('{"hosts": []}')
    done = run(*tune, "-np", 2)
    assert done.returncode == 2 and "not a tuning table" in done.stderr
    assert (tmp_path / "table.json").read_text() == '{"hosts": []}'


def test_a_forced_algorithm_is_refused(tune):
    done = run(*tune, "--algorithm", "ring")
    assert done.returncode == 2 and "nothing to tune" in done.stderr


def test_synthesis_shows_its_steps_on_a_terminal(tune):
    reader, terminal = pty.openpty()
    words = [*tune, "--synthesize", "--hosts", "localhost:3", "--transport", "tcp", "--json",
             "--collective", "allgather,barrier", "--sizes", "24K"]
    printed = subprocess.check_output(list(map(str, words)), stderr=terminal, timeout=120,
                                      env={**os.environ, "TERM": "xterm"})
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(reader, 1 << 16)
    os.close(terminal)
    os.close(reader)
    assert b"measuring" in shown and b"synthesizing and proving allgather of 24 KiB" in shown
    gather, barrier = json.loads(printed)["results"]
    times = gather["median_us"]
    assert "schedule" in times and times[gather["algorithm"]] <= times[gather["built_in"]]
    assert "predicted_us" in gather and "predicted_us" not in barrier


def test_a_full_disk_leaves_the_old_table_whole(tune, tmp_path):
    output_of(*tune, "-np", 1, "--collective", "barrier")
    before = (tmp_path / "table.json").read_bytes()
    done = run("env", "--ignore-signal=XFSZ", "prlimit", f"--fsize={len(before)}:", *tune,
               "-np", 1, "--collective", "bcast", "--sizes", 8)
    assert done.returncode == 1 and "cannot write" in done.stderr
    assert (tmp_path / "table.json").read_bytes() == before
