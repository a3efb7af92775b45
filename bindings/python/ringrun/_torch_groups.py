"""The life of process groups: their communicators and runtimes. Their calls are in C++."""
# mypy: disable-error-code="import"
from __future__ import annotations

import contextlib
import ctypes
import itertools
import os
import sys
import threading
import zlib
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch

from . import _torch_bootstrap as bootstrap
from ._communicator import Communicator
from ._errors import Error, Status
from ._library import library
from ._runtime import Runtime, exit_hooks, is_failure
from ._torch_build import backend_module

# PyTorch's build for AMD's GPUs also calls them "cuda".
GPU_TYPE = None if torch.version.hip else "cuda"
_SECONDS_TO_LEAVE_ABORTED_JOB = 2


class _Group:
    def __init__(
        self, runtime: Runtime, comm: Communicator, name: str, global_ranks: Sequence[int],
        timeout: timedelta,
    ) -> None:
        self.runtime = runtime
        self.comm = comm
        self.name = name
        self.global_ranks = list(global_ranks or range(comm.size))
        self.has_parent = True
        self.owns_runtime = False
        self.process_group: Any = None
        self.recorder: Any = None
        key = next(_keys)
        self.backend = backend_module().create_backend(
            key, comm._handle, name, self.global_ranks, timeout, GPU_TYPE)
        _groups[key] = self

    def close(self, aborts: bool) -> None:
        self.runtime._table.job_failed |= self.backend.close(aborts)
        if self.recorder:
            self.recorder.remove()
        if aborts or self.backend.retains_buffers:
            self.runtime._retained.append(self.backend)


_keys = itertools.count()
_groups: dict[int, _Group] = {}
_default_runtime: Runtime | None = None
_runtimes_left_open: list[Runtime] = []
_leaving_threads: list[threading.Thread] = []


def _subset(
    parent: Communicator, ranks: Sequence[int], name: str, timeout: timedelta
) -> Communicator:
    seconds = min(timeout.total_seconds(), threading.TIMEOUT_MAX)
    timer = threading.Timer(seconds, library().ringrun_private_time_out, (
        parent._handle, f"making a process group timed out: its timeout is {seconds:g} s".encode()))
    if seconds > 0 and timeout != torch.distributed.default_pg_timeout:
        timer.start()
    try:
        return parent.subset(ranks, tag=zlib.crc32(name.encode()) >> 1)
    finally:
        timer.cancel()
        if timer.is_alive():
            timer.join()


def create_group(options: Any) -> object:
    """Returns the backend for PyTorch's _DistributedBackendOptions."""
    global _default_runtime
    backend_module()  # before any other rank waits for this one
    members, name, timeout = options.global_ranks_in_group, options.group_id, options.timeout
    is_default, owns_runtime = not members, False
    parent = None if is_default else _default_runtime
    if parent:
        runtime, comm = parent, _subset(parent.world, members, name, timeout)
    elif bootstrap.is_launchers_job(options):
        runtime, is_new = bootstrap.join_launchers_job()
        world = runtime.world
        comm = world if is_new else _subset(world, range(world.size), name, timeout)
    else:
        while _runtimes_left_open:
            _leave_in_background(_runtimes_left_open.pop())
        runtime, owns_runtime = bootstrap.join_through_store(options), True
        comm = runtime.world
    if is_default:
        _default_runtime = runtime
        bootstrap.keep_serving_store(options)
    group = _Group(runtime, comm, name, members, timeout)
    group.has_parent, group.owns_runtime = parent is not None, owns_runtime
    group.process_group = getattr(options, "process_group", None)
    return group.backend


def split_group(key: int, ranks: list[int], name: str, timeout: timedelta) -> object:
    parent = _groups[key]
    # PyTorch may ask once for each type of device.
    for group in _groups.values():
        if group.name == name and group.runtime is parent.runtime:
            return group.backend
    return _Group(parent.runtime, _subset(parent.comm, ranks, name, timeout), name,
                  [parent.global_ranks[rank] for rank in ranks], timeout).backend


def group_named(key: int) -> None:
    """The flight recorder needs a whole group, and naming it is the last that PyTorch does."""
    group = _groups.get(key)
    hook = getattr(torch._C._distributed_c10d, "FlightRecorderHook", None)
    if group and group.process_group and hook and not group.recorder and _records_calls():
        group.recorder = hook.attach(group.process_group)


def _records_calls() -> bool:
    """Only on request, since a record costs over half as much as a short call."""
    names = ("TORCH_FR_BUFFER_SIZE", "TORCH_NCCL_TRACE_BUFFER_SIZE")
    return next((os.environ[name] for name in names if name in os.environ), "0") != "0"


def end_group(key: int, is_aborted: bool) -> None:
    global _default_runtime
    group = _groups.pop(key, None)
    if group is None:
        return
    # A rank that is failing neither waits for the others nor tells them. Or they would end the job,
    # and with it this process, before its traceback is printed.
    aborts = is_aborted or is_failure(sys.exc_info()[1])
    runtime = group.runtime
    if not group.has_parent:
        for child in [key for key, other in _groups.items() if other.runtime is runtime]:
            end_group(child, is_aborted)
        if runtime is _default_runtime:
            _default_runtime = None
    group.close(aborts)
    if not group.owns_runtime:
        if not aborts and group.comm is not runtime.world:
            with contextlib.suppress(Error):  # a verdict is raised again when the runtime ends
                group.comm.free()
    elif is_aborted:
        _leave_in_background(runtime)
    elif aborts:
        _runtimes_left_open.append(runtime)
    else:
        try:
            runtime.close()
        except Error as error:
            # A timeout was raised on the rank that waited, and calls that ended here were right.
            if error.status is not Status.TIMEOUT:
                raise


def _leave_in_background(runtime: Runtime) -> None:
    """The other ranks may never follow, and their errors no longer concern the program."""
    def finalize(handle: int | None) -> None:
        library().ringrun_finalize(handle)
        runtime._retained.clear()

    thread = threading.Thread(target=finalize, args=(runtime._take_handle(),), daemon=True)
    thread.start()
    _leaving_threads[:] = [thread, *filter(threading.Thread.is_alive, _leaving_threads)]


def _close_at_exit(is_failing: bool) -> None:
    while _groups:
        _groups.popitem()[1].close(is_failing)
    for thread in [] if is_failing else _leaving_threads:
        thread.join(_SECONDS_TO_LEAVE_ABORTED_JOB)


def _forget_in_child() -> None:
    # A backend's destructor would wait for threads that the child does not have.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_groups.copy()))
    _groups.clear()
    _runtimes_left_open.clear()


exit_hooks.append(_close_at_exit)
os.register_at_fork(after_in_child=_forget_in_child)
