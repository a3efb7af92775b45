"""The Python package runs a job outside the checkout, however it was installed."""
import shutil
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest

from support.jobs import output_of
from support.needs import SOURCE_DIR

PROGRAM = SOURCE_DIR / "tests/package/projects/sum.py"
SHIPPED = "lib/python3/dist-packages"


def printed_lines(site, folder, *launcher):
    """With only `folder` on PATH, and no packages but those in `site`."""
    return output_of(*launcher, sys.executable, "-S", "-B", shutil.copy(PROGRAM, folder),
                     cwd=folder, env={"PYTHONPATH": str(site), "PATH": str(folder)}).splitlines()


def metadata(site):
    (package,) = distributions(path=[str(site)])
    return package.name, package.version, [(entry.group, entry.name, entry.value)
                                           for entry in package.entry_points]


def test_the_shipped_package_runs_a_job(prefix, tmp_path):
    assert printed_lines(prefix / SHIPPED, tmp_path, prefix / "bin/ringrun", "-np", 4) == [
        "6", str(prefix / SHIPPED), str(prefix / "lib")]


def test_the_shipped_package_finds_its_own_library_with_no_launcher(prefix, ringrun, tmp_path):
    (tmp_path / "ringrun").symlink_to(ringrun)  # another tree's, on PATH
    assert printed_lines(prefix / SHIPPED, tmp_path) == [
        "0", str(prefix / SHIPPED), str(prefix / "lib")]


@pytest.mark.parametrize("source", ["{path}/bindings/python",
                                    "git+{url}#subdirectory=bindings/python"], ids=["path", "git"])
def test_pip_installs_what_the_tree_ships(prefix, repository, tmp_path, source):
    site = tmp_path / "site"
    output_of(sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation",
              "--no-cache-dir", "--disable-pip-version-check", "--no-compile", "--target", site,
              source.format(path=repository, url=repository.as_uri()))
    shutil.rmtree(repository)
    assert printed_lines(site, tmp_path, prefix / "bin/ringrun", "-np", 4) == [
        "6", str(site), str(prefix / "lib")]

    assert metadata(site) == metadata(prefix / SHIPPED)
    by_pip, shipped = ({path.relative_to(folder) for path in folder.glob("ringrun/**/*")}
                       for folder in (site, prefix / SHIPPED))
    assert shipped ^ by_pip == {Path("ringrun/libringrun.so.link")}
