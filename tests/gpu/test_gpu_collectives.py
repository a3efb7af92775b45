"""Collectives on device memory give what the scalar reference gives, by the expected path."""
import json
import re
import zlib

import pytest

from support.checker import assert_algorithm_ran, ways_in
from support.cluster import Cluster
from support.jobs import output_of
from support.needs import SOURCE_DIR, need_root

MIB = 1 << 20
REDUCTIONS = "allreduce,reduce,reduce_scatter,scan,exscan"
COLLECTIVES = REDUCTIONS + ",allgather,bcast,gather,scatter,alltoall"
needs_kernels = pytest.mark.usefixtures("kernel_ptx")


def passed(done):
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    return done


@pytest.fixture
def check(on_gpu, program, request):
    """Runs collectives_check with a seed of the test's own, and returns the ways calls ran."""
    def run_check(ranks, options, cases, *arguments, only=COLLECTIVES, **variables):
        seed = zlib.crc32(request.node.name.encode())
        done = on_gpu(ranks, *options, program("collectives_check"), seed, cases, *arguments,
                      "--only", only, "--tell-what-ran", **variables)
        assert "cases passed" in passed(done).stdout
        return ways_in(done.stdout)
    return run_check


@needs_kernels
@pytest.mark.parametrize("ranks, variables", [
    (2, {}), (4, {}), (4, {"CUDA_MODEL_GPUS": "4"}), (7, {"CUDA_MODEL_GPUS": "3"})], ids=str)
def test_kernels_run_every_collective_on_one_host(check, ranks, variables):
    ways = check(ranks, [], 200, "128K", "--device", **variables)
    # An all-to-all in place, and a call in which some rank has no bytes, go through the host.
    assert_algorithm_ran(ways, "cuda_ipc", COLLECTIVES.removesuffix(",alltoall"),
                         excuses="custom,empty,uneven")
    assert {"allgather", "alltoall", "reduce_scatter"} <= {
        way.collective for way in ways if way.algorithm == "cuda_ipc"}
    assert any(way.algorithm == "cuda_ipc" and "uneven" in way.traits for way in ways)


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_ranks_and_buffers_may_differ_in_their_memory(check, ranks, transport):
    check(ranks, ["--transport", transport], 150, "256K", "--mixed-memory")


@pytest.mark.parametrize("ranks, options", [
    (2, ["--transport", "tcp"]), (3, ["--transport", "tcp"]), (4, ["--protocol", "rendezvous"]),
    (3, ["--algorithm", "one_shot"])], ids=str)
def test_messages_longer_than_the_window(check, ranks, options):
    ways = check(ranks, options, 0, "12M", "--device", "--long", "--world", "--progress-thread")
    ways += check(ranks, options, 10, "12M", "--device", "--long", "--world")
    assert "cuda_ipc" not in {way.algorithm for way in ways}


@pytest.mark.parametrize("collective", ["allreduce", "reduce_scatter"])
def test_averages_of_several_segments(check, collective):
    check(3, ["--transport", "tcp"], 4, "14M", "--mixed-memory", "--averages", "--long", "--world",
          only=collective)


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_reproducible_results_are_those_of_rank_order(check, transport):
    check(4, ["--transport", transport, "--reproducible"], 60, "64K", "--device", only=REDUCTIONS)


def test_a_reproducible_chain(check):
    ways = check(3, ["--transport", "tcp", "--reproducible", "--algorithm", "chain"], 60, "64K",
                 "--device", only="allreduce,reduce,reduce_scatter")
    assert "chain" in {way.algorithm for way in ways}


def test_uneven_calls_that_skip_empty_blocks(check):
    ways = check(9, ["--transport", "tcp"], 40, "16K", "--device", "--world", only="alltoall")
    assert "sparse" in {way.algorithm for way in ways}


def test_several_hosts_with_several_ranks_each(ringrun, program, gpu_env):
    need_root()
    passed_on = [word for name, value in gpu_env.items() for word in ("-x", f"{name}={value}")]
    with Cluster(2) as hosts:
        cluster = hosts.start_daemons(ringrun)
        printed = output_of(*cluster[0].command([]), ringrun, *cluster.launch_options(2),
                            *passed_on, program("collectives_check"), 1, 60, "3M", "--mixed-memory",
                            "--only", COLLECTIVES)
    assert printed == "60 cases passed on 4 ranks\n"


def test_with_a_progress_thread(check):
    check(3, [], 100, "64K", "--device", "--progress-thread")


@pytest.mark.parametrize("collective", ["allreduce", "allgather", "reduce_scatter", "bcast"])
def test_schedules_from_files(ringrun, check, tmp_path, collective):
    path = SOURCE_DIR / "configs/schedules/allreduce-3.xml"
    if collective != "allreduce":
        path, topology = tmp_path / "made.xml", tmp_path / "star.json"
        topology.write_text(json.dumps({"ranks": 3, "switches": ["leaf"], "links": [
            {"from": rank, "to": "leaf", "gigabytes_per_second": 1, "latency_us": 1}
            for rank in range(3)]}))
        output_of(ringrun, "synth", "--topology", topology, "--collective", collective,
                  "--size", "1G", "-o", path)
    ways = check(3, ["--schedule", path], 25, "6M", "--mixed-memory", "--world", "--root-zero",
                 only=collective)
    assert_algorithm_ran(ways, "schedule", collective, excuses="noncommutative,uneven")


@needs_kernels
@pytest.mark.parametrize("name", ["same_bits", "freed_buffers", "many_buffers"])
@pytest.mark.parametrize("ranks", [2, 4])
def test_kernels(scenario, name, ranks):
    passed(scenario(name, ranks))


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("name", ["stream_order", "capture_is_refused", "capture_elsewhere",
                                  "reset_gpu", "one_rank_has_a_gpu"])
def test_the_programs_use_of_cuda(scenario, name, transport):
    passed(scenario(name, 2, "--transport", transport))


def test_a_local_reduction(scenario):
    passed(scenario("reduce_locally", 1))


def test_the_kernels_round_as_the_cpu_does(kernel_ptx):
    assert kernel_ptx.count(".entry") == 76
    # nvcc's exact division of 128-bit integers starts from an approximate reciprocal.
    rest = re.sub(r"(?ms)\.entry ringrun_[iu]64_average.*?^}", "", kernel_ptx)
    assert not re.search(r"\b(fma|mad)\.\S*f(32|64)|\.ftz|\.approx|div\.full", rest)
    # Without a rounding mode, the driver may still fuse a product with a sum.
    assert not re.search(r"\b(add|sub|mul)\.f(32|64)", kernel_ptx)
    assert "ld.global.v4.f32" in kernel_ptx


@needs_kernels
@pytest.mark.parametrize("options, variables, said", [
    ([], {"CUDA_MODEL_GPUS": "1"}, "uses CUDA IPC, with kernels on 1 GPU"),
    ([], {"CUDA_MODEL_GPUS": "2"}, "uses CUDA IPC, with kernels on 2 GPUs"),
    (["--transport", "tcp"], {}, "pinned host memory, since its ranks do not all share memory"),
    ([], {"CUDA_MODEL_WITHOUT": "ipc"}, "since CUDA cannot export"),
    ([], {"CUDA_MODEL_WITHOUT": "kernels"}, "cannot load ringrun's kernels"),
    ([], {"CUDA_MODEL_GPUS": "2", "CUDA_MODEL_WITHOUT": "peer-access"},
     "GPU 0 (0000:10:00.0) cannot map the memory of rank 1")], ids=str)
def test_verbose_shows_the_path(scenario, options, variables, said):
    errors = passed(scenario("one_sum", 3, "--verbose", *options, **variables)).stderr
    assert said in re.search("all_reduce on the device memory of rank 0 (.*)", errors)[1]


def costs_of(done):
    return {name: int(count) for name, count in re.findall(r"(.*)=(\d+)", passed(done).stdout)}


@needs_kernels
def test_on_one_gpu_a_call_is_one_launch(scenario):
    costs = costs_of(scenario("costs", 3, CUDA_MODEL_GPUS="1"))
    assert {name: count for name, count in costs.items() if count} == {"cuLaunchKernel": 1}


def test_through_the_host_each_byte_is_copied_once_each_way_in_bounded_memory(scenario):
    costs = costs_of(scenario("costs", 2, "--transport", "tcp", CUDA_MODEL_GPUS="1"))
    assert costs["downloaded bytes"] == costs["uploaded bytes"] == 32 * MIB
    assert costs["cuMemcpyAsync"] <= 64
    assert costs["cuMemHostAlloc"] == 0
    assert costs["pinned bytes"] <= 8 * MIB


@pytest.mark.parametrize("in_place", [[], ["--in-place"]], ids=str)
def test_bench(ringrun, gpu_env, in_place):
    printed = output_of("env", *(f"{name}={value}" for name, value in gpu_env.items()), ringrun,
                        "bench", "-np", 2, "--memory", "cuda", "--collective", "all", "--sizes",
                        "0,64K", "--iterations", 2, "--json", *in_place)
    results = json.loads(printed)["results"]
    assert len(results) == 25 and all(result["verified"] for result in results)


@pytest.mark.parametrize("element, operators", [("i16", 11), ("bf16", 5)])
def test_bench_of_every_operator(ringrun, gpu_env, element, operators):
    printed = output_of("env", *(f"{name}={value}" for name, value in gpu_env.items()), ringrun,
                        "bench", "-np", 3, "--memory", "cuda", "--op", "all", "--type", element,
                        "--sizes", "6K", "--iterations", 2, "--json")
    assert [result["verified"] for result in json.loads(printed)["results"]] == [True] * operators
