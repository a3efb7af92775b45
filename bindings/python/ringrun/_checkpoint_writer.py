"""Saves a distributed checkpoint."""
# mypy: allow-subclassing-any, disable-error-code="import"
from __future__ import annotations

import io
import itertools
import pickle
import uuid
import warnings
from datetime import datetime, timedelta
from typing import Any

import torch
from torch.distributed.checkpoint.metadata import StorageMeta
from torch.distributed.checkpoint.storage import StorageWriter, WriteResult

from ._checkpoint_format import (
    DATA_NAME, METADATA, Location, Place, bytes_of, is_in_reach, is_plain, join_metadata,
    split_metadata,
)
from ._store import StoredObject

# A put waits for the server's disk, so short items share an object.
_OWN_OBJECT_BYTES = 4 << 20
_SHARED_OBJECT_BYTES = 32 << 20
# Data that no metadata names may be of a save that is still under way, unless it is this old.
_ORPHAN_AGE = timedelta(days=1)


def _modified(stored: StoredObject) -> datetime:
    return datetime.fromisoformat(stored.modified[:19])


class _DataObjects:
    """The objects of one rank's part of one save."""

    def __init__(self, place: Place) -> None:
        self._place = place
        word = uuid.uuid4().hex
        self._names = (f"data/{word}-{number}" for number in itertools.count())
        self._shared_name = next(self._names)
        self._shared = io.BytesIO()

    def add(self, data: torch.Tensor | io.BytesIO) -> Location:
        if isinstance(data, io.BytesIO):
            return self._add_bytes(value := data.getvalue(), len(value))
        tensor = data.detach()
        if not is_plain(tensor):
            saved = io.BytesIO()
            torch.save(tensor.cpu().clone(), saved)  # a view would be saved with all of its base
            return self.add(saved)
        tensor = tensor.resolve_conj().resolve_neg().contiguous()
        if tensor.nbytes < _OWN_OBJECT_BYTES or not is_in_reach(tensor):
            tensor = tensor.cpu()
        location = self._add_bytes(bytes_of(tensor), tensor.nbytes)
        return location._replace(dtype=tensor.dtype, shape=tuple(tensor.shape))

    def flush(self) -> None:
        if self._shared.tell() > 0:
            self._put(self._shared_name, self._shared.getvalue())
            self._shared_name, self._shared = next(self._names), io.BytesIO()

    def _add_bytes(self, buffer: Any, size_bytes: int) -> Location:
        if size_bytes >= _OWN_OBJECT_BYTES:
            self._put(name := next(self._names), buffer)
            return Location(name, 0, size_bytes, None, None)
        if self._shared.tell() + size_bytes > _SHARED_OBJECT_BYTES:
            self.flush()
        location = Location(self._shared_name, self._shared.tell(), size_bytes, None, None)
        self._shared.write(buffer)
        return location

    def _put(self, name: str, buffer: object) -> None:
        self._place.store.put(*self._place._object(name), buffer)


class StoreWriter(Place, StorageWriter):
    """The `storage_writer` of save and async_save. A checkpoint that is already at the URL stays
    whole until the new one is, and is then deleted."""

    def set_up_storage_writer(self, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        if not kwargs.get("use_collectives", True):
            raise ValueError("StoreWriter needs use_collectives=True, since it writes the metadata "
                             "only when all ranks have written their data")

    def storage_meta(self) -> Any:
        return StorageMeta(checkpoint_id=self.checkpoint_id)

    def prepare_local_plan(self, plan: Any) -> Any:
        return plan

    def prepare_global_plan(self, plans: list[Any]) -> list[Any]:
        return plans

    def write_data(self, plan: Any, planner: Any) -> Any:
        # The names are not in the plan, which a planner may cache and use for the next save.
        objects = _DataObjects(self)
        results = []
        for item in plan.items:
            location = objects.add(planner.resolve_data(item))
            results.append(WriteResult(item.index, location.size_bytes, tuple(location)))
        objects.flush()
        done = torch.futures.Future()
        done.set_result(results)
        return done

    def finish(self, metadata: Any, results: list[list[Any]]) -> None:
        written = list(itertools.chain(*results))
        names = {Location(*result.storage_data).name for result in written if result.size_in_bytes}
        metadata.storage_data = {result.index: result.storage_data for result in written}
        metadata.storage_meta = StorageMeta(self.checkpoint_id, save_id=str(uuid.uuid4()))

        bucket, prefix = self._object("")
        stored = {one.key[len(prefix):]: one for one in self.store.list(bucket, prefix + "data/")}
        if missing := names - stored.keys():
            raise FileNotFoundError(f"{self.checkpoint_id}/{min(missing)} was written but is not "
                                    "there; check that all ranks have the same store and URL")
        unwanted = self._names_in_use()
        if names:
            oldest = max(_modified(stored[name]) for name in names) - _ORPHAN_AGE
            unwanted |= {name for name, one in stored.items() if _modified(one) < oldest}
        self.store.put(*self._object(METADATA), join_metadata(names, pickle.dumps(metadata)))
        try:
            for name in filter(DATA_NAME.fullmatch, unwanted - names):
                self.store.delete(*self._object(name), missing_ok=True)
        except OSError as error:
            warnings.warn(f"{self.checkpoint_id} was saved, but older data remains there: {error}")

    def _names_in_use(self) -> set[str]:
        try:
            data = self.store.get(*self._object(METADATA))
        except FileNotFoundError:
            return set()
        return split_metadata(data, str(self.checkpoint_id))[0]
