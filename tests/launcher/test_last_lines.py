"""A line that a rank has printed is shown however the rank ends, and output is otherwise as in
any pipe."""
import gzip
import shutil
import subprocess

import pytest

from support.needs import need_program

PYTHON = "import os; print('last words 2'); os.kill(os.getpid(), 9)"


@pytest.fixture(autouse=True)
def plain_python(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@pytest.fixture
def printing_rank(program):
    return program("printing_rank")


@pytest.fixture(params=["stdio", "iostream", "python"])
def dying_rank(request, printing_rank):
    return ["python3", "-Sc", PYTHON] if request.param == "python" else [printing_rank,
                                                                         request.param]


def test_a_killed_rank_loses_no_line(site, dying_rank):
    job = site.start(2, "sh", "-c", '[ $RANK = 0 ] || { "$@"; exit; }', "sh", *dying_rank)
    assert job.ends_with(137).output == "last words 2\n"


def test_buffering_can_be_left_to_the_program(local, dying_rank):
    assert local.start(1, "--buffer-output", *dying_rank).ends_with(137).output == ""


def test_a_scripts_own_pipes_are_left_alone(local, printing_rank):
    assert local.shell(1, f"{printing_rank} stdio | wc -c").passes().output == "0\n"


def test_blocks_are_not_written_line_by_line(local, printing_rank):
    job = local.start(1, printing_rank, "bulk").passes()
    assert job.raw_output == b"1234567\n" * (2 << 20)
    assert int(job.errors) <= 3 * 256


def test_a_program_that_refuses_terminals_writes_its_binary_data(local, tmp_path):
    (tmp_path / "data").write_bytes(bytes(range(256)))
    job = local.start(1, "gzip", "-c", tmp_path / "data").passes()
    assert gzip.decompress(job.raw_output) == bytes(range(256))


def test_the_users_own_preload_comes_first(local):
    job = local.start(1, "-x", "LD_PRELOAD=libm.so.6", "printenv", "LD_PRELOAD")
    assert job.passes().output.startswith("libm.so.6:/")


def test_a_program_with_address_sanitizer_still_runs(local, tmp_path):
    subprocess.run([need_program("gcc"), "-fsanitize=address", "-xc", "-", "-o", tmp_path / "app"],
                   input=b"int main(void) { return 0; }", check=True)
    assert local.start(1, tmp_path / "app").passes().errors == ""
    local.start(1, "env", "ASAN_OPTIONS=detect_leaks=0", tmp_path / "app").passes()


def test_a_tree_at_any_path_keeps_lines_and_half_a_tree_says_so(local, build_dir, tmp_path,
                                                                printing_rank):
    prefix = tmp_path / "a b:c"
    (prefix / "bin").mkdir(parents=True)
    command = [shutil.copy(local.ringrun, prefix / "bin"), "-np", "1", printing_rank, "stdio"]
    assert "install the whole of ringrun" in local.start_command(command).ends_with(137).errors
    shutil.copytree(build_dir / "lib/ringrun", prefix / "lib/ringrun")
    job = local.start_command(command).ends_with(137)
    assert job.output == "last words 2\n" and job.errors.startswith("ringrun: error: ")


def test_a_rank_under_another_launcher_loses_no_line(local, program):
    # PMI alone, as other launchers give it.
    job = local.start(2, "--buffer-output", "env", "-u", "RINGRUN_TICKET", "-u", "RINGRUN_SIZE",
                      program("killed_rank"))
    assert job.wait() != 0 and job.lines == ["after", "after", "before", "before"]
