"""The backend as pip installs it, with conda-forge's PyTorch. No script here imports ringrun."""
import functools
import json
import os
import shutil
from pathlib import Path

import pytest

from support.needs import SOURCE_DIR
from support.ports import reserved_port

JOBS_DIR = Path(__file__).parent


@pytest.fixture(scope="module")
def python(peer):
    return peer("pytorch") / "bin/python"


@pytest.fixture(scope="module")
def site_dir(run, python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    shutil.copytree(SOURCE_DIR / "bindings/python", folder / "source")  # pip builds in place
    run(python, "-m", "pip", "install", "--no-index", "--no-build-isolation",
        "--disable-pip-version-check", "--target", folder / "site", folder / "source")
    return folder / "site"


@pytest.fixture
def run_torch(run, site_dir, build_dir):
    return functools.partial(run, PYTHONPATH=site_dir, OMP_NUM_THREADS=1, GLOO_SOCKET_IFNAME="lo",
                             PATH=f"{build_dir}/bin:{os.environ['PATH']}")


@pytest.fixture
def torchrun(python):
    with reserved_port() as port:
        yield [python, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1",
               "--master-port", port, "--nproc-per-node"]


def test_the_package_is_typed_and_has_the_projects_version(run, ringrun, site_dir):
    assert (site_dir / "ringrun/py.typed").exists()
    [metadata] = site_dir.glob("ringrun-*.dist-info")
    assert metadata.stem.removeprefix("ringrun-") in run(ringrun, "--version").stdout.split()


def test_every_call_works_and_the_script_ends_cleanly(run_torch, ringrun, python, tmp_path):
    done = run_torch(ringrun, "-np", 3, python, JOBS_DIR / "torch_collectives.py", tmp_path)
    assert done.stdout == "passed\n" * 3
    assert "Error" not in done.stderr


def test_ddp_and_fsdp2_give_gloos_losses(run_torch, torchrun, tmp_path):
    results = json.loads(run_torch(*torchrun, 2, JOBS_DIR / "torch_training.py", tmp_path).stdout)
    assert results["ringrun"] == results["gloo"]  # a sum of two rounds the same in either order
    for training in results["ringrun"].values():
        assert training["losses"][-1] < training["losses"][0] / 2


def test_a_fault_raises_an_exception_that_names_the_rank(run_torch, torchrun):
    lines = run_torch(*torchrun, 3, JOBS_DIR / "torch_faults.py").stdout.splitlines()
    for fault, ranks, words in [("disagrees", 3, "op max"),
                                ("broadcasts_another_dtype", 3, "type bf16; ranks 0,2 used f16"),
                                ("gathers_another_dtype", 3, "type torch.float8_e5m2"),
                                ("disagrees_during_backward", 3, "barrier"),
                                ("is_late", 3, "barrier"),
                                ("vanishes", 2, "")]:
        errors = [line for line in lines if line.startswith(fault + ": ")]
        assert len(errors) == ranks, lines
        assert all("rank 1 " in error and words in error for error in errors), errors


def test_the_example_learns(run_torch, ringrun, python):
    done = run_torch(ringrun, "-np", 2, python, SOURCE_DIR / "examples/train.py")
    losses = [float(line.split()[-1]) for line in done.stdout.splitlines()]
    assert len(losses) == 5 and losses[-1] < 0.2
