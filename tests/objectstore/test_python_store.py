"""`ringrun.Store`."""
import concurrent.futures
import os
import pickle
import random
import signal
import threading

import numpy
import pytest

from support.needs import SOURCE_DIR
from support.store import KEYS, Server, wait_until


@pytest.fixture
def package(monkeypatch, build_dir):
    monkeypatch.syspath_prepend(SOURCE_DIR / "bindings/python")
    for name, value in {**KEYS, "RINGRUN_LIBRARY": str(build_dir / "lib")}.items():
        monkeypatch.setenv(name, value)
    import ringrun
    return ringrun


@pytest.fixture
def store(package, server):
    with package.Store(server.endpoint) as opened:
        yield opened


@pytest.mark.parametrize("size", [0, 1, 3_000_001])
def test_bytes_come_back(store, bucket, folder, size):
    data = random.Random(size).randbytes(size)
    store.put(bucket, "é +%41/x", data)
    assert (folder / "é +%41/x").read_bytes() == data == store.get(bucket, "é +%41/x")
    assert store.get(bucket, "é +%41/x", offset=size // 2) == data[size // 2:]
    assert store.data_path in ("http", "rdma") and store.size(bucket, "é +%41/x") == size


def test_arrays_are_read_and_filled_in_row_major_order(store, bucket, folder):
    matrix = numpy.arange(12, dtype="i4").reshape(3, 4)
    store.put(bucket, "m", matrix.T)
    assert (folder / "m").read_bytes() == matrix.T.tobytes()
    out = numpy.full(10, -1, "i4")
    assert store.get(bucket, "m", out[::2], offset=36) == 12
    assert out.tolist() == [3, -1, 7, -1, 11, -1, -1, -1, -1, -1]


def test_a_listing_has_every_depth_and_page(store, bucket, folder):
    (folder / "a/b").mkdir(parents=True)
    keys = [f"a/b/{number:04}" for number in range(1003)] + ["a/c", "ab"]
    for key in keys:
        (folder / key).write_text(key)
    assert [(one.key, one.bytes) for one in store.list(bucket)] == [(k, len(k)) for k in keys]
    store.delete(bucket, "a/c")
    assert [one.key for one in store.list(bucket, "a/")] == keys[:-2]
    assert store.list(bucket, "none") == []


def test_faults_raise_and_leave_it_usable(package, store, server, bucket, monkeypatch):
    store.put(bucket, "a", b"12")
    for error, call, *arguments in [
        (FileNotFoundError, store.get, bucket, "b"),
        (FileNotFoundError, store.get, bucket, "b", bytearray(1)),
        (FileNotFoundError, store.delete, bucket, "b"),
        (FileNotFoundError, store.list, "no-bucket"),
        (ValueError, store.get, bucket, "a", None, 3),
        (ValueError, store.get, bucket, "a", None, -1),
        (ValueError, store.get, bucket, "a", b"read-only"),
        (ValueError, store.delete, bucket, "a\0b"),
        (ValueError, store.delete, bucket, ""),
        (ValueError, store.list, ""),
        (TypeError, store.put, bucket, "a", "text"),
    ]:
        with pytest.raises(error):
            call(*arguments)
    store.delete(bucket, "b", missing_ok=True)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(PermissionError):
        package.Store(server.endpoint).get(bucket, "a")
    store.close()
    assert store.get(bucket, "a") == b"12"


def test_an_object_that_grows_meanwhile_is_read_whole(store, bucket, monkeypatch):
    store.put(bucket, "a", b"longer now")
    monkeypatch.setattr(store, "size", lambda *_: 0)
    assert store.get(bucket, "a") == b"longer now"


def test_threads_children_and_pickles_have_their_own_connections(store, bucket):
    def round_trip(number):
        store.put(bucket, f"{number}", bytes([number]) * 100_000)
        return store.get(bucket, f"{number}") == bytes([number]) * 100_000

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(round_trip, range(12)))
    if (child := os.fork()) == 0:
        try:
            os._exit(not all(map(round_trip, range(20, 25))))
        finally:
            os._exit(2)
    assert all(map(round_trip, range(30, 35))) and os.waitpid(child, 0)[1] == 0
    saved = pickle.dumps(store)
    assert b"testsecret" not in saved and pickle.loads(saved).size(bucket, "20") == 100_000


def test_other_threads_run_during_a_call(package, ringrun, root, monkeypatch):
    with Server(ringrun, root) as server:
        monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.endpoint)
        store = package.Store()
        server.process.send_signal(signal.SIGSTOP)
        caller = threading.Thread(target=store.create_bucket, args=["new"])
        caller.start()
        caller.join(0.2)
        was_waiting = caller.is_alive()
        server.process.send_signal(signal.SIGCONT)
        wait_until((root / "new").is_dir, "the bucket")
        caller.join()
        assert was_waiting
