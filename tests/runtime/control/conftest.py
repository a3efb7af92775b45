import re
import subprocess

import pytest

from support.cluster import wait_until


class RunningJob:
    """A job whose output can be read while it runs."""

    def __init__(self, folder, words, popen=subprocess.Popen):
        self._out, self._err = folder / "stdout", folder / "stderr"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = popen([str(word) for word in words], stdin=subprocess.DEVNULL,
                                 stdout=out, stderr=err)

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def await_text(self, text):
        wait_until(lambda: text in self.stdout + self.stderr or self.process.poll() is not None,
                   repr(text), 90)
        assert text in self.stdout + self.stderr, self.stdout + self.stderr

    def culprit_pid(self):
        self.await_text(": pid ")
        pid = int(re.search(r": pid (\d+)", self.stdout)[1])
        assert pid > 1
        return pid

    def wait(self):
        self.returncode = self.process.wait(90)
        return self


@pytest.fixture(scope="session")
def faulty_rank(program):
    return program("faulty_rank")


@pytest.fixture(scope="session")
def puzzling_rank(program):
    return program("puzzling_rank")


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    jobs = []

    def start_job(*words, **options):
        jobs.append(RunningJob(tmp_path_factory.mktemp("job"), words, **options))
        return jobs[-1]

    yield start_job
    for job in jobs:
        job.process.terminate()
    for job in jobs:
        job.wait()
