"""More clients than the server has connections for."""
import contextlib
import resource
import subprocess

from support.needs import need
from support.store import MIB, Server, answer_on, wait_until


def test_an_idle_connection_makes_way(ringrun, root):
    with Server(ringrun, root, "--max-connections", "2") as server:
        with server.begin("PUT", "/data/a", 1) as busy, server.begin("GET", "/") as idle:
            assert answer_on(idle).status == 200
            assert server.request("GET", "/").status == 200
            assert idle.recv(1) == b""
            busy.sendall(b"x")
            assert answer_on(busy).status == 200


def test_a_busy_server_says_so_and_our_client_waits(ringrun, root, tmp_path):
    (tmp_path / "shard").write_bytes(b"saved")
    with Server(ringrun, root, "--max-connections", "1") as server:
        with server.begin("PUT", "/data/a", 1) as busy:
            wait_until(server.staged, "the first request")
            with subprocess.Popen(server.command("put", tmp_path / "shard", "s3://data/"),
                                  env=server.env) as client:
                for body in (bytes(32 * MIB), b""):
                    refused = server.request("PUT", "/data/b", body)
                    assert (refused.code, refused.headers["Retry-After"]) == ("SlowDown", "1")
                busy.sendall(b"x")
                assert answer_on(busy).status == 200
                assert client.wait(60) == 0
    assert sorted(path.name for path in (root / "data").iterdir()) == ["a", "shard"]


def test_2000_clients_save_at_once_and_stay_connected(ringrun, root):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    need(limits[1] >= 4096, "it needs 4096 descriptors")
    with contextlib.ExitStack() as stack, Server(ringrun, root) as server:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(4096, limits[0]), limits[1]))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        ranks = range(2000)
        for _ in range(5):  # as many tries as boto3 makes
            streams = {}
            for rank in ranks:
                streams[rank] = stack.enter_context(server.begin("PUT", f"/data/{rank}", 4))
                streams[rank].sendall(b"%04d" % rank)
            statuses = {rank: answer_on(stream).status for rank, stream in streams.items()}
            assert set(statuses.values()) <= {200, 503}
            ranks = [rank for rank, status in statuses.items() if status == 503]
    assert all((root / f"data/{rank}").read_bytes() == b"%04d" % rank for rank in range(2000))
