"""No option is dropped in silence, names take any letter case, and endless files are refused."""
import json
import re

import pytest

from support.jobs import output_of, run
from support.needs import SOURCE_DIR

ALL_REDUCE = SOURCE_DIR / "configs/schedules/allreduce-3.xml"
TOPOLOGY = SOURCE_DIR / "configs/topologies/dgx1.json"
SYNTH = ["synth", "--dry-run", "--size", "1M"]


def write_table(path, **fields):
    rule = {"collective": "allreduce", "ranks": 2, "hosts": 1, "algorithm": "tree", **fields}
    path.write_text(json.dumps({"format": "ringrun-tuning", "version": 1, "rules": [rule]}))
    return path


def bench(ringrun, *words, env=()):
    return json.loads(output_of("env", *env, ringrun, "bench", "--iterations", 1, "--json", *words))


@pytest.fixture
def broadcast(tmp_path):
    """A schedule in which rank 0 sends to ranks 1 and 2."""
    def block(number, kind, send, receive):
        return (f'<tb id="{number}" send="{send}" recv="{receive}" chan="0"><step s="0" '
                f'type="{kind}" srcbuf="i" srcoff="0" dstbuf="i" dstoff="0" cnt="1" depid="-1" '
                'deps="-1" hasdep="0"/></tb>')
    ranks = [block(0, "s", 1, -1) + block(1, "s", 2, -1), *[block(0, "r", -1, 0)] * 2]
    path = tmp_path / "at 12:00.xml"
    path.write_text('<algo coll="Broadcast" ngpus="3" nchunksperloop="1" inplace="1">' + "".join(
        f'<gpu id="{rank}" i_chunks="1" o_chunks="0" s_chunks="0">{blocks}</gpu>'
        for rank, blocks in enumerate(ranks)) + "</algo>")
    return path


@pytest.mark.parametrize("mode", ["run", "tune", "tcpbench", "synth", "daemon"])
def test_every_option_refuses_an_empty_value(ringrun, tmp_path, mode):
    flags = re.findall(r"^  (?:\S+,)?(--[a-z-]+) (?!TEXT)\S",
                       output_of(ringrun, mode, "--help"), re.MULTILINE)
    assert len(flags) >= 2
    for flag in flags:
        done = run(ringrun, mode, flag, "", *["true"] * (mode == "run"), cwd=tmp_path)
        assert done.returncode == 2 and f"{flag} cannot be empty" in done.stderr, flag


def test_an_empty_variable_counts_as_not_set(ringrun, summing_rank):
    names = ["TRANSPORT", "SCHEDULE", "TUNING", "ALGORITHM", "STALL_TIMEOUT"]
    output_of("env", *[f"RINGRUN_{name}=" for name in names], ringrun, "-np", 2, summing_rank)


def test_repeated_lists_are_joined(ringrun):
    plan = output_of(ringrun, "--dry-run", "--hosts", "localhost:2", "--hosts", "127.0.0.1", "true")
    assert plan.splitlines()[:2] == ["localhost: ranks 0-1 (this host)",
                                     "127.0.0.1: rank 2 (this host)"]
    results = bench(ringrun, "-np", 2, "--sizes", 16, "--collective", "bcast", "--sizes", 32,
                    "--collective", "scan")["results"]
    assert [(row["collective"], row["bytes"]) for row in results] == [
        ("bcast", 16), ("bcast", 32), ("scan", 16), ("scan", 32)]


@pytest.mark.parametrize("first, second", [
    ("--hostfile", "--machinefile"), ("--tuning", "--tuning"), ("--key-file", "--key-file")])
def test_a_second_file_is_refused(ringrun, first, second):
    done = run(ringrun, first, "a", second, "b", "true")
    assert done.returncode == 2 and "takes one file, and is given 'a' and 'b'" in done.stderr


@pytest.mark.parametrize("options, variable, value, warning", [
    (["-np", 2, "-n", 1], "RINGRUN_SIZE", "1", "--np is given again: '1' replaces '2'"),
    (["-np", 1, "-x", "A=1", "-x", "A=2"], "A", "2", "'A' is given two values"),
    (["-np", 1, "--transport", "shm", "-x", "RINGRUN_TRANSPORT=tcp"], "RINGRUN_TRANSPORT", "shm",
     "'RINGRUN_TRANSPORT' is given two values"),
    (["-np", 1, "-np", 1, "-x", "A=1", "-x", "A=1"], "A", "1", ""),
])
def test_a_replaced_setting_is_warned_of(ringrun, options, variable, value, warning):
    done = run(ringrun, *options, "printenv", variable)
    assert done.stdout == value + "\n"
    assert warning in done.stderr and done.stderr.count("\n") == bool(warning)


@pytest.mark.parametrize("arguments, status, words", [
    (["verify", ALL_REDUCE, "--transport", "tcp"], 0, "--transport has no effect"),
    (["tune", "--tuning", TOPOLOGY], 2, "name the table to update with -o"),
    (["rdmabench", "--transport", "tcp"], 2, "--transport cannot be tcp"),
])
def test_a_mode_says_what_it_cannot_use(ringrun, tmp_path, arguments, status, words):
    done = run(ringrun, *arguments, cwd=tmp_path)
    assert done.returncode == status and words in done.stderr


def test_each_schedule_serves_its_collective(ringrun, broadcast):
    by_flags = bench(ringrun, "--sizes", "3K", "--schedule", ALL_REDUCE, "--schedule", broadcast)
    by_variable = bench(ringrun, "--sizes", "3K",
                        env=[f"RINGRUN_SCHEDULE={ALL_REDUCE}\n{broadcast}\n"])
    for document in (by_flags, by_variable):
        assert [(row["collective"], row["algorithm"], row["verified"])
                for row in document["results"]] == [("allreduce", "schedule", True),
                                                    ("bcast", "schedule", True)]


def test_two_schedules_for_the_same_calls_are_refused(ringrun):
    done = run(ringrun, "-np", 3, "--schedule", ALL_REDUCE, "--schedule", ALL_REDUCE, "true")
    assert done.returncode == 2 and "are both for all_reduce on 3 ranks" in done.stderr


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]])
@pytest.mark.parametrize("shape, words", [
    ({}, None), ({"ranks": 16}, "16 ranks on 1 host"), ({"hosts": 2}, "2 ranks on 2 hosts")])
def test_a_table_for_other_jobs_is_warned_of_once(ringrun, summing_rank, tmp_path, dry_run, shape,
                                                  words):
    done = run(ringrun, "--ppn", 2, "--tuning", write_table(tmp_path / "table", **shape), *dry_run,
               summing_rank)
    assert done.returncode == 0
    assert re.findall(r"no rule for this job's 2 ranks on 1 host \(its first is for (.*?)\)",
                      done.stderr) == ([words] if words else [])


def test_a_schedule_for_other_jobs_is_warned_of_once(ringrun, summing_rank):
    done = run(ringrun, "--ppn", 2, "--schedule", ALL_REDUCE, summing_rank)
    assert done.returncode == 0 and done.stderr.count("is for all_reduce on 3 ranks") == 1


def test_names_take_any_letter_case(ringrun, tmp_path):
    document = bench(ringrun, "-np", 2, "--sizes", 64, "--collective", "AllReduce,Broadcast",
                     "--type", "BF16", "--op", "MAX", "--transport", "TCP", "--protocol", "Eager",
                     "--algorithm", "Ring", "--memory", "Heap", "--bind", "None", "--stdin", "NONE")
    assert document["type"] == "bf16"
    assert [(row["collective"], row["transport"], row["protocol"], row["algorithm"])
            for row in document["results"]] == [("allreduce", "tcp", "eager", "ring"),
                                                ("bcast", "tcp", "eager", "ring")]
    table = write_table(tmp_path / "table", collective="ALLREDUCE", algorithm="Tree")
    variables = ["RINGRUN_TRANSPORT=Tcp", "RINGRUN_REPRODUCIBLE=False", f"RINGRUN_TUNING={table}"]
    (row,) = bench(ringrun, "-np", 2, "--sizes", 64, env=variables)["results"]
    assert (row["transport"], row["algorithm"]) == ("tcp", "tree")
    assert "for allgather" in output_of(ringrun, *SYNTH, "--topology", TOPOLOGY,
                                        "--collective", "AllGather")
    output_of(ringrun, "rdmabench", "--dry-run", "--op", "WRITE,Read", "--transport", "Verbs")


@pytest.mark.parametrize("arguments, limit", [
    (["verify", "/dev/zero"], "1 GiB"),
    (["--schedule", "/dev/zero", "true"], "1 GiB"),
    (["--hostfile", "/dev/urandom", "true"], "16 MiB"),
    (["--tuning", "/dev/zero", "true"], "256 MiB"),
    ([*SYNTH, "--collective", "allgather", "--topology", "/dev/zero"], "16 MiB"),
    (["daemon", "--listen", "127.0.0.1:0", "--key-file", "/dev/zero"], "4 KiB"),
])
def test_an_endless_device_is_refused_unread(ringrun, arguments, limit):
    done = run("prlimit", f"--data={256 << 20}", ringrun, *arguments)
    assert done.returncode == 2 and f"is a device, not a file within the limit of {limit}" in (
        done.stderr)


def test_a_pipe_is_read_up_to_the_limit(ringrun):
    script = '$1 | "$0" --hostfile /dev/stdin --dry-run true'
    assert "localhost: ranks 0-2" in output_of("sh", "-c", script, ringrun, "echo localhost:3")
    assert "limit of 16 MiB" in run("sh", "-c", script, ringrun, "yes localhost").stderr
