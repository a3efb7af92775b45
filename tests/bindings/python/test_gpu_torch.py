"""The backend on GPU tensors: on CUDA's, or else on a device over the model of the driver."""
import json
from pathlib import Path

import pytest

from support.cuda import IS_REAL
from support.needs import need

JOBS_DIR = Path(__file__).parent


@pytest.fixture(scope="module")
def cuda(run, python):
    if not IS_REAL:
        pytest.skip("needs a GPU, and RINGRUN_TEST_GPU=real")
    probe = run(python, "-c", "import torch; assert torch.cuda.is_available()", status=None)
    need(probe.returncode == 0, "needs a PyTorch with CUDA; name its Python in RINGRUN_TEST_PYTHON")


@pytest.mark.skipif(IS_REAL, reason="it is a test on the model")
def test_stream_order_on_the_model(run_torch, ringrun, python, build_dir, gpu_env, tmp_path):
    flags = run_torch(python, "-c", """if True:
        from ringrun import _torch_build
        print(*_torch_build.compiler_flags(), f"-L{_torch_build._TORCH}/lib", sep="\\n")""")
    device = tmp_path / "device.so"
    run_torch("c++", *flags.stdout.splitlines(), "-O0", "-shared", "-o", device,
              JOBS_DIR / "torch_model_device.cpp", "-lc10", "-ltorch_cpu",
              build_dir / "cuda-model/libcuda.so.1")
    done = run_torch(ringrun, "-np", 2, python, JOBS_DIR / "torch_gpu_order.py", device, **gpu_env)
    assert done.stdout == "passed\n" * 2


@pytest.mark.parametrize("ranks", [2, 4])
def test_collectives_and_stream_order(cuda, run_torch, ringrun, python, ranks):
    done = run_torch(ringrun, "-np", ranks, python, JOBS_DIR / "torch_gpu_order.py")
    assert done.stdout == "passed\n" * ranks


@pytest.mark.parametrize("ranks", [2, 4])
def test_ddp_and_fsdp2_give_gloos_losses(cuda, run_torch, torchrun, tmp_path, ranks):
    done = run_torch(*torchrun, ranks, JOBS_DIR / "torch_training.py", tmp_path, "cuda")
    results = json.loads(done.stdout)
    for wrap, training in results["ringrun"].items():
        assert training["losses"][-1] < training["losses"][0] / 2
        for name, values in training.items():
            assert values == pytest.approx(results["gloo"][wrap][name], rel=1e-3, abs=1e-5)
