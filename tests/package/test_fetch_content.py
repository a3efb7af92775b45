"""Another project builds ringrun from a git URL and runs the main job."""
import shutil

from support.jobs import output_of
from support.needs import SOURCE_DIR

PRODUCT = ["CMakeLists.txt", "LICENSE", "bindings", "collectives", "examples", "launcher",
           "objectstore", "runtime", "scripts", "tcpbench", "transport"]


def test_fetch_content(tmp_path):
    # A repository of the working tree, which may have changes or be no checkout at all.
    repository = tmp_path / "ringrun"
    repository.mkdir()
    for source in (SOURCE_DIR / name for name in PRODUCT):
        (shutil.copytree if source.is_dir() else shutil.copy)(source, repository / source.name)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost",
           "-c", "commit.gpgsign=false"]
    output_of(*git, "init", "--initial-branch", "main")
    output_of(*git, "add", ".")
    output_of(*git, "commit", "--message", "Everything")

    # With no optimisation and each target as one unit, this compiles quickest.
    output_of("cmake", "-GNinja", "-S", SOURCE_DIR / "tests/package/projects/fetched",
              "-B", tmp_path / "build", f"-DREPOSITORY={repository.as_uri()}",
              "-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0")
    output_of("cmake", "--build", tmp_path / "build", "--target", "job", timeout=840)
