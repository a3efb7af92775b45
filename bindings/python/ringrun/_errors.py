"""What a failed call raises."""
from __future__ import annotations

import enum


class Status(enum.IntEnum):
    """The kinds of error, with the values of the C API."""

    INVALID_ARGUMENT = 1
    SYSTEM = 2
    OUT_OF_MEMORY = 3
    PEER_FAILED = 4
    MISMATCH = 5
    TIMEOUT = 6
    TRUNCATED = 7
    UNSUPPORTED = 8
    INTERNAL = 9
    REVOKED = 10


class Error(RuntimeError):
    """`culprit` is the world rank at fault, if one is known. `is_recoverable` is true for a
    revocation, and for a lost rank in a job that goes on: see `Communicator.shrink`."""

    def __init__(
        self, message: str, status: Status = Status.INTERNAL, culprit: int | None = None,
        is_recoverable: bool = False,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.culprit = culprit
        self.is_recoverable = is_recoverable

    @property
    def ends_job(self) -> bool:
        """False if later calls can still succeed."""
        return not (self.is_recoverable
                    or self.status in (Status.INVALID_ARGUMENT, Status.TRUNCATED))


def native_error(message: bytes, status: int, culprit: int, is_recoverable: bool = False) -> Error:
    kind = Status(status) if status <= max(Status) else Status.INTERNAL
    return Error(message.decode(errors="replace"), kind, culprit if culprit >= 0 else None,
                 is_recoverable)
