"""Compiles the backend against the PyTorch that is running, once, and loads it."""
# mypy: disable-error-code="import"
from __future__ import annotations

import contextlib
import ctypes
import fcntl
import functools
import hashlib
import importlib.util
import itertools
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from ._errors import Error, Status
from ._library import library

_MODULE = "ringrun_torch_backend"
_SOURCES = Path(__file__).parent / "_torch_backend"
_TORCH = Path(torch.__file__).parent
_TORCH_LIBRARIES = ("c10", "torch_cpu", "torch_python")
_SETTING = "RINGRUN_TORCH_CACHE"


def _failure(problem: str) -> Error:
    return Error(f"cannot compile ringrun's backend for PyTorch {torch.__version__}: {problem}",
                 Status.SYSTEM)


def _file_name() -> str:
    """It differs whenever the binary must, so that hosts and environments can share a folder."""
    sizes = [(_TORCH / f"lib/lib{name}.so").stat().st_size for name in _TORCH_LIBRARIES]
    digest = hashlib.sha256(repr((
        torch.__version__, torch.version.git_version, sizes, os.confstr("CS_GNU_LIBC_VERSION"),
        _flags(),
    )).encode())
    for source in sorted(path for path in _SOURCES.rglob("*") if path.is_file()):
        digest.update(source.read_bytes())
    return f"{digest.hexdigest()[:24]}{sysconfig.get_config_var('EXT_SUFFIX')}"


def _flags() -> list[str]:
    return ["-std=c++20", "-O1", "-fPIC", "-fvisibility=hidden",
            f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]


def compiler_flags(narrow: bool = True) -> list[str]:
    python_headers = Path(sysconfig.get_path("include"))
    if not (python_headers / "Python.h").exists():
        raise _failure(f"{python_headers}/Python.h is missing; install Python's headers, such as "
                       "Debian's python3-dev")
    # conda keeps PyTorch's headers and libraries outside its package.
    headers = (_TORCH / "lib/libc10.so").resolve().parent.parent / "include"
    folders = [headers, headers / "torch/csrc/api/include", python_headers]
    if headers == Path("/usr/include") or not headers.exists():  # a distribution's PyTorch
        folders[:2] = [Path("/usr/include/torch/csrc/api/include")]
    return [*_flags(), *([f"-I{_SOURCES / 'narrow'}"] if narrow else []),
            *(f"-isystem{folder}" for folder in folders)]


def _compiler() -> list[str]:
    setting = shlex.split(os.environ.get("CXX", ""))
    for command in [setting] if setting else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    missing = f"CXX names {setting[0]}, which is missing" if setting else "there is no c++ on PATH"
    raise _failure(f"{missing}; install GCC 11 or later, or compile the backend on another host "
                   f"into a folder that {_SETTING} names")


def _compile(target: Path) -> None:
    attempts = [[*_compiler(), *compiler_flags(narrow)] for narrow in (True, False)]
    print(f"ringrun: compiling the backend for PyTorch {torch.__version__} into {target.parent}; "
          "this happens once, and takes about a minute", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix="partial-") as folder:
        output = Path(folder, target.name)
        # The narrow header halves the time, but another release of PyTorch may need the full one.
        for command in attempts:
            done = subprocess.run(
                [*command, "-shared", str(_SOURCES / "module.cpp"), "-o", str(output),
                 f"-L{_TORCH / 'lib'}", *(f"-l{name}" for name in _TORCH_LIBRARIES)],
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                text=True, errors="replace", env=os.environ | {"TMPDIR": folder})
            if done.returncode == 0:
                # A crash must not leave a part of the file under its final name.
                with output.open("rb") as built:
                    os.fsync(built.fileno())
                output.replace(target)
                return
    lines = done.stdout.splitlines()
    errors = [line for line in lines if "error" in line][:5] or lines[-5:]
    raise _failure("\n  ".join([
        f"it needs PyTorch 2.13 or later and a C++20 compiler, which CXX may name; {command[0]} "
        f"ended with status {done.returncode}", *errors]))


def _is_private(folder: Path) -> bool:
    """Makes it if it is missing. It is private if no other user could have put code there."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        entry, found = folder.lstat(), folder.stat()  # they differ for a link
    except OSError:
        return False
    return {entry.st_uid, found.st_uid} <= {os.geteuid(), 0} and not found.st_mode & 0o022


def _private_temporary_folder() -> Iterator[Path]:
    try:
        folder = Path(tempfile.gettempdir(), f"ringrun-torch-{os.geteuid()}")
    except OSError:
        return
    if _is_private(folder):
        yield folder


def _folders() -> Iterator[Path]:
    """Each default one is made only when it is asked for."""
    if setting := os.environ.get(_SETTING):
        yield Path(setting).absolute()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    folder = cache / "ringrun/torch-backend"
    if cache.is_absolute() and _is_private(folder.parent) and _is_private(folder):
        yield folder
    yield from _private_temporary_folder()


@contextlib.contextmanager
def _locked(target: Path) -> Iterator[None]:
    """Only saves work, so it need not hold between hosts. It ends with its holder's process."""
    with contextlib.ExitStack() as files:
        for folder in itertools.chain([target.parent], _private_temporary_folder()):
            with contextlib.suppress(OSError):  # some shared file systems have no locks
                lock = files.enter_context(open(folder / f"{target.name}.lock", "a"))
                fcntl.flock(lock, fcntl.LOCK_EX)
                break
        yield


def compiled_backend() -> Path:
    name = _file_name()
    refusals = []
    for folder in _folders():
        target = folder / name
        try:
            if not target.exists():
                folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=folder).close()
                with _locked(target):
                    if not target.exists():
                        _compile(target)
            return target
        except OSError as error:
            refusals.append(f"{folder}: {error.strerror}")
    reasons = "; ".join(refusals) or "the default ones cannot be made, or others can write them"
    raise _failure(f"no folder can hold it ({reasons}); set {_SETTING} to one")


@functools.cache
def backend_module() -> Any:
    # The module is linked to no libringrun.so, so that it serves whichever one the package finds.
    ctypes.CDLL(library()._name, mode=ctypes.RTLD_GLOBAL)
    path = compiled_backend()
    specification = importlib.util.spec_from_file_location(_MODULE, path)
    assert specification and specification.loader
    try:
        module = importlib.util.module_from_spec(specification)
        specification.loader.exec_module(module)
    except ImportError as error:
        raise Error(
            f"cannot load ringrun's backend for PyTorch: {error}; delete {path} to have it "
            "compiled again, by a compiler that is no newer than Python's libstdc++",
            Status.SYSTEM) from None
    return module
