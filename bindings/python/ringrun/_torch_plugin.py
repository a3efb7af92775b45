"""Tells PyTorch of the backend. Every `import torch` runs this, so it loads nothing more."""
from __future__ import annotations

import importlib
from pathlib import Path


def _create_group(options: object, _backend_options: object) -> object:
    from ._torch_groups import create_group

    return create_group(options)


def register_torch_backend() -> None:
    """Makes "ringrun" a backend of torch.distributed.

    PyTorch calls this itself, unless the package is used without being installed or
    TORCH_DEVICE_BACKEND_AUTOLOAD is 0.
    """
    distributed = importlib.import_module("torch.distributed")
    if distributed.is_available() and not hasattr(distributed.Backend, "RINGRUN"):
        distributed.Backend.register_backend(
            "ringrun", _create_group, extended_api=True, devices=["cpu", "cuda"]
        )


def compile_torch_backend() -> Path:
    """Compiles the backend now, if its first use would have to, and returns the file."""
    from ._torch_build import compiled_backend

    return compiled_backend()
