"""What scripts/compare measures, and the lead over the best peer that ringrun aims for."""
from dataclasses import dataclass

K = 1024
M = 1024 * K

TO_4M = (8, 64, 256, K, 4 * K, 16 * K, 64 * K, 128 * K, 512 * K, M, 4 * M)
TO_64M = (*TO_4M, 16 * M, 64 * M)
FROM_128K = TO_64M[TO_64M.index(128 * K):]
SPARSE = (16, 256, 4 * K, 32 * K, 256 * K, 2 * M, 8 * M)
BETWEEN = (24, 56, 200, 1400, 6000, 23_000, 90_000, 370_000, 1_500_000, 6_000_000)
COLLECTIVES = ("allreduce", "reduce_scatter", "allgather", "bcast", "alltoall")
MOST_TIMES_THE_FLOOR = 1.5
HEADLINE = ["allreduce", "floor", "others-bcast", "hosts", "launch"]


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    test: str  # of the program, or "launch"
    sizes: tuple[int, ...]
    ranks: int = 2
    transport: str = "shm"  # or tcp, or hosts: TCP between two, and shared memory within each
    buffers: str = "plain"  # or collbench's alloc and read
    targets: tuple[float, float] | None = None  # for the geometric mean, and for the worst size
    program: str = "collbench"  # or mpibench
    repeats: int = 1  # launches in each round


CASES = [
    Case("allreduce", "all-reduce", "allreduce", TO_64M, targets=(2, 1.2)),
    Case("floor", "all-reduce against bare loops", "allreduce", (8,), repeats=9),
    Case("alloc", "all-reduce in MPI_Alloc_mem buffers", "allreduce", FROM_128K, buffers="alloc",
         targets=(3, 2)),
    *(Case(f"crowded-{ranks}", "all-reduce", "allreduce", SPARSE, ranks, targets=(1.5, 1))
      for ranks in (4, 8)),
    Case("tcp", "all-reduce", "allreduce", (*TO_4M, 16 * M), transport="tcp", targets=(1.25, 0.95)),
    *(Case(f"others-{test}", test, test, SPARSE,
           targets=(1.7, 1) if test == "bcast" else (1.4, 0.9)) for test in COLLECTIVES[1:]),
    *(Case(f"hosts-{test}", test, test, SPARSE, 4, "hosts", targets=(1.8, 1))
      for test in COLLECTIVES),
    *(Case(f"{test}-{transport}", title, test, SPARSE[:-1], transport=transport, targets=(1.1, 0.9))
      for test, title in (("pingpong", "ping-pong"), ("stream", "streaming"))
      for transport in ("shm", "tcp")),
    *(Case(f"launch-{ranks}", "launch to exit with one all-reduce", "launch", (8,), ranks,
           targets=(10, 10)) for ranks in (4, 64)),
    Case("read", "all-reduce and reading the result", "allreduce", (*TO_4M, 16 * M),
         buffers="read"),
    Case("read-alloc", "all-reduce in MPI_Alloc_mem buffers and reading the result", "allreduce",
         FROM_128K[:-1], buffers="alloc,read"),
    Case("between", "all-reduce between the powers of two", "allreduce", BETWEEN, targets=(1, 1)),
    *(Case(f"odd-{ranks}", "all-reduce", "allreduce", BETWEEN[::2], ranks, targets=(1, 1))
      for ranks in (3, 7)),
    *(Case(f"mpi-{test}", title, test, sizes, program="mpibench") for test, title, sizes in (
        ("put", "put and flush", (8,)),
        ("get", "get and flush", (8,)),
        ("fetch_and_op", "fetch-and-add and flush", (8,)),
        ("halo", "exchange of a cube's six faces", (2 * K, 128 * K)),
        ("vector", "ping-pong of every other number", (K, M)),
        ("neighbor", "all-to-all among neighbors", (64, 64 * K)),
        ("persistent", "persistent all-reduce", (8, 64 * K)),
        ("write_all", "collective write of interleaved blocks", (64 * K, 4 * M)))),
]


def select_cases(names: list[str]) -> list[Case]:
    """A name is a case's own, or else the part before its dash, or "headline". None means all."""
    chosen: list[Case] = []
    for name in (part for name in names for part in (HEADLINE if name == "headline" else [name])):
        matches = [case for case in CASES if case.name == name] or [
            case for case in CASES if case.name.startswith(f"{name}-")]
        if not matches:
            raise ValueError(f"there is no case '{name}'; see --list")
        chosen += [case for case in matches if case not in chosen]
    return chosen or CASES
