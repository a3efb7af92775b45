"""Ranks land on the hosts and CPUs that a job script or a batch system names."""
import json
import os
import re
import socket

import pytest

from support.needs import need


def hosts_of_ranks(job):
    """From a dry run, as in "aab"."""
    hosts = {}
    for host, ranks in re.findall(r"^(\S+): ranks? ([\d,-]+) \(", job.passes().output, re.M):
        for ends in (item.split("-") for item in ranks.split(",")):
            hosts.update(dict.fromkeys(range(int(ends[0]), int(ends[-1]) + 1), host))
    return "".join(hosts[rank] for rank in range(len(hosts)))


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name, text in {
        "two": "a slots=2\nb slots=2\n",
        "mixed": "a\nb:2\na\nb\n",
        "limited": "a slots=1 max_slots=2\n",
        "nodes": "a\na\nb\nb\n",
        "pe": "a 1 all.q@a UNDEFINED\nb 2 all.q@b <NULL>\na 1 long.q@a 0,1\n",
        "ranks": "rank 1=a slot=0\n# first\nrank 0 = b slot=0:0-1\r\nrank 2=+n0\n",
    }.items():
        (tmp_path / name).write_text(text)


@pytest.mark.parametrize("line, wanted", [
    ("-H a,a,b", "aab"),
    ("--host a:2 --host b", "aab"),
    ("-hosts a,b -ppn 2", "aabb"),
    ("-hostlist a,b -perhost 2 -n 3", "aab"),
    ("-f two", "aabb"),
    ("-f two -genv I_MPI_PERHOST 1", "ab"),
    ("-machinefile=two -N 1", "ab"),
    ("--hostfile two --pernode", "ab"),
    ("--hostfile two --map-by ppr:3:node", "aaabbb"),
    ("--hostfile two --map-by ppr:2:node --rank-by node", "abab"),
    ("--hostfile two --map-by node", "abab"),
    ("--hostfile two --map-by node:PE=2 --rank-by slot -np 3", "aab"),
    ("--hostfile two --mca rmaps_base_mapping_policy node", "abab"),
    ("--hostfile two -rr -c 3", "aba"),
    ("--hostfile two -H b", "bb"),
    ("--hostfile two -H b:1,a", "baa"),
    ("-f mixed", "abbab"),
    ("-f mixed -n 7", "abbabab"),
    ("-f mixed --map-by seq", "abab"),
    ("-H localhost,b --nolocal", "b"),
    ("-f two --rankfile ranks", "baa"),
    ("-H c --map-by rankfile:file=ranks", "bac"),
    ("-rf ranks -np 2", "ba"),
    ("-f two -n 1 x : -n 2", "aab"),
    ("-f two -n 1 x :", "aabb"),
    ("-f two x :", "aa"),
    ("-f two -n 1 -host b x : -n 2", "baa"),
    ("-n 1 -host a,b x : -n 1 -host a,b", "ab"),
    ("-n 1 -host c x : -hostfile two", "caabb"),
])
def test_flags_place_the_ranks(mpiexec, line, wanted):
    assert hosts_of_ranks(mpiexec(f"--dry-run {line} true")) == wanted


@pytest.mark.parametrize("variables, wanted", [
    ({"PBS_NODEFILE": "nodes"}, "aabb"),
    ({"LSB_MCPU_HOSTS": "b 1 a 2 b 1 "}, "baab"),
    ({"LSB_DJOB_HOSTFILE": "nodes"}, "aabb"),
    ({"PE_HOSTFILE": "pe"}, "abba"),
    ({"HYDRA_HOST_FILE": "mixed", "PBS_NODEFILE": "nodes"}, "abbab"),
    ({"I_MPI_HYDRA_HOST_FILE": "two"}, "aabb"),
])
def test_an_allocation_gives_the_hosts_unless_a_flag_does(mpiexec, variables, wanted):
    assert hosts_of_ranks(mpiexec("--dry-run true", "ringrun", env=variables)) == wanted
    assert hosts_of_ranks(mpiexec("--dry-run --hosts c true", "ringrun", env=variables)) == "c"


def test_an_allocation_of_this_host_needs_no_ssh(mpiexec):
    job = mpiexec("--dry-run true", env={"LSB_MCPU_HOSTS": f"{socket.gethostname()}.example 3"})
    assert "ranks 0-2 (this host)" in job.passes().output


def test_a_broken_allocation_is_named(mpiexec):
    job = mpiexec("--dry-run true", env={"PE_HOSTFILE": "nodes"})
    assert "PE_HOSTFILE: nodes:1: 'a' has no count of slots" in job.ends_with(2).verdict


@pytest.mark.parametrize("line, has_notice", [
    ("-np 5000", False), ("-np 5 -H a,b", False), ("-np 5 -f two --oversubscribe", False),
    ("-np 5 -f two --map-by :OVERSUBSCRIBE", False), ("-np 5 -f two", True), ("-np 5 -N 2", True)])
def test_only_slots_that_were_given_get_a_notice(mpiexec, line, has_notice):
    errors = mpiexec(f"--dry-run {line} true").passes().errors
    assert "5 ranks are more than the" in errors if has_notice else errors == ""


@pytest.mark.parametrize("line, cause", [
    ("-np 5 -f two --nooversubscribe", "more than the 4 slots"),
    ("-f limited -n 2 x : -n 1 -host a", "max_slots of 2"),
    ("-f two -rf ranks -np 4", "ranks: rank 3 has no line"),
    ("-rf two", "two:1: cannot read 'a slots=2'"),
    ("--nolocal", "leaves no host"),
    ("-ppn 2 --map-by ppr:3:node", "keep one"),
    ("--map-by ppr:2", "ppr:N:PART"),
    ("--map-by slot:PE=0", "PE"),
    ("--map-by slot:sideways", "no modifier 'sideways'"),
    ("--bind-to user:0,1", "--rankfile"),
])
def test_a_placement_that_cannot_be_is_refused(mpiexec, line, cause):
    assert cause in mpiexec(f"--dry-run {line} true").ends_with(2).verdict


TWO_CORES = "package:1 core:2 pu:1"
TWO_SOCKETS = "package:2 core:1 pu:1"
TWO_THREADS = "package:1 core:1 pu:2"


@pytest.mark.parametrize("topology, line, wanted, warning", [
    (TWO_CORES, "--cores-per-rank 2", [[0, 1]], ""),
    (TWO_CORES, "--map-by slot:PE=1", [[0], [1]], ""),
    (TWO_CORES, "-n 2 --map-by slot:PE=2", [[0, 1]] * 2, "too few cores"),
    (TWO_CORES, "-n 1 -bind-to core:2", [[0, 1]], ""),
    (TWO_CORES, "-n 2 --map-by core", [[0], [1]], ""),
    (TWO_CORES, "-n 2 --map-by core --bind-to none", [[0, 1]] * 2, ""),
    (TWO_CORES, "-n 2 --map-by socket --bind-to core:overload-allowed", [[0], [1]], ""),
    (TWO_CORES, "-n 2 --cpu-set 1", [[1], [1]], ""),
    (TWO_CORES, "-rf cores", [[1], [0, 1]], ""),
    (TWO_CORES, "-n 1 --cpu-set 7", [[0, 1]], "lacks cores that --cpu-set names"),
    (TWO_SOCKETS, "-n 4 --map-by socket", [[0], [1], [0], [1]], ""),
    (TWO_SOCKETS, "-n 4 --map-by socket --rank-by core", [[0], [0], [1], [1]], ""),
    (TWO_SOCKETS, "--map-by ppr:2:package", [[0], [0], [1], [1]], ""),
    (TWO_SOCKETS, "-rf cores", [[1], [0]], ""),
    (TWO_THREADS, "-n 2 --bind-to hwthread", [[0], [1]], ""),
    (TWO_THREADS, "--map-by slot:PE=1", [[0, 1]], ""),
    (TWO_THREADS, "--map-by slot:PE=1 --use-hwthread-cpus", [[0], [1]], ""),
])
def test_flags_bind_the_ranks(mpiexec, tmp_path, topology, line, wanted, warning):
    need({0, 1} <= os.sched_getaffinity(0), "CPUs 0 and 1 are not both allowed")
    (tmp_path / "cores").write_text("rank 0=localhost slot=1\nrank 1=localhost slot=0:*\n")
    script = "import os; print([int(os.environ['RANK']), sorted(os.sched_getaffinity(0) & {0, 1})])"
    job = mpiexec(f'{line} python3 -Sc "{script}"',
                  env={"HWLOC_SYNTHETIC": topology, "HWLOC_THISSYSTEM": "1"}).passes()
    assert [json.loads(text)[1] for text in job.lines] == wanted
    assert warning in job.errors and bool(warning) == bool(job.errors)


# Even CPUs are in one NUMA node and odd ones in the other, so that each has a CPU that is real.
TWO_NODES = "package:2 [numa] l3:2 core:2 pu:1(indexes=0,2,4,6,1,3,5,7)"
TWO_CACHES = "package:1 [numa] l3:2 core:2 pu:1(indexes=0,2,1,3)"
SHARED_MEMORY_NODE = "package:1 [numa] l3:2 [numa] core:2 pu:1(indexes=0,2,1,3)"
EVEN, ODD = "CPUs 0,2,4,6", "CPUs 1,3,5,7"


@pytest.mark.parametrize("topology, line, wanted", [
    (TWO_NODES, "-n 2", [(None, "")] * 2),
    (TWO_NODES, "-n 2 --bind numa", [(EVEN, "0,-1"), (ODD, "1,-1")]),
    (TWO_NODES, "-n 4 --bind numa", [(EVEN, "0,-1")] * 2 + [(ODD, "1,-1")] * 2),
    (TWO_CACHES, "-n 2 --bind l3cache", [("CPUs 0,2", "0,0"), ("CPUs 1,3", "0,1")]),
    (SHARED_MEMORY_NODE, "-n 2 --bind l3cache", [("CPUs 0,2", "0,0"), ("CPUs 1,3", "1,1")]),
])
def test_bound_ranks_learn_where_they_sit(mpiexec, topology, line, wanted):
    need({0, 1} <= os.sched_getaffinity(0), "CPUs 0 and 1 are not both allowed")
    job = mpiexec(f"{line} --report-bindings sh -c 'echo $RANK:$RINGRUN_LOCALITY'",
                  env={"HWLOC_SYNTHETIC": topology, "RINGRUN_LOCALITY": "7,7"}).passes()
    bound = dict(re.findall(r"rank (\d+) .* is bound to (.*)", job.errors))
    told = dict(text.split(":") for text in job.lines)
    assert [(bound.get(rank), told[rank]) for rank in sorted(told)] == wanted


def test_bindings_are_reported(mpiexec):
    job = mpiexec("-n 1 --bind-to hwthread --report-bindings grep Cpus_allowed_list "
                  "/proc/self/status").passes()
    assert f") is bound to CPU {job.output.split()[1]}\n" in job.errors
