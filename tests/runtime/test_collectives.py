"""Every call gives what the scalar reference gives: see check/main.cpp."""
import os
import re
import zlib

import pytest

from support.checker import (ONE_HOST_ALGORITHMS, assert_algorithm_ran, assert_protocol_ran,
                             ways_in)
from support.cluster import Cluster
from support.jobs import output_of, run
from support.needs import need, need_root

TRANSPORTS = ["shm", "tcp"]
ALGORITHMS = {
    "ring": "allreduce,reduce_scatter,allgather,bcast,reduce,scan,exscan",
    "scatter_gather": "bcast",
    "recursive_doubling": "allreduce,scan,exscan,barrier",
    "halving_doubling": "allreduce",
    "tree": "allreduce,bcast,reduce,gather,scatter",
    "bruck": "allgather,alltoall",
    "pairwise": "allgather,alltoall,reduce_scatter",
    "linear": "gather,scatter",
    "relayed": "gather,scatter",
    "sparse": "alltoall,gather,scatter",
    "chain": "allreduce,reduce_scatter,reduce",
    "gathered": "allreduce,reduce_scatter,reduce,scan,exscan",
    "ordered": "allreduce,reduce_scatter,reduce,scan,exscan",
    "hierarchical": "allreduce,reduce_scatter,allgather,bcast,reduce",
    "hierarchical_doubling": "allreduce,reduce_scatter,allgather,barrier",
    "hierarchical_tree": "bcast,reduce,gather,scatter,scan,exscan",
    "hierarchical_grid": "alltoall",
    "one_shot": "allreduce,reduce_scatter,allgather,bcast,reduce,gather,scatter,alltoall,scan,"
                "exscan,barrier",
    "sliced": "allreduce,reduce",
    "direct": "allreduce,reduce_scatter,allgather,bcast",
}
COMPOSED = [name for name in ALGORITHMS if name.startswith("hierarchical")]
BOARD_ALGORITHMS = {*ONE_HOST_ALGORITHMS, *COMPOSED}
REDUCTIONS = "allreduce,reduce,reduce_scatter,scan,exscan"
# The calls that an algorithm may leave to another.
EXCUSES = {
    "ring": "noncommutative",
    "halving_doubling": "noncommutative",
    "tree": "noncommutative,uneven",
    "relayed": "uneven",
    "gathered": "uneven",
    "bruck": "uneven",
    "pairwise": "noncommutative",
    "hierarchical": "noncommutative",
    "hierarchical_doubling": "noncommutative,uneven",
    "hierarchical_tree": "noncommutative,uneven",
    "hierarchical_grid": "uneven",
    "one_shot": "uneven",
    "direct": "uneven,empty",
}


def reductions_of(algorithm):
    return ",".join(name for name in REDUCTIONS.split(",")
                    if name in ALGORITHMS[algorithm].split(","))


@pytest.fixture
def check(ringrun, program, request):
    """Runs the checker with a seed of the test's own, and returns the ways in which calls ran."""
    def run_check(options, cases, *arguments, prefix=()):
        seed = zlib.crc32(request.node.name.encode())
        printed = output_of(*prefix, ringrun, *options, program("collectives_check"), seed, cases,
                            *arguments, "--tell-what-ran")
        passed = re.fullmatch(r"(?:ran .*\n)+(\d+) cases passed on \d+ ranks\n", printed)
        assert int(passed[1]) > cases
        return ways_in(printed)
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
    ways = check(["-np", 2, "--transport", transport, "--algorithm", "ring"], 20, "4M", "--sweep",
                 "--only", ALGORITHMS["ring"])
    assert_algorithm_ran(ways, "ring", ALGORITHMS["ring"], EXCUSES["ring"])


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("protocol", ["eager", "rendezvous"])
@pytest.mark.parametrize("ranks", [2, 5])
def test_protocols(check, ranks, protocol, transport):
    ways = check(["-np", ranks, "--transport", transport, "--protocol", protocol], 150)
    assert_protocol_ran(ways, transport, protocol)


def test_every_algorithm_is_listed_here(ringrun, program):
    refusal = run(ringrun, "-np", 1, "--algorithm", "none", program("all_reduce")).stderr
    assert set(re.search(r"give one of (.*)", refusal)[1].split(", ")) == set(ALGORITHMS)


@pytest.fixture
def check_algorithm(check):
    def run_check(algorithm, collectives, ranks, transport, cases, *arguments):
        memory = ["--library-memory"] if algorithm == "direct" else []
        ways = check(["-np", ranks, "--transport", transport, "--algorithm", algorithm], cases,
                     *arguments, *memory, "--only", collectives)
        assert_algorithm_ran(ways, algorithm, collectives, EXCUSES.get(algorithm, ""))
        assert_protocol_ran(ways, transport, "auto")
    return run_check


@pytest.mark.parametrize("algorithm, ranks, transport", [
    (algorithm, ranks, transport) for algorithm in ALGORITHMS
    for ranks, transport in [(2, "shm"), (7, "shm"),
                             (4, "shm" if algorithm in BOARD_ALGORITHMS else "tcp")]])
def test_algorithms(check_algorithm, algorithm, ranks, transport):
    check_algorithm(algorithm, ALGORITHMS[algorithm], ranks, transport, 60)


@pytest.mark.parametrize("algorithm", ["one_shot", "sliced"])
def test_more_ranks_than_a_board_has_slots(check_algorithm, algorithm):
    check_algorithm(algorithm, ALGORITHMS[algorithm], 17, "shm", 40)


@pytest.mark.parametrize("algorithm", ["hierarchical", "hierarchical_doubling"])
def test_composed_all_reduces_need_no_board(check_algorithm, algorithm):
    check_algorithm(algorithm, "allreduce", 4, "tcp", 40)


@pytest.mark.parametrize("algorithm", COMPOSED)
def test_a_big_host_follows_its_numa_nodes(check, algorithm):
    need({0, 1} <= os.sched_getaffinity(0), "CPUs 0 and 1 are not both allowed")
    # Each node has one CPU that is real.
    cpus = ",".join(map(str, [*range(0, 20, 2), *range(1, 20, 2)]))
    topology = f"HWLOC_SYNTHETIC=package:2 [numa] core:10 pu:1(indexes={cpus})"
    ways = check(["-np", 19, "--bind", "numa", "--algorithm", algorithm], 30, "16K", "--world",
                 "--only", ALGORITHMS[algorithm], prefix=["env", topology])
    assert algorithm in {way.algorithm for way in ways}


@pytest.mark.parametrize("algorithm", filter(reductions_of, ALGORITHMS))
def test_averages_are_the_exact_mean_of_extreme_values(check_algorithm, algorithm):
    collectives = reductions_of(algorithm)
    check_algorithm(algorithm, collectives, 5, "shm", 60 * len(collectives.split(",")), "16K",
                    "--averages")


@pytest.mark.parametrize("transport, collectives, cases, most_bytes", [
    ("tcp", "allreduce,reduce,scan,exscan", 24, "6M"), ("shm", "reduce_scatter", 40, "6M")])
def test_averages_of_several_segments(check_algorithm, transport, collectives, cases, most_bytes):
    check_algorithm("ring", collectives, 3, transport, cases, most_bytes, "--averages", "--long",
                    "--world")


def test_an_average_needs_no_memory_that_grows_with_it(ringrun, program):
    done = run(ringrun, "-np", 3, "--algorithm", "ring", "--verbose", program("scenario"),
               "long_averages")
    assert done.returncode == 0 and "uses ring" in done.stderr, done.stderr


@pytest.mark.parametrize("options, collective, reason", [
    (["--algorithm", "bruck"], "allreduce", "has no form for that collective"),
    (["--algorithm", "sliced", "--transport", "tcp"], "allreduce", "needs ranks that share memory"),
    (["--algorithm", "ring", "--reproducible"], "allreduce", "is not reproducible"),
    (["--algorithm", "tree"], "reduce", "does not keep rank order"),
    (["--algorithm", "bruck"], "alltoall", "needs blocks of one size"),
    (["--algorithm", "direct"], "bcast", "needs every rank's buffers to come from ringrun_alloc"),
    (["--algorithm", "ordered"], "allreduce", None),
], ids=str)
def test_an_algorithm_that_cannot_serve_a_call_is_warned_of_once(ringrun, program, options,
                                                                 collective, reason):
    done = run(ringrun, "-np", 3, *options, program("collectives_check"), 1, 60, "4K", "--world",
               "--only", collective)
    assert done.returncode == 0, done.stderr
    name = {"allreduce": "all_reduce", "alltoall": "all_to_all", "bcast": "broadcast"}
    warnings = re.findall(f"warning: --algorithm {options[1]} cannot serve a call of "
                          f"{name.get(collective, collective)}, since it (.*)", done.stderr)
    assert [text.startswith(reason) for text in warnings] == ([True] if reason else [])


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("ranks", [3, 8])
def test_reproducible_results_are_those_of_rank_order(check, ranks, transport):
    ways = check(["-np", ranks, "--transport", transport, "--reproducible"], 120,
                 "--only", REDUCTIONS)
    assert transport == "shm" or "gathered" in {way.algorithm for way in ways}


@pytest.mark.parametrize("algorithm", ["chain", "gathered", "ordered"])
def test_each_reproducible_algorithm_gives_the_bits_of_rank_order(check, algorithm):
    collectives = ALGORITHMS[algorithm]
    ways = check(["-np", 5, "--transport", "tcp", "--reproducible", "--algorithm", algorithm], 120,
                 "--only", collectives)
    assert_algorithm_ran(ways, algorithm, collectives, EXCUSES.get(algorithm, ""))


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
    (2, ["-np", 3, "--algorithm", "hierarchical"]),
    (2, ["-np", 5, "--algorithm", "hierarchical_doubling"]),
    (3, ["-np", 7, "--map-by", "host", "--algorithm", "hierarchical_tree"]),
    (3, ["-np", 7, "--algorithm", "hierarchical_grid"]),
], ids=str)
def test_several_hosts(check, cluster, slots, options):
    ways = check([*cluster.launch_options(slots), *options], 150, prefix=cluster[0].command([]))
    if "--algorithm" in options:
        assert_algorithm_ran(ways, options[-1], ALGORITHMS[options[-1]], EXCUSES[options[-1]])
    if "--reproducible" in options:
        assert "gathered" in {way.algorithm for way in ways}


def test_big_hosts_in_a_cluster(check, cluster):
    ways = check([*cluster.launch_options(10), "-np", 21], 60, "64K", prefix=cluster[0].command([]))
    assert set(COMPOSED) <= {way.algorithm for way in ways}


@pytest.mark.parametrize("collective", ["broadcast", "scatter", "gather", "reduce", "scan"])
def test_a_sender_runs_ahead_of_a_rank_on_another_host(ringrun, program, cluster, collective):
    output_of(*cluster[0].command([]), ringrun, *cluster.launch_options(2), "-np", 4, "--map-by",
              "host", "--stall-timeout", 20, program("scenario"), "run_ahead_of_a_receive",
              collective)
