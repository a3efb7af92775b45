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


class Request:
    """The buffers of an operation are the library's until `wait` returns or `test` is true."""

    def __init__(
        self,
        ledger: Ledger | None = None,
        handle: int | None = None,
        read: Block = NOTHING,
        written: Block = NOTHING,
        receives: bool = False,
    ) -> None:
        self._ledger = ledger
        self._handle = handle
        self._blocks = (read, written)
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

    def _advance(self, block: bool) -> bool:
        if self._ledger is None:
            return True
        if not self._lock.acquire(blocking=block):
            return False
        try:
            # Given up first, so that an interrupt cannot leave a freed handle behind.
            handle, self._handle = self._handle, None
            if handle is None:
                return True
            envelope = ctypes.byref(self._envelope)
            if block:
                status = library().ringrun_wait(handle, envelope)
            else:
                ended = ctypes.c_int()
                status = library().ringrun_test(handle, ctypes.byref(ended), envelope)
                if not status and not ended.value:
                    self._handle = handle
                    return False
            self._end(self._ledger, status)
            return True
        finally:
            self._lock.release()

    def _end(self, ledger: Ledger, status: int) -> None:
        write_back = self._blocks[1].write_back
        if status:
            self._error = ledger.note_error(status)
        elif self._envelope.cancelled:
            self._error = _closed_error()
        if write_back and status in (0, Status.TRUNCATED):
            write_back()
        self._blocks = (NOTHING, NOTHING)
        ledger.pending.discard(self)


COMPLETED = Request()


class Ledger:
    """A runtime's unfinished requests, whose buffers must live even if the program drops them."""

    _FIRST_SWEEP = 64

    def __init__(self) -> None:
        self.pending: set[Request] = set()
        self.job_failed = False
        self._next_sweep = self._FIRST_SWEEP

    def note_error(self, status: int) -> Error:
        error = latest_error(status)
        self.job_failed |= error.ends_job
        return error

    def add(self, request: Request) -> Request:
        if len(self.pending) >= self._next_sweep:
            for earlier in self.pending.copy():
                earlier._advance(block=False)
            self._next_sweep = max(self._FIRST_SWEEP, 2 * len(self.pending))
        self.pending.add(request)
        return request

    def drain(self) -> None:
        """Withdraws receives that nothing has matched, and waits for the rest."""
        for request in self.pending.copy():
            with request._lock:
                if request._receives and request._handle is not None:
                    library().ringrun_cancel(request._handle)
            request._advance(block=True)

    def forget(self) -> None:
        """For requests that are no longer this process's to complete."""
        for request in self.pending.copy():
            request._ledger = None
            request._error = _closed_error()
