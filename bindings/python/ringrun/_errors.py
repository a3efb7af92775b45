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


class Error(RuntimeError):
    """`culprit` is the world rank at fault, if one is known."""

    def __init__(
        self, message: str, status: Status = Status.INTERNAL, culprit: int | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.culprit = culprit

    @property
    def ends_job(self) -> bool:
        """False if later calls can still succeed."""
        return self.status not in (Status.INVALID_ARGUMENT, Status.TRUNCATED)


def native_error(message: bytes, status: int, culprit: int) -> Error:
    kind = Status(min(status, Status.INTERNAL))
    return Error(message.decode(errors="replace"), kind, culprit if culprit >= 0 else None)
