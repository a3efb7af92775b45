"""Symbolic links inside a bucket, and other names that only a file system can have."""
import os
import subprocess

import pytest


@pytest.fixture
def linked(folder):
    (folder / "run7/logs").mkdir(parents=True)
    (folder / "run7/model").write_bytes(b"weights")
    (folder / "run7/logs/out").write_bytes(b"text")
    for name, target in {"latest": "run7", "best": "latest/model", "run7/logs/up": "../model",
                         "absolute": folder / "run7/logs", "round": f"../{folder.name}/best",
                         "run7/top": "..", "self": "self", "dangling": "nowhere"}.items():
        (folder / name).symlink_to(target)
    return folder


def test_links_are_served_as_find_sees_them(s3, bucket, linked):
    found = subprocess.run(["find", "-L", ".", "-type", "f", "-printf", "%P\n"], cwd=linked,
                           capture_output=True, text=True).stdout.split()
    assert {"latest/logs/up", "absolute/out", "round"} <= set(found)
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket,
                                                         PaginationConfig={"PageSize": 2})
    entries = [entry for page in pages for entry in page["Contents"]]
    assert [entry["Key"] for entry in entries] == sorted(found)
    for entry in entries:
        got = s3.get_object(Bucket=bucket, Key=entry["Key"])
        data = (linked / entry["Key"]).read_bytes()
        assert (got["Body"].read(), got["ETag"], len(data)) == (data, entry["ETag"], entry["Size"])
    top = s3.list_objects_v2(Bucket=bucket, Delimiter="/")["CommonPrefixes"]
    assert [entry["Prefix"] for entry in top] == ["absolute/", "latest/", "run7/"]


def test_a_link_to_another_bucket_is_not_served(server, s3, bucket, folder):
    other = server.root / f"{bucket}-other"
    other.mkdir()
    (other / "a").write_bytes(b"private")
    for name, target in {"file": other / "a", "up": "..", "hop": f"up/{other.name}"}.items():
        (folder / name).symlink_to(target)
    for key in ("file", f"up/{other.name}/a", "hop/a"):
        assert server.request("GET", f"/{bucket}/{key}").code == "NoSuchKey"
    assert s3.list_objects_v2(Bucket=bucket)["KeyCount"] == 0


def test_a_change_never_reaches_another_key_through_a_link(server, bucket, linked):
    for method, key in [("PUT", "latest/model"), ("DELETE", "latest/model"), ("PUT", "latest")]:
        assert server.request(method, f"/{bucket}/{key}").code == "KeyConflict"
    assert server.request("PUT", f"/{bucket}/best", b"new").status == 200
    for key in ("run7/logs/up", "dangling"):
        assert server.request("DELETE", f"/{bucket}/{key}").status == 204
        assert not (linked / key).is_symlink()
    assert [(linked / key).read_bytes() for key in ("best", "run7/model")] == [b"new", b"weights"]


def test_a_maze_of_links_is_refused(server, bucket, folder):
    for level in range(30):
        (folder / str(level)).mkdir()
        for name in "ab":
            (folder / str(level) / name).symlink_to(f"../{level + 1}")
    answer = server.request("GET", f"/{bucket}?list-type=2")
    assert answer.status == 400 and b"2000 links" in answer.body


def test_a_name_that_is_not_utf8_is_listed_and_read(server, bucket, folder):
    (folder / os.fsdecode(b"caf\xe9")).write_bytes(b"latin")
    assert b"<Key>caf%E9</Key>" in server.request("GET", f"/{bucket}?list-type=2").body
    assert server.request("GET", f"/{bucket}/caf%E9").body == b"latin"


def test_a_path_too_long_for_a_key_fails_the_listing(s3, bucket, folder, refusal):
    deep = folder.joinpath(*["x" * 250] * 4)
    deep.mkdir(parents=True)
    (deep / ("y" * 21)).touch()
    assert refusal(s3.list_objects_v2, Bucket=bucket) == "KeyTooLongError"
