"""Every call gives what the scalar reference gives: see check/main.cpp."""
import re
import zlib

import pytest

from support.cluster import Cluster
from support.jobs import output_of, run
from support.needs import need_root

TRANSPORTS = ["shm", "tcp"]
ALGORITHMS = {
    "ring": "allreduce,reduce_scatter,allgather,bcast,reduce,scan,exscan",
    "scatter_gather": "bcast",
    "recursive_doubling": "allreduce,scan,exscan,barrier",
    "halving_doubling": "allreduce",
    "tree": "allreduce,bcast,reduce",
    "bruck": "allgather,alltoall",
    "pairwise": "allgather,alltoall,reduce_scatter",
    "linear": "gather,scatter",
    "ordered": "allreduce,reduce_scatter,reduce,scan,exscan",
    "hierarchical": "allreduce",
    "hierarchical_doubling": "allreduce",
    "one_shot": "allreduce,reduce_scatter,allgather,bcast,reduce,gather,scatter,alltoall,scan",
    "sliced": "allreduce,reduce",
    "direct": "allreduce,reduce_scatter,allgather,bcast",
}


@pytest.fixture
def check(ringrun, program, request):
    """Runs the checker with a seed of the test's own."""
    def run_check(options, cases, *arguments, prefix=()):
        seed = zlib.crc32(request.node.name.encode())
        printed = output_of(*prefix, ringrun, *options, program("collectives_check"), seed, cases,
                            *arguments)
        assert int(re.fullmatch(r"(\d+) cases passed on \d+ ranks\n", printed)[1]) >= max(cases, 1)
    return run_check


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("ranks", range(1, 10))
def test_random_calls(check, ranks, transport):
    check(["-np", ranks, "--transport", transport], 200)


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("ranks", range(1, 10))
def test_each_threshold_and_its_neighbours(check, ranks, transport):
    only = [] if ranks in (2, 3) else ["--only", "allreduce"]
    check(["-np", ranks, "--transport", transport], 0, "--sweep", *only)


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_the_long_tiles_of_two_ranks(check, transport):
    check(["-np", 2, "--transport", transport, "--algorithm", "ring"], 20, "4M", "--sweep",
          "--only", ALGORITHMS["ring"])


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("protocol", ["eager", "rendezvous"])
@pytest.mark.parametrize("ranks", [2, 5])
def test_protocols(check, ranks, protocol, transport):
    check(["-np", ranks, "--transport", transport, "--protocol", protocol], 150)


def test_every_algorithm_is_listed_here(ringrun, program):
    refusal = run(ringrun, "-np", 1, "--algorithm", "none", program("all_reduce")).stderr
    assert set(re.search(r"give one of (.*)", refusal)[1].split(", ")) == set(ALGORITHMS)


@pytest.mark.parametrize("ranks, transport", [(2, "shm"), (7, "shm"), (4, "tcp")])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_algorithms(check, algorithm, ranks, transport):
    check(["-np", ranks, "--transport", transport, "--algorithm", algorithm], 60,
          "--only", ALGORITHMS[algorithm])


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("ranks", [3, 8])
def test_reproducible_results_are_those_of_rank_order(check, ranks, transport):
    check(["-np", ranks, "--transport", transport, "--reproducible"], 120,
          "--only", "allreduce,reduce,reduce_scatter,scan,exscan")


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_with_a_progress_thread(check, transport):
    check(["-np", 3, "--transport", transport], 200, "--progress-thread")


def test_without_a_launcher(program):
    assert output_of(program("collectives_check"), 1, 100) == "100 cases passed on 1 ranks\n"


@pytest.fixture(scope="module")
def cluster(ringrun):
    need_root()
    with Cluster(3) as hosts:
        yield hosts.start_daemons(ringrun)


@pytest.mark.parametrize("slots, options", [
    (1, []),
    (2, []),
    (3, ["-np", 7]),
    (2, ["-np", 5, "--map-by", "host"]),
    (2, ["--reproducible"]),
    (3, ["-np", 8, "--algorithm", "hierarchical"]),
    (2, ["-np", 5, "--algorithm", "hierarchical_doubling"]),
], ids=str)
def test_several_hosts(check, cluster, slots, options):
    check([*cluster.launch_options(slots), *options], 150, prefix=cluster[0].command([]))
