"""From a network that nobody has described to its quickest schedule, on two racks of namespace
hosts. scripts/benchmarks/fabric has more networks, and the speeds."""
import json
import shutil

import pytest

from support.cluster import Cluster
from support.jobs import output_of
from support.needs import need_root
from support.racks import wire_racks
from tcpbench.ends import at_once, strict_json

TABLE = "/run/tmp/table.json"  # only the first host has it
ALL_GATHER = ["--collective", "allgather", "--json"]


def examine_racks(ringrun, folder):
    """No pair fills this uplink."""
    with Cluster(6) as cluster:
        racks = wire_racks(cluster, [(3, 6), (3, 6)], host_mbit=6, seed=1)
        cluster.start_daemons(ringrun)
        done = cluster.launch([ringrun, "doctor"], ["--json", "-t", 0.2, "--save-topology",
                                                    folder / "topology.json"], slots=2)
        return done, [sorted(host.name for host in rack) for rack in racks]


def examine_shallow_queues(ringrun, _):
    with Cluster(3) as cluster:
        for host in cluster:
            # Its streams overflow this queue, while the others' have room.
            host.shape("20mbit", "16kb", "1ms" if host.name == "h2" else "500ms")
        cluster.start_daemons(ringrun)
        return cluster.launch([ringrun, "doctor"], ["--json", "-t", 0.3])


def tune_racks(ringrun, folder):
    """A ring sends three blocks through the uplink each way, where two will do."""
    with Cluster(4) as cluster:
        left, right = wire_racks(cluster, [(2, 10), (2, 10)], host_mbit=40, latency="100ms")
        cluster.start_daemons(ringrun)
        hosts = left + right
        tuned = cluster.launch([ringrun, "tune"], [
            "--synthesize", *ALL_GATHER, "--sizes", "128K", "-o", TABLE], hosts=hosts)
        assert tuned.returncode == 0, tuned.stderr
        shutil.copy(cluster[0].path(TABLE), folder / "table.json")

        def bench(order):
            return cluster.launch([ringrun, "bench"], [
                *ALL_GATHER, "--sizes", "64,128K", "--iterations", 1, "--warmup", 0,
                "--tuning", TABLE], hosts=order)
        return tuned, bench(hosts), bench([left[0], right[0], left[1], right[1]])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fabric")


@pytest.fixture(scope="module")
def outcomes(ringrun, folder):
    need_root()
    return at_once(lambda scenario: scenario(ringrun, folder),
                   [examine_racks, examine_shallow_queues, tune_racks])


def test_doctor_groups_the_hosts_behind_an_uplink(outcomes):
    done, racks = outcomes[examine_racks].result()
    report = strict_json(done.stdout)
    assert sorted(map(sorted, report["groups"])) == sorted(racks)
    assert done.returncode == 0, report["findings"]
    assert sum("oversubscribed uplink" in each["message"] for each in report["findings"]) == 1


def test_synth_reads_the_saved_topology(outcomes, ringrun, folder):
    outcomes[examine_racks].result()
    made = json.loads(output_of(ringrun, "synth", "--topology", folder / "topology.json",
                                "--collective", "bcast", "--size", "3M", "--json"))
    assert made["ranks"] == 12
    assert made["lower_bound_us"] == pytest.approx((3 << 20) * 8 / 6, rel=0.3)


def test_no_cable_is_blamed_for_a_queue_that_doctor_overflows(outcomes):
    findings = strict_json(outcomes[examine_shallow_queues].result().stdout)["findings"]
    assert not [each for each in findings if each["severity"] == "fault"]


def algorithms_of(done):
    assert done.returncode == 0, done.stderr
    return [row["algorithm"] for row in json.loads(done.stdout)["results"]]


def test_tune_keeps_a_schedule_that_spares_the_uplink(outcomes, folder):
    (point,) = json.loads(outcomes[tune_racks].result()[0].stdout)["results"]
    assert point["algorithm"] == "schedule" and point["predicted_us"] > 0, point
    (schedule,) = json.loads((folder / "table.json").read_text())["schedules"]
    assert schedule["placement"] == ["h1", "h2", "h3", "h4"]


def test_it_runs_for_its_sizes_on_hosts_that_lack_the_table(outcomes):
    done = outcomes[tune_racks].result()[1]
    assert [name == "schedule" for name in algorithms_of(done)] == [False, True]
    assert "warning" not in done.stderr


def test_another_placement_does_without_it_and_is_told_once(outcomes):
    done = outcomes[tune_racks].result()[2]
    assert "schedule" not in algorithms_of(done)
    assert done.stderr.count("warning") == 1 and "rank 1 on 'h2' and not on 'h3'" in done.stderr
