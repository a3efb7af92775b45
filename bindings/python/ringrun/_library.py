"""Finds libringrun.so, and declares its functions."""
from __future__ import annotations

import ctypes
import functools
import os
import shutil
from collections.abc import Iterator
from ctypes import c_char_p, c_int, c_size_t, c_ssize_t, c_uint, c_void_p
from pathlib import Path

from ._errors import Error, Status, native_error

THREADS = 1
PROGRESS_THREAD = 2

PutFunction = ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p, c_char_p)
GetFunction = ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p, c_void_p, c_size_t)


class NativeStore(ctypes.Structure):
    _fields_ = [("put", PutFunction), ("get", GetFunction), ("context", c_void_p)]


class NativeEnvelope(ctypes.Structure):
    _fields_ = [("source", c_int), ("tag", c_int), ("bytes", c_size_t), ("cancelled", c_int)]


class NativeArray(ctypes.Structure):
    """`axes` has three numbers for each: its length, stride and suboffset."""

    _fields_ = [("data", c_void_p), ("item_bytes", c_size_t), ("negated_bytes", c_uint),
                ("dimensions", c_size_t), ("axes", ctypes.POINTER(c_ssize_t))]


# p is a pointer, i an int, u an unsigned int and z a size_t.
_ARGUMENT_TYPES = {"p": c_void_p, "i": c_int, "u": c_uint, "z": c_size_t}
_ARGUMENTS = {
    "init": "up",
    "init_with_store": "upiip",
    "finalize": "p",
    "abort": "pi",
    "world": "p",
    "rank": "p",
    "size": "p",
    "comm_split": "piip",
    "comm_duplicate": "pp",
    "comm_subset": "ppiip",
    "comm_free": "p",
    "comm_shrink": "pp",
    "comm_agree": "pp",
    "comm_revoke": "p",
    "all_reduce": "pppziip",
    "reduce": "pppziiip",
    "reduce_scatter": "pppziip",
    "reduce_scatter_v": "ppppiip",
    "scan": "pppziip",
    "exclusive_scan": "pppziip",
    "barrier": "pp",
    "broadcast": "ppzip",
    "all_gather": "pppzp",
    "all_gather_v": "pppppp",
    "gather": "pppzip",
    "gather_v": "ppzpppip",
    "scatter": "pppzip",
    "scatter_v": "pppppzip",
    "all_to_all": "pppzp",
    "all_to_all_v": "pppppppp",
    "send": "ppziip",
    "recv": "ppziipp",
    "probe": "piipp",
    "wait": "pp",
    "test": "ppp",
    "cancel": "p",
    "private_copy": "ppzpip",
    "private_finalize_at_exit": "p",
    "private_make_finalize_patient": "p",
    "private_name_elements": "pp",
    "private_time_out": "pp",
}


def _ancestor_programs() -> Iterator[Path]:
    process = os.getppid()
    try:
        while process > 1:
            yield Path(os.readlink(f"/proc/{process}/exe"))
            process = int(Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[1])
    except OSError:
        return


def _library_folders() -> Iterator[Path]:
    # The launcher of this rank comes first: a remote host's PATH may have none, or another.
    if "RINGRUN_RANK" in os.environ:
        launchers = (program for program in _ancestor_programs() if program.name == "ringrun")
        yield from (launcher.parent.parent / "lib" for launcher in launchers)
    # `cmake --install` puts a link to its library in the package.
    if link := _library_in(Path(__file__).parent):
        yield link.resolve().parent
    if on_path := shutil.which("ringrun"):
        yield Path(on_path).resolve().parent.parent / "lib"


def _library_in(folder: Path) -> Path | None:
    return min(folder.glob("libringrun.so*"), default=None)


def find_library() -> Path:
    if setting := os.environ.get("RINGRUN_LIBRARY"):
        return _library_in(Path(setting)) or Path(setting)
    for folder in _library_folders():
        if found := _library_in(folder):
            return found
    raise Error(
        "cannot find libringrun.so beside a ringrun on PATH; "
        "add ringrun's bin folder to PATH, or set RINGRUN_LIBRARY to the library's path",
        Status.SYSTEM,
    )


@functools.cache
def library() -> ctypes.CDLL:
    """Its functions release the interpreter's lock while they run."""
    path = find_library()
    try:
        loaded = ctypes.CDLL(str(path.absolute()))
        for name, arguments in _ARGUMENTS.items():
            getattr(loaded, "ringrun_" + name).argtypes = [_ARGUMENT_TYPES[a] for a in arguments]
    except (OSError, AttributeError) as error:
        raise Error(
            f"cannot load {path}: {error}; set RINGRUN_LIBRARY to the path of libringrun.so, "
            "of the same release as this package",
            Status.SYSTEM,
        ) from None
    loaded.ringrun_world.restype = c_void_p
    loaded.ringrun_error_message.restype = c_char_p
    return loaded


def latest_error(status: int) -> Error:
    """The error of the call that has just returned `status` to this thread."""
    message = library().ringrun_error_message()
    return native_error(message, status, library().ringrun_error_culprit(),
                        library().ringrun_error_is_recoverable() != 0)


def checked_int(value: int, what: str) -> int:
    """ctypes would silently truncate a larger number."""
    if not -(2**31) <= value < 2**31:
        raise ValueError(f"{what} is {value}, which does not fit in 32 bits")
    return value
