import os

import pytest

from support import cuda
from support.jobs import run
from support.needs import need


@pytest.fixture
def on_gpu(ringrun, gpu_env):
    """Runs a job whose ranks have a GPU. Keywords are further variables."""
    def run_job(ranks, *words, **variables):
        if cuda.IS_REAL and any(name.startswith("CUDA_MODEL") for name in variables):
            pytest.skip("it needs the model of the driver")
        return run(ringrun, "-np", ranks, *words, env=os.environ | gpu_env | variables)
    return run_job


@pytest.fixture
def scenario(on_gpu, program):
    """Runs one of device_scenarios.cpp."""
    def run_scenario(name, ranks, *options, **variables):
        return on_gpu(ranks, *options, program("device_scenarios"), name, **variables)
    return run_scenario


@pytest.fixture
def kernel_ptx(build_dir):
    """For a test that needs the kernels."""
    path = build_dir / "collectives/reduction/device_kernels.ptx"
    need(path.exists(), "ringrun was built without nvcc")
    return path.read_text()
