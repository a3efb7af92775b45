"""MPI's one-sided calls over Soft-RoCE."""

VERBS = ["--transport", "verbs"]


def assert_passed(done):
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr


def test_puts_and_gets_reach_a_process_that_is_stopped(rdma_host, ringrun, program):
    assert_passed(rdma_host.run([ringrun, "-np", "2", *VERBS, program("mpi_windows"), "stopped"]))


def test_random_epochs_by_rdma_and_by_messages(rdma_host, ringrun, program):
    assert_passed(
        rdma_host.run([ringrun, "-np", "2", *VERBS, program("mpi_windows"), "random", "7", "1"]))


def test_a_window_that_cannot_be_pinned_is_reached_by_messages(vm, build_dir, ringrun, program):
    done = vm.run([*vm.unprivileged(build_dir, 512 << 10), ringrun, "-np", "2", *VERBS, "--verbose",
                   program("mpi_windows"), "computing"])
    assert_passed(done)
    assert "a window will be reached by messages alone" in done.stderr


def test_a_target_that_makes_no_call_serves_both_hosts(vms, ringrun, program):
    before = vms[0].counters()
    assert_passed(vms.launch([ringrun], ["-np", "3", program("mpi_windows"), "computing"], slots=2))
    after = vms[0].counters()
    assert after["sent_pkts"] - before["sent_pkts"] >= 4 * 400_000 // 4096
    assert after["rcvd_rnr_err"] == before["rcvd_rnr_err"]
