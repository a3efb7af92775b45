"""Running ringrun in the background, and watching a job's processes from outside."""
import contextlib
import os
import re
import resource
import secrets
import signal
import subprocess
import tempfile
from pathlib import Path

from .cluster import FOREIGN_PREFIXES, wait_until

MARKED_LIMIT = 10  # RLIMIT_LOCKS, which Linux keeps and does not enforce


def proc_file(pid, name):
    """A file of /proc/PID, or nothing if the process has ended."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def status_field(pid, field):
    found = re.search(rf"^{field}:\s*(\S+)", proc_file(pid, "status"), re.MULTILINE)
    return found[1] if found else ""


def sockets_of(pid):
    links = []
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            links.append(os.readlink(entry))
    return [link for link in links if link.startswith("socket:")]


class ThisMachine:
    """What a Cluster and its first host offer, for jobs that need no root."""

    def __init__(self, temporary_folder):
        # A variable would not do: /proc shows no environment while a process is in exec.
        self._mark = (2**62 + secrets.randbits(60), resource.RLIM_INFINITY)
        self.temporary_folder = Path(temporary_folder)

    def popen(self, words, env=None, **options):
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(FOREIGN_PREFIXES)}
        env = {**inherited, "TMPDIR": str(self.temporary_folder), **(env or {})}
        return subprocess.Popen(
            words, env=env, preexec_fn=lambda: resource.setrlimit(MARKED_LIMIT, self._mark),
            **{"stdin": subprocess.DEVNULL, **options})

    def _is_marked(self, pid):
        try:
            return resource.prlimit(pid, MARKED_LIMIT) == self._mark
        except (ProcessLookupError, PermissionError):
            return False

    def processes(self):
        """The live ones that popen() started, and their descendants, which inherit its mark."""
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        return [pid for pid in pids
                if self._is_marked(pid) and status_field(pid, "State") not in ("", "Z", "X")]


class Job:
    """A launcher that was just started. Its output goes to files, unless `options` differ."""

    def __init__(self, site, words, options):
        self.site = site
        self._files = {name: tempfile.NamedTemporaryFile() for name in ("stdout", "stderr")}
        self.process = site.first_host.popen(words, **{**self._files, "text": False, **options})
        self.pid = self.process.pid

    @property
    def raw_output(self):
        return Path(self._files["stdout"].name).read_bytes()

    @property
    def output(self):
        return self.raw_output.decode(errors="replace")

    @property
    def lines(self):
        return sorted(self.output.splitlines())

    @property
    def errors(self):
        return Path(self._files["stderr"].name).read_bytes().decode(errors="replace")

    @property
    def verdict(self):
        """From after "ringrun: error: " to ringrun's next message. There must be exactly one."""
        _, *verdicts = re.split(r"^ringrun: error: ", self.errors, flags=re.MULTILINE)
        assert len(verdicts) == 1, self.errors
        return verdicts[0].split("\nringrun: ")[0].rstrip("\n")

    def wait_for(self, word, count=1):
        """Waits until the ranks have printed `word` this often."""
        wait_until(lambda: self.output.count(word) >= count or self.process.poll() is not None,
                   repr(word))
        assert self.output.count(word) >= count, self.errors
        return self

    def wait(self, seconds=120):
        return self.process.wait(seconds)

    def ends_with(self, exit_status):
        assert self.wait() == exit_status, self.errors
        return self

    def passes(self):
        return self.ends_with(0)

    def close(self):
        self.process.kill()
        self.process.wait()
        for stream in (self.process.stdin, self.process.stdout, self.process.stderr,
                       *self._files.values()):
            if stream:
                stream.close()


class Site:
    """Where jobs run: a Cluster with sshd or standing daemons, or ThisMachine."""

    def __init__(self, ringrun, place):
        self.ringrun = ringrun
        self.place = place
        self.is_local = isinstance(place, ThisMachine)
        self.first_host = place if self.is_local else place[0]
        self._jobs = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def command(self, ranks):
        """ringrun with the options that spread `ranks` evenly."""
        if self.is_local:
            return [self.ringrun, "-np", str(ranks), "--ppn", str(ranks)]
        slots = -(-ranks // len(self.place))
        return [self.ringrun, "-np", str(ranks), *self.place.launch_options(slots)]

    def start_command(self, words, **options):
        self._jobs.append(Job(self, words, options))
        return self._jobs[-1]

    def start(self, ranks, *arguments, **options):
        return self.start_command([*self.command(ranks), *arguments], **options)

    def shell(self, ranks, script, *launch_options, **options):
        return self.start(ranks, *launch_options, "sh", "-c", script, **options)

    def processes(self, name=None, host=None):
        """By the name that `ps` shows, such as ringrun-daemon."""
        pids = (self.place if host is None or self.is_local else self.place[host]).processes()
        return [pid for pid in pids if name in (None, proc_file(pid, "comm").strip())]

    def wait_for_process(self, name, host=None):
        return wait_until(lambda: self.processes(name, host), name)[0]

    def send(self, pid, number):
        """Signals a process if it is one of this site's, and says whether it did."""
        try:
            handle = os.pidfd_open(pid)
        except ProcessLookupError:
            return False
        try:
            is_ours = pid in self.processes()
            if is_ours:
                signal.pidfd_send_signal(handle, number)
            return is_ours
        except ProcessLookupError:
            return False
        finally:
            os.close(handle)

    def assert_nothing_left(self, seconds=30):
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: not self.processes(), "the job's processes to end", seconds)
        assert [proc_file(pid, "cmdline") for pid in self.processes()] == []
        files = (list(self.place.temporary_folder.iterdir()) if self.is_local
                 else [file for host in self.place for file in host.files_left()])
        assert files == []

    def close(self):
        for job in self._jobs:
            job.close()
        for pid in self.processes():
            self.send(pid, signal.SIGKILL)


def run(*words, **options):
    options = {"stdin": subprocess.DEVNULL, "timeout": 300, **options}
    return subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)


def output_of(*words, **options):
    """The standard output of a command that must succeed."""
    done = run(*words, **options)
    assert done.returncode == 0, f"{' '.join(done.args)}\n{done.stdout[-3000:]}{done.stderr}"
    return done.stdout
