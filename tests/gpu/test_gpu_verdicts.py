"""Failures of calls on device memory name their culprit."""
import os
import re

import pytest

from support.jobs import run

on_each_transport = pytest.mark.parametrize("transport", ["shm", "tcp"])


def verdict_of(done):
    assert done.returncode == 1, done.stderr
    (verdict,) = re.findall("^ringrun: error: (.*)", done.stderr, re.MULTILINE)
    return verdict


@pytest.mark.usefixtures("kernel_ptx")
@pytest.mark.parametrize("transport, function", [
    ("shm", "cuStreamQuery"), ("shm", "cuIpcOpenMemHandle_v2"), ("shm", "cuLaunchKernel"),
    ("shm", "cuEventQuery"), ("tcp", "cuMemHostAlloc"), ("tcp", "cuMemcpyAsync"),
    ("tcp", "cuEventQuery")])
def test_a_cuda_error_names_the_rank_and_the_gpu(scenario, transport, function):
    verdict = verdict_of(scenario("fault", 3, "--transport", transport, CUDA_MODEL_GPUS="2",
                                  FAILING_FUNCTION=function))
    assert verdict.startswith("rank 1 ")
    assert "on GPU 1 (0000:11:00.0): CUDA_ERROR_ILLEGAL_ADDRESS" in verdict


@on_each_transport
def test_a_stream_that_stands_still(scenario, transport):
    verdict = verdict_of(scenario("stuck_stream", 3, "--transport", transport,
                                  "--stall-timeout", 3))
    assert re.match(r"rank 1 .* in all_reduce for earlier work in its stream on GPU \d", verdict)


def test_a_late_rank(scenario):
    verdict = verdict_of(scenario("late_rank", 3, "--stall-timeout", 3, "--grace", 0.1))
    assert re.match(r"rank 1 .* is late", verdict)


@on_each_transport
def test_another_count(scenario, transport):
    verdict = verdict_of(scenario("other_count", 3, "--transport", transport))
    assert re.match(r"rank 1 .*called all_reduce #1 with count 999", verdict)


def test_ends_of_a_block_that_disagree(scenario):
    assert "rank 1 sent 99 bytes in gather_v #1 where rank 0 expected 100" in verdict_of(
        scenario("other_block_size", 3))


def test_bench_without_a_gpu_says_why(ringrun, gpu_env):
    done = run(ringrun, "bench", "--memory", "cuda",
               env=os.environ | gpu_env | {"CUDA_MODEL_GPUS": "0", "CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 2
    assert re.fullmatch(r"ringrun: error: --memory cuda needs a GPU, but on \S+ the CUDA driver "
                        r"has no GPU: CUDA_ERROR_NO_DEVICE .*\n", done.stderr)
