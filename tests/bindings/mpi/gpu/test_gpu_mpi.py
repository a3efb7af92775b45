"""MPI's calls take GPU memory."""
import sys

import pytest

from support import cuda
from support.needs import need

needs_model = pytest.mark.skipif(cuda.IS_REAL, reason="it needs the model's counts or faults")


@pytest.fixture
def job(run, ringrun, program, gpu_env):
    def run_case(options, *arguments, status=0, **variables):
        return run(ringrun, *options.split(), program("mpi_gpu"), *arguments, status=status,
                   **gpu_env, **variables)

    return run_case


@pytest.mark.parametrize("case, options", [
    ("messages", "-np 2"),
    ("messages", "-np 3 --transport tcp"),
    ("messages", "-np 2 --protocol rendezvous"),
    ("streams", "-np 2"),
    ("streams", "-np 2 --transport tcp"),
    ("local", "-np 1"),
    ("collectives", "-np 1"),
    ("collectives", "-np 3"),
    ("collectives", "-np 2 --transport tcp"),
    ("windows", "-np 1"),
    ("windows", "-np 3"),
    ("windows", "-np 2 --transport tcp"),
    ("files", "-np 2"),
])
def test_results_equal_the_reference(job, tmp_path, case, options):
    done = job(options, case, tmp_path / "file")
    assert (done.stdout, done.stderr) == (f"passed {case}\n", "")


@needs_model
def test_driver_calls_and_pinned_memory_are_bounded(job, build_dir):
    need((build_dir / "gpu/layout_kernel.ptx").exists(), "ringrun was built without nvcc")
    assert job("-np 2", "costs").stdout == "passed costs\n"


@needs_model
def test_datatypes_need_no_kernel(job):
    assert job("-np 1", "local", CUDA_MODEL_WITHOUT="kernels").stdout == "passed local\n"


@pytest.mark.parametrize("how, words", [
    pytest.param("fault", ["on GPU ", "CUDA_ERROR_ILLEGAL_ADDRESS"], marks=needs_model),
    ("held", ["MPI_Send (its own earlier work on GPU "]),
    ("mixed", ["joins memory on a GPU with memory elsewhere", "MPI_ERR_BUFFER"]),
])
def test_the_verdict_names_the_rank(job, how, words):
    errors = job("-np 2 --stall-timeout 3", "wrong", how, status=1).stderr
    assert all(word in errors for word in ["ringrun: error: rank 1 ", *words]), errors


def test_verbose_shows_the_path(job):
    assert "go through pinned host memory" in job("-np 2 --verbose", "streams").stderr


def test_support_is_that_of_the_host(job, run, program):
    assert job("-np 1", "query").stdout == "1 1\n"
    load = "import ctypes; ctypes.CDLL('libcuda.so.1')"
    has_driver = run(sys.executable, "-c", load, status=None).returncode == 0
    assert run(program("mpi_gpu"), "query").stdout == f"1 {int(has_driver)}\n"
