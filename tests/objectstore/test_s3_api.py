"""The S3 API, as boto3 sees it."""
import base64
import datetime
import hashlib
import os
import random
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.store import MIB, OWN_FOLDER, Server

ODD_KEYS = ["naïve/данные/数据 🙂.bin", "a b+c%20d&e=f?g#h", "<x>&amp;\"'", " ", "line\r\nbreak\t",
            "bell\x07", "back\\slash", "...", ".hidden", "x" * 255, "~!@$^*()[]{};:,|`", "%"]


def crc32(data):
    return base64.b64encode(zlib.crc32(data).to_bytes(4, "big")).decode()


def body_of(s3, bucket, key, **options):
    return s3.get_object(Bucket=bucket, Key=key, **options)["Body"].read()


def listed(s3, operation, bucket, page=1000, **options):
    entries = []
    for answer in s3.get_paginator(operation).paginate(
            Bucket=bucket, PaginationConfig={"PageSize": page}, **options):
        names = [item["Key"] for item in answer.get("Contents", [])]
        names += [item["Prefix"] for item in answer.get("CommonPrefixes", [])]
        assert len(names) <= page
        entries += sorted(names, key=str.encode)
    return entries


def test_buckets_are_folders(server, s3, refusal):
    s3.create_bucket(Bucket="made")
    (server.root / "By_Hand").mkdir()
    names = [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]
    assert {"made", "By_Hand"} <= set(names) and OWN_FOLDER not in names
    assert s3.get_bucket_location(Bucket="made")["LocationConstraint"] is None
    s3.put_object(Bucket="made", Key="a/b/c", Body=b"1")
    assert refusal(s3.delete_bucket, Bucket="made") == "BucketNotEmpty"
    s3.delete_object(Bucket="made", Key="a/b/c")
    assert not list((server.root / "made").iterdir())
    s3.delete_bucket(Bucket="made")
    assert refusal(s3.head_bucket, Bucket="made") == "404"
    assert refusal(s3.put_object, Bucket="made", Key="a") == "NoSuchBucket"
    assert refusal(s3.create_bucket, Bucket="Upper") == "InvalidBucketName"


@pytest.mark.parametrize("size", [0, 1, MIB + 3])
def test_an_object_is_a_plain_file(s3, bucket, folder, size):
    data = random.randbytes(size)
    etag = s3.put_object(Bucket=bucket, Key="a/b", Body=data)["ETag"]
    assert etag == f'"{hashlib.md5(data).hexdigest()}"'
    assert (folder / "a/b").read_bytes() == data == body_of(s3, bucket, "a/b")
    head = s3.head_object(Bucket=bucket, Key="a/b")
    assert (head["ContentLength"], head["ETag"]) == (size, etag)
    assert s3.list_objects_v2(Bucket=bucket)["Contents"][0]["ETag"] == etag


def test_a_file_changed_by_hand_gets_a_new_etag_and_loses_its_checksum(s3, bucket, folder):
    old = s3.put_object(Bucket=bucket, Key="a", Body=b"old", ChecksumAlgorithm="CRC32")["ETag"]
    (folder / "a").write_bytes(b"new")
    got = s3.get_object(Bucket=bucket, Key="a", ChecksumMode="ENABLED")
    assert got["Body"].read() == b"new" and got["ETag"] != old and "ChecksumCRC32" not in got


def test_keys_stay_text(server, s3, bucket, folder):
    for key in ODD_KEYS:
        s3.put_object(Bucket=bucket, Key=key, Body=key.encode())
        assert (folder / key).read_bytes() == key.encode() == body_of(s3, bucket, key)
        s3.copy_object(Bucket=bucket, Key="copy", CopySource={"Bucket": bucket, "Key": key})
        assert body_of(s3, bucket, "copy") == key.encode()
    s3.delete_object(Bucket=bucket, Key="copy")
    for operation in ("list_objects", "list_objects_v2"):
        assert listed(s3, operation, bucket, page=1) == sorted(ODD_KEYS, key=str.encode)
    page = ElementTree.fromstring(server.request("GET", f"/{bucket}?list-type=2").body)
    assert page.findtext("{*}EncodingType") == "url"  # XML cannot spell the bell
    s3.delete_object(Bucket=bucket, Key="bell\x07")
    page = ElementTree.fromstring(server.request("GET", f"/{bucket}?list-type=2").body)
    keys = [item.text for item in page.iterfind("*/{*}Key")]
    assert set(keys) == set(ODD_KEYS) - {"bell\x07"}
    done = s3.delete_objects(Bucket=bucket, Delete={"Objects": [{"Key": key} for key in keys]})
    assert [item["Key"] for item in done["Deleted"]] == keys and not list(folder.iterdir())
    assert all(line.startswith("ringrun: ") for line in server.log.read_text().splitlines())


def test_metadata_is_kept_copied_and_replaced(s3, bucket, refusal):
    metadata = {"owner": "a%20b  c", "empty": ""}
    s3.put_object(Bucket=bucket, Key="a", Body=b"not really gzip", Metadata=metadata,
                  ContentType="multipart/form-data", ContentEncoding="gzip")
    s3.copy_object(Bucket=bucket, Key="b", CopySource=f"{bucket}/a", ChecksumAlgorithm="CRC32")
    got = s3.get_object(Bucket=bucket, Key="b", ChecksumMode="ENABLED")
    assert (got["Metadata"], got["ContentEncoding"]) == (metadata, "gzip")
    assert got["ContentType"] == "multipart/form-data"
    assert got["ChecksumCRC32"] == crc32(got["Body"].read()) == crc32(b"not really gzip")
    s3.copy_object(Bucket=bucket, Key="b", CopySource=f"{bucket}/b", Metadata={"new": "1"},
                   MetadataDirective="REPLACE")
    assert s3.head_object(Bucket=bucket, Key="b")["Metadata"] == {"new": "1"}
    largest = {"k": "%" * 2047}  # too long for an extended attribute, once escaped
    s3.put_object(Bucket=bucket, Key="c", Metadata=largest)
    assert s3.head_object(Bucket=bucket, Key="c")["Metadata"] == largest
    assert refusal(s3.put_object, Bucket=bucket, Key="c",
                   Metadata={"k": "v" * 2048}) == "MetadataTooLarge"


def test_ranges_and_conditions(server, s3, bucket, refusal):
    etag = s3.put_object(Bucket=bucket, Key="a", Body=b"0123456789")["ETag"]
    for wanted, data in {"2-4": b"234", "7-": b"789", "-2": b"89", "8-99": b"89"}.items():
        assert body_of(s3, bucket, "a", Range=f"bytes={wanted}") == data
    assert s3.get_object(Bucket=bucket, Key="a", Range="bytes=-2")["ContentRange"] == "bytes 8-9/10"
    past = datetime.datetime(2001, 1, 1)
    for options, code in [({"Range": "bytes=10-"}, "InvalidRange"), ({"IfNoneMatch": etag}, "304"),
                          ({"IfMatch": '"other"'}, "PreconditionFailed"),
                          ({"IfUnmodifiedSince": past}, "PreconditionFailed")]:
        assert refusal(s3.get_object, Bucket=bucket, Key="a", **options) == code
    assert refusal(s3.get_object, Bucket=bucket, Key="a/b") == "NoSuchKey"
    for key, condition, status in [
            ("a", {"If-None-Match": "*"}, 412), ("a", {"If-Match": "x"}, 412),
            ("a", {"If-Match": etag}, 200), ("b", {"If-None-Match": "*"}, 200)]:
        assert server.request("PUT", f"/{bucket}/{key}", b"new", condition).status == status
        assert (body_of(s3, bucket, key) == b"new") == (status == 200)


def test_2500_keys_come_in_pages(s3, bucket, folder):
    keys = [f"part-{number:04}" for number in range(2500)]
    for key in keys:
        (folder / key).touch()
    assert s3.list_objects_v2(Bucket=bucket, MaxKeys=5000)["KeyCount"] == 1000
    assert listed(s3, "list_objects_v2", bucket) == keys
    (folder / "a-late-one").touch()
    assert listed(s3, "list_objects", bucket) == ["a-late-one", *keys]


def test_a_key_that_ends_in_a_slash_keeps_its_folder(s3, bucket, folder):
    s3.put_object(Bucket=bucket, Key="kept/")
    s3.put_object(Bucket=bucket, Key="kept/a")
    (folder / "hollow/inside").mkdir(parents=True)
    assert listed(s3, "list_objects_v2", bucket) == ["kept/", "kept/a"]
    s3.delete_object(Bucket=bucket, Key="kept/a")
    assert listed(s3, "list_objects_v2", bucket, Delimiter="/") == ["kept/"]
    s3.put_object(Bucket=bucket, Key="hollow")
    s3.delete_object(Bucket=bucket, Key="kept/")
    assert [path.name for path in folder.iterdir()] == ["hollow"]


def test_multipart_upload_outlives_its_server(ringrun, root, refusal):
    pieces = [random.randbytes(5 * MIB), b"tail"]
    name = {"Bucket": "data", "Key": "big é"}
    with Server(ringrun, root) as server:
        s3 = server.boto3()
        name["UploadId"] = s3.create_multipart_upload(
            **name, Metadata={"a": "1"}, ChecksumAlgorithm="CRC32")["UploadId"]
        for number, piece in [(7, b"replaced"), (7, pieces[1]), (9, b"unused"), (2, pieces[0])]:
            s3.upload_part(**name, PartNumber=number, Body=piece)
        server.kill()
    with Server(ringrun, root) as server:
        s3 = server.boto3()
        assert not list((root / "data").iterdir())
        assert [u["Key"] for u in s3.list_multipart_uploads(Bucket="data")["Uploads"]] == ["big é"]
        pages = s3.get_paginator("list_parts").paginate(**name, PaginationConfig={"PageSize": 2})
        first, second, unused = [{field: part[field] for field in ("PartNumber", "ETag")}
                                 for page in pages for part in page["Parts"]]
        for parts, code in [([second, first], "InvalidPartOrder"), ([], "MalformedXML"),
                            ([second, unused], "EntityTooSmall"),
                            ([{**first, "ETag": second["ETag"]}], "InvalidPart")]:
            assert refusal(s3.complete_multipart_upload, **name,
                           MultipartUpload={"Parts": parts}) == code
        assert refusal(s3.list_parts, **{**name, "Key": "other"}) == "NoSuchUpload"
        done = s3.complete_multipart_upload(**name, MultipartUpload={"Parts": [first, second]})
        md5s = b"".join(hashlib.md5(piece).digest() for piece in pieces)
        assert done["ETag"] == f'"{hashlib.md5(md5s).hexdigest()}-2"'
        crcs = b"".join(base64.b64decode(crc32(piece)) for piece in pieces)
        assert done["ChecksumCRC32"] == crc32(crcs) + "-2"
        assert (root / "data/big é").read_bytes() == b"".join(pieces)
        assert s3.head_object(Bucket="data", Key="big é")["Metadata"] == {"a": "1"}
        assert refusal(s3.abort_multipart_upload, **name) == "NoSuchUpload"

        name["UploadId"] = s3.create_multipart_upload(Bucket="data", Key="big é")["UploadId"]
        s3.upload_part(**name, PartNumber=1, Body=b"abandoned")
        s3.abort_multipart_upload(**name)
        assert not list((root / OWN_FOLDER / "uploads").iterdir())


def test_version_1_on_disk_is_still_read(ringrun, root):
    samples = Path(__file__).parent / "version-1"
    upload = root / OWN_FOLDER / "uploads" / ("20260101T000000Z" + "0" * 32)
    upload.mkdir(parents=True)
    (upload / "upload").write_bytes((samples / "upload").read_bytes())
    (root / "data/hello").write_bytes(b"hello")
    os.utime(root / "data/hello", ns=(0, 1767225600_000000123))
    (root / OWN_FOLDER / "records").mkdir()
    name = f"{(root / 'data/hello').stat().st_ino}-5-1767225600-123"
    (root / OWN_FOLDER / "records" / name).write_bytes((samples / "record").read_bytes())
    with Server(ringrun, root) as server:
        s3 = server.boto3()
        head = s3.head_object(Bucket="data", Key="hello", ChecksumMode="ENABLED")
        assert head["ETag"] == f'"{hashlib.md5(b"hello").hexdigest()}"'
        assert (head["ChecksumCRC32"], head["Metadata"]) == ("NhCmhg==", {"run": "first try"})
        assert [u["Key"] for u in s3.list_multipart_uploads(Bucket="data")["Uploads"]] == ["a b/c"]
