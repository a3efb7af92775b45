"""Two more Soft-RoCE links between the guests, which carry nothing but payload, and are cut.

RINGRUN_TEST_CUTS says how often, and RINGRUN_TEST_SEED when and where.
"""
import contextlib
import json
import os
import random
import time

import pytest

RAILS = [1, 2]
QUICK = ["--rdma-timeout", "0.5"]
# Linux 6.1 panics if a queue pair is destroyed while a driver still counts a packet as that pair's.
# virtio does so for as long as its link is down, unless it was bound with napi_tx off.
REBIND = ("cd /sys/bus/virtio/drivers/virtio_net && echo 0 >module/parameters/napi_tx &&"
          " for link in eth1 eth2; do name=$(basename $(readlink /sys/class/net/$link/device)) &&"
          " echo $name >unbind && echo $name >bind || exit; done")


@pytest.fixture(scope="module")
def rails(vms):
    with contextlib.ExitStack() as stack:
        for number, vm in enumerate(vms, 1):
            vm.check(REBIND)
            stack.enter_context(vm.changed(
                " && ".join(f"ip address add 10.77.{rail}.{number}/24 dev eth{rail} &&"
                            f" ip link set eth{rail} mtu 9000 up &&"
                            f" rdma link add rxe{rail} type rxe netdev eth{rail}"
                            for rail in RAILS),
                " && ".join(f"rdma link delete rxe{rail} && ip address flush dev eth{rail} &&"
                            f" ip link set eth{rail} down" for rail in RAILS)))
        yield vms


def received_bytes(vm):
    """The sender's count lags, since virtio adds a packet only when it reuses its buffer."""
    files = " ".join(f"/sys/class/net/eth{rail}/statistics/rx_bytes" for rail in RAILS)
    return dict(zip(RAILS, map(int, vm.check(f"cat {files}").split())))


def port_down(vm, rail):
    command = ["/busybox", "ip", "link", "set", f"eth{rail}"]
    return vm.changed([*command, "down"], [*command, "up"])


def cable_cut(vm, rail):
    """Both ports stay up, and what this guest sends is lost."""
    return vm.changed(f"tc qdisc add dev eth{rail} root netem loss 100%",
                      f"tc qdisc del dev eth{rail} root")


class SteadyJob:
    def __init__(self, vms, ringrun, command, name, *options):
        self.vm = vms[0]
        self.stop_file = f"/tmp/stop-{name}"
        self.process = self.vm.start([ringrun, *vms.launch_options(ringrun), "-np", "2", *options,
                                      *command, self.stop_file])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()

    def wait_until(self, condition, what):
        self.vm.wait_until(lambda: self.process.poll() is not None or condition(), what)
        assert self.process.poll() is None, self.process.stderr()

    def goes_on(self):
        """A whole round begins and ends."""
        rounds = self.process.stdout().count("round")
        self.wait_until(lambda: self.process.stdout().count("round") > rounds + 1, "a round")

    def uses(self, rail):
        """Probes alone would take a quarter of an hour to send so much."""
        count = f"/sys/class/net/eth{rail}/statistics/tx_bytes"
        self.vm.check(["/busybox", "sh", "-c",
                       f"read first <{count}; until read now <{count} &&"
                       " [ $((now - first)) -gt 200000 ]; do sleep 0.1; done"], timeout=120)

    def warnings_at_end(self):
        self.vm.check(["touch", self.stop_file])
        done = self.process.wait()
        assert done.returncode == 0, done.stderr
        return [line for line in done.stderr.splitlines() if "warning: the RDMA" in line]


@pytest.mark.parametrize("memory", ["heap", "library"])
def test_each_of_two_links_carries_half_of_a_large_transfer(rails, ringrun, memory):
    before = received_bytes(rails[1])
    done = rails.launch([ringrun, "bench"], [
        "-np", "2", "--device", "rxe1,rxe2", "--verbose", "--collective", "bcast", "--sizes", "4M",
        "--memory", memory, "--iterations", "1", "--warmup", "0", "--json"])
    assert done.returncode == 0, done.stderr
    assert all(result["verified"] for result in json.loads(done.stdout)["results"])
    assert "rank 1 uses RDMA on rxe1 port 1, rxe2 port 1" in done.stderr
    sent = [count - before[rail] for rail, count in received_bytes(rails[1]).items()]
    print(f"{memory}: {sent} bytes")
    assert sum(sent) > 4 << 20 and 0.4 < sent[0] / sum(sent) < 0.6


def test_cuts_at_random_moments_all_give_right_results(rails, ringrun, program):
    dice = random.Random(int(os.environ.get("RINGRUN_TEST_SEED", "1")))
    with SteadyJob(rails, ringrun, [program("steady_traffic")], "cuts", "--device", "rxe1,rxe2",
                   *QUICK) as job:
        job.goes_on()
        for count in range(int(os.environ.get("RINGRUN_TEST_CUTS", "3"))):
            cut = cable_cut if count % 3 == 2 else port_down
            vm, rail = (dice.choice(rails), dice.choice(RAILS)) if count > 0 else (rails[1], 2)
            time.sleep(dice.random() / 4)
            with cut(vm, rail):
                job.goes_on()
            job.uses(rail)
            print(f"cut {count + 1}: {cut.__name__} of rail {rail} at {vm.name}", flush=True)
        warnings = job.warnings_at_end()
    assert "rxe2 port 1 of vm2 is down; the job goes on" in warnings[0]
    # At most one for each port, and one for each cable.
    assert len(set(warnings)) == len(warnings) <= 6


def test_an_outage_of_the_only_link_ends_its_queue_pair_but_not_the_job(rails, ringrun, program):
    with SteadyJob(rails, ringrun, [program("steady_traffic")], "outage", "--device", "rxe1",
                   *QUICK) as job:
        job.goes_on()
        with port_down(rails[0], 1):
            job.wait_until(lambda: "the job waits up to 60 s" in job.process.stderr(), "a warning")
        job.goes_on()
        assert len(job.warnings_at_end()) == 1


def test_a_lost_message_is_sent_again_while_its_sender_makes_no_call(rails, ringrun, program):
    with SteadyJob(rails, ringrun, [program("computing_sender"), "/tmp/send"], "computing",
                   "--device", "rxe1,rxe2", *QUICK) as job:
        job.wait_until(lambda: "ready" in job.process.stdout(), "the start")
        with cable_cut(rails[0], 1):
            rails[0].check(["touch", "/tmp/send"])
            job.wait_until(lambda: "received 42" in job.process.stdout(), "the message")
        (warning,) = job.warnings_at_end()
    assert "rxe1" in warning


def test_doctor_measures_each_rail_and_names_a_dead_one(rails, ringrun):
    with cable_cut(rails[0], 2):
        done = rails.launch([ringrun, "doctor"], ["--json", "--time", "0.2", *QUICK])
    report = json.loads(done.stdout)
    assert [path["rdma_rails"] for path in report["paths"]] == [2, 2]
    (dead,) = [found for found in report["findings"] if "a dead rail" in found["message"]]
    assert dead["severity"] == "warning" and "rxe2" in dead["message"]
