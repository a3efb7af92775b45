"""Fixtures that all process tests share."""
from pathlib import Path

import pytest

from support import cuda


def pytest_addoption(parser):
    parser.addoption("--build-dir", required=True, type=Path, help="CMake's build folder")


@pytest.fixture(scope="session")
def build_dir(request):
    return request.config.getoption("--build-dir").resolve()


@pytest.fixture(scope="session")
def ringrun(build_dir):
    return str(build_dir / "bin" / "ringrun")


@pytest.fixture(scope="session")
def program(build_dir):
    """Finds a program that was declared with ringrun_add_test_program."""
    return lambda name: str(build_dir / "test-bin" / name)


@pytest.fixture(scope="session")
def gpu_env(build_dir):
    """The variables that give a job a GPU: the model's, unless RINGRUN_TEST_GPU=real."""
    return cuda.environment(build_dir)
