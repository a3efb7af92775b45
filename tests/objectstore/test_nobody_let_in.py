"""Signatures, the edge of the served folder, and limits."""
import contextlib
import datetime
import os
import select
import subprocess
import urllib.parse
from unittest import mock

import pytest

from support.store import KEYS, OWN_FOLDER, Server, answer_on


@contextlib.contextmanager
def signing_at(**offset):
    class Shifted(datetime.datetime):
        @classmethod
        def now(cls, tz=None):
            return true_now(tz) + datetime.timedelta(**offset)

        @classmethod
        def utcnow(cls):
            return cls.now(datetime.timezone.utc)

    true_now = datetime.datetime.now
    with mock.patch("datetime.datetime", Shifted):
        yield


def presigned(client, operation, bucket, seconds=60, **parameters):
    url = client.generate_presigned_url(operation, {"Bucket": bucket, "Key": "a é", **parameters},
                                        seconds)
    return "/" + url.split("/", 3)[3]


@pytest.mark.parametrize("missing", KEYS)
def test_it_does_not_start_without_keys(server, root, missing):
    done = subprocess.run([server.ringrun, "store", "serve", root, "--listen", "127.0.0.1:0"],
                          env={**server.env, missing: ""}, capture_output=True, text=True,
                          timeout=60)
    assert done.returncode == 2 and f"{missing} is not set" in done.stderr


def test_it_listens_on_loopback_unless_told_otherwise(server, root):
    with subprocess.Popen(["unshare", "--map-root-user", "--net", "sh", "-c",
                           'ip link set lo up && exec "$@"', "-", server.ringrun, "store", "serve",
                           root], env=server.env, stdout=subprocess.PIPE, text=True) as process:
        line = process.stdout.readline()
        process.terminate()
    assert "at http://127.0.0.1:9000" in line


def test_signatures_in_headers(server, bucket, folder, refusal):
    (folder / "a").write_bytes(b"secret")
    target = f"/{bucket}/a"
    good = server.sign("GET", target)
    assert server.send("GET", target, headers=good).body == b"secret"
    assert server.send("GET", target).code == "AccessDenied"
    assert server.send("GET", "/.ringrun-rdma-1/status").code == "AccessDenied"
    assert refusal(server.boto3("wrong").list_buckets) == "SignatureDoesNotMatch"
    for method, other in [("DELETE", target), ("GET", target + "b"), ("GET", target + "?tagging")]:
        assert server.send(method, other, headers=good).code == "SignatureDoesNotMatch"
    for old, new, code in [("testkey", "other", "InvalidAccessKeyId"),
                           ("/s3/", "/ec2/", "AuthorizationHeaderMalformed"),
                           ("host;", "", "AccessDenied"), ("AWS4-", "AWS ", "InvalidRequest")]:
        changed = {**good, "Authorization": good["Authorization"].replace(old, new)}
        assert server.send("GET", target, headers=changed).code == code
    for minutes in (-16, 16):
        with signing_at(minutes=minutes):
            stale = server.sign("GET", target)
        assert server.send("GET", target, headers=stale).code == "RequestTimeTooSkewed"


def test_presigned_urls(server, s3, bucket):
    put = presigned(s3, "put_object", bucket)
    assert server.send("PUT", put, b"data").status == 200
    get = presigned(s3, "get_object", bucket, ResponseContentDisposition="attachment; a=b")
    got = server.send("GET", get)
    assert (got.body, got.headers["Content-Disposition"]) == (b"data", "attachment; a=b")
    assert server.send("PUT", get, b"other").code == "SignatureDoesNotMatch"
    assert server.send("GET", get.replace("Expires=60", "Expires=99")).status == 403
    for header in ("x-amz-copy-source", "x-amz-rdma-token"):
        assert server.send("PUT", put, headers={header: f"{bucket}/b"}).code == "AccessDenied"
    with signing_at(hours=-2):
        expired, lasting = (presigned(s3, "get_object", bucket, s) for s in (3600, 3 * 3600))
    assert [server.send("GET", url).status for url in (expired, lasting)] == [403, 200]
    injected = presigned(s3, "get_object", bucket, ResponseContentType="a\r\nSet-Cookie: b")
    assert server.send("GET", injected).code == "InvalidArgument"
    version_2 = presigned(server.boto3(signature="s3"), "get_object", bucket)
    assert b"s3v4" in server.send("GET", version_2).body
    assert "Signature=" not in server.log.read_text()


def test_no_key_or_link_leads_outside(server, s3, bucket, folder, tmp_path):
    (tmp_path / "secret").write_bytes(b"private")
    (folder / "file-link").symlink_to(tmp_path / "secret")
    (folder / "folder-link").symlink_to(tmp_path)
    (server.root / "bucket-link").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe")
    upwards = os.path.relpath(tmp_path / "secret", folder)
    paths = [f"{bucket}/{upwards}", f"{bucket}/{upwards.replace('.', '%2e').replace('/', '%2f')}",
             f"{bucket}/{tmp_path}/secret", os.path.relpath(tmp_path / "secret", server.root),
             f"{bucket}/folder-link/secret", "bucket-link/secret", f"{OWN_FOLDER}/staging/a"]
    for path in [*paths, f"{bucket}/file-link", f"{bucket}/pipe"]:
        assert server.request("GET", f"/{path}").status in (400, 404)
        copy = server.request("PUT", f"/{bucket}/copy", headers={"x-amz-copy-source": path})
        assert copy.status in (400, 404)
        server.request("DELETE", f"/{path}")
    for path in paths:
        assert server.request("PUT", f"/{path}", b"new").status in (400, 404, 409)
    for prefix in ("", "folder-link/", "../", os.path.dirname(upwards) + "/", "/", "..\0/"):
        assert s3.list_objects_v2(Bucket=bucket, Prefix=prefix)["KeyCount"] == 0
    upload = urllib.parse.quote(os.path.relpath(tmp_path, server.root / OWN_FOLDER / "uploads"), "")
    assert server.request("DELETE", f"/{bucket}/a?uploadId={upload}").code == "NoSuchUpload"
    s3.put_object(Bucket=bucket, Key="file-link", Body=b"replaces the link")
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("secret", b"private")]


@pytest.mark.parametrize("key, code, words", [
    ("a//b", "InvalidArgument", "two in a row"), ("a/./b", "InvalidArgument", "reserved"),
    ("%FF", "InvalidArgument", "UTF-8"), ("x" * 256, "KeyTooLongError", "255 bytes"),
    ("a/" * 512 + "b", "KeyTooLongError", "1024 bytes"), ("file/b", "KeyConflict", "is a file"),
    ("folder", "KeyConflict", "holds other objects")])
def test_key_that_a_file_system_cannot_hold(server, bucket, key, code, words):
    for existing in ("file", "folder/a"):
        server.request("PUT", f"/{bucket}/{existing}")
    answer = server.request("PUT", f"/{bucket}/{key}", b"data")
    assert answer.code == code and words in answer.body.decode()


def test_read_only(ringrun, root):
    (root / "data/a").write_bytes(b"old")
    with Server(ringrun, root, "--read-only") as server:
        for method in ("PUT", "DELETE"):
            assert server.request(method, "/data/a").code == "AccessDenied"
        assert server.request("GET", "/data/a").body == b"old"
    assert [path.name for path in root.iterdir()] == ["data"]


def test_oversized_requests_are_refused_unread(server, bucket):
    long_header = {"x-padding": "x" * 17000}
    assert server.request("GET", "/", headers=long_header).code == "RequestHeaderSectionTooLarge"
    for method, target, size in [("PUT", "/a", (5 << 30) + 1), ("POST", "?delete", 20 << 20)]:
        with server.begin(method, f"/{bucket}{target}", size) as stream:
            assert answer_on(stream).code == "EntityTooLarge"
    unsized = server.send("PUT", f"/{bucket}/a", iter([b"1"]), server.sign("PUT", f"/{bucket}/a"))
    assert unsized.code == "MissingContentLength"
    with server.connect() as stream, pytest.raises(ConnectionError):
        stream.sendall(b"GET / HTTP/1.1\r\nx-endless: ")
        for _ in range(1000):
            stream.sendall(b"x" * 65536)
    assert server.request("GET", "/").status == 200


@pytest.mark.parametrize("framing, piece, code", [
    ({"Transfer-Encoding": "chunked"}, b"1\r\nx\r\n", "MissingContentLength"),
    ({"Content-Length": 6 << 30}, b"x", "EntityTooLarge"),
    ({"Content-Length": 6 << 30, "Expect": "100-continue"}, b"x", "EntityTooLarge"),
], ids=["chunked", "sized", "impatient"])
def test_a_client_that_goes_on_sending_still_gets_its_refusal(server, bucket, framing, piece, code):
    fields = {**server.sign("PUT", f"/{bucket}/a"), **framing}
    with server.send_head("PUT", f"/{bucket}/a", fields) as stream:
        assert select.select([stream], [], [], 60)[0]
        for _ in range(16):
            stream.sendall(piece * (1 << 20))
        assert answer_on(stream).code == code


def test_a_stranger_that_goes_on_sending_is_cut_off(server, bucket):
    with server.send_head("PUT", f"/{bucket}/a", {"Content-Length": 1 << 30}) as stream:
        assert answer_on(stream).code == "AccessDenied"
        with pytest.raises(ConnectionError):
            for _ in range(256):
                stream.sendall(bytes(1 << 20))
