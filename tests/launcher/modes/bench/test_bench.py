"""ringrun bench."""
import json
import os
import pty
import subprocess
from xml.etree import ElementTree

import pytest

from support.jobs import output_of, run
from support.needs import SOURCE_DIR

COLLECTIVES = ["allreduce", "reduce_scatter", "allgather", "bcast", "reduce", "gather", "scatter",
               "alltoall", "barrier", "scan", "exscan", "sendrecv", "alltoallv"]
REDUCTIONS = ["allreduce", "reduce_scatter", "reduce", "scan", "exscan"]
FLOAT_OPS = ["sum", "product", "min", "max", "average"]
OPS = [*FLOAT_OPS, "bit_and", "bit_or", "bit_xor", "logical_and", "logical_or", "logical_xor"]


@pytest.fixture
def bench(ringrun):
    return lambda *words: json.loads(
        output_of(ringrun, "bench", "--iterations", 5, "--json", *words))["results"]


def test_results(bench):
    results = bench("-np", 4, "--collective", "allreduce", "--sizes", "8,512K")
    assert [result["bytes"] for result in results] == [8, 512 * 1024]
    for result in results:
        assert result["verified"] is True and result["transport"] == "shm"
        assert result["iterations"] == 5 and 0 < result["median_us"] <= result["p99_us"]
        assert result["bus_bytes_per_second"] == pytest.approx(
            1.5 * result["bytes"] / result["median_us"] * 1e6)


def test_the_two_bandwidths_are_those_of_nccl_tests(bench):
    factors = {"allreduce": 1.5, "allgather": 0.75, "bcast": 1, "sendrecv": 1, "alltoallv": 0.75}
    results = bench("-np", 4, "--collective", ",".join(factors), "--sizes", "64K")
    assert [(result["collective"], result["op"]) for result in results] == [
        (name, "sum" if name == "allreduce" else None) for name in factors]
    for result in results:
        rate = 65536 / result["median_us"] * 1e6
        assert result["algorithm_bytes_per_second"] == pytest.approx(rate)
        assert result["bus_bytes_per_second"] == pytest.approx(factors[result["collective"]] * rate)


@pytest.mark.parametrize("ranks, element, ops", [
    (3, "f64", FLOAT_OPS), (3, "f32", FLOAT_OPS), (3, "f16", FLOAT_OPS), (7, "bf16", FLOAT_OPS),
    (7, "i8", OPS), (2, "u16", OPS), (1, "i32", OPS), (3, "u64", OPS)], ids=lambda x: str(x)[:4])
def test_every_operator(bench, ranks, element, ops):
    results = bench("-np", ranks, "--collective", ",".join(REDUCTIONS), "--sizes", "6K", "--op",
                    "all", "--type", element, "--warmup", 0)
    assert [(result["collective"], result["op"], result["verified"]) for result in results] == [
        (name, op, True) for name in REDUCTIONS for op in ops]


def test_operators_may_be_spelt_as_in_nccl_tests(bench):
    results = bench("-np", 2, "--sizes", 8, "--op", "avg,prod")
    assert [result["op"] for result in results] == ["average", "product"]


@pytest.mark.parametrize("options", [
    [], ["--in-place", "--type", "bf16", "--root", 2], ["--memory", "library", "--type", "i8"],
    ["--transport", "tcp", "--memory", "registered", "--type", "f16", "--op", "min"],
], ids=str)
def test_every_collective(bench, options):
    results = bench("-np", 3, "--collective", "all", "--sizes", "0,1,48000", *options)
    assert all(result["verified"] for result in results)
    assert [result["collective"] for result in results if result["bytes"] == 0] == COLLECTIVES
    assert sum(result["bytes"] == 48000 for result in results) == len(COLLECTIVES) - 1


def test_a_size_is_rounded_to_whole_blocks_and_reported_so(bench):
    results = bench("-np", 3, "--collective", "allgather", "--sizes", "8,100")
    assert [(row["requested_bytes"], row["bytes"]) for row in results] == [(8, 24), (100, 96)]


def test_the_choices_are_obeyed_and_reported(bench):
    (result,) = bench("-np", 3, "--sizes", "64K", "--transport", "tcp", "--protocol", "rendezvous",
                      "--algorithm", "tree")
    assert (result["transport"], result["protocol"], result["algorithm"]) == (
        "tcp", "rendezvous", "tree")


def test_the_plot_sets_eager_against_rendezvous(bench, tmp_path):
    results = bench("-np", 2, "--sizes", "1K:4K", "--plot", tmp_path / "plot.svg")
    assert [result["protocol"] for result in results] == ["eager"] * 3 + ["rendezvous"] * 3
    plot = ElementTree.parse(tmp_path / "plot.svg")
    assert {"eager", "rendezvous", "time", "algorithm bandwidth", "bus bandwidth"} <= {
        text.text for text in plot.findall("{*}text")}
    assert len(plot.findall("{*}circle")) == 3 * 6


def test_a_wrong_result_fails_the_run(ringrun, program):
    done = run(ringrun, "bench", "-np", 2, "--collective", "bcast", "--sizes", "64K,128K", "--json",
               "--iterations", 5, "-x", f"LD_PRELOAD={program('corrupt_results.so')}")
    assert done.returncode == 1 and "bcast of 64 KiB gave a wrong result" in done.stderr
    assert [result["verified"] for result in json.loads(done.stdout)["results"]] == [False, True]


def test_a_wrong_operator_or_exchange_is_noticed(ringrun, program):
    done = run(ringrun, "bench", "-np", 3, "--collective", "reduce,sendrecv,alltoallv", "--json",
               "--op", "all", "--type", "i32", "--sizes", "6K", "--iterations", 2,
               "-x", f"LD_PRELOAD={program('corrupt_results.so')}")
    assert done.returncode == 1 and "reduce of 6 KiB gave a wrong result" in done.stderr
    verdicts = [result["verified"] for result in json.loads(done.stdout)["results"]]
    assert verdicts == [False] * (len(OPS) + 2)


def test_progress_shows_on_a_terminal_only(ringrun):
    words = [ringrun, "bench", "-np", "1", "--sizes", "8,16", "--time", "0.01"]
    assert run(*words).stderr == ""
    reader, terminal = pty.openpty()
    table = subprocess.check_output(words, stderr=terminal, text=True, timeout=120,
                                    env={**os.environ, "TERM": "xterm"})
    os.close(terminal)
    assert b"50% measured allreduce of 8 B" in os.read(reader, 4096)
    os.close(reader)
    assert [line.split()[:2] for line in table.splitlines()] == [
        ["collective", "size"], ["allreduce", "8"], ["allreduce", "16"]]
    assert "alg rate bus rate" in " ".join(table.split())


@pytest.mark.parametrize("options, status, words", [
    (["--collective", "allreduc"], 2, "allreduce, "),
    (["--op", "median"], 2, "logical_xor"),
    (["--op", "sum,bit_or"], 2, "bit_or takes integers, not f64"),
    (["--sizes", "8,many"], 2, "--sizes"),
    (["--protocol", "quick"], 2, "eager"),
    (["--root", 2], 2, "0 to 1"),
    (["--plot", "/no/such/folder.svg"], 2, "No such file"),
    (["--sizes", "100T"], 1, "smaller --sizes"),
], ids=str)
def test_refusals(ringrun, options, status, words):
    done = run(ringrun, "bench", "-np", 2, "--json", *options)
    assert done.returncode == status and words in done.stderr
    assert words in json.loads(done.stdout)["error"]


def test_there_is_nothing_to_tune_about_an_exchange(ringrun):
    done = run(ringrun, "tune", "--collective", "sendrecv", "--dry-run")
    assert done.returncode == 2 and "exscan, several of them" in done.stderr


def test_a_schedule_is_timed_for_its_own_collective_and_rank_count(ringrun, bench, tmp_path):
    topology = tmp_path / "star.json"
    topology.write_text(json.dumps({"ranks": 3, "switches": ["leaf"], "links": [
        {"from": rank, "to": "leaf", "gigabytes_per_second": 1, "latency_us": 1}
        for rank in range(3)]}))
    schedule = tmp_path / "star.xml"
    output_of(ringrun, "synth", "--topology", topology, "--collective", "allgather", "--size", "1M",
              "-o", schedule)
    (built_in,) = bench("-np", 3, "--collective", "allgather", "--sizes", "3K")
    (result,) = bench("--schedule", schedule, "--sizes", "3K")
    assert result["collective"] == "allgather" and result["verified"]
    assert result["algorithm"] != built_in["algorithm"]
    for options, words in [(["-np", 4], "3 ranks"), (["--collective", "bcast"], "for allgather")]:
        done = run(ringrun, "bench", "--schedule", schedule, *options)
        assert done.returncode == 2 and words in done.stderr


def test_a_verdict_at_the_start_is_printed_once(ringrun):
    done = run(ringrun, "bench", "-np", 3, "--transport", "verbs", "--device", "absent")
    assert done.returncode != 0 and done.stderr.count("error:") == 1 and "absent" in done.stderr


@pytest.mark.parametrize("algorithm, warnings", [("ring", 0), ("bruck", 1)])
def test_an_unused_algorithm_is_warned_of_once(ringrun, algorithm, warnings):
    done = run(ringrun, "bench", "-np", 2, "--sizes", "8,64", "--iterations", 1,
               "--collective", "allreduce", "--algorithm", algorithm)
    assert done.returncode == 0 and done.stderr.count("was not used") == warnings


def test_a_tuning_table_may_quote_its_numbers(bench, tmp_path):
    rule = {"collective": "allreduce", "ranks": "2", "hosts": "1", "max_bytes": "32K",
            "algorithm": "tree"}
    table = tmp_path / "table.json"
    table.write_text(json.dumps({"format": "ringrun-tuning", "version": "1", "rules": [rule]}))
    results = bench("-np", 2, "--collective", "allreduce", "--sizes", "32K,64K", "--tuning", table)
    assert [result["algorithm"] == "tree" for result in results] == [True, False]


@pytest.mark.parametrize("options, warnings", [([], 0), (["--reproducible"], 1)])
def test_an_unused_schedule_is_warned_of_once(ringrun, options, warnings):
    done = run(ringrun, "bench", "--sizes", "96,192", "--iterations", 1, *options,
               "--schedule", SOURCE_DIR / "configs/schedules/allreduce-3.xml")
    assert done.returncode == 0 and done.stderr.count("was not used") == warnings
