"""ringrun and its peers: how each builds a benchmark, and launches it with its best settings."""
import functools
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence

import hosts
from cases import COLLECTIVES, Case

HERE = Path(__file__).resolve().parent
SOURCE_DIR = HERE.parents[1]
CORES = len(os.sched_getaffinity(0))
PEER_KEYS = ["openmpi4", "openmpi5", "openmpi5-ucc", "openmpi5-han", "mpich5"]
RUN_LIMIT_SECONDS = 600


class RunFailed(Exception):
    pass


def output_of(words: Sequence[str], with_errors: bool = False) -> str:
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        try:
            printed, errors = process.communicate(timeout=RUN_LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            process.terminate()  # unlike SIGKILL, this lets a launcher end its ranks
            printed, errors = "", f"it did not end within {RUN_LIMIT_SECONDS} s"
    if process.returncode != 0:
        raise RunFailed(f"{' '.join(words)} failed:\n{(printed + errors)[-2000:]}")
    return printed + errors if with_errors else printed


@dataclass(frozen=True)
class Evidence:
    """How Open MPI shows that a component runs a collective."""
    setting: str  # turns the log on
    before_name: str  # the words of the log before the collective's name


@dataclass(frozen=True, eq=False)
class Library:
    key: str
    name: str
    compiler: list[str]
    # The words that start a program, given the number of ranks and the transport.
    launcher: Callable[[int, str], list[str]]
    runs: Callable[[Case], bool] = lambda case: True
    evidence: Evidence | None = None

    @functools.cache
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
        path = ["-H", hosts.host_list(ranks)] if transport == "hosts" else [
            "--transport", transport]
        return [str(build_dir / "bin/ringrun"), "-np", str(ranks), *path, *options]
    return Library("ringrun", "ringrun", [str(build_dir / "bin/ringcc")], launcher)


def floor() -> Library:
    return Library("floor", "bare loops", ["cc", "-march=native"], lambda ranks, transport: [],
                   lambda case: case.name == "floor" and case.ranks == 2 <= CORES)


def placement_binds(ranks: int, transport: str) -> bool:
    """Each namespace host would bind its ranks to the same CPUs."""
    return ranks <= CORES and transport != "hosts"


def ucx_settings(transport: str) -> list[str]:
    return {"shm": ["UCX_TLS=sm,self"], "tcp": ["UCX_TLS=tcp,self", "UCX_NET_DEVICES=lo"],
            "hosts": ["UCX_TLS=sm,tcp,self", f"UCX_NET_DEVICES={hosts.DEVICE}"]}[transport]


def open_mpi(key: str, compiler: str, mpirun: str) -> Library:
    version = output_of([mpirun, "--version"]).splitlines()[0].split()[-1]
    shared_memory = "vader" if version.startswith("4.") else "sm"
    component = key.partition("-")[2]
    # Between hosts han is the default of Open MPI 5, so the plain peer turns it off.
    choice = {"": {"coll": "^han"}, "han": {"coll_han_priority": "100"},
              "ucc": {"coll_ucc_enable": "1", "coll_ucc_priority": "100"}}[component]

    def launcher(ranks: int, transport: str) -> list[str]:
        device = hosts.DEVICE if transport == "hosts" else "lo"
        paths = {"shm": shared_memory, "tcp": "tcp", "hosts": f"{shared_memory},tcp"}[transport]
        settings = {"pml": "ob1", "btl": f"self,{paths}", "btl_tcp_if_include": device,
                    "oob_tcp_if_include": device, "mpi_yield_when_idle": str(int(ranks > CORES)),
                    **choice}
        words = ["--bind-to", "hwthread" if placement_binds(ranks, transport) else "none",
                 "--use-hwthread-cpus"]
        if transport == "hosts":
            words += ["--host", hosts.host_list(ranks)]
        if component == "ucc":
            words += [word for setting in ucx_settings(transport) for word in ("-x", setting)]
        return ["env", *(f"OMPI_MCA_{name}={value}" for name, value in settings.items()), mpirun,
                "--allow-run-as-root", "--oversubscribe", *words, "-np", str(ranks)]

    def runs(case: Case) -> bool:
        if component == "han":  # it declines one host, and has no other collectives
            return case.transport == "hosts" and case.test in ("allreduce", "allgather", "bcast")
        if component == "ucc":
            return case.test in COLLECTIVES and case.name != "floor"
        return case.name != "floor" and not (version.startswith("4.") and case.test == "persistent")

    evidence = {"ucc": Evidence("OMPI_MCA_coll_ucc_verbose=3", "running ucc "),
                "han": Evidence("OMPI_MCA_coll_base_verbose=10", "coll:han:get_algorithm ")}
    return Library(key, f"Open MPI {version} {component}".rstrip(), ["env", "OMPI_CC=cc", compiler],
                   launcher, runs, evidence.get(component))


def mpich(key: str, prefix: Path) -> Library:
    version = output_of([str(prefix / "bin/mpichversion"), "--version"]).split()[-1]

    def launcher(ranks: int, transport: str) -> list[str]:
        settings = ucx_settings(transport) + ["MPIR_CVAR_NOLOCAL=1"] * (transport == "tcp")
        path = ["-iface", "lo"] if transport != "hosts" else [
            "-iface", hosts.DEVICE, "-hosts", hosts.host_list(ranks)]
        return ["env", *settings, str(prefix / "bin/mpiexec"), *path, "-bind-to",
                "hwthread" if placement_binds(ranks, transport) else "none", "-np", str(ranks)]

    def runs(case: Case) -> bool:
        """It never yields, so it is hopeless with more ranks than cores."""
        return case.name != "floor" and (case.test == "launch" or case.ranks <= CORES)

    compiler = ["env", "MPICH_CC=cc", str(prefix / "bin/mpicc"), f"-Wl,-rpath,{prefix}/lib"]
    return Library(key, f"MPICH {version}", compiler, launcher, runs)


def package_of(key: str) -> str:
    return key.partition("-")[0]


def find_peer(key: str) -> Library | None:
    """Debian's Open MPI, or what scripts/install-peers has installed."""
    if key == "openmpi4":
        compiler, mpirun = shutil.which("mpicc.openmpi"), shutil.which("mpirun.openmpi")
        if not compiler or not mpirun:
            return None
        # The compiler's wrapper comes without the headers, which are in another package.
        folders = output_of([compiler, "--showme:incdirs"]).split()
        has_headers = any(Path(folder, "mpi.h").exists() for folder in folders)
        return open_mpi(key, compiler, mpirun) if has_headers else None
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    prefix = cache / "ringrun" / package_of(key)
    if not (prefix / ".installed").exists():
        return None
    if key == "mpich5":
        return mpich(key, prefix)
    return open_mpi(key, str(prefix / "bin/mpicc"), str(prefix / "bin/mpirun"))


def how_to_install(key: str) -> str:
    if key == "openmpi4":
        return "apt-get install openmpi-bin libopenmpi-dev"
    return f"scripts/install-peers {package_of(key)}"
