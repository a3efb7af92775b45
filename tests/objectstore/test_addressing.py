"""Path-style and virtual-hosted requests. Each goes to loopback, whatever its Host says."""
import socket
import subprocess

import pytest

from support.store import OWN_FOLDER, Server


@pytest.fixture
def two_buckets(root):
    (root / "logs").mkdir()
    (root / "logs/today").write_bytes(b"old")
    return root


def files_in(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*")
            if path.is_file() and OWN_FOLDER not in path.parts}


def via(server, host, method, target, body=b"", **headers):
    return server.request(method, target, body, {"Host": f"{host}:{server.port}", **headers})


@pytest.mark.parametrize("domain", ["localhost", "LocalHost.", "127.0.0.1", socket.gethostname(),
                                    "s3.lab.test"])
def test_the_host_names_the_bucket(ringrun, two_buckets, domain):
    with Server(ringrun, two_buckets, "--domain", "lab.test,s3.lab.test") as server:
        for key in ("results.csv", "logs/today"):
            assert via(server, f"data.{domain}", "PUT", f"/{key}", b"1,2").status == 200
            assert via(server, f"data.{domain}", "GET", f"/{key}").body == b"1,2"
        assert b"<Key>logs/today<" in via(server, f"data.{domain}", "GET", "/?list-type=2").body
        assert via(server, f"typo.{domain}", "PUT", "/logs/today", b"x").code == "NoSuchBucket"
        assert via(server, f"a.b.{domain}", "PUT", "/").status == 200
        assert via(server, domain, "GET", "/logs/today").body == b"old"
    assert files_in(two_buckets) == {"data/results.csv": b"1,2", "data/logs/today": b"1,2",
                                     "logs/today": b"old"}
    assert (two_buckets / "a.b").is_dir()


def test_an_unknown_name_is_path_style_unless_it_starts_with_a_bucket(ringrun, two_buckets):
    (two_buckets / "10").mkdir()
    with Server(ringrun, two_buckets) as server:
        for host in ("proxy.lab.test", "data", "10.0.0.1", "[::1]"):
            assert via(server, host, "GET", "/logs/today").body == b"old"
        unclear = via(server, "data.lab.test", "PUT", "/logs/today", b"new")
        assert unclear.status == 400 and b"--domain lab.test" in unclear.body
        path_style = {"x-amz-ringrun-path-style": "1"}
        assert via(server, "data.lab.test", "GET", "/logs/today", **path_style).body == b"old"
        assert via(server, "typo.lab.test", "PUT", "/results.csv", b"1,2").code == "MalformedXML"
    assert files_in(two_buckets) == {"logs/today": b"old"}
    assert not (two_buckets / "results.csv").exists()
    with Server(ringrun, two_buckets, "--domain", "data.lab.test") as server:
        assert via(server, "data.lab.test", "GET", "/logs/today").body == b"old"


@pytest.mark.parametrize("name", ["", "http://lab.test", "lab.test:9000"])
def test_a_domain_is_a_bare_name(server, root, name):
    done = subprocess.run([server.ringrun, "store", "serve", root, "--listen", "127.0.0.1:0",
                           "--domain", name], env=server.env, capture_output=True, timeout=60)
    assert done.returncode == 2 and b"--domain" in done.stderr
