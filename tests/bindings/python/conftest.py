"""PyTorch with the package as pip installs it. A build folder compiles the backend once."""
import functools
import os
import shutil

import pytest

from support.needs import SOURCE_DIR
from support.ports import reserved_port


@pytest.fixture(scope="session")
def python(peer):
    return os.environ.get("RINGRUN_TEST_PYTHON") or peer("pytorch") / "bin/python"


@pytest.fixture(scope="session")
def site_dir(run, python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    shutil.copytree(SOURCE_DIR / "bindings/python", folder / "source")  # pip builds in place
    run(python, "-m", "pip", "install", "--no-index", "--no-build-isolation",
        "--disable-pip-version-check", "--target", folder / "site", folder / "source")
    return folder / "site"


@pytest.fixture(scope="session")
def torch_variables(site_dir, build_dir):
    return {"PYTHONPATH": str(site_dir), "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo",
            "PATH": f"{build_dir}/bin:{os.environ['PATH']}",
            "RINGRUN_TORCH_CACHE": str(build_dir / "torch-backend"),
            "CXX": f"{os.environ.get('CXX', 'c++')} -Wall -Wextra -Werror"}


@pytest.fixture(scope="session")
def run_torch(run, torch_variables):
    return functools.partial(run, **torch_variables)


@pytest.fixture
def torchrun(python):
    with reserved_port() as port:
        yield [python, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1",
               "--master-port", port, "--nproc-per-node"]
