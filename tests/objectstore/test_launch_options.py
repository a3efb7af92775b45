"""The store's modes with the launch options, and `store bench` between two hosts."""
import json
import signal
import socket
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.cluster import Cluster, wait_until
from support.needs import need_program, need_root
from support.store import KEYS, Server

LAUNCH = ["-np", "2", "--bind", "none", "--grace", "1", "--tag-output", "-x", "A=b",
          "--stall-timeout", "5", "--reproducible", "--transport", "tcp"]
QUICK = ["--sizes=1K,1M", "--repeats=1", "--transport=tcp"]


@pytest.fixture(scope="module")
def cluster():
    need_root()
    need_program("sshd")
    with Cluster(2) as made:
        yield made.start_sshd()


def run(*words):
    return subprocess.run(words, env=KEYS, capture_output=True, text=True, timeout=120)


def wait_until_clean(cluster):
    wait_until(lambda: not cluster.processes(), "the job's processes to end")
    assert [host.files_left() for host in cluster] == [[], []]


def test_every_mode_takes_them(ringrun, root, tmp_path):
    (tmp_path / "in").write_text("text")
    with Server(ringrun, root, *LAUNCH) as own:
        own.cli("put", tmp_path / "in", "s3://data/key", *LAUNCH, check=True)
        own.cli("get", "s3://data/key", tmp_path / "out", *LAUNCH, check=True)
        assert b"key" in own.cli("ls", "s3://data", *LAUNCH, check=True).stdout
        assert b"posix" in own.cli("bench", "s3://data", *QUICK, *LAUNCH, check=True).stdout
    assert (tmp_path / "out").read_text() == "text"


def test_a_dry_run_changes_nothing(server, bucket, folder):
    done = server.cli("put", __file__, f"s3://{bucket}/key", "--dry-run", "--json", check=True)
    assert json.loads(done.stdout)["dry_run"] and not list(folder.iterdir())
    done = run(server.ringrun, "store", "serve", folder, "--listen=127.0.0.1:0", "--dry-run")
    assert done.returncode == 0 and not list(folder.iterdir())


def test_serve_picks_its_port_from_the_range(cluster, ringrun, root):
    serve = [ringrun, "store", "serve", root, "--port-range=7000-7001", "--transport=tcp"]
    servers = [cluster[0].serve([*serve, *flags], "serving", env=KEYS)
               for flags in ([], ["--listen=127.0.0.1:0"], ["--listen=127.0.0.1:8000"])]
    full = cluster[0].run([*serve, "--json"], env=KEYS)
    for running, port in zip(servers, (7000, 7001, 8000)):
        running.terminate()
        running.wait(60)
        assert f"http://127.0.0.1:{port}" in running.log.read_text()
    assert full.returncode == 1 and "widen --port-range" in json.loads(full.stdout)["error"]


@pytest.mark.parametrize("words, advice", [(["-np", "3"], "can only be 2"),
                                           (["--hosts", "localhost", "s3://b"], "leave out")])
def test_bench_refuses(ringrun, words, advice):
    done = run(ringrun, "store", "bench", "--json", *words)
    assert done.returncode == 2 and advice in json.loads(done.stdout)["error"]


def test_bench_with_one_host(ringrun, tmp_path):
    done = run(ringrun, "store", "bench", "--hosts", socket.gethostname(), "--dir", tmp_path,
               "--get-only", *QUICK)
    assert done.returncode == 0, done.stderr
    assert "get" in done.stdout.split() and "put" not in done.stdout.split()
    assert not list(tmp_path.iterdir())


def test_bench_on_one_host_needs_three_ports(cluster, ringrun):
    done = cluster.launch([ringrun, "store", "bench"], [*QUICK, "--port-range=7200-7202"], slots=2,
                          hosts=cluster[:1])
    assert done.returncode == 0, done.stderr


def test_bench_between_two_hosts(cluster, ringrun, tmp_path):
    for host in cluster:
        host.filter("tcp flags == syn tcp dport != { 22, 7100-7109 } drop")
    done = cluster.launch([ringrun, "store", "bench"], [
        *QUICK, "--json", "--verbose", "--port-range=7100-7109", "--plot", tmp_path / "plot.svg"])
    for host in cluster:
        host.filter()
    assert done.returncode == 0, done.stderr
    document = json.loads(done.stdout)
    assert document["hosts"] == ["h1", "h2"] and document["http_reason"]
    assert f"serving at http://{cluster[0].address}:710" in done.stderr
    assert [(row["bytes"], row["operation"]) for row in document["results"]] == [
        (size, operation) for size in (1024, 1 << 20) for operation in ("read", "get", "put")]
    for row in document["results"]:
        assert row["bytes_per_second"] > 0
        assert bool(row["server_cpu_seconds_per_gib"]) == (row["data_path"] == "http")
    assert ElementTree.parse(tmp_path / "plot.svg")
    wait_until_clean(cluster)


def test_bench_names_the_host_that_fails(cluster, ringrun):
    cluster[0].path("/run/home/only").mkdir()
    done = cluster.launch([ringrun, "store", "bench"], [*QUICK, "--json", "--dir=/run/home/only"])
    error = json.loads(done.stdout)["error"]
    assert done.returncode == 1 and "h2" in error and "--dir" in error
    assert done.stderr.count("ringrun: error: ") == 1
    wait_until_clean(cluster)


def test_bench_hides_its_keys_and_cleans_up_after_ctrl_c(cluster, ringrun):
    bench = cluster[0].popen([ringrun, "store", "bench", *cluster.launch_options(), *QUICK,
                              "--repeats=1000", "--grace=30"], stderr=subprocess.DEVNULL)
    wait_until(lambda: list(cluster[1].path("/run/tmp").glob("*/posix-file")), "the client")
    lines = {pid: Path(f"/proc/{pid}/cmdline").read_bytes() for pid in cluster.processes()}
    [server] = [pid for pid in cluster[0].processes() if b"store serve" in lines[pid]]
    keys = [entry.split(b"=")[1]
            for entry in Path(f"/proc/{server}/environ").read_bytes().split(b"\0")
            if entry.startswith((b"AWS_ACCESS_KEY_ID=", b"AWS_SECRET_ACCESS_KEY="))]
    assert len(keys) == 2 and not any(key in line for key in keys for line in lines.values())
    bench.send_signal(signal.SIGINT)
    assert bench.wait(60) != 0
    wait_until_clean(cluster)
