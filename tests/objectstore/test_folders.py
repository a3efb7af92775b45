"""`store rm`, and `put` and `get` with -r."""
import http.server
import json
import os
import threading
import urllib.parse

import pytest


def run(server, *arguments, status=0):
    done = server.cli(*arguments, "--json")
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def make(top, files):
    for name, data in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(data)
    return top


def files_in(top):
    return {str(path.relative_to(top)): path.read_bytes()
            for path in top.rglob("*") if path.is_file()}


def test_a_folder_comes_back(server, bucket, folder, tmp_path):
    files = {"empty": b"", ".hidden": b"1", "a/é +%41": b"22", "a/b/c": b"333"}
    (make(tmp_path / "in", files) / "a/hollow").mkdir()
    make(folder, {"run10/other": b"4"})
    make(tmp_path / "out", {"a/b/c": b"old", "kept": b"5"})
    for arguments in (["put", "-r", tmp_path / "in", f"s3://{bucket}/run1"],
                      ["get", "-r", f"s3://{bucket}/run1", tmp_path / "out"]):
        result = run(server, *arguments)
        assert (result["objects"], result["bytes"], result["failed"]) == (5, 6, [])
    assert files_in(tmp_path / "out") == {**files, "kept": b"5"}
    assert (tmp_path / "out/a/hollow").is_dir()
    assert "no object" in run(server, "get", "-r", f"s3://{bucket}/run", tmp_path / "no",
                              status=1)["error"]
    assert not (tmp_path / "no").exists()


def test_put_takes_links_that_stay_inside(server, bucket, folder, tmp_path):
    top = make(tmp_path, {"in/a/file": b"1", "secret": b"2"}) / "in"
    for name, target in {"near": "a/file", "b": "a", "a/up": "..", "out": "../secret",
                         "dangling": "none"}.items():
        (top / name).symlink_to(target)
    os.mkfifo(top / "pipe")
    result = run(server, "put", "-r", top, f"s3://{bucket}", status=1)
    assert files_in(folder) == {"a/file": b"1", "b/file": b"1", "near": b"1"}
    assert {one["name"] for one in result["failed"]} == {f"{top}/out", f"{top}/dangling"}
    assert {one["name"] for one in result["skipped"]} == {
        f"{top}/{name}" for name in ("pipe", "a/up", "b/up")}
    (top / "dangling").unlink()
    run(server, "put", "-r", top, f"s3://{bucket}", "--follow-links")
    assert (folder / "out").read_bytes() == b"2"


def test_one_failure_spares_the_rest_unless_all_would_fail(server, bucket, folder, tmp_path):
    top = make(tmp_path / "in", {"a/x": b"1", "b": b"2", "c": b"3"})
    make(folder, {"a": b"a file where a folder is needed"})
    result = run(server, "put", "-r", top, f"s3://{bucket}", status=1)
    assert result["objects"] == 2 and "KeyConflict" in result["error"]
    assert [one["name"] for one in result["failed"]] == [f"s3://{bucket}/a/x"]
    result = run(server, "put", "-r", top, "s3://no-bucket", status=1)
    assert (result["objects"], len(result["failed"]), result["not_tried"]) == (0, 1, 2)


def test_get_follows_no_link_in_the_destination(server, bucket, folder, tmp_path):
    make(folder, {"a/x": b"1", "b": b"2", "c": b"3"})
    make(tmp_path, {"elsewhere/x": b"mine", "out/c": b"old"})
    (tmp_path / "out/a").symlink_to("../elsewhere")
    (tmp_path / "out/b").symlink_to("../elsewhere/x")
    result = run(server, "get", "-r", f"s3://{bucket}", tmp_path / "out", status=1)
    assert len(result["failed"]) == 2 and (tmp_path / "out/c").read_bytes() == b"3"
    assert files_in(tmp_path / "elsewhere") == {"x": b"mine"}


@pytest.fixture
def listing_server():
    """Another S3 server, whose keys need not be paths. It lists `keys` whatever it is asked."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = b"1"
            if "list-type" in self.path:
                body = "".join(f"<Contents><Key>{urllib.parse.quote(key)}</Key><Size>1</Size>"
                               "</Contents>" for key in other.keys)
                body = (f"<ListBucketResult><EncodingType>url</EncodingType>{body}"
                        "</ListBucketResult>").encode()
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as other:
        other.flags = f"--endpoint=127.0.0.1:{other.server_port}", "--transport=tcp"
        threading.Thread(target=other.serve_forever, args=[0.01]).start()
        yield other
        other.shutdown()


def test_a_servers_names_stay_inside(server, listing_server, tmp_path):
    bad = ["../x", "a/../../x", f"{tmp_path}/x", "..", ".", "a//x", "full/"]
    listing_server.keys = [f"p/{name}" for name in [*bad, "good"]]
    command = "get", "-r", "s3://b/p", tmp_path / "out", *listing_server.flags
    assert len(run(server, *command, status=1)["failed"]) == len(bad)
    assert files_in(tmp_path) == {"out/good": b"1"}
    for stray in ("q/x", "p/..\0"):
        listing_server.keys = ["p/x", stray]
        for command in (command, ("rm", "-r", "s3://b/p", *listing_server.flags)):
            assert "no object in it" in run(server, *command, status=1)["error"]


def test_rm_deletes_what_was_named_and_no_more(server, bucket, folder):
    files = {"run1/a": b"1", "run1/b/c": b"22", "run10/a": b"3", "run1.log": b"4"}
    make(folder, files)
    url = f"s3://{bucket}"
    for status, *arguments in [
        (2, url), (2, "-r", url), (2, "-r", url + "/"), (2, "--whole-bucket", url), (2, "-r", ""),
        (1, "-r", url + "//"), (1, "-r", url + "/run"), (1, url + "/run1"), (1, url + "/run1/"),
        (1, "-r", url + "/run1/.."), (1, "-r", url + "/."),
    ]:
        run(server, "rm", *arguments, status=status)
    assert run(server, "rm", "-r", url + "/run1", "--dry-run")["would_delete"] == [
        url + "/run1/a", url + "/run1/b/c"]
    assert files_in(folder) == files
    result = run(server, "rm", "-r", url + "/run1")
    assert (result["objects"], result["bytes"]) == (2, 3)
    assert b"deleted 1 object (1 B)" in server.cli("rm", url + "/run1.log", check=True).stdout
    assert files_in(folder) == {"run10/a": b"3"}
    run(server, "rm", "-r", "--whole-bucket", url)
    assert os.listdir(folder) == []
