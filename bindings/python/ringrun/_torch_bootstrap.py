"""Forms the job of a process group that has no parent."""
# mypy: disable-error-code="import"
from __future__ import annotations

import os
import secrets
import time
from typing import Any

import torch.distributed as dist

from ._errors import Error, Status
from ._library import library
from ._runtime import Runtime

_launched_runtime: Runtime | None = None
_served_store: object = None


def is_launchers_job(options: Any) -> bool:
    # Under "ringrun ... torchrun", the workers inherit these variables without being ranks.
    place = os.environ.get("RINGRUN_RANK"), os.environ.get("RINGRUN_SIZE")
    return (not options.global_ranks_in_group and "TORCHELASTIC_USE_AGENT_STORE" not in os.environ
            and place == (str(options.group_rank), str(options.group_size)))


def join_launchers_job() -> tuple[Runtime, bool]:
    """Also says whether the runtime is new. A process joins once, so it lasts until the exit."""
    global _launched_runtime
    is_new = _launched_runtime is None
    _launched_runtime = _launched_runtime or _patient(Runtime(progress_thread=True))
    return _launched_runtime, is_new


def join_through_store(options: Any) -> Runtime:
    store = dist.PrefixStore("ringrun", options.store)
    job = _name_job(store, options) if options.group_rank == 0 else _learn_job(store, options)
    return _patient(Runtime(progress_thread=True, store=dist.PrefixStore(job, store),
                            rank=options.group_rank, size=options.group_size))


def keep_serving_store(options: Any) -> None:
    """Rank 0 serves the store of an env:// or tcp:// group. If it stopped with the group, a quicker
    rank could connect to the old server for the next group, and rank 0 would wait at a new one."""
    global _served_store
    store, prefixes = options.store, 0
    while isinstance(store, dist.PrefixStore):
        store, prefixes = store.underlying_store, prefixes + 1
    is_pytorchs = prefixes > 2  # it adds a third prefix to a store that it has made itself
    if options.group_rank == 0 and options.group_size > 1 and not options.global_ranks_in_group:
        _served_store = store if is_pytorchs and isinstance(store, dist.TCPStore) else None


def _patient(runtime: Runtime) -> Runtime:
    library().ringrun_private_make_finalize_patient(runtime._handle)
    return runtime


# The store may hold the keys of earlier groups, and of attempts that died at any point. So each
# rank asks with a random word, and believes only the answer to that.
def _learn_job(store: Any, options: Any) -> str:
    word = secrets.token_hex(8)
    store.set(f"asks/{options.group_rank}", word)
    store.wait([f"answer/{word}"], options.timeout)
    job: str = store.get(f"answer/{word}").decode()
    store.set(f"{job}/heard/{options.group_rank}", "")
    return job


def _name_job(store: Any, options: Any) -> str:
    job = secrets.token_hex(8)
    seconds = options.timeout.total_seconds()
    deadline = time.monotonic() + seconds
    missing = list(range(1, options.group_size))
    pause_seconds = 0.0005
    while missing := [rank for rank in missing if not store.check([f"{job}/heard/{rank}"])]:
        if 0 < seconds and deadline < time.monotonic():
            others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
            raise Error(f"rank {missing[0]}{others} did not join the process group within "
                        f"{seconds:g} s", Status.TIMEOUT, missing[0])
        for rank in missing:
            if store.check([f"asks/{rank}"]):
                store.set(f"answer/{store.get(f'asks/{rank}').decode()}", job)
        time.sleep(pause_seconds)
        pause_seconds = min(2 * pause_seconds, 0.1)
    return job
