"""The verbs transport by itself, on a device."""
import subprocess

from support.needs import SOURCE_DIR, need_program


def test_links_pass_the_conformance_suite_and_outlive_fork(rdma_host, program):
    assert "All tests passed" in rdma_host.check([program("verbs_device_test")], timeout=600)


def test_a_receiver_that_pauses_for_ten_windows_leaves_the_rnr_counters_flat(vm, program):
    before = vm.counters()
    output = vm.check([program("verbs_device_test"), "[conformance]", "--durations=yes",
                       "-c", "a receiver that pauses holds the sender back, and loses nothing"])
    after = vm.counters()
    assert output.count("a receiver that pauses") == 3
    assert after["rdma_recvs"] - before["rdma_recvs"] >= 3 * 10 * 16
    for name in ["rcvd_rnr_err", "send_rnr_err"]:
        assert after[name] == before[name]


def test_rxe_vm_runs_a_command_as_typed_and_keeps_its_files(tmp_path):
    need_program("qemu-system-x86_64")
    line = 'ibv_devices >devices; printf "<%s>" "$@" "$GIVEN"; echo late >&2; exit 3'
    rxe_vm = SOURCE_DIR / "scripts" / "rxe-vm"
    done = subprocess.run(
        ["env", "GIVEN=a\nb", rxe_vm, "sh", "-c", line, "sh", "", "$x *"],
        cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout, done.stderr) == (3, "<><$x *><a\nb>", "late\n")
    assert "rxe0" in (tmp_path / "devices").read_text()
