"""What a test needs from the machine."""
import os
import shutil
from pathlib import Path

import pytest

SOURCE_DIR = Path(__file__).resolve().parents[2]


def need(condition, reason):
    """Skips the test, saying why. In CI a test that cannot run fails instead."""
    if condition:
        return
    if os.environ.get("CI"):
        pytest.fail(f"cannot run: {reason}")
    pytest.skip(reason)


def need_program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    need(path, f"{name} is not installed; run scripts/install-deps --test")
    return path


def need_root():
    need(os.geteuid() == 0, "network namespaces need root")
