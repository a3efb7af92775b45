"""Schedules that a tuning table holds."""
import json

import pytest

from support.checker import assert_algorithm_ran, ways_in
from support.jobs import run
from support.needs import SOURCE_DIR

SAMPLE = (SOURCE_DIR / "configs/schedules/allreduce-3.xml").read_text()
JOB = ["--hosts", "localhost:3", "--transport", "tcp"]


@pytest.fixture
def table(tmp_path):
    def write(xml=SAMPLE, placement=("localhost",) * 3, **fields):
        rule = {"collective": "allreduce", "ranks": 3, "hosts": 1, "algorithm": "ring",
                "schedule": "ours", **fields}
        path = tmp_path / "table.json"
        path.write_text(json.dumps({
            "format": "ringrun-tuning", "version": 2, "rules": [rule],
            "schedules": [{"name": "ours", "placement": placement, "xml": xml.splitlines()}]}))
        return path
    return write


@pytest.fixture
def checker(program):
    return [program("collectives_check"), 1, 200, "4K", "--only", "allreduce", "--tell-what-ran"]


def test_one_that_comes_in_several_pieces_gives_right_results(ringrun, table, checker):
    padded = SAMPLE.replace("</algo>", f"<!-- {'x' * 100} -->\n" * 6000 + "</algo>")
    done = run(ringrun, *JOB, "--tuning", table(padded), *checker, "--world")
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    assert_algorithm_ran(ways_in(done.stdout), "schedule", "allreduce",
                         excuses="noncommutative,empty")


def test_subcommunicators_do_without_it_and_the_job_says_so_once(ringrun, table, checker):
    done = run(ringrun, *JOB, "--tuning", table(), *checker)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("warning") == 1 and "communicator of 2 ranks" in done.stderr


def test_ranks_that_share_memory_do_without_it_and_get_no_warning(ringrun, table, checker):
    done = run(ringrun, "--hosts", "localhost:3", "--tuning", table(), *checker)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]])
def test_on_other_hosts_the_rules_algorithm_runs(ringrun, table, checker, dry_run):
    done = run(ringrun, *JOB, "--tuning", table(placement=["localhost", "localhost", "h2"]),
               *dry_run, *checker, "--world")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("warning") == 1 and "rank 2 on 'h2'" in done.stderr
    if not dry_run:
        assert_algorithm_ran(ways_in(done.stdout), "ring", "allreduce", excuses="noncommutative")


def test_a_forced_algorithm_goes_first(ringrun, table, checker):
    done = run(ringrun, *JOB, "--tuning", table(), "--algorithm", "tree", *checker, "--world")
    assert_algorithm_ran(ways_in(done.stdout), "tree", "allreduce", excuses="noncommutative")


@pytest.mark.parametrize("by_launcher", [True, False])
@pytest.mark.parametrize("fields, words", [
    ({"xml": SAMPLE.replace('type="re"', 'type="cpy"')}, "(schedule 'ours') is a wrong schedule"),
    ({"placement": ["localhost"]}, "but its placement has 1"),
    ({"collective": "bcast"}, "a rule names it for broadcast")])
def test_a_wrong_one_never_runs(ringrun, table, program, by_launcher, fields, words):
    path = table(**fields)
    given = ["--tuning", path] if by_launcher else ["env", f"RINGRUN_TUNING={path}"]
    done = run(ringrun, *JOB, *given, program("summing_rank"))
    assert done.returncode == 2 and words in done.stderr and "joined" not in done.stdout
