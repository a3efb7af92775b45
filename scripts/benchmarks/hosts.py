"""Two hosts in network namespaces, between which every library launches by ssh. Needs root."""
import runpy
from pathlib import Path
from types import TracebackType

TEST_BED = Path(__file__).resolve().parents[2] / "tests/support/cluster.py"
NAMES = ("h1", "h2")
DEVICE = "eth0"


def host_list(ranks: int) -> str:
    """The first half of the ranks goes to the first host."""
    return f"{NAMES[0]}:{(ranks + 1) // 2},{NAMES[1]}:{ranks // 2}"


class TwoHosts:
    def __init__(self) -> None:
        self._cluster = runpy.run_path(str(TEST_BED))["Cluster"](len(NAMES))
        self._cluster.start_sshd()
        # The words that run a command on the first host.
        self.entry: list[str] = self._cluster[0].command(["env", "TMPDIR=/run/tmp"])

    def __enter__(self) -> "TwoHosts":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None,
                 traceback: TracebackType | None) -> None:
        self._cluster.close()

    def sent_bytes(self, device: str) -> int:
        """What both hosts together have sent on a device so far."""
        return sum(int(host.path(f"/sys/class/net/{device}/statistics/tx_bytes").read_text())
                   for host in self._cluster)
