"""Debian's kernel, which has rdma_rxe, and an initramfs for it. Nothing is installed."""
import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

BOOT_MODULES = ["virtio_pci", "9pnet_virtio", "9p", "overlay", "virtio_net", "veth",
                "crc32_generic", "rdma_rxe", "ib_uverbs"]
# A tenth of the package. The guest loads from it on demand: netem and nftables, for example.
KEPT_MODULES = ["arch", "crypto", "fs/9p", "fs/fscache", "fs/netfs", "fs/overlayfs", "lib", "net",
                "drivers/infiniband/core", "drivers/infiniband/sw/rxe", "drivers/virtio",
                "drivers/net/net_failover", "drivers/net/veth", "drivers/net/virtio_net"]


class VmError(Exception):
    """The VM cannot be made, or does not boot or answer."""


def find_tool(name: str) -> str:
    path = shutil.which(name, path=os.environ.get("PATH", "") + ":/usr/sbin:/sbin")
    if path is None:
        raise VmError(f"{name} is not installed; run scripts/install-deps --test")
    return path


def run_tool(name: str, *arguments: object, cwd: Path | None = None, stdin: bytes = b"") -> bytes:
    result = subprocess.run([find_tool(name), *map(str, arguments)], cwd=cwd, input=stdin,
                            capture_output=True, env={**os.environ, "LC_ALL": "C"})
    if result.returncode != 0:
        raise VmError(f"{name} failed: {result.stderr.decode(errors='replace').strip()}")
    return result.stdout


def download_package(folder: Path, apt_options: list[str]) -> Path:
    depends = run_tool("apt-cache", *apt_options, "depends", "linux-image-amd64").decode()
    match = re.search(r"Depends: (linux-image-\S+)", depends)
    if match is None:
        raise VmError("apt knows no linux-image-amd64; the VM needs Debian on x86-64")
    run_tool("apt-get", *apt_options, "download", match[1], cwd=folder)
    return next(folder.glob("*.deb"))


def fetch_kernel(folder: Path) -> None:
    try:
        package = download_package(folder, [])
    except VmError:
        # The system's lists are missing or stale. Private ones need no privilege.
        (folder / "lists" / "partial").mkdir(parents=True)
        options = ["-o", f"Dir::State::Lists={folder / 'lists'}", "-o", f"Dir::Cache={folder}"]
        run_tool("apt-get", *options, "update")
        package = download_package(folder, options)

    root = folder / "root"
    root.mkdir()
    wanted = ["./boot/vmlinuz-*", "*/modules.*", *(f"*/kernel/{part}*" for part in KEPT_MODULES)]
    with subprocess.Popen([find_tool("dpkg-deb"), "--fsys-tarfile", package],
                          stdout=subprocess.PIPE) as unpacker:
        status = subprocess.call(["tar", "-xC", root, "--wildcards", *wanted],
                                 stdin=unpacker.stdout)
    if status != 0 or unpacker.returncode != 0:
        raise VmError(f"cannot unpack {package.name}")
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    run_tool("depmod", "-b", root, Kernel(root).version)


class Kernel:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.image = next(root.glob("boot/vmlinuz-*"))
        self.version = self.image.name.removeprefix("vmlinuz-")
        self.modules = root / "lib" / "modules"

    @staticmethod
    def cached() -> "Kernel":
        """Downloads it the first time."""
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ringrun"
        cache.mkdir(parents=True, exist_ok=True)
        root = cache / "vm-kernel"
        with open(cache / "vm-kernel.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not root.exists():
                with tempfile.TemporaryDirectory(dir=cache) as scratch:
                    fetch_kernel(Path(scratch))
                    Path(scratch, "root").rename(root)
        return Kernel(root.resolve())

    def write_initramfs(self, archive: Path) -> None:
        plan = run_tool("modprobe", "-d", self.root, "-S", self.version, "--show-depends", "-a",
                        *BOOT_MODULES).decode()
        in_order = dict.fromkeys(re.findall(r"^insmod (.*\.ko\S*)", plan, re.MULTILINE))
        with tempfile.TemporaryDirectory() as scratch:
            tree = Path(scratch)
            shutil.copy(find_tool("busybox"), tree / "busybox")
            shutil.copy(Path(__file__).with_name("init"), tree / "init")
            (tree / "init").chmod(0o755)
            for place, module in enumerate(in_order):
                shutil.copy(module, tree / f"module-{place:02}-{Path(module).name}")
            names = "\n".join(sorted(entry.name for entry in tree.iterdir()))
            archive.write_bytes(run_tool("cpio", "-o", "-H", "newc", cwd=tree,
                                         stdin=names.encode()))
