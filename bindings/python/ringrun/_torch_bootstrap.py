"""Gives each process group a communicator."""
# mypy: disable-error-code="import"
from __future__ import annotations

import contextlib
import os
import zlib
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

import torch

from ._communicator import Communicator
from ._runtime import Runtime

_launched_runtime: Runtime | None = None
_default_world: Communicator | None = None


@contextlib.contextmanager
def _stall_timeout(timeout: timedelta) -> Iterator[None]:
    """Makes a timeout that the script chose the stall timeout of a runtime that starts meanwhile.

    PyTorch's default is not applied, since it would also end a job in which one rank works on
    long after the others have finished.
    """
    name = "RINGRUN_STALL_TIMEOUT"
    if name in os.environ or timeout == torch.distributed.default_pg_timeout:
        yield
        return
    os.environ[name] = f"{timeout.total_seconds():.3f}"
    try:
        yield
    finally:
        del os.environ[name]


def _started_by_ringrun(rank: int, size: int) -> bool:
    # Under "ringrun ... torchrun", the workers inherit these variables without being ranks.
    place = os.environ.get("RINGRUN_RANK"), os.environ.get("RINGRUN_SIZE")
    return place == (str(rank), str(size)) and "TORCHELASTIC_USE_AGENT_STORE" not in os.environ


def _runtime_through_store(options: Any) -> Runtime:
    # torchrun's store outlives a group, and a new group of the same name must not see old keys.
    generation = (options.store.add("ringrun/joined", 1) - 1) // options.group_size
    store = torch.distributed.PrefixStore(f"ringrun/{generation}", options.store)
    return Runtime(
        progress_thread=True, store=store, rank=options.group_rank, size=options.group_size
    )


def join_group(options: Any) -> tuple[Communicator, Callable[[], None]]:
    """Returns the communicator for PyTorch's _DistributedBackendOptions, and how to leave it."""
    global _launched_runtime, _default_world
    members = options.global_ranks_in_group  # empty for the default group
    if members and _default_world is not None:
        part = _default_world.subset(members, tag=zlib.crc32(options.group_id.encode()) >> 1)
        return part, part.free

    with _stall_timeout(options.timeout):
        if not members and _started_by_ringrun(options.group_rank, options.group_size):
            # A process joins its launcher's job once, so this runtime lasts until it exits.
            _launched_runtime = _launched_runtime or Runtime(progress_thread=True)
            world = _launched_runtime.world.duplicate()
            close = world.free
        else:
            runtime = _runtime_through_store(options)
            world, close = runtime.world, runtime.close
    if members:
        return world, close

    def leave_default_group() -> None:
        global _default_world
        _default_world = None
        close()

    _default_world = world
    return world, leave_default_group
