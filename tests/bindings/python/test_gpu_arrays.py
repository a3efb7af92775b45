"""Python takes arrays on a GPU, in collectives, messages and the store."""
import functools
import sys
from pathlib import Path

import pytest

from support.needs import SOURCE_DIR, need
from support.store import KEYS, Server

JOB = sys.executable, Path(__file__).with_name("gpu_arrays_job.py")


@pytest.fixture
def run_python(run, build_dir, gpu_env):
    return functools.partial(
        run, PYTHONPATH=f"{SOURCE_DIR}/bindings/python:{SOURCE_DIR}/tests", OPENBLAS_NUM_THREADS=1,
        PYTHONDONTWRITEBYTECODE=1, RINGRUN_LIBRARY=build_dir / "lib", **gpu_env)


def test_collectives_and_messages(run_python, ringrun):
    assert run_python(ringrun, "-np", 2, *JOB, "calls").stdout == "passed\n" * 2


def test_the_store(run_python, ringrun, build_dir, tmp_path):
    need((build_dir / "lib/libringrun_store.so").exists(), "the store was not built")
    with Server(ringrun, tmp_path / "root") as server:
        done = run_python(*JOB, "store", server.endpoint, server.root / "data/a", **KEYS)
    assert done.stdout == "passed\n"
