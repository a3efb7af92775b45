"""--log-dir."""
import os
import re

import pytest


def test_logs_hold_each_ranks_exact_bytes_from_all_attempts(local, tmp_path):
    logs = tmp_path / "new" / "logs"
    script = ("echo out $RANK; printf 'err %s\\0' $RINGRUN_RESTART_COUNT >&2; echo >>up; "
              "until [ $(wc -l <up) -gt $((2 * RINGRUN_RESTART_COUNT + 1)) ]; do sleep 0.01; done; "
              "[ $RINGRUN_RESTART_COUNT = 1 ]")
    job = local.shell(2, script, "--log-dir", logs, "--max-restarts", "1", "--tag-output",
                      cwd=tmp_path).passes()
    assert job.lines == ["[0] out 0"] * 2 + ["[1] out 1"] * 2
    assert {file.name: file.read_text() for file in logs.iterdir()} == {
        "0.out": "out 0\n" * 2, "0.err": "err 0\0err 1\0",
        "1.out": "out 1\n" * 2, "1.err": "err 0\0err 1\0"}
    local.shell(1, "seq 200000", "--log-dir", logs).passes()
    assert (logs / "0.out").read_text().split() == [str(number + 1) for number in range(200000)]
    assert (logs / "0.err").read_text() == ""


def test_logs_hold_no_descriptors(local, tmp_path):
    job = local.shell(40, "echo up; echo up >&2; exec sleep 999", "--log-dir", tmp_path)
    job.wait_for("up", 40)
    assert len(os.listdir(f"/proc/{job.pid}/fd")) < 40
    job.process.terminate()
    job.ends_with(143)
    assert all((tmp_path / f"{rank}.out").read_text() == "up\n" for rank in range(40))


def test_a_full_disk_is_said_once_and_ends_nothing(local, tmp_path):
    for name in ("0.out", "1.out"):
        (tmp_path / name).symlink_to("/dev/full")
    job = local.shell(3, "seq 100000", "--log-dir", tmp_path).passes()
    assert re.fullmatch(r"ringrun: warning: cannot write .*No space left on device.*\n", job.errors)
    assert len(job.lines) == 300000 and len((tmp_path / "2.out").read_text().split()) == 100000


@pytest.mark.parametrize("option, path", [
    ("--log-dir", "file"), ("--log-dir", "file/logs"), ("--log-dir", "/proc")])
def test_a_path_that_cannot_be_written_is_refused_before_the_start(local, tmp_path, option, path):
    (tmp_path / "file").touch()
    job = local.start(1, option, path, "touch", "started", cwd=tmp_path).ends_with(2)
    assert f"for {option}" in job.verdict and os.listdir(tmp_path) == ["file"]
