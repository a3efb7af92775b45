"""A synthesized schedule on verbs."""
from support.checker import assert_algorithm_ran, ways_in
from support.jobs import output_of


def test_a_synthesized_all_reduce(rdma_host, ringrun, program):
    topology = rdma_host.folder / "square.json"
    schedule = rdma_host.folder / "square.xml"
    topology.write_text('{"shape": "mesh", "dimensions": [2, 2],'
                        ' "link": {"gigabytes_per_second": 1, "latency_us": 1}}')
    output_of(ringrun, "synth", "--topology", topology, "--collective", "allreduce",
              "--size", "1G", "-o", schedule)
    done = rdma_host.run([ringrun, "-np", "4", "--transport", "verbs", "--schedule", str(schedule),
                          program("collectives_check"), "1", "12", "300000",
                          "--only", "allreduce", "--world", "--tell-what-ran"])
    assert done.returncode == 0, done.stdout + done.stderr
    assert "cases passed" in done.stdout
    assert_algorithm_ran(ways_in(done.stdout), "schedule", "allreduce", excuses="noncommutative")
