"""What CMake's options do to the build. Nothing is compiled."""
import re

import pytest

from support.jobs import output_of
from support.needs import SOURCE_DIR


@pytest.fixture(scope="module")
def configured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("configured")
    log = output_of("cmake", "-GNinja", "-S", SOURCE_DIR, "-B", folder, "-DBUILD_TESTING=ON",
                    "-DRINGRUN_BUILD_SYNTH=OFF", "-DRINGRUN_BUILD_STORE=OFF",
                    "-DRINGRUN_BUILD_FORTRAN=OFF", "-DCMAKE_INSTALL_RPATH=/opt/a;/opt/b")
    (folder / "log").write_text(log)
    return folder


def test_a_mode_that_is_left_out_needs_none_of_its_libraries(configured):
    looked_for = re.findall(r"^(\w+):", (configured / "CMakeCache.txt").read_text(), re.MULTILINE)
    assert "IBVERBS_LIBRARY" in looked_for
    assert not [name for name in looked_for if re.search("NAUTY|CBC|MICROHTTPD|CURL|ISAL", name)]
    # The linker would take a target that is missing for the name of a library.
    assert "-lringrun" not in output_of("ninja", "-C", configured, "-t", "commands")


def test_without_fortran_only_the_layer_for_mpichs_programs_stays(configured):
    assert "Leaving out ringfort" in (configured / "log").read_text()
    assert not list(configured.glob("**/bin/*fort"))
    commands = output_of("ninja", "-C", configured, "-t", "commands")
    assert "gfortran" not in commands and "libmpifort.so.12" in commands


@pytest.mark.parametrize("file", ["bin/ringrun", "lib/libmpi_abi.so.1",
                                  "libexec/ringrun/ringrun-bench"])
def test_the_users_search_path_follows_the_trees_own(configured, file):
    link = output_of("ninja", "-C", configured, "-t", "commands", "-s", file)
    assert re.search(r"-rpath,\W*ORIGIN\S*:/opt/a:/opt/b", link)
