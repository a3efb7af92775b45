"""The object store's RDMA path: a server on vm2, and its client on vm1."""
import json
import random

import pytest

from support.store import KEYS, MIB

ROOT = "/tmp/store-root"
PORT = 9000
# No packet of Soft-RoCE carries more.
MTU_BYTES = 4096


@pytest.fixture(scope="module")
def endpoint(vms, ringrun):
    vms[1].check(["mkdir", "-p", f"{ROOT}/data"])
    server = vms[1].start([ringrun, "store", "serve", ROOT, "--listen", f"{vms[1].address}:{PORT}"],
                          env=KEYS)
    vms[1].wait_until(lambda: "serving" in server.stdout() or server.poll() is not None, "serve")
    assert "with RDMA on rxe0" in server.stdout(), server.stderr()
    yield f"http://{vms[1].address}:{PORT}"
    server.kill()
    vms[1].check(["rm", "-r", ROOT])


@pytest.fixture
def store(vms, ringrun, endpoint):
    def run(mode, *arguments, before=()):
        return json.loads(vms[0].check([*before, ringrun, "store", mode, *arguments, "--json",
                                        "--endpoint", endpoint, "--timeout", "300"], env=KEYS))
    yield run
    vms[0].check("rm -f /tmp/store-in /tmp/store-out")


def make_input(vm, size):
    """Random bytes are slow to make in the guest. The block's odd size keeps the tiles apart."""
    block = vm.folder / "store-block"
    if not block.exists():
        block.write_bytes(random.randbytes(MIB + 13))
    vm.check(f"cat {f'{block} ' * (size // MIB + 1)} > /tmp/store-in;"
             f" truncate -s {size} /tmp/store-in")


def round_trip(vms, store, size, **options):
    """Returns the two data paths."""
    put = store("put", "/tmp/store-in", "s3://data/é", **options)
    get = store("get", "s3://data/é", "/tmp/store-out", **options)
    assert put["bytes"] == get["bytes"] == size
    stored = vms[1].check(f"cksum < {ROOT}/data/é")
    assert vms[0].check("cmp /tmp/store-in /tmp/store-out && cksum < /tmp/store-in") == stored
    return put["data_path"], get["data_path"]


@pytest.mark.parametrize("size", [0, 4097, 64 * MIB])
def test_objects_go_both_ways_by_rdma(vms, store, size):
    make_input(vms[0], size)
    before = [vm.counters()["sent_pkts"] for vm in vms]
    assert round_trip(vms, store, size) == ("rdma", "rdma")
    for vm, count in zip(vms, before):
        assert vm.counters()["sent_pkts"] - count >= size / MTU_BYTES


def test_a_user_with_8_mib_of_locked_memory(vms, store, build_dir):
    make_input(vms[0], 9 * MIB)
    user = vms[0].unprivileged(build_dir, 8 * MIB)
    assert round_trip(vms, store, 9 * MIB, before=user) == ("rdma", "rdma")


def test_a_server_without_rdma_is_used_over_http(vms, ringrun):
    place = f"{vms[0].address}:{PORT}"
    server = vms[0].start([ringrun, "store", "serve", vms.folder, "--listen", place,
                           "--transport", "tcp", "--read-only"], env=KEYS)
    try:
        (vms.folder / "plain").mkdir()
        (vms.folder / "plain/a").write_text("data")
        vms[0].wait_until(lambda: "serving" in server.stdout(), "the server")
        done = vms[1].run([ringrun, "store", "get", "s3://plain/a", "-", "--endpoint", place],
                          env=KEYS)
    finally:
        server.kill()
    assert done.stdout == "data" and "went over HTTP" in done.stderr
    assert "the server was started with --transport tcp" in done.stderr


def test_blocked_roce_falls_back_and_says_why(vms, store):
    make_input(vms[0], 1000)
    with vms[0].dropping_roce():
        put = store("put", "/tmp/store-in", "s3://data/blocked")
    assert put["data_path"] == "http" and "RdmaTransferFailed" in put["http_reason"]
    assert vms[1].check(f"cksum < {ROOT}/data/blocked") == vms[0].check("cksum < /tmp/store-in")


def test_bench_shows_both_paths(rdma_host, ringrun):
    results = json.loads(rdma_host.check([ringrun, "store", "bench", "--sizes", "256K",
                                          "--repeats", "1", "--json"]))["results"]
    assert [(row["operation"], row["data_path"]) for row in results] == [
        ("read", "posix"), ("get", "http"), ("get", "rdma"), ("put", "http"), ("put", "rdma")]
    assert all(row["server_cpu_seconds_per_gib"] > 0 for row in results[1:])
