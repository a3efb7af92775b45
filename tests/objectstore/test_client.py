"""`store get`, `put`, `ls` and `bench`, and the C API. tests/vm has their RDMA path."""
import array
import ctypes
import json
import os
import pty
import random
import signal
import socket
import subprocess
from xml.etree import ElementTree

import pytest

from support.store import KEYS, MIB, OWN_FOLDER, Server, wait_until

HTTP = ("--transport", "tcp")


def document_of(done, status=0):
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("size", [0, 1, 64 * MIB + 1])
def test_round_trip(server, bucket, folder, tmp_path, size):
    data = random.randbytes(size)
    (tmp_path / "in").write_bytes(data)
    key = "é +%41/x"
    for arguments in (["put", tmp_path / "in", f"s3://{bucket}/{key}"],
                      ["get", f"s3://{bucket}/{key}", tmp_path / "out"]):
        result = document_of(server.cli(*arguments, "--json", *HTTP))
        assert (result["bytes"], result["data_path"]) == (size, "http")
    assert (folder / key).read_bytes() == data == (tmp_path / "out").read_bytes()


def test_without_rdma_it_says_so(ringrun, root):
    with Server(ringrun, root, *HTTP) as server:
        done = server.cli("put", "-", "s3://data/a", "--json", input=b"data")
        result = document_of(done)
        assert result["data_path"] == "http" and result["http_reason"] in done.stderr.decode()
        insisted = server.cli("put", "-", "s3://data/a", "--json", "--transport=verbs", input=b"")
        assert "RDMA was asked for" in document_of(insisted, 1)["error"]
    assert (root / "data/a").read_bytes() == b"data"


def test_streams_ranges_and_folders(server, bucket, tmp_path):
    (tmp_path / "digits").write_bytes(b"0123456789")
    server.cli("put", tmp_path / "digits", f"s3://{bucket}/in/", check=True)
    url = f"s3://{bucket}/in/digits"
    for flags, data in [(["--offset=2", "--length=3"], b"234"), (["--offset=8"], b"89"),
                        (["--offset=10"], b""), (["--length=0"], b"")]:
        assert server.cli("get", url, "-", *flags, check=True).stdout == data
    assert b"lies past" in server.cli("get", url, "-", "--offset=11").stderr
    (tmp_path / "out").mkdir()
    assert b"10 B in" in server.cli("get", url, tmp_path / "out", check=True).stdout
    assert os.listdir(tmp_path / "out") == ["digits"]


def test_ls(server, bucket, folder):
    (folder / "sub dir").mkdir()
    keys = [f"sub dir/{number:04}+" for number in range(2500)] + ["top\x1b[2J"]
    for key in keys:
        (folder / key).touch()
    assert bucket in document_of(server.cli("ls", "--json"))["buckets"]
    top = document_of(server.cli("ls", f"s3://{bucket}", "--json"))
    assert (top["prefixes"], [item["key"] for item in top["objects"]]) == (["sub dir/"], keys[-1:])
    everything = document_of(server.cli("ls", "-r", f"s3://{bucket}", "--json"))
    assert [item["key"] for item in everything["objects"]] == keys
    table = server.cli("ls", "-r", f"s3://{bucket}", check=True).stdout
    assert len(table.splitlines()) == 2502 and b"\x1b" not in table


def test_failures_name_the_cause_and_spare_the_local_file(server, bucket, folder, tmp_path):
    server.cli("put", "-", f"s3://{bucket}/rotten", input=b"good", check=True)
    before = (folder / "rotten").stat()
    (folder / "rotten").write_bytes(b"gold")
    os.utime(folder / "rotten", ns=(before.st_atime_ns, before.st_mtime_ns))
    out = tmp_path / "out"
    out.write_bytes(b"old")
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        for arguments, status, words in [
                (["get", f"s3://{bucket}/missing", out], 1, "NoSuchKey"),
                (["get", f"s3://{bucket}/rotten", out], 1, "checksum"),
                (["get", f"s3://{bucket}", out], 2, "does not name an object"),
                (["get", f"{bucket}/a", out], 2, "s3://BUCKET/KEY"),
                (["get", f"s3://{bucket}/a", tmp_path / "no/where"], 2, "cannot write"),
                (["put", tmp_path, f"s3://{bucket}/a"], 2, "Is a directory"),
                (["put", out, "s3://missing/a"], 1, "NoSuchBucket"),
                (["put", out, f"s3://{bucket}/../{bucket}/a"], 1, "reserved"),
                (["ls", "--endpoint", server.endpoint + "/path"], 2, "no path"),
                (["ls", f"--endpoint=127.0.0.1:{closed.getsockname()[1]}"], 1, "is running there"),
                (["ls", f"--endpoint=127.0.0.1:{silent.getsockname()[1]}", "--timeout=1"], 1,
                 "silent for 1 s")]:
            assert words in document_of(server.cli(*arguments, "--json"), status)["error"]
    denied = server.cli("ls", env={"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert denied.returncode == 1 and b"check the secret key" in denied.stderr
    assert os.listdir(tmp_path) == ["out"] and out.read_bytes() == b"old"


def test_interrupted_put_leaves_nothing(server, bucket, folder):
    uploads = server.root / OWN_FOLDER / "uploads"
    with subprocess.Popen(server.command("put", "-", f"s3://{bucket}/a"), env=server.env,
                          stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(bytes(64 * MIB + 1))
        wait_until(lambda: list(uploads.glob("*/1")), "the first part")
        process.send_signal(signal.SIGTERM)
    assert process.returncode == -signal.SIGTERM
    assert not list(folder.iterdir()) and not list(uploads.iterdir())


def test_progress_shows_on_a_terminal(server, bucket, folder):
    (folder / "a").write_bytes(b"data")
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as screen, open(theirs, "wb", 0) as terminal:
        get = server.command("get", f"s3://{bucket}/a", "-")
        subprocess.run(["setsid", "--ctty", "--wait", *get],
                       env={**server.env, "TERM": "xterm"}, stdin=terminal, stderr=terminal,
                       stdout=subprocess.DEVNULL, check=True, timeout=60)
        terminal.write(b"end")
        assert f"B of s3://{bucket}/a".encode() in screen.read(4096)


def test_bench_starts_its_own_server(server, tmp_path):
    done = subprocess.run([server.ringrun, "store", "bench", "--sizes=1K,1M", "--repeats=1", *HTTP,
                           "--dir", tmp_path, "--plot", tmp_path / "plot.svg", "--json"],
                          env={}, capture_output=True, timeout=120)
    results = document_of(done)["results"]
    assert [(row["bytes"], row["operation"], row["data_path"]) for row in results] == [
        (size, *kind) for size in (1024, MIB)
        for kind in [("read", "posix"), ("get", "http"), ("put", "http")]]
    for row in results:
        assert row["bytes_per_second"] > 0 and row["client_cpu_seconds_per_gib"] > 0
        assert bool(row["server_cpu_seconds_per_gib"]) == (row["data_path"] == "http")
    assert os.listdir(tmp_path) == ["plot.svg"] and ElementTree.parse(tmp_path / "plot.svg")


def test_bench_on_a_running_server(server, bucket, folder):
    done = server.cli("bench", f"s3://{bucket}", "--sizes=4K", "--repeats=1", check=True)
    assert b"server CPU s/GiB" in done.stdout and not list(folder.iterdir())


def test_c_api(server, bucket, build_dir):
    path = build_dir / "lib/libringrun_store.so"
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", path], text=True).split()
    assert symbols and all(symbol.startswith("ringrun_store_") for symbol in symbols)
    library = ctypes.CDLL(path)
    for name in ("error_message", "data_path", "http_reason"):
        getattr(library, f"ringrun_store_{name}").restype = ctypes.c_char_p
    store, count, buffer = ctypes.c_void_p(), ctypes.c_uint64(), ctypes.create_string_buffer(16)

    def call(name, key, *arguments):
        widened = [ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments]
        return getattr(library, f"ringrun_store_{name}")(store, bucket.encode(), key, *widened)

    def open_store(secret, flags=1):
        return library.ringrun_store_open(server.endpoint.encode(), b"testkey", secret.encode(),
                                          flags, ctypes.byref(store))

    assert open_store("wrong", 3) == 1 and open_store("wrong") == 0
    assert call("put", b"a", b"", 0) == 3
    library.ringrun_store_close(store)
    assert open_store(KEYS["AWS_SECRET_ACCESS_KEY"]) == 0
    assert call("put", b"a", b"0123456789", 10) == 0
    assert library.ringrun_store_data_path(store) == b"http"
    assert library.ringrun_store_http_reason(store) == b"HTTP was asked for"
    assert (call("size", b"a", ctypes.byref(count)), count.value) == (0, 10)
    assert call("get", b"a", buffer, 9, None) == 4 and buffer.raw[9:] == bytes(7)
    assert (call("get", b"a", buffer, 16, ctypes.byref(count)), count.value) == (0, 10)
    assert call("get_range", b"a", 7, buffer, 16, ctypes.byref(count)) == 0
    assert (count.value, buffer.value) == (3, b"7893456789")
    assert call("get", b"missing", buffer, 16, None) == 2
    assert b"missing" in library.ringrun_store_error_message()
    assert call("put", None, b"", 0) == call("put", b"", b"", 0) == call("put", b"a", None, 1) == 1
    assert call("put", b"empty", None, 0) == call("get", b"empty", None, 0, None) == 0
    library.ringrun_store_close(store)


def test_example_loads_shards_and_saves_a_checkpoint(server, bucket, folder, program):
    (folder / "samples.f32").write_bytes(array.array("f", range(1001)).tobytes())
    done = subprocess.run([server.ringrun, "-np", "3", program("checkpoint"), bucket], text=True,
                          env={**server.env, "AWS_ENDPOINT_URL": server.endpoint},
                          capture_output=True, timeout=120)
    assert done.returncode == 0 and "rank 2 loaded 334 samples over " in done.stdout, done.stderr
    shards = b"".join((folder / f"checkpoint/rank-{rank}").read_bytes() for rank in range(3))
    assert list(array.array("f", shards)) == list(range(-500, 501))
    assert (folder / "checkpoint/manifest").read_text() == "ranks 3\nmean 500.000000\n"


def test_a_static_destructor_can_store_an_object(server, bucket, folder, program):
    subprocess.run([program("store_after_main"), bucket], check=True, timeout=120,
                   env={**server.env, "AWS_ENDPOINT_URL": server.endpoint})
    assert (folder / "last").read_text() == "words"


def test_no_thread_local_or_static_object_of_the_library_has_a_destructor(build_dir):
    """It would run before the program's last calls."""
    imports = subprocess.check_output(
        ["nm", "--dynamic", "--undefined-only", build_dir / "lib/libringrun_store.so"], text=True)
    assert "__cxa_throw" in imports
    assert "__cxa_thread_atexit" not in imports and "__cxa_atexit" not in imports


def test_memory_with_16_clients(ringrun, root):
    """scripts/benchmarks/store-http also writes 1 GiB from each; here that would take too long."""
    with open(root / "data/large", "wb") as file:
        file.truncate(1 << 30)
    with Server(ringrun, root) as server:
        readers = [subprocess.Popen(server.command("get", "s3://data/large", "-", *HTTP),
                                    env=server.env, stdout=subprocess.DEVNULL) for _ in range(16)]
        writers = [server.begin("PUT", f"/data/{number}", 1 << 30) for number in range(16)]
        for stream in writers:
            stream.sendall(bytes(16 * MIB))
        assert [reader.wait(300) for reader in readers] == [0] * 16
        assert server.peak_memory_bytes() < 200 * MIB
        for stream in writers:
            stream.close()
