"""Another project builds ringrun from a git URL, with no optional mode, and runs the main job."""
import json

from support.jobs import output_of, run
from support.needs import SOURCE_DIR


def test_fetch_content(repository, tmp_path):
    # With no optimisation and each target as one unit, this compiles quickest.
    output_of("cmake", "-GNinja", "-S", SOURCE_DIR / "tests/package/projects/fetched",
              "-B", tmp_path / "build", f"-DREPOSITORY={repository.as_uri()}",
              "-DRINGRUN_BUILD_SYNTH=OFF", "-DRINGRUN_BUILD_STORE=OFF",
              "-DRINGRUN_BUILD_KERNELS=OFF")
    output_of("cmake", "--build", tmp_path / "build", "--target", "job", timeout=840)

    ringrun = tmp_path / "build/_deps/ringrun-build/bin/ringrun"
    for mode, option in [("synth", "RINGRUN_BUILD_SYNTH"), ("store ls", "RINGRUN_BUILD_STORE")]:
        refused = run(ringrun, *mode.split(), "--json")
        assert refused.returncode == 2
        for text in (refused.stderr, str(json.loads(refused.stdout))):
            assert f"`ringrun {mode}` was not built" in text and f"-D{option}=ON" in text
