"""Collectives and tagged messages between the ranks of a job, on NumPy arrays and other buffers.

    with ringrun.Runtime() as runtime:
        runtime.world.all_reduce(gradient)  # in place

Importing this package loads neither the C library nor PyTorch.
"""
from ._communicator import ANY_SOURCE, ANY_TAG, Communicator
from ._errors import Error, Status
from ._request import Envelope, Request
from ._runtime import Runtime
from ._store import Store, StoredObject
from ._torch_plugin import compile_torch_backend, register_torch_backend

__all__ = [
    "ANY_SOURCE",
    "ANY_TAG",
    "Communicator",
    "Envelope",
    "Error",
    "Request",
    "Runtime",
    "Status",
    "Store",
    "StoredObject",
    "compile_torch_backend",
    "register_torch_backend",
]
