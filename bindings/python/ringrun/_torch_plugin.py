"""Tells PyTorch of the backend. Every `import torch` runs this, so it loads nothing more."""
from __future__ import annotations

import importlib


def _create_group(options: object, _backend_options: object) -> object:
    from ._torch_group import create_group

    return create_group(options)


def register_torch_backend() -> None:
    """Makes "ringrun" a backend of torch.distributed.

    PyTorch calls this itself, unless the package is used without being installed or
    TORCH_DEVICE_BACKEND_AUTOLOAD is 0.
    """
    distributed = importlib.import_module("torch.distributed")
    if distributed.is_available() and not hasattr(distributed.Backend, "RINGRUN"):
        distributed.Backend.register_backend(
            "ringrun", _create_group, extended_api=True, devices=["cpu"]
        )
