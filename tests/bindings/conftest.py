"""Fixtures for running jobs, and for the programs that scripts/install-peers provides."""
import os
import subprocess
from pathlib import Path

import pytest

from support.needs import need


@pytest.fixture(scope="session")
def peer():
    def find(name):
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        prefix = cache / "ringrun" / name
        need((prefix / ".installed").exists(), f"{name} is missing; run scripts/install-peers")
        return prefix

    return find


@pytest.fixture(scope="session")
def run():
    """Runs a command with added variables. Unless `status` is None, it must exit with that."""

    def run_command(*command, status=0, cwd=None, **variables):
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        with subprocess.Popen(
            [str(word) for word in command], env=environment, cwd=cwd, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        ) as process:
            try:
                output, errors = process.communicate(timeout=400)
            except subprocess.TimeoutExpired:
                process.terminate()  # a launcher ends its ranks on this signal
                pytest.fail(f"{command} did not end:\n{process.communicate()}")
        assert status in (None, process.returncode), f"{command}:\n{output}\n{errors}"
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    return run_command
