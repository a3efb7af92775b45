"""--log-dir and --report."""
import json
import os
import re
import signal

import pytest

RANK_KEYS = ["rank", "host", "seconds", "waited_seconds", "kept_waiting_seconds"]


def read_report(path):
    report = json.loads(path.read_text())
    assert list(report) == ["status", "verdict", "culprit", "restarts", "stragglers", "ranks"]
    assert all(list(row) == RANK_KEYS for row in report["ranks"])
    assert [row["rank"] for row in report["ranks"]] == list(range(len(report["ranks"])))
    return report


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
    ("--log-dir", "file"), ("--log-dir", "file/logs"), ("--log-dir", "/proc"),
    ("--report", "absent/report"), ("--report", "."), ("--report", "/proc/report")])
def test_a_path_that_cannot_be_written_is_refused_before_the_start(local, tmp_path, option, path):
    (tmp_path / "file").touch()
    job = local.start(1, option, path, "touch", "started", cwd=tmp_path).ends_with(2)
    assert f"for {option}" in job.verdict and os.listdir(tmp_path) == ["file"]


def test_a_dry_run_writes_nothing(local, tmp_path):
    local.start(1, "--log-dir", "logs", "--report", "report", "--dry-run", "true",
                cwd=tmp_path).passes()
    assert os.listdir(tmp_path) == []


def test_the_report_says_who_waited_for_whom(local, program, tmp_path):
    local.start(3, "--report", tmp_path / "report", program("chaos_rank"), "5", "500",
                "1").passes()
    report = read_report(tmp_path / "report")
    assert list(report.values())[:4] == [0, None, None, 0] and os.listdir(tmp_path) == ["report"]
    first, slow, last = report["ranks"]
    assert slow["seconds"] >= 2
    assert slow["waited_seconds"] < min(first["waited_seconds"], last["waited_seconds"])
    assert slow["kept_waiting_seconds"] > max(first["kept_waiting_seconds"],
                                              last["kept_waiting_seconds"])


@pytest.mark.parametrize("words, status, culprit, restarts, ranks", [
    (["sh", "-c", "exit $((RANK * 3))"], 3, 1, 0, 2),
    (["--max-restarts", "2", "sh", "-c", "exit $((RANK * 3))"], 3, 1, 2, 2),
    (["no-such-program-\udcff"], 127, None, 0, 2),
    (["--timeout", "0.1", "sleep", "999"], 124, None, 0, 2),
    (["--hostfile", "/absent", "true"], 2, None, 0, 0)])
def test_the_report_holds_the_last_verdict(local, tmp_path, words, status, culprit, restarts,
                                           ranks):
    job = local.start(2, "--report", tmp_path / "report", *words).ends_with(status)
    report = read_report(tmp_path / "report")
    assert job.errors.endswith(f"ringrun: error: {report['verdict']}\n")
    assert (report["status"], report["culprit"], report["restarts"], len(report["ranks"])) == (
        status, culprit, restarts, ranks)


def test_a_signal_leaves_a_report_and_no_earlier_one_shows_meanwhile(local, tmp_path):
    (tmp_path / "report").write_text("earlier")
    (tmp_path / "link").symlink_to("report")
    job = local.shell(2, "echo up; exec sleep 999", "--report", tmp_path / "link").wait_for("up", 2)
    assert os.listdir(tmp_path) == ["link"]
    job.process.send_signal(signal.SIGINT)
    assert job.ends_with(130).verdict == read_report(tmp_path / "report")["verdict"]
    assert (tmp_path / "link").is_symlink()


def test_the_report_can_follow_the_output(local):
    job = local.start(1, "--report", "/dev/stdout", "echo", "line").passes()
    line, report = job.output.split("\n", 1)
    assert line == "line" and json.loads(report)["status"] == 0


def test_a_report_that_cannot_be_written_at_the_end_keeps_the_status(local, tmp_path):
    (tmp_path / "gone").mkdir()
    job = local.start(1, "--report", "gone/report", "rmdir", "gone", cwd=tmp_path).passes()
    assert job.errors.startswith("ringrun: warning: cannot write 'gone/report'")


def test_a_private_report_stays_private(local, tmp_path):
    (tmp_path / "report").touch(mode=0o600)
    local.start(1, "--report", tmp_path / "report", "true").passes()
    assert read_report(tmp_path / "report")["status"] == 0
    assert (tmp_path / "report").stat().st_mode & 0o777 == 0o600


def test_a_report_past_the_file_size_limit_keeps_the_status(local, tmp_path):
    (tmp_path / "out").mkdir()
    job = local.start_command(["sh", "-c", 'ulimit -f 2; exec "$@"', "sh", *local.command(16),
                               "--report", tmp_path / "out/report", "true"]).passes()
    assert "File too large" in job.errors and os.listdir(tmp_path / "out") == []
