"""What the server acknowledges, it has done."""
import concurrent.futures
import email.utils
import os
import re

import pytest

from support.needs import need_program
from support.store import MIB, OWN_FOLDER, Server, upload_parts, wait_until

LONG_AGO = "Mon, 01 Jan 2001 00:00:00 GMT"


@pytest.mark.parametrize("headers, body, code", [
    ({"x-amz-bucket-object-lock-enabled": "true"}, b"", "NotImplemented"),
    ({"x-amz-acl": "public-read"}, b"", "AccessControlListNotSupported"),
    ({"If-None-Match": "*"}, b"", "NotImplemented"),
    ({}, b"<CreateBucketConfiguration><Tags><Tag/></Tags></CreateBucketConfiguration>",
     "NotImplemented")])
def test_a_bucket_is_made_as_asked_or_not_at_all(server, s3, bucket, headers, body, code):
    name = f"{bucket}-new"
    assert server.request("PUT", f"/{name}", body, headers).code == code
    assert not (server.root / name).exists()
    s3.create_bucket(Bucket=name, ObjectLockEnabledForBucket=False, ACL="private",
                     CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})


@pytest.mark.parametrize("method, header, value, status", [
    *[(method, *case) for method in ("PUT", "DELETE") for case in [
        ("x-amz-expected-bucket-owner", "111122223333", 403), ("If-Match", "other", 412),
        ("If-Match", "", 412), ("If-None-Match", "*", 412), ("If-Unmodified-Since", LONG_AGO, 412),
        ("If-Unmodified-Since", "yesterday", 400), ("If-Modified-Since", LONG_AGO, 501)]],
    ("DELETE", "x-amz-if-match-size", "4", 412), ("DELETE", "x-amz-if-match-size", "big", 400),
    ("DELETE", "x-amz-if-match-last-modified-time", LONG_AGO, 412),
    ("PUT", "x-amz-if-match-size", "3", 501), ("PUT", "Content-Range", "bytes 0-2/9", 501),
    ("PUT", "x-amz-grant-read", "id=1", 400), ("PUT", "x-amz-storage-class", "GLACIER", 400),
    ("PUT", "x-amz-website-redirect-location", "/b", 501), ("PUT", "x-amz-not-invented", "1", 501),
    ("PUT", "x-amz-source-expected-bucket-owner", "1", 403),
    ("GET", "x-amz-expected-bucket-owner", "1", 403)])
def test_a_header_is_acted_on_or_refused(server, bucket, folder, method, header, value, status):
    (folder / "a").write_bytes(b"old")
    assert server.request(method, f"/{bucket}/a", b"", {header: value}).status == status
    assert (folder / "a").read_bytes() == b"old"


def test_a_delete_whose_conditions_hold(server, s3, bucket, folder):
    (folder / "a").write_bytes(b"old")
    date = email.utils.formatdate(int((folder / "a").stat().st_mtime), usegmt=True)
    headers = {"x-amz-if-match-size": "3", "x-amz-if-match-last-modified-time": date,
               "If-Unmodified-Since": date,
               "x-amz-expected-bucket-owner": s3.list_buckets()["Owner"]["ID"]}
    assert server.request("DELETE", f"/{bucket}/a", headers=headers).status == 204
    assert not (folder / "a").exists()


def test_conditions_in_a_delete_of_many(server, bucket, folder):
    fields = {"a": "<Size>1</Size>", "b": f"<LastModifiedTime>{LONG_AGO}</LastModifiedTime>",
              "c": "<ETag>other</ETag>", "d": "<Colour>red</Colour>", "e": "<Size>0</Size>"}
    for key in fields:
        (folder / key).touch()
    body = "".join(f"<Object><Key>{key}</Key>{field}</Object>" for key, field in fields.items())
    answer = server.request("POST", f"/{bucket}?delete", f"<Delete>{body}</Delete>".encode())
    codes = re.findall(b"<Code>(.*?)<", answer.body)
    assert codes == [b"PreconditionFailed"] * 3 + [b"NotImplemented"]
    assert sorted(path.name for path in folder.iterdir()) == list("abcd")


def test_a_copy_drops_nothing_that_it_was_given(server, bucket, folder):
    (folder / "a").write_bytes(b"data")
    for body, headers in [(b"lost", {}), (b"", {"x-amz-copy-source-range": "bytes=0-1"}),
                          (b"", {"x-amz-copy-source-if-unmodified-since": "yesterday"})]:
        headers["x-amz-copy-source"] = f"{bucket}/a"
        assert server.request("PUT", f"/{bucket}/b", body, headers).status == 400
    assert not (folder / "b").exists()


def test_storage_class_owner_and_pages_of_buckets(server, s3, bucket):
    s3.put_object(Bucket=bucket, Key="a", StorageClass="STANDARD_IA")
    s3.copy_object(Bucket=bucket, Key="b", CopySource=f"{bucket}/a")
    assert s3.head_object(Bucket=bucket, Key="a")["StorageClass"] == "STANDARD_IA"
    entries = s3.list_objects_v2(Bucket=bucket, FetchOwner=True)["Contents"]
    assert [(entry["StorageClass"], entry["Owner"]["ID"]) for entry in entries] == [
        ("STANDARD_IA", "ringrun"), ("STANDARD", "ringrun")]
    for letter in "abc":
        (server.root / f"{bucket}-{letter}").mkdir()
    target = f"/?prefix={bucket}-&max-buckets=2"
    first = server.request("GET", target).body.decode()
    token = re.search("<ContinuationToken>(.*?)<", first)[1]
    second = server.request("GET", f"{target}&continuation-token={token}").body.decode()
    assert [re.findall("-(.)</Name>", page) for page in (first, second)] == [["a", "b"], ["c"]]
    assert "ContinuationToken" not in second


def test_if_match_is_atomic_between_servers(ringrun, root):
    def count_up(server):
        for _ in range(10):
            while True:
                got = server.request("GET", "/data/count")
                put = server.request("PUT", "/data/count", b"%d" % (int(got.body) + 1),
                                     {"If-Match": got.headers["ETag"]})
                if put.status != 412:
                    break
            assert put.status == 200

    (root / "data/count").write_bytes(b"0")
    # The delay widens the gap between the check and the rename.
    slow = [need_program("strace"), "-D", "-f", "-o", os.devnull, "-e", "trace=/^rename",
            "-e", "inject=/^rename:delay_enter=30000"]
    with Server(ringrun, root, wrapper=slow) as one, Server(ringrun, root, wrapper=slow) as other:
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            list(pool.map(count_up, [one, other]))
    assert (root / "data/count").read_bytes() == b"20"


def test_a_304_has_no_checksum(server, s3, bucket):
    etag = s3.put_object(Bucket=bucket, Key="a", Body=b"x", ChecksumAlgorithm="CRC32")["ETag"]
    answer = server.request("GET", f"/{bucket}/a", headers={"If-None-Match": etag,
                                                            "x-amz-checksum-mode": "ENABLED"})
    assert (answer.status, answer.headers["ETag"]) == (304, etag)
    assert not [name for name in answer.headers if "checksum" in name]


def test_a_repeated_complete_gets_the_same_answer(ringrun, root, refusal):
    def complete(server):
        answer = server.request("POST", f"/data/a?uploadId={upload['UploadId']}", body,
                                {"If-None-Match": "*"})
        return answer.status, answer.body

    with Server(ringrun, root) as one, Server(ringrun, root) as other:
        s3 = one.boto3()
        upload = upload_parts(s3, "data", "a", bytes(5 * MIB), b"tail")
        parts = upload["MultipartUpload"]["Parts"]
        body = "".join("<Part><PartNumber>{PartNumber}</PartNumber><ETag>{ETag}</ETag></Part>"
                       .format(**part) for part in parts)
        body = f"<CompleteMultipartUpload>{body}</CompleteMultipartUpload>".encode()
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            (answer,) = set(pool.map(complete, [one, other, one, other]))
        assert answer[0] == 200 and (root / "data/a").read_bytes() == bytes(5 * MIB) + b"tail"
        s3.put_object(Bucket="data", Key="a", Body=b"later")
        assert complete(other) == answer and (root / "data/a").read_bytes() == b"later"
        for change in ({"Key": "b"}, {"MultipartUpload": {"Parts": parts[:1]}}):
            assert refusal(s3.complete_multipart_upload, **{**upload, **change}) == "NoSuchUpload"
        (receipt,) = (root / OWN_FOLDER / "completed").iterdir()
        os.utime(receipt, (0, 0))
    with Server(ringrun, root):
        wait_until(lambda: not receipt.exists(), "the old receipt to go")


def test_reading_by_part_number(s3, bucket, refusal):
    pieces = [b"a" * 5 * MIB, b"b" * 5 * MIB, b"tail"]
    s3.complete_multipart_upload(**upload_parts(s3, bucket, "a", *pieces))
    s3.copy_object(Bucket=bucket, Key="b", CopySource=f"{bucket}/a", MetadataDirective="REPLACE")
    for number, piece in enumerate(pieces, 1):
        got = s3.get_object(Bucket=bucket, Key="b", PartNumber=number)
        assert (got["Body"].read(), got["PartsCount"]) == (piece, 3)
    head = s3.head_object(Bucket=bucket, Key="a", PartNumber=3)["ResponseMetadata"]["HTTPHeaders"]
    assert head["content-range"] == f"bytes {10 * MIB}-{10 * MIB + 3}/{10 * MIB + 4}"
    assert not [name for name in head if "ringrun" in name]
    s3.put_object(Bucket=bucket, Key="whole", Body=b"one part")
    assert s3.get_object(Bucket=bucket, Key="whole", PartNumber=1)["Body"].read() == b"one part"
    for options, code in [({"PartNumber": 2}, "InvalidPartNumber"),
                          ({"PartNumber": 0}, "InvalidArgument"),
                          ({"PartNumber": 1, "Range": "bytes=0-1"}, "InvalidRequest")]:
        assert refusal(s3.get_object, Bucket=bucket, Key="whole", **options) == code
