"""Operations that are under way."""
from __future__ import annotations

import ctypes
import threading
from typing import NamedTuple

from ._blocks import NOTHING, Block
from ._errors import Error, Status
from ._library import NativeEnvelope, latest_error, library


class Envelope(NamedTuple):
    """Describes a message. `source` is a rank of the communicator."""

    source: int
    tag: int
    bytes: int


def _closed_error() -> Error:
    return Error("the runtime was closed before this operation ended", Status.INVALID_ARGUMENT)


def copy_now(block: Block, unpacks: bool) -> None:
    """Copies at once. Unlike a collective, a message is not ordered with other operations."""
    arguments = block.copy_arguments(unpacks)
    if arguments and (status := library().ringrun_private_copy(None, *arguments, None)):
        raise latest_error(status)


class Request:
    """The buffers of an operation are the library's until `wait` returns or `test` is true."""

    def __init__(
        self, table: RequestTable | None = None, read: Block = NOTHING, written: Block = NOTHING,
        receives: bool = False,
    ) -> None:
        self._table = table
        self._handles: list[ctypes.c_void_p] = []  # its call and any copies, in their order
        self._blocks = (read, written)
        self._held_bytes = read.bytes + (0 if written is read else written.bytes)
        self._receives = receives
        self._envelope = NativeEnvelope()
        self._error: Error | None = None
        self._lock = threading.Lock()  # the library lets one thread complete a request, once

    def wait(self) -> None:
        """Returns when the operation has ended, or raises its error."""
        self._advance(block=True)
        if self._error:
            raise self._error

    def test(self) -> bool:
        """Says at once whether the operation has ended, or raises its error."""
        ended = self._advance(block=False)
        if self._error:
            raise self._error
        return ended

    @property
    def envelope(self) -> Envelope:
        """Waits for a receive, and describes its message."""
        if not self._receives:
            raise ValueError("only a receive has an envelope")
        self.wait()
        return Envelope(self._envelope.source, self._envelope.tag, self._envelope.bytes)

    def _new_handle(self) -> object:
        """Where the library stores a new native request. The caller holds the lock."""
        self._handles.append(ctypes.c_void_p())
        return ctypes.byref(self._handles[-1])

    def _advance(self, block: bool) -> bool:
        table = self._table
        if table is None:
            return True
        if not self._lock.acquire(blocking=block):
            return False
        try:
            while self._handles:
                # Removed first, so that an interrupt cannot leave a freed handle behind.
                handle = self._handles.pop(0)
                if handle and not self._complete(table, handle, block):
                    self._handles.insert(0, handle)
                    return False
            self._blocks = (NOTHING, NOTHING)
            table.pending.discard(self)
            return True
        finally:
            self._lock.release()

    def _complete(self, table: RequestTable, handle: ctypes.c_void_p, block: bool) -> bool:
        envelope = ctypes.byref(self._envelope)
        if block:
            status = library().ringrun_wait(handle, envelope)
        else:
            ended = ctypes.c_int()
            status = library().ringrun_test(handle, ctypes.byref(ended), envelope)
            if not status and not ended.value:
                return False
        if status:
            self._error = table.note_error(status)
        elif self._envelope.cancelled:
            self._error = _closed_error()
        if self._receives and status in (0, Status.TRUNCATED):
            copy_now(self._blocks[1], unpacks=True)
        return True


COMPLETED = Request()


class RequestTable:
    """A runtime's unfinished requests, whose buffers must live even if the program drops them."""

    _FIRST_SWEEP_BYTES = 1 << 20
    _REQUEST_BYTES = 16 << 10  # what each counts for beside its buffers

    def __init__(self) -> None:
        self.pending: set[Request] = set()
        self.job_failed = False
        self._bytes_until_sweep = self._FIRST_SWEEP_BYTES

    def note_error(self, status: int) -> Error:
        error = latest_error(status)
        self.job_failed |= error.ends_job
        return error

    def add(self, request: Request) -> None:
        """Drops ended requests whenever the memory that is held may have doubled."""
        if self._bytes_until_sweep <= 0:
            held_bytes = sum(self._REQUEST_BYTES + earlier._held_bytes
                             for earlier in self.pending.copy() if not earlier._advance(False))
            self._bytes_until_sweep = max(self._FIRST_SWEEP_BYTES, held_bytes)
        self._bytes_until_sweep -= self._REQUEST_BYTES + request._held_bytes
        self.pending.add(request)

    def drain(self) -> None:
        """Cancels receives that nothing has matched, and waits for the rest."""
        for request in self.pending.copy():
            with request._lock:
                if request._receives and any(request._handles):
                    library().ringrun_cancel(request._handles[0])
            request._advance(block=True)

    def forget(self) -> None:
        """For requests that are no longer this process's to complete."""
        for request in self.pending.copy():
            request._table = None
            request._error = _closed_error()
