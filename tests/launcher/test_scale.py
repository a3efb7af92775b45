"""Many ranks on many hosts. scripts/benchmarks/scale measures the same job."""


def test_256_ranks_on_16_hosts_start_all_reduce_and_exit(make_site, summing_rank):
    site = make_site("ssh", 16)
    job = site.start(256, summing_rank, "2", "4096")
    assert job.wait(300) == 0, job.errors
    assert job.lines == sorted([f"joined {rank} of 256" for rank in range(256)] +
                               [f"done {rank}" for rank in range(256)])
    site.assert_nothing_left()
