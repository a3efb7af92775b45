"""Lost data is an error at the ranks concerned, and a stuck file call names its culprit."""
import subprocess

import pytest

from support.needs import need, need_program


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_a_full_disk(run, ringrun, program, tmp_path, transport):
    unshare = [need_program("unshare"), "--map-root-user", "--mount"]
    need(subprocess.run([*unshare, "true"]).returncode == 0, "mount namespaces are not allowed")
    mount = 'mount -t tmpfs -o size=1m tmpfs "$0" && exec "$@"'
    done = run(*unshare, "sh", "-c", mount, tmp_path, ringrun, "-np", 3, "--transport", transport,
               program("mpi_files"), "full_disk", tmp_path)
    assert done.stdout == "passed\n"
    [warning] = done.stderr.splitlines()
    assert warning.startswith("ringrun: warning: rank ")
    assert "cannot write 'full': No space left on device" in warning


@pytest.mark.parametrize("transport", ["shm", "tcp"])
@pytest.mark.parametrize("case", ["size_limit", "late_errors", "unshared_folder"])
def test_errors_reach_the_ranks_concerned(run, ringrun, program, tmp_path, case, transport):
    done = run(ringrun, "-np", 3, "--transport", transport, program("mpi_files"), case, tmp_path)
    assert done.stdout == "passed\n"


@pytest.mark.parametrize("case, words", [
    ("late_rank", [" is late", " in MPI_File_write_all #"]),
    ("stuck_lock_holder", [" in MPI_File_write_at (lock on 'stalled' held by rank 1)"]),
    ("stuck_sync", [" in MPI_File_sync (the file system of 'stalled')"]),
    ("skipped_sync", ["called MPI_File_close #", "MPI_File_sync"]),
])
def test_the_verdict_names_the_call_and_the_culprit(run, ringrun, program, tmp_path, case, words):
    done = run(ringrun, "-np", 3, "--stall-timeout", 3, program("mpi_files"), case, tmp_path,
               status=1)
    [verdict] = [line for line in done.stderr.splitlines() if line.startswith("ringrun: error: ")]
    assert verdict.startswith("ringrun: error: rank 1 "), done.stderr
    assert all(word in verdict for word in words), done.stderr
