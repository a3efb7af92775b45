"""Joining and leaving a job, also when the program forgets to, fails or forks."""
from __future__ import annotations

import atexit
import ctypes
import os
import sys
import weakref
from collections.abc import Callable
from types import TracebackType
from typing import NoReturn, Protocol

from . import _library
from ._communicator import Communicator
from ._errors import Error
from ._library import latest_error, library
from ._request import RequestTable


class Store(Protocol):
    """A key-value store that all ranks reach. `get` waits for its key."""

    def set(self, key: str, value: str) -> object: ...

    def get(self, key: str) -> bytes: ...


def _join_through(store: Store, flags: int, rank: int, size: int, handle: object) -> None:
    failures: list[BaseException] = []

    def guarded(body: Callable[..., object]) -> Callable[..., int]:
        def callback(_context: int, key: bytes, *rest: object) -> int:
            try:
                body(key.decode(), *rest)
            except BaseException as failure:  # none may cross the C library
                failures.append(failure)
            return len(failures)

        return callback

    def put(key: str, value: bytes) -> None:
        store.set(key, value.decode())

    def get(key: str, address: int, capacity: int) -> None:
        value = bytes(store.get(key)) + b"\0"
        if len(value) > capacity:
            raise ValueError(f"the store's value for {key} is longer than any that ringrun writes")
        ctypes.memmove(address, value, len(value))

    native = _library.NativeStore(
        _library.PutFunction(guarded(put)), _library.GetFunction(guarded(get))
    )
    if status := library().ringrun_init_with_store(flags, ctypes.byref(native), rank, size, handle):
        raise latest_error(status) from (failures[0] if failures else None)


class Runtime:
    """Joins the job that started this process. With no launcher, that is a job of one.

    Any thread may call at any time. With `progress_thread`, operations begun with `wait=False`
    advance while the program computes. Given a `store`, with `rank` and `size`, it forms a job of
    processes that something else started.
    """

    def __init__(
        self, *, progress_thread: bool = False, store: Store | None = None, rank: int = 0,
        size: int = 1,
    ) -> None:
        flags = _library.THREADS | (_library.PROGRESS_THREAD if progress_thread else 0)
        handle = ctypes.c_void_p()
        if store is not None:
            _join_through(store, flags, _library.checked_int(rank, "the rank"),
                          _library.checked_int(size, "the size"), ctypes.byref(handle))
        elif status := library().ringrun_init(flags, ctypes.byref(handle)):
            raise latest_error(status)
        self._handle = handle.value
        self._table = RequestTable()
        self._retained: list[object] = []  # owners of memory that it may use until it ends
        self._communicators: weakref.WeakSet[Communicator] = weakref.WeakSet()
        self.world = Communicator(library().ringrun_world(handle), self._table, self._communicators)
        _close_at_exit(self)

    def close(self) -> None:
        """Waits for all ranks. It raises the job's error, unless an earlier call has."""
        if self._handle is None:
            return
        reported = self._table.job_failed
        self._table.drain()
        status = library().ringrun_finalize(self._take_handle())
        if status and not reported:
            raise latest_error(status)

    def abort(self, exit_status: int = 1) -> NoReturn:
        """Ends every rank of the job, which exits with this status."""
        _flush_output()
        if self._handle is not None:
            library().ringrun_abort(self._handle, exit_status)
        os._exit(exit_status)

    def __enter__(self) -> Runtime:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        # A rank that is failing must not wait for the others. They learn of it when the process
        # ends, by when its traceback has been printed.
        if is_failure(error):
            self._leave_open()
        else:
            self.close()

    def _take_handle(self) -> int | None:
        handle, self._handle = self._handle, None
        for communicator in list(self._communicators):
            communicator._handle = None
        self._table.forget()
        if self in _open_runtimes:
            _open_runtimes.remove(self)
        return handle

    def _leave_open(self) -> None:
        """Leaves the runtime to the end of the process, since other threads may be inside it."""
        self._take_handle()
        # It may still write to the buffers of its requests while the interpreter shuts down.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def _close_when_process_exits(self) -> None:
        """The status of sys.exit() is known only then, and a rank that fails must not wait."""
        if self._table.job_failed:
            return self.close()
        self._table.drain()
        library().ringrun_private_finalize_at_exit(self._handle)
        self._leave_open()


_open_runtimes: list[Runtime] = []
# Called at exit, before the runtimes end, with whether the program is failing.
exit_hooks: list[Callable[[bool], None]] = []


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):
            pass  # it is missing or closed, and the exit status still has to be set


def is_failure(error: BaseException | None) -> bool:
    return error is not None and not (isinstance(error, SystemExit) and not error.code)


def _skips_exit() -> bool:
    """Whether multiprocessing forked this process, which then ends with os._exit()."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or multiprocessing.parent_process() is None:
        return False
    return getattr(multiprocessing.current_process(), "_start_method", None) != "spawn"


def _exits_by_exception() -> bool:
    interactive = hasattr(sys, "ps1")
    return getattr(sys, "last_value", None) is not None and not interactive


def _close_all() -> None:
    for hook in exit_hooks:
        hook(_exits_by_exception())
    for runtime in reversed(_open_runtimes.copy()):
        try:
            if _exits_by_exception():
                runtime._leave_open()
            elif _skips_exit():
                runtime.close()
            else:
                runtime._close_when_process_exits()
        except Error as error:
            # An exception here would leave the exit status at 0.
            print(f"ringrun.Error: {error}", file=sys.stderr)
            _flush_output()
            os._exit(1)


def _close_at_exit(runtime: Runtime) -> None:
    _open_runtimes.append(runtime)
    if _skips_exit():
        sys.modules["multiprocessing.util"].Finalize(None, _close_all, exitpriority=-1000)


def _forget_in_child() -> None:
    for runtime in _open_runtimes.copy():
        runtime._take_handle()


# Registered this early, it runs after the program's own exit functions, which may communicate.
atexit.register(_close_all)
os.register_at_fork(after_in_child=_forget_in_child)
