"""An installed tree, and a repository of the sources."""
import shutil

import pytest

from support.jobs import output_of
from support.needs import SOURCE_DIR

PRODUCT = ["CMakeLists.txt", "LICENSE", "base", "bindings", "collectives", "examples", "gpu",
           "launcher", "objectstore", "runtime", "scripts", "tcpbench", "transport"]


@pytest.fixture(scope="session")
def prefix(build_dir, tmp_path_factory):
    """Moved after its installation, to a path with a space in it."""
    folder = tmp_path_factory.mktemp("package")
    output_of("cmake", "--install", build_dir, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved tree")


@pytest.fixture
def repository(tmp_path):
    """Of the working tree, which may have changes or be no checkout at all."""
    folder = tmp_path / "repository"
    folder.mkdir()
    for source in (SOURCE_DIR / name for name in PRODUCT):
        (shutil.copytree if source.is_dir() else shutil.copy)(source, folder / source.name)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost",
           "-c", "commit.gpgsign=false"]
    output_of(*git, "init", "--initial-branch", "main")
    output_of(*git, "add", ".")
    output_of(*git, "commit", "--message", "Everything")
    return folder
