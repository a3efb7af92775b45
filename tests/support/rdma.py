"""Hosts that have an RDMA device: two Soft-RoCE guests on a wire, or this machine.

    def test_something(vms, ringrun):              # the fixtures are in tests/vm/conftest.py
        server = vms[1].start([ringrun, "store", "serve", ...])
        vms[1].wait_until(lambda: "listening" in server.stderr(), "the server")
        vms[0].check([ringrun, "store", "put", ...], env={"NAME": "value"})
        server.kill()
        done = vms.launch([ringrun], ["-np", "4", "hostname"], slots=2)

A guest sees this machine's files, but may cache them, and what it writes stays in its memory.
Files that both sides use go in `folder`. A command is a list of arguments or a line for the shell.
This file needs no pytest, so benchmark scripts can import it.
"""
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "scripts"))
from vm.machine import boot  # noqa: E402

DAEMON_PORT = 7070
NOBODY = 65534


def has_active_device():
    states = Path("/sys/class/infiniband").glob("*/ports/*/state")
    return Path("/dev/infiniband").is_dir() and any("ACTIVE" in s.read_text() for s in states)


class Host:
    def check(self, command, **options):
        """Runs a command that must succeed, and returns its output."""
        done = self.run(command, **options)
        assert done.returncode == 0, f"{done.args}: {done.returncode}\n{done.stdout}{done.stderr}"
        return done.stdout


class ThisMachine(Host):
    def __init__(self, folder):
        self.folder = folder

    def run(self, command, env=None, cwd=None, timeout=300):
        arguments = ["sh", "-c", command] if isinstance(command, str) else list(map(str, command))
        return subprocess.run(arguments, env={**os.environ, **(env or {})}, cwd=cwd, text=True,
                              timeout=timeout, stdin=subprocess.DEVNULL, capture_output=True)


class Vm(Host):
    """vm1 at 10.77.0.1 or vm2 at 10.77.0.2, with the device rxe0 on eth0."""

    def __init__(self, guest):
        self.guest = guest
        self.name = guest.name
        self.address = guest.address
        self.folder = guest.exchange
        self.start = guest.start  # gives a vm.machine.Process

    def run(self, command, timeout=300, **options):
        process = self.start(command, **options)
        try:
            return process.wait(timeout)
        except subprocess.TimeoutExpired:
            process.kill()
            raise TimeoutError(f"{process.args} took over {timeout} s:\n"
                               f"{process.stdout()}{process.stderr()}") from None

    def wait_until(self, condition, what, seconds=120):
        assert self.guest.wait_for(condition, seconds), f"waited {seconds} s for {what}"

    def counters(self):
        """The device's: sent_pkts, rcvd_rnr_err, retry_exceeded_err and more."""
        lines = self.check("cd /sys/class/infiniband/rxe0/ports/1/hw_counters && grep . *")
        return {name: int(value) for name, value in (line.split(":") for line in lines.split())}

    @contextlib.contextmanager
    def changed(self, change, undo):
        """Runs one shell line now and the other afterwards, since later tests share the guest."""
        self.check(change)
        try:
            yield
        finally:
            self.check(undo)

    def losing(self, percent):
        return self.changed(f"tc qdisc add dev eth0 root netem loss {percent}%",
                            "tc qdisc del dev eth0 root")

    def dropping_roce(self):
        return self.changed("nft 'add table inet roce;"
                            " add chain inet roce in { type filter hook input priority 0; };"
                            " add rule inet roce in udp dport 4791 drop'",
                            "nft delete table inet roce")

    def with_mtu(self, mtu_bytes):
        """Of eth0. The device's is the largest power of two, up to 4096, that fits in it."""
        return self.changed(f"ip link set eth0 mtu {mtu_bytes}", "ip link set eth0 mtu 9000")

    def without_device(self):
        return self.changed("rdma link delete rxe0", "rdma link add rxe0 type rxe netdev eth0")

    def unprivileged(self, build_dir, locked_bytes):
        """Words to put before a command. Root would be exempt from the locked-memory limit."""
        self.check(["chmod", "o+x", build_dir, *build_dir.parents])
        return ["prlimit", f"--memlock={locked_bytes}", "setpriv", f"--reuid={NOBODY}",
                f"--regid={NOBODY}", "--clear-groups"]


class Vms(list):
    def __init__(self, guests):
        super().__init__(map(Vm, guests))
        self.folder = guests[0].exchange
        self._key_file = None

    def launch_options(self, ringrun, slots=1):
        """--hostfile and --key-file for a job that starts on vm1 and also uses vm2."""
        if self._key_file is None:
            key_file = self.folder / "daemon.key"
            self[0].check([ringrun, "daemon", "keygen", key_file])
            daemon = self[1].start([ringrun, "daemon", "--listen", f":{DAEMON_PORT}",
                                    "--key-file", key_file])
            self[1].wait_until(lambda: "listening on" in daemon.stdout() + daemon.stderr(),
                               "the daemon")
            self._key_file = key_file
        hostfile = self.folder / f"hosts-{slots}.json"
        hostfile.write_text(json.dumps({"hosts": [
            {"host": "vm1", "slots": slots},
            {"host": "vm2", "slots": slots, "daemon_port": DAEMON_PORT}]}))
        return ["--hostfile", hostfile, "--key-file", self._key_file]

    def launch(self, mode, arguments=(), slots=1, **options):
        """Runs `mode`, such as [ringrun] or [ringrun, "doctor"], on vm1, for both."""
        return self[0].run([*mode, *self.launch_options(mode[0], slots), *arguments], **options)


@contextlib.contextmanager
def boot_vms(count=2):
    with boot(count) as guests:
        yield Vms(guests)


@contextlib.contextmanager
def this_machine():
    with tempfile.TemporaryDirectory() as folder:
        yield ThisMachine(Path(folder))
