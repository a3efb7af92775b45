"""Loads a distributed checkpoint, with any number of ranks and any sharding."""
# mypy: allow-subclassing-any, disable-error-code="import"
from __future__ import annotations

import dataclasses
import io
import math
import pickle
import uuid
from collections.abc import Sequence
from typing import Any

import torch
from torch.distributed.checkpoint.planner import LoadItemType
from torch.distributed.checkpoint.storage import StorageReader

from ._checkpoint_format import METADATA, Location, Place, bytes_of, is_in_reach, split_metadata

_MOST_SCRATCH_BYTES = 32 << 20
_MOST_GAP_BYTES = 256 << 10  # to read past a shorter gap is quicker than to ask again


def _span(lengths: Sequence[int], strides: Sequence[int]) -> int:
    """The elements from the first of a box to its last."""
    return 1 + sum((length - 1) * stride for length, stride in zip(lengths, strides))


class StoreReader(Place, StorageReader):
    """The `storage_reader` of load. Each rank gets only the ranges of bytes that it needs."""

    def read_metadata(self) -> Any:
        try:
            data = self.store.get(*self._object(METADATA))
        except FileNotFoundError as error:
            raise FileNotFoundError(f"there is no whole checkpoint at {self.checkpoint_id}: "
                                    f"{error}") from None
        metadata = pickle.loads(split_metadata(data, str(self.checkpoint_id))[1])
        metadata.storage_meta.load_id = str(uuid.uuid4())
        return metadata

    def set_up_storage_reader(self, metadata: Any, is_coordinator: bool) -> None:
        self._metadata = metadata

    def prepare_local_plan(self, plan: Any) -> Any:
        return dataclasses.replace(plan, storage_data=self._metadata.storage_meta.save_id)

    def prepare_global_plan(self, plans: list[Any]) -> list[Any]:
        if len({plan.storage_data for plan in plans}) > 1:
            raise RuntimeError(f"the ranks found different checkpoints at {self.checkpoint_id}; "
                               "give all the same URL, and load when no save is under way there")
        return plans

    def read_data(self, plan: Any, planner: Any) -> Any:
        for item in plan.items:
            location = Location(*self._metadata.storage_data[item.storage_index])
            if item.type == LoadItemType.BYTE_IO:
                planner.load_bytes(item, self._read_whole(location))
            else:
                target = planner.resolve_tensor(item).detach()
                self._read_tensor(location, item, target)
                planner.commit_tensor(item, target)
        done = torch.futures.Future()
        done.set_result(None)
        return done

    def _read_tensor(self, location: Location, item: Any, target: torch.Tensor) -> None:
        if target.shape != item.lengths:
            raise ValueError(f"{item.storage_index.fqn} has a part of shape {tuple(item.lengths)}, "
                             f"but its place has shape {tuple(target.shape)}")
        if location.shape is None:
            saved = torch.load(self._read_whole(location), weights_only=True)
            for axis, (start, length) in enumerate(zip(item.storage_offsets, item.lengths)):
                saved = saved if length == saved.shape[axis] else saved.narrow(axis, start, length)
            target.copy_(saved)
        elif target.numel() > 0:
            strides = [math.prod(location.shape[axis + 1:]) for axis in range(target.dim())]
            first = sum(start * stride for start, stride in zip(item.storage_offsets, strides))
            self._read_box(location, first, strides, target)

    def _read_box(
        self, location: Location, first: int, strides: list[int], target: torch.Tensor
    ) -> None:
        """Fills `target` from the stored elements that begin at `first` and are `strides` apart."""
        item_bytes = location.dtype.itemsize if location.dtype else 1
        lengths = target.shape
        span = _span(lengths, strides)
        if span == target.numel() and target.dtype == location.dtype and is_in_reach(target):
            return self._get(location, first * item_bytes, bytes_of(target), target.nbytes)
        # The widest gaps are along the outermost axis that has more than one index.
        axis = next((axis for axis, length in enumerate(lengths) if length > 1), None)
        gap = 0 if axis is None else strides[axis] - _span(lengths[axis + 1:], strides[axis + 1:])
        if axis is None or (span * item_bytes <= _MOST_SCRATCH_BYTES
                            and gap * item_bytes <= _MOST_GAP_BYTES):
            scratch = torch.empty(span, dtype=location.dtype, device="cpu")
            self._get(location, first * item_bytes, bytes_of(scratch), scratch.nbytes)
            target.copy_(scratch.as_strided(lengths, strides))
            return
        half = lengths[axis] // 2
        for start, length in ((0, half), (half, lengths[axis] - half)):
            self._read_box(location, first + start * strides[axis], strides,
                           target.narrow(axis, start, length))

    def _read_whole(self, location: Location) -> io.BytesIO:
        data = bytearray(location.size_bytes)
        if data:
            self._get(location, 0, data, len(data))
        return io.BytesIO(data)

    def _get(self, location: Location, offset_bytes: int, out: object, size_bytes: int) -> None:
        bucket, key = self._object(location.name)
        if self.store.get(bucket, key, out, location.offset_bytes + offset_bytes) != size_bytes:
            raise OSError(f"s3://{bucket}/{key} is shorter than the checkpoint's metadata says")
