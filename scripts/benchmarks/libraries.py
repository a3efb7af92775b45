"""ringrun and its peers: how each builds a benchmark, and launches it with its best settings."""
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence

HERE = Path(__file__).resolve().parent
SOURCE_DIR = HERE.parents[1]
CORES = len(os.sched_getaffinity(0))
PEER_KEYS = ["openmpi4", "openmpi5", "mpich5"]
RUN_LIMIT_SECONDS = 600


class RunFailed(Exception):
    pass


def output_of(words: Sequence[str]) -> str:
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        try:
            printed, errors = process.communicate(timeout=RUN_LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            process.terminate()  # unlike SIGKILL, this lets a launcher end its ranks
            printed, errors = "", f"it did not end within {RUN_LIMIT_SECONDS} s"
    if process.returncode != 0:
        raise RunFailed(f"{' '.join(words)} failed:\n{(printed + errors)[-2000:]}")
    return printed


@dataclass(frozen=True)
class Library:
    key: str
    name: str
    compiler: list[str]
    # The words that start a program, given the number of ranks and the transport.
    launcher: Callable[[int, str], list[str]]
    yields: bool = True  # if not, it is hopeless with more ranks than cores
    lacks: tuple[str, ...] = ()  # tests that it cannot run

    def build(self, folder: Path, name: str) -> str:
        program = folder / f"{name}-{self.key}"
        source = HERE / f"{name}.c"
        # A peer's program is kept, while ringrun's headers may have changed.
        if self.key == "ringrun" or not program.exists() or (
                program.stat().st_mtime < source.stat().st_mtime):
            output_of([*self.compiler, "-O3", str(source), "-o", str(program)])
        return str(program)


def ringrun(build_dir: Path, options: Sequence[str] = ()) -> Library:
    def launcher(ranks: int, transport: str) -> list[str]:
        return [str(build_dir / "bin/ringrun"), "-np", str(ranks), "--transport", transport,
                *options]
    return Library("ringrun", "ringrun", [str(build_dir / "bin/ringcc")], launcher)


def open_mpi(key: str, compiler: str, mpirun: str) -> Library:
    version = output_of([mpirun, "--version"]).splitlines()[0].split()[-1]
    shared_memory = "vader" if version.startswith("4.") else "sm"

    def launcher(ranks: int, transport: str) -> list[str]:
        settings = {"pml": "ob1", "btl": f"self,{shared_memory if transport == 'shm' else 'tcp'}",
                    "btl_tcp_if_include": "lo", "oob_tcp_if_include": "lo",
                    "mpi_yield_when_idle": str(int(ranks > CORES))}
        placement = ["--bind-to", "none" if ranks > CORES else "hwthread", "--use-hwthread-cpus"]
        return ["env", *(f"OMPI_MCA_{name}={value}" for name, value in settings.items()), mpirun,
                "--allow-run-as-root", "--oversubscribe", *placement, "-np", str(ranks)]
    return Library(key, f"Open MPI {version}", ["env", "OMPI_CC=cc", compiler], launcher,
                   lacks=("persistent",) if version.startswith("4.") else ())


def mpich(key: str, prefix: Path) -> Library:
    version = output_of([str(prefix / "bin/mpichversion"), "--version"]).split()[-1]

    def launcher(ranks: int, transport: str) -> list[str]:
        settings = ["UCX_TLS=sm,self"] if transport == "shm" else [
            "UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo", "MPIR_CVAR_NOLOCAL=1"]
        return ["env", *settings, str(prefix / "bin/mpiexec"), "-iface", "lo",
                "-bind-to", "none" if ranks > CORES else "hwthread", "-np", str(ranks)]
    compiler = ["env", "MPICH_CC=cc", str(prefix / "bin/mpicc"), f"-Wl,-rpath,{prefix}/lib"]
    return Library(key, f"MPICH {version}", compiler, launcher, yields=False)


def find_peer(key: str) -> Library | None:
    """Debian's Open MPI, or what scripts/install-peers has installed."""
    if key == "openmpi4":
        compiler, mpirun = shutil.which("mpicc.openmpi"), shutil.which("mpirun.openmpi")
        return open_mpi(key, compiler, mpirun) if compiler and mpirun else None
    prefix = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ringrun" / key
    if not (prefix / ".installed").exists():
        return None
    if key == "mpich5":
        return mpich(key, prefix)
    return open_mpi(key, str(prefix / "bin/mpicc"), str(prefix / "bin/mpirun"))


def how_to_install(key: str) -> str:
    if key == "openmpi4":
        return "apt-get install openmpi-bin libopenmpi-dev"
    return f"scripts/install-peers {key}"
