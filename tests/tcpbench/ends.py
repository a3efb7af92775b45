"""Starting either end of a test on loopback, and reading what it prints."""
import contextlib
import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.cluster import wait_until
from support.ports import reserved_port

LOOPBACK = "127.0.0.1"
PAIRINGS = ["ringrun to iperf3", "iperf3 to ringrun", "ringrun to ringrun"]


def strict_json(text):
    """Parses one document that has no repeated key and no NaN."""
    def without_repeats(pairs):
        assert len(dict(pairs)) == len(pairs), f"a key is repeated in {pairs}"
        return dict(pairs)

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(text, object_pairs_hook=without_repeats, parse_constant=refuse)


def run(words):
    return subprocess.run([*map(str, words)], capture_output=True, errors="replace", timeout=120)


def document_of(done):
    assert done.returncode == 0, done.stdout + done.stderr
    by_iperf3 = any(word.endswith("/iperf3") for word in done.args)  # which repeats keys
    document = json.loads(done.stdout) if by_iperf3 else strict_json(done.stdout)
    assert "error" not in document
    return document


def at_once(function, cases):
    """For tests that spend their time waiting. Returns {case: future}."""
    with ThreadPoolExecutor(len(cases)) as pool:
        return {case: pool.submit(function, case) for case in cases}


@contextlib.contextmanager
def serving(program, *flags, address=LOOPBACK):
    """Yields a server's process, with its `port`, and `log()` for what it has printed."""
    with reserved_port() as port, tempfile.NamedTemporaryFile("a") as log:
        server = subprocess.Popen(
            [*program, "-s", "-B", address, "-p", str(port), "--forceflush", *flags],
            stdout=log, stderr=log)
        server.port, server.log = port, Path(log.name).read_text
        try:
            wait_until(lambda: "listening" in server.log() or server.poll() is not None, "a server")
            assert server.poll() is None, server.log()
            yield server
        finally:
            server.kill()
            server.wait()


def client_words(program, port, flags):
    return [*program, "-c", LOOPBACK, "-p", str(port), *flags.split()]


def measure(programs, pairing, flags):
    client, server = (programs[name] for name in pairing.split(" to "))
    with serving(server, "-1") as served:
        document = document_of(run(client_words(client, served.port, f"{flags} -J")))
        assert served.wait(60) == 0, served.log()
        return document
