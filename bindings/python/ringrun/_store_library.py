"""Declares the functions of libringrun_store.so."""
from __future__ import annotations

import ctypes
import functools
from ctypes import c_char_p, c_size_t, c_uint, c_uint64, c_void_p

from ._errors import Error, Status
from ._library import find_library

HTTP_ONLY = 1
RDMA_ONLY = 2
NO_CHECKSUM = 4


class NativeObject(ctypes.Structure):
    _fields_ = [("key", c_char_p), ("bytes", c_uint64), ("modified", c_char_p), ("etag", c_char_p)]


_ARGUMENT_TYPES = {"p": c_void_p, "s": c_char_p, "u": c_uint, "z": c_size_t, "q": c_uint64}
_ARGUMENTS = {
    "open": "sssup",
    "close": "p",
    "endpoint": "p",
    "create_bucket": "ps",
    "size": "pssp",
    "get_range": "pssqpzp",
    "put": "psspz",
    "delete": "pss",
    "list": "psspp",
    "data_path": "p",
    "http_reason": "p",
    "object_bytes": "p",
}
# By ringrun_store_status.
_EXCEPTIONS = {1: ValueError, 2: FileNotFoundError, 3: PermissionError}


@functools.cache
def store_library() -> ctypes.CDLL:
    """Its functions release the interpreter's lock while they run."""
    folder = find_library().resolve().parent
    path = min(folder.glob("libringrun_store.so*"), default=folder / "libringrun_store.so")
    try:
        loaded = ctypes.CDLL(str(path))
        for name, arguments in _ARGUMENTS.items():
            function = getattr(loaded, "ringrun_store_" + name)
            function.argtypes = [_ARGUMENT_TYPES[letter] for letter in arguments]
    except (OSError, AttributeError) as error:
        raise Error(
            f"cannot load {path}: {error}; install the ringrun of this package's release, "
            "built with -DRINGRUN_BUILD_STORE=ON",
            Status.SYSTEM,
        ) from None
    for name in ("error_message", "endpoint", "data_path", "http_reason"):
        getattr(loaded, "ringrun_store_" + name).restype = c_char_p
    loaded.ringrun_store_object_bytes.restype = c_uint64
    return loaded


def check(status: int) -> None:
    """Raises the error of the call that has just returned `status` to this thread."""
    if status:
        message = store_library().ringrun_store_error_message().decode(errors="replace")
        raise _EXCEPTIONS.get(status, OSError)(message)
