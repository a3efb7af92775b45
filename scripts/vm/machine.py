"""Boots guests under QEMU and runs commands in them.

A guest sees the host's files, and its own changes stay in its memory. Only the exchange folder,
and one more on request, are written through to the host. It has no network but the wires to the
other guest. A command is a folder there, holding its script, its output and its status.
"""
import contextlib
import ctypes
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from .image import Kernel, VmError, find_tool

BOOT_SECONDS = 300
PR_SET_PDEATHSIG = 1
WIRES = 3  # eth1 and eth2 are left down, for tests of several rails
# Emulated string instructions copy a byte at a time, and a fifth level slows each page walk.
CPU = "max,erms=off,la57=off"
# A kernel that distrusts the TSC reads the time from an emulated device, which is slow.
KERNEL_OPTIONS = ("console=ttyS0 quiet panic=-1 mitigations=off no_timer_check init_on_alloc=0 "
                  "tsc=reliable")

Argument = str | int | os.PathLike[str]


class Process:
    """A command in a guest. Its output can be read while it runs."""

    def __init__(self, guest: "Guest", arguments: list[str], folder: Path) -> None:
        self.guest = guest
        self.args = arguments
        self.folder = folder

    def stdout(self) -> str:
        return (self.folder / "stdout").read_bytes().decode(errors="replace")

    def stderr(self) -> str:
        return (self.folder / "stderr").read_bytes().decode(errors="replace")

    def _number(self, name: str) -> int | None:
        text = (self.folder / name).read_text()
        return int(text) if text.endswith("\n") else None

    def poll(self) -> int | None:
        """The exit status as a shell gives it: 128 + a signal's number."""
        return self._number("status")

    @property
    def pid(self) -> int:
        self.guest.wait_for(lambda: self._number("pid") is not None, BOOT_SECONDS)
        return int((self.folder / "pid").read_text())

    def send_signal(self, number: int, group: bool = False) -> None:
        if self.poll() is None:
            target = -self.pid if group else self.pid
            self.guest.start(["/busybox", "kill", f"-{int(number)}", target]).wait()

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL, group=True)

    def wait(self, timeout: float = 300) -> subprocess.CompletedProcess[str]:
        self.guest.wait_for(lambda: self.poll() is not None, timeout)
        status = self.poll()
        if status is None:
            raise subprocess.TimeoutExpired(self.args, timeout, self.stdout(), self.stderr())
        return subprocess.CompletedProcess(self.args, status, self.stdout(), self.stderr())


def share_options(tag: str, folder: Path, extra: str = "") -> list[str]:
    path = str(folder).replace(",", ",,")
    return ["-virtfs",
            f"local,path={path},mount_tag={tag},security_model=none,multidevs=remap{extra}"]


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))


class Guest:
    def __init__(self, number: int, exchange: Path, kernel: Kernel, options: list[str]) -> None:
        self.name = f"vm{number}"
        self.address = f"10.77.0.{number}"
        self.exchange = exchange
        self.environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
        self._jobs = exchange / ".vm" / str(number)
        self._jobs.mkdir()
        self._started = 0
        with open(self._jobs / "console", "ab") as console:
            # Emulation, since KVM can be present and still hang inside another virtual machine.
            self._qemu = subprocess.Popen(
                [find_tool("qemu-system-x86_64"), "-nodefaults", "-display", "none", "-no-reboot",
                 "-accel", "tcg,thread=multi", "-cpu", CPU, "-m", "3G",
                 "-kernel", kernel.image, "-initrd", "initramfs",
                 "-append", f"{KERNEL_OPTIONS} guest_number={number}",
                 "-chardev", f"file,id=console,append=on,path={number}/console",
                 "-serial", "chardev:console", "-serial", "stdio",
                 *share_options("host", Path("/"), ",readonly=on"),
                 *share_options("exchange", exchange), *options],
                cwd=exchange / ".vm", stdin=subprocess.PIPE, stdout=console, stderr=console,
                start_new_session=True, preexec_fn=die_with_parent)

    def console(self) -> str:
        return (self._jobs / "console").read_text(errors="replace")

    def wait_for(self, condition: Callable[[], bool], timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while not condition():
            if self._qemu.poll() is not None:
                raise VmError(f"{self.name} has stopped:\n{self.console()[-4000:]}")
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

    def wait_for_file(self, path: Path) -> None:
        if not self.wait_for(path.exists, BOOT_SECONDS):
            raise VmError(f"{self.name} did not boot in {BOOT_SECONDS} s:\n{self.console()}")

    def wait_until_ready(self) -> None:
        self.wait_for_file(self._jobs / "ready")

    def start(self, command: str | Sequence[Argument], env: Mapping[str, str] | None = None,
              cwd: Path | None = None, stdin: bytes = b"") -> Process:
        """Starts a list of arguments, or a line for the shell, as root."""
        arguments = ["sh", "-c", command] if isinstance(command, str) else list(map(str, command))
        variables = [f"{name}={value}"
                     for name, value in {**self.environment, **(env or {})}.items()]
        self._started += 1
        folder = self._jobs / str(self._started)
        folder.mkdir()
        for name in ("stdout", "stderr", "pid", "status"):
            (folder / name).touch()
        (folder / "stdin").write_bytes(stdin)
        # A shell's background jobs ignore SIGINT and SIGQUIT, and would hand that on.
        line = shlex.join(["/usr/bin/env", "-i", "--default-signal", "-C", str(cwd or "/tmp"),
                           *variables, *arguments])
        (folder / "run").write_bytes(os.fsencode(f"echo $$ >pid\nexec {line}\n"))
        assert self._qemu.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # wait() then says why
            os.write(self._qemu.stdin.fileno(), f"{self._started}\n".encode())
        return Process(self, arguments, folder)

    def stop(self) -> None:
        self._qemu.kill()
        self._qemu.communicate()


def wire_options(number: int) -> list[str]:
    options = []
    for wire in range(WIRES):
        options += ["-netdev", f"stream,id=wire{wire},server={'on' if number == 1 else 'off'},"
                               f"addr.type=unix,addr.path=wire{wire}",
                    "-device", f"virtio-net-pci,netdev=wire{wire},host_mtu=9000,romfile=,"
                               f"mac=52:54:00:77:0{wire}:0{number}"]
    return options


@contextlib.contextmanager
def boot(count: int, writable: Path | None = None) -> Iterator[list[Guest]]:
    """One guest, or two that are joined by a wire. Each has the RDMA device rxe0 on eth0."""
    kernel = Kernel.cached()
    with contextlib.ExitStack() as stack:
        exchange = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rxe-vm-")))
        exchange = exchange.resolve()
        control = exchange / ".vm"
        control.mkdir()
        kernel.write_initramfs(control / "initramfs")
        for name, path in (("path", exchange), ("modules", kernel.modules), ("writable", writable)):
            (control / name).write_bytes(os.fsencode(path or ""))

        guests = []
        for number in range(1, count + 1):
            # Two CPUs in all. More than the host can run would spin on each other's locks.
            options = ["-smp", "1", *wire_options(number)] if count > 1 else ["-smp", "2"]
            if writable is not None:
                options += share_options("writable", writable)
            guests.append(Guest(number, exchange, kernel, options))
            stack.callback(guests[-1].stop)
            if count > 1:
                guests[0].wait_for_file(control / f"wire{WIRES - 1}")
        for guest in guests:
            guest.wait_until_ready()
        yield guests
