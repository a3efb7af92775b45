"""A write gives the permissions that cp gives, and what the server may not read is an error."""
import errno
import os
import re
import struct
import subprocess

import pytest

from support.needs import need, need_program
from support.store import OWN_FOLDER, Server, as_plain_user, upload_parts

ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
OTHER_ID = 12345


@pytest.fixture(autouse=True)
def usual_umask():
    old = os.umask(0o022)
    yield
    os.umask(old)


@pytest.fixture
def own_server(ringrun, root):
    with Server(ringrun, root) as server:
        yield server


def permissions(path):
    status = path.stat()
    acls = {name: os.getxattr(path, name) for name in os.listxattr(path) if "acl" in name}
    return oct(status.st_mode), status.st_uid, status.st_gid, acls


def mode(path):
    return path.stat().st_mode & 0o777


def let_one_user_read(path, name):
    entries = [(0x01, 7, -1), (0x02, 5, os.getuid()), (0x04, 0, -1), (0x10, 5, -1), (0x20, 0, -1)]
    try:
        os.setxattr(path, name, struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry)
                                                                for entry in entries))
    except OSError as error:
        need(error.errno != errno.ENOTSUP, "the temporary folder has no ACLs")
        raise


def give_away(path, bits):
    need(os.geteuid() == 0, "only root can give a file away")
    os.chown(path, OTHER_ID, OTHER_ID)
    path.chmod(bits)


def every_write(server):
    """Each takes a key of the bucket "data"."""
    s3 = server.boto3()
    (server.root / "data/source").write_bytes(b"new")
    return [lambda key: s3.put_object(Bucket="data", Key=key, Body=b"new"),
            lambda key: s3.copy_object(Bucket="data", Key=key, CopySource="data/source"),
            lambda key: s3.complete_multipart_upload(**upload_parts(s3, "data", key, b"new")),
            lambda key: server.cli("get", "s3://data/source", server.root / "data" / key,
                                   check=True)]


@pytest.mark.parametrize("prepare", [
    lambda path: path.chmod(0o600), lambda path: path.chmod(0o775),
    lambda path: let_one_user_read(path, ACCESS_ACL), lambda path: give_away(path, 0o640),
    lambda path: let_one_user_read(path.parent, DEFAULT_ACL),
], ids=["private", "wide", "acl", "owner", "acl-of-folder"])
def test_a_replaced_file_keeps_its_permissions(own_server, root, prepare):
    path = root / "data/a"
    path.touch()
    prepare(path)
    before = permissions(path)
    for write in every_write(own_server):
        path.write_bytes(b"old")
        write("a")
        assert (path.read_bytes(), permissions(path)) == (b"new", before)


@pytest.mark.parametrize("prepare", [
    lambda path: None, lambda path: let_one_user_read(path, DEFAULT_ACL),
    lambda path: give_away(path, 0o2770)], ids=["plain", "default-acl", "setgid"])
def test_a_new_file_gets_what_cp_gives(own_server, root, prepare):
    writes = every_write(own_server)
    inner = root / "data/inner"
    inner.mkdir()
    prepare(inner)
    subprocess.run(["cp", root / "data/source", inner / "by-cp"], check=True)
    for number, write in enumerate(writes):
        write(f"inner/{number}")
        assert permissions(inner / str(number)) == permissions(inner / "by-cp")


def test_a_copy_of_a_private_file_is_private(own_server, root):
    s3 = own_server.boto3()
    (root / "data/token").write_bytes(b"secret")
    (root / "data/token").chmod(0o600)
    s3.copy_object(Bucket="data", Key="whole", CopySource="data/token")
    name = {"Bucket": "data", "Key": "in-parts"}
    name["UploadId"] = s3.create_multipart_upload(**name)["UploadId"]
    copied = s3.upload_part_copy(**name, PartNumber=1, CopySource="data/token")["CopyPartResult"]
    parts = [{"PartNumber": 1, "ETag": copied["ETag"]}]
    s3.complete_multipart_upload(**name, MultipartUpload={"Parts": parts})
    (root / "data/closed").mkdir(0o700)
    (root / "data/closed/a").touch()
    for key, target in [("link", "token"), ("link-into-closed", "closed/a")]:
        (root / "data" / key).symlink_to(target)
        s3.put_object(Bucket="data", Key=key, Body=b"secret")
    for key in ("whole", "in-parts", "link", "link-into-closed"):
        assert mode(root / "data" / key) == 0o600, key


def test_a_group_that_cannot_be_kept_loses_its_access(ringrun, root):
    path = root / "data/a"
    path.touch()
    give_away(path, 0o660)
    os.chown(path, 0, OTHER_ID)
    with Server(ringrun, root, wrapper=as_plain_user()) as server:
        assert server.request("PUT", "/data/a", b"secret").status == 200
    assert (path.stat().st_gid, mode(path)) == (os.getegid(), 0o600)


def test_a_read_only_file_is_not_replaced(ringrun, root):
    for name in "ab":
        (root / "data" / name).write_text(name)
    (root / "data/a").chmod(0o444)
    with Server(ringrun, root, wrapper=as_plain_user()) as server:
        assert server.request("PUT", "/data/a", b"new").code == "AccessDenied"
        command = [*as_plain_user(), *server.command("get", "s3://data/b", root / "data/a")]
        get = subprocess.run(command, env=server.env, capture_output=True, timeout=60)
        assert b"Permission denied" in get.stderr
    assert (root / "data/a").read_text() == "a"


@pytest.mark.parametrize("prepare", [
    lambda path: path.chmod(0o700), lambda path: let_one_user_read(path, DEFAULT_ACL),
    lambda path: give_away(path, 0o755)], ids=["private", "default-acl", "owner"])
def test_a_folder_with_its_own_permissions_outlives_its_objects(own_server, root, prepare):
    special = root / "data/special"
    special.mkdir()
    prepare(special)
    before = permissions(special)
    assert own_server.request("PUT", "/data/special/ordinary/a").status == 200
    assert own_server.request("DELETE", "/data/special/ordinary/a").status == 204
    assert permissions(special) == before and not list(special.iterdir())


def test_data_on_its_way_is_closed_to_others(ringrun, root):
    own = root / OWN_FOLDER
    for name in ("staging", "uploads", "records"):
        (own / name).mkdir(parents=True)
    (root / "data/a").touch(0o600)
    with Server(ringrun, root) as server:
        s3 = server.boto3()
        upload_parts(s3, "data", "b", b"secret")
        s3.put_object(Bucket="data", Key="a", Metadata={"too-long-for-an-attribute": "%" * 2000})
    assert [mode(own / name) for name in ("staging", "uploads", "completed", "records")] == [
        0o700, 0o700, 0o700, 0o711]
    assert [mode(path) for path in own.glob("*/**/*") if path.is_file()] == [0o600] * 3


def test_get_syncs_before_it_replaces(own_server, root, tmp_path):
    (root / "data/a").write_bytes(b"new")
    out, trace = tmp_path / "out", tmp_path / "trace"
    out.touch(0o600)
    subprocess.run([need_program("strace"), "-f", "-y", "-o", trace, "-e",
                    "trace=openat,fsync,/^rename", *own_server.command("get", "s3://data/a", out)],
                   env={**own_server.env, "ASAN_OPTIONS": "detect_leaks=0"}, check=True, timeout=60)
    steps = [r"\.ringrun-.*O_CREAT.*0600", r"fsync\(.*/\.ringrun-", "rename",
             rf"fsync\(\d+<{re.escape(str(tmp_path))}>"]
    assert re.search(".*".join(steps), trace.read_text(), re.DOTALL)


@pytest.mark.parametrize("bits", [0o000, 0o444, 0o111])
def test_a_folder_that_cannot_be_read_fails_the_listing(ringrun, root, refusal, bits):
    for name in ("run1/a", "run2/deep/b"):
        (root / "data" / name).parent.mkdir(parents=True)
        (root / "data" / name).touch()
    (root / "data/run1/a").chmod(0)
    (root / "data/run2/deep").chmod(bits)
    try:
        with Server(ringrun, root, wrapper=as_plain_user()) as server:
            s3 = server.boto3()
            for operation in (s3.list_objects, s3.list_objects_v2):
                for options in ({}, {"Prefix": "run2/deep/", "Delimiter": "/"}):
                    assert refusal(operation, Bucket="data", **options) == "AccessDenied"
            assert b"s3://data/run2/deep/" in server.cli("ls", "-r", "s3://data").stderr
            top = s3.list_objects_v2(Bucket="data", Delimiter="/")["CommonPrefixes"]
            assert [entry["Prefix"] for entry in top] == ["run1/", "run2/"]
            assert s3.list_objects_v2(Bucket="data", Prefix="run1")["KeyCount"] == 1
            assert refusal(s3.get_object, Bucket="data", Key="run1/a") == "AccessDenied"
    finally:
        (root / "data/run2/deep").chmod(0o755)
