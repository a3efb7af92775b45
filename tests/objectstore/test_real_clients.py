"""The AWS command line and rclone."""
import random
import subprocess

import pytest

from support.needs import need_program
from support.store import MIB


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def tree(tmp_path):
    files = {"empty": b"", "données/数据 🙂.txt": b"text", "a+b %41&c/d=e": b"odd",
             "large": random.randbytes(17 * MIB)}
    for name, data in files.items():
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_bytes(data)
    return tmp_path / "tree"


def runner(server, *words):
    def run(*arguments):
        done = subprocess.run([*words, *map(str, arguments)], env=server.env, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout
    return run


def add_2500_files(folder):
    (folder / "many").mkdir()
    names = [f"{number:04}" for number in range(2500)]
    for name in names:
        (folder / "many" / name).touch()
    return names


def test_aws(server, s3, bucket, folder, tree, tmp_path):
    aws = runner(server, need_program("aws"), "--endpoint-url", server.endpoint, "s3")
    aws("sync", tree, f"s3://{bucket}")
    assert contents(folder) == contents(tree)
    assert s3.head_object(Bucket=bucket, Key="large")["ETag"].endswith('-3"')
    assert aws("sync", tree, f"s3://{bucket}") == ""
    aws("cp", f"s3://{bucket}/large", f"s3://{bucket}/copied in parts")
    aws("cp", "--recursive", f"s3://{bucket}", tmp_path / "back")
    assert contents(tmp_path / "back") == {**contents(tree),
                                           "copied in parts": (tree / "large").read_bytes()}
    names = add_2500_files(folder)
    assert [line.split()[-1] for line in aws("ls", f"s3://{bucket}/many/").splitlines()] == names


def test_rclone(server, s3, bucket, folder, tree, tmp_path):
    config = tmp_path / "rclone.conf"
    config.write_text(f"[store]\ntype = s3\nprovider = Other\nendpoint = {server.endpoint}\n"
                      "access_key_id = testkey\nsecret_access_key = testsecret\n"
                      "upload_cutoff = 8M\nchunk_size = 6M\n")
    rclone = runner(server, need_program("rclone"), "--config", config, "--retries", "1",
                    "--low-level-retries", "1")
    rclone("sync", tree, f"store:{bucket}")
    assert contents(folder) == contents(tree)
    assert s3.head_object(Bucket=bucket, Key="large")["ETag"].endswith('-3"')
    rclone("check", tree, f"store:{bucket}")
    (folder / "by hand").write_bytes(b"its ETag is not an MD5")
    rclone("moveto", f"store:{bucket}/by hand", f"store:{bucket}/moved")
    rclone("copy", f"store:{bucket}", tmp_path / "back")
    assert contents(tmp_path / "back") == {**contents(tree), "moved": b"its ETag is not an MD5"}
    rclone("purge", f"store:{bucket}/données")
    assert not (folder / "données").exists()
    names = add_2500_files(folder)
    assert rclone("lsf", f"store:{bucket}/many").split() == names
