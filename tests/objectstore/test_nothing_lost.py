"""Whatever goes wrong during a write, the old object stays whole and nothing else shows."""
import base64
import concurrent.futures
import hashlib
import hmac
import re
import subprocess
import zlib
from pathlib import Path

import pytest

from support.needs import need, need_program
from support.store import KEYS, MIB, OWN_FOLDER, Server, answer_on, wait_until

DC_TOKEN = "00007f0000000000:00001000:00001234:0000:000abc:1:" + "0" * 20 + "ffff7f000001"
RC_TOKEN = f"rc:{'0' * 32}:00007f0000000000:00001000:00001234"


@pytest.fixture
def untouched(server, folder):
    """The test is about the key "a", and must leave it alone."""
    (folder / "a").write_bytes(b"old")
    yield
    wait_until(lambda: not server.staged(), "the staged file to go")
    assert [(path.name, path.read_bytes()) for path in folder.iterdir()] == [("a", b"old")]


def begin_half_a_put(server, target):
    stream = server.begin("PUT", target, 2 * MIB)
    stream.sendall(bytes(MIB))
    wait_until(lambda: any(p.stat().st_size == MIB for p in server.staged()), "the first half")
    return stream


def in_own_mount(root, *mount_words):
    """Words that run a command with a new file system, with the bucket "data", on `root`."""
    unshare = [need_program("unshare"), "--map-root-user", "--mount"]
    need(subprocess.run([*unshare, "true"]).returncode == 0, "mount namespaces are not allowed")
    line = f'mount {" ".join(mount_words)} none "$0" && mkdir "$0/data" && exec "$@"'
    return [*unshare, "sh", "-c", line, root]


def files_seen_by(server):
    root = Path(f"/proc/{server.process.pid}/root{server.root}")
    return sorted(str(path.relative_to(root)) for path in root.rglob("*")
                  if path.is_file() and path != root / OWN_FOLDER / "locks")


@pytest.mark.parametrize("header, size", [("Content-MD5", 16), ("x-amz-checksum-crc32", 4),
                                          ("x-amz-checksum-crc32c", 4), ("x-amz-checksum-sha1", 20),
                                          ("x-amz-checksum-crc64nvme", 8),
                                          ("x-amz-checksum-sha256", 32)])
def test_wrong_checksum(server, bucket, untouched, header, size):
    wrong = {header: base64.b64encode(bytes(size)).decode()}
    assert server.request("PUT", f"/{bucket}/a", b"new", wrong).code == "BadDigest"
    assert server.request("PUT", f"/{bucket}/b/c", b"new", {header: "?"}).status == 400


def test_body_that_was_not_signed(server, bucket, untouched):
    headers = server.sign("PUT", f"/{bucket}/a", None, hashlib.sha256(b"new").hexdigest())
    assert server.send("PUT", f"/{bucket}/a", b"bad", headers).code == "XAmzContentSHA256Mismatch"


@pytest.mark.parametrize("key", ["a", "new/folder/b"])
def test_vanished_client(server, bucket, untouched, key):
    with begin_half_a_put(server, f"/{bucket}/{key}"):
        assert server.request("GET", f"/{bucket}/a").body == b"old"


@pytest.mark.parametrize("target, headers", [
    ("a?acl", {}), ("a?tagging", {}), ("a?partNumber=1", {}), ("a?versionId=3", {}),
    ("a", {"x-amz-server-side-encryption": "AES256"}), ("a", {"x-amz-write-offset-bytes": "3"}),
    ("a", {"x-rdma-info": DC_TOKEN})])
def test_unknown_feature_is_not_taken_for_a_put(server, bucket, untouched, target, headers):
    assert server.request("PUT", f"/{bucket}/{target}", b"new", headers).code == "NotImplemented"


@pytest.mark.parametrize("token", [DC_TOKEN, RC_TOKEN, "01" + "0" * 86])
def test_rdma_token_that_cannot_be_served(server, bucket, untouched, token):
    put = server.request("PUT", f"/{bucket}/a", headers={"x-amz-rdma-token": token})
    assert (put.status, put.headers["x-amz-rdma-reply"]) == (501, "501")
    get = server.request("GET", f"/{bucket}/a", headers={"x-amz-rdma-token": token})
    assert (get.status, get.headers["x-amz-rdma-reply"], get.body) == (200, "501", b"old")


@pytest.mark.parametrize("token", ["", "rc:1:2:3:4", RC_TOKEN + "0"])
def test_malformed_rdma_token(server, bucket, untouched, token):
    assert server.request("PUT", f"/{bucket}/a", headers={"x-amz-rdma-token": token}).status == 400


def test_nul_does_not_cut_a_key_short(server, bucket, untouched):
    assert server.request("DELETE", f"/{bucket}/a%00b").status == 400
    body = b"<Delete><Object><Key>a&#0;b</Key></Object></Delete>"
    assert server.request("POST", f"/{bucket}?delete", body).code == "MalformedXML"


def put_in_chunks(server, target, chunks, signed, spoil=lambda body: body):
    """aws-chunked with a trailing checksum, as the newer SDKs send it."""
    data = b"".join(chunks)
    headers = server.sign(
        "PUT", target, {"Content-Encoding": "aws-chunked", "x-amz-trailer": "x-amz-checksum-crc32",
                        "x-amz-decoded-content-length": str(len(data))},
        f"STREAMING-{'AWS4-HMAC-SHA256' if signed else 'UNSIGNED'}-PAYLOAD-TRAILER")
    scope, signature = re.findall("testkey/(.*?),.*Signature=(.*)", headers["Authorization"])[0]
    key = ("AWS4" + KEYS["AWS_SECRET_ACCESS_KEY"]).encode()
    for step in scope.split("/"):
        key = hmac.digest(key, step.encode(), "sha256")

    def sign_next(kind, *texts):
        nonlocal signature
        lines = [f"AWS4-HMAC-SHA256-{kind}", headers["X-Amz-Date"], scope, signature,
                 *(hashlib.sha256(text).hexdigest() for text in texts)]
        signature = hmac.digest(key, "\n".join(lines).encode(), "sha256").hex()
        return signature.encode()

    body = b""
    for chunk in [*chunks, b""]:
        extension = b";chunk-signature=" + sign_next("PAYLOAD", b"", chunk) if signed else b""
        body += b"%x%s\r\n%s" % (len(chunk), extension, chunk and chunk + b"\r\n")
    trailer = b"x-amz-checksum-crc32:" + base64.b64encode(zlib.crc32(data).to_bytes(4, "big"))
    body += trailer + b"\r\n"
    if signed:
        body += b"x-amz-trailer-signature:" + sign_next("TRAILER", trailer + b"\n") + b"\r\n"
    return server.send("PUT", target, iter([spoil(body + b"\r\n")]), headers)


@pytest.mark.parametrize("signed", [False, True])
def test_chunk_framing_is_checked_and_never_stored(server, bucket, untouched, signed):
    chunks = [b"x" * 70000, b"\r\n0\r\n", b"last"]
    assert put_in_chunks(server, f"/{bucket}/b", chunks, signed).status == 200
    got = server.request("GET", f"/{bucket}/b")
    assert got.body == b"".join(chunks) and "Content-Encoding" not in got.headers
    server.request("DELETE", f"/{bucket}/b")
    for spoil in (lambda body: body.replace(b"last", b"lost"), lambda body: body[:70020],
                  lambda body: body[:body.index(b"x-amz-checksum")]):
        assert put_in_chunks(server, f"/{bucket}/a", chunks, signed, spoil).status in (400, 403)


def test_sigkill(ringrun, root):
    with Server(ringrun, root) as server:
        assert server.request("PUT", "/data/a", b"old", {"x-amz-meta-n": "1"}).status == 200
        with begin_half_a_put(server, "/data/a"):
            with Server(ringrun, root):
                assert server.staged(), "a second server must spare a live one's files"
            server.kill()
    assert [path.name for path in (root / "data").iterdir()] == ["a"]
    with Server(ringrun, root) as server:
        got = server.request("GET", "/data/a")
        assert (got.body, got.headers["x-amz-meta-n"]) == (b"old", "1") and not server.staged()


def test_data_and_folders_are_synced_before_the_answer(ringrun, root, tmp_path):
    trace = tmp_path / "trace"
    strace = [need_program("strace"), "-D", "-f", "-y", "-o", trace,
              "-e", "trace=fsync,/^rename,sendto,sendmsg"]
    with Server(ringrun, root, wrapper=strace) as server:
        assert server.request("PUT", "/data/new/a", b"1").status == 200
        wait_until(lambda: "200 OK" in trace.read_text(), "the trace")
    steps = [r"fsync\(.*/staging/", "rename", r"fsync\(.*/data>", r"fsync\(.*/data/new>", "200 OK"]
    assert re.search("(.|\n)*".join(steps), trace.read_text())


def test_full_disk(ringrun, root):
    with Server(ringrun, root, wrapper=in_own_mount(root, "-t tmpfs -o size=2m")) as server:
        assert server.request("PUT", "/data/a", b"old").status == 200
        with server.begin("PUT", "/data/a", 100 * MIB, {"Expect": "100-continue"}) as stream:
            assert answer_on(stream).code == "InsufficientStorage"
        # These are too small to be reserved, so the last fails in the middle.
        statuses = [server.request("PUT", f"/data/{key}", bytes(900_000)).status for key in "bca"]
        assert statuses == [200, 200, 507]
        assert server.request("GET", "/data/a").body == b"old"
        assert [name for name in files_seen_by(server) if "records" not in name] == [
            "data/a", "data/b", "data/c"]


def test_file_system_without_extended_attributes(ringrun, root):
    with Server(ringrun, root, wrapper=in_own_mount(root, "-t ramfs")) as server:
        for turn in "12":
            etag = server.request("PUT", "/data/a", b"x", {"x-amz-meta-n": turn}).headers["ETag"]
            got = server.request("HEAD", "/data/a").headers
            assert (got["ETag"], got["x-amz-meta-n"]) == (etag, turn)
        record, _ = files_seen_by(server)
        assert record.startswith(f"{OWN_FOLDER}/records/")
        server.request("DELETE", "/data/a")
        assert files_seen_by(server) == []


def test_racing_writers_and_deleters_never_show_a_mixture(server, bucket):
    def work(number):
        for _ in range(15):
            mine = f"/{bucket}/deep/er/{number}"
            assert server.request("PUT", mine, b"1").status == 200
            assert server.request("DELETE", mine).status == 204
            server.request("PUT", f"/{bucket}/shared", bytes([number]) * (1000 + number))
            got = server.request("GET", f"/{bucket}/shared")
            assert got.headers["ETag"] == f'"{hashlib.md5(got.body).hexdigest()}"'
        return server.request("PUT", f"/{bucket}/once", b"", {"If-None-Match": "*"}).status

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(work, range(4))) == [200, 412, 412, 412]


def test_file_cut_short_during_a_get_ends_the_connection(server, bucket, folder):
    with open(folder / "a", "wb") as file:
        file.truncate(256 * MIB)
        with server.begin("GET", f"/{bucket}/a") as stream:
            received = len(stream.recv(1000))
            file.truncate(0)
            while piece := stream.recv(MIB):
                received += len(piece)
    assert received < 256 * MIB
