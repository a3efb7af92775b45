"""A checkpoint's objects.

PREFIX/data/NAME holds tensors as plain bytes in row-major order, so that any part can be read
alone. No name is used twice. PREFIX/metadata says what is where. It is written last and replaced
atomically, so the checkpoint is at all times the old one or the new one.
"""
# mypy: disable-error-code="import"
from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

import torch

from ._store import Store

METADATA = "metadata"
DATA_NAME = re.compile(r"data/[0-9a-f]{32}-\d+")
_FIRST_LINE = b"ringrun checkpoint 1"
_URL = re.compile(r"s3://([^/]+)/?(.*?)/*", re.DOTALL)


class Location(NamedTuple):
    """Where an item is. One that is no plain tensor has no `shape`."""

    name: str
    offset_bytes: int
    size_bytes: int
    dtype: torch.dtype | None
    shape: tuple[int, ...] | None


def join_metadata(names: Iterable[str], pickled: bytes) -> bytes:
    """The names come apart from the pickle, so that a writer need not load one."""
    return b"\n".join([_FIRST_LINE, " ".join(sorted(names)).encode(), pickled])


def split_metadata(data: bytes, url: str) -> tuple[set[str], bytes]:
    parts = data.split(b"\n", 2)
    if len(parts) != 3 or parts[0] != _FIRST_LINE:
        raise ValueError(f"{url}/{METADATA} is not the metadata of a StoreWriter's checkpoint")
    return set(parts[1].decode(errors="replace").split()), parts[2]


def is_plain(tensor: torch.Tensor) -> bool:
    """Whether its dtype, shape and elements say all about it."""
    return type(tensor) is torch.Tensor and tensor.layout is torch.strided and not (
        tensor.is_quantized or tensor.is_nested)


def is_in_reach(tensor: torch.Tensor) -> bool:
    """Whether the store's client can use its memory as it is."""
    on_nvidia_gpu = tensor.is_cuda and not torch.version.hip
    return bool(is_plain(tensor) and (tensor.is_cpu or on_nvidia_gpu) and tensor.is_contiguous()
                and not tensor.is_conj() and not tensor.is_neg())


def bytes_of(tensor: torch.Tensor) -> object:
    """For a tensor that is in reach, and that the caller keeps."""
    if tensor.is_cpu:
        return (ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())
    torch.cuda.current_stream(tensor.device).synchronize()
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8)


class Place:
    """What the reader and the writer share: a store, and a checkpoint's URL in it."""

    def __init__(self, url: str | None = None, store: Store | str | None = None) -> None:
        """`url` is s3://BUCKET/PREFIX, and may be left to the call's `checkpoint_id`. `store` is a
        ringrun.Store or its endpoint, by default AWS_ENDPOINT_URL."""
        self.store = store if isinstance(store, Store) else Store(store)
        self.checkpoint_id: str | None = None
        self.reset(url)

    def reset(self, checkpoint_id: str | os.PathLike[str] | None = None) -> None:
        if checkpoint_id is None:
            return
        if not self.validate_checkpoint_id(checkpoint_id):
            raise ValueError(f"{checkpoint_id!r} is not of the form s3://BUCKET/PREFIX")
        self.checkpoint_id = os.fspath(checkpoint_id).rstrip("/")

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: str | os.PathLike[str]) -> bool:
        return _URL.fullmatch(os.fspath(checkpoint_id)) is not None

    def _object(self, name: str) -> tuple[str, str]:
        """Its bucket and key."""
        parts = _URL.fullmatch(self.checkpoint_id or "")
        if parts is None:
            raise ValueError(f"give {type(self).__name__} a URL, or the call a checkpoint_id")
        return parts[1], f"{parts[2]}/{name}" if parts[2] else name
