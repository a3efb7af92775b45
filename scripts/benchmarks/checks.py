"""Untimed runs which show that a library works as its column says, and has not fallen back."""
import hosts
from cases import M, Case
from libraries import Library, RunFailed, output_of


def check_component(library: Library, start: list[str], cases: list[Case]) -> None:
    """Open MPI's log must say that the component ran each collective, short and long."""
    if library.evidence is None:
        return
    tests = sorted({case.test for case in cases})
    log = output_of(["env", library.evidence.setting, *start, ",".join(tests), f"8,{M}", "0"],
                    with_errors=True).replace("reduce scatter", "reduce_scatter")
    for test in tests:
        if f"{library.evidence.before_name}{test}" not in log or f"fallback {test}" in log:
            raise RunFailed(f"{library.name} leaves {test} to another component; "
                            f"take {library.key} out of --peers")


def check_paths(library: Library, start: list[str], ranks: int, bed: hosts.TwoHosts) -> None:
    """An all-to-all must use the network between the hosts, and no socket within one."""
    block_bytes = 2 * M
    before = {device: bed.sent_bytes(device) for device in (hosts.DEVICE, "lo")}
    output_of([*start, "alltoall", str(block_bytes * ranks), "0"])
    between, within = (bed.sent_bytes(device) - sent for device, sent in before.items())
    # The launchers' own sockets carry much less than the blocks of one pair over all calls.
    if between < 2 * (ranks // 2) ** 2 * block_bytes or within > 2 * block_bytes:
        raise RunFailed(f"{library.name} does not use TCP between the hosts and shared memory "
                        f"within them: it sent {between} B on {hosts.DEVICE} and {within} B on lo")
