"""The object store's client."""
from __future__ import annotations

import builtins
import contextlib
import ctypes
import operator
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from ._blocks import block_of
from ._request import copy_now
from ._store_library import HTTP_ONLY, NO_CHECKSUM, RDMA_ONLY, NativeObject, check, store_library

# With no source, its result is ours to fill.
_new_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi))


class StoredObject(NamedTuple):
    """`modified` is such as "2026-01-01T00:00:00.000Z"."""

    key: str
    bytes: int
    modified: str
    etag: str


def _encoded(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"expected a str, not {type(text).__name__}")
    if "\0" in text:
        raise ValueError(f"{text!r} has a NUL")
    return text.encode(errors="surrogateescape")


def _decoded(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


class _Connection:
    """A handle of the C client, which one thread uses at a time."""

    def __init__(self, endpoint: str | None, keys: tuple[bytes, ...], flags: int) -> None:
        self.handle = ctypes.c_void_p()
        self.process = os.getpid()
        self._close = store_library().ringrun_store_close
        check(store_library().ringrun_store_open(
            None if endpoint is None else _encoded(endpoint), *(keys or (None, None)), flags,
            ctypes.byref(self.handle)))

    def __del__(self) -> None:
        # In a forked child, closing would end the parent's session, over the parent's socket.
        if self.handle and self.process == os.getpid():
            self._close(self.handle)


class Store:
    """An S3 client that moves data by RDMA where it can. It needs no job.

    `endpoint` defaults to AWS_ENDPOINT_URL, and the keys are AWS_ACCESS_KEY_ID and
    AWS_SECRET_ACCESS_KEY. With `rdma=True` it fails rather than use HTTP, and with False it does
    not try RDMA. Threads and forked children may share a store: each gets its own connection.

    A missing bucket or key raises FileNotFoundError, a refusal PermissionError, and a fault of the
    network or the server OSError.
    """

    def __init__(
        self, endpoint: str | None = None, *, rdma: bool | None = None, checksums: bool = True
    ) -> None:
        self._flags = {None: 0, True: RDMA_ONLY, False: HTTP_ONLY}[rdma]
        self._flags |= 0 if checksums else NO_CHECKSUM
        self._open(endpoint)

    def _open(self, endpoint: str | None) -> None:
        first = _Connection(endpoint, (), self._flags)
        # Later connections are like the first, even if the environment has changed.
        self._keys = tuple(os.environb.get(name, b"").strip()
                           for name in (b"AWS_ACCESS_KEY_ID", b"AWS_SECRET_ACCESS_KEY"))
        self._idle = [first]
        self.endpoint = _decoded(store_library().ringrun_store_endpoint(first.handle))
        #: "rdma" or "http", of the latest get or put; for "http", `http_reason` says why.
        self.data_path = ""
        self.http_reason = ""

    def __repr__(self) -> str:
        return f"<ringrun.Store at {self.endpoint}>"

    def __getstate__(self) -> tuple[str, int]:
        """A pickle has no keys. The process that loads it takes them from its environment."""
        return self.endpoint, self._flags

    def __setstate__(self, state: tuple[str, int]) -> None:
        endpoint, self._flags = state
        self._open(endpoint)

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the idle connections. A later call opens a new one."""
        self._idle.clear()

    def put(self, bucket: str, key: str, buffer: object) -> None:
        """Replaces the object atomically. On return it is on the server's disk."""
        block = block_of(buffer, written=False)
        copy_now(block, unpacks=False)
        with self._handle() as handle:
            check(store_library().ringrun_store_put(
                handle, _encoded(bucket), _encoded(key), block.address, block.bytes))
            self._note_path(handle)

    def get(self, bucket: str, key: str, out: object = None, offset: int = 0) -> Any:
        """Returns the object's bytes from `offset` on. With `out`, it fills that instead and
        returns the number of bytes, which is less than `out` has if the object ends first."""
        offset = operator.index(offset)
        if not 0 <= offset < 2**63:
            raise ValueError(f"the offset is {offset}, but must be from 0 to 2**63 - 1")
        if out is not None:
            block = block_of(out, written=True)
            copy_now(block, unpacks=False)  # so a short object leaves the rest unchanged
            count, _ = self._read(bucket, key, offset, block.address, block.bytes)
            copy_now(block, unpacks=True)
            return count
        object_bytes = self.size(bucket, key)
        while True:  # again if the object was replaced by a longer one
            data: bytes = _new_bytes(None, max(object_bytes - offset, 0))
            count, object_bytes = self._read(bucket, key, offset, data, len(data))
            if offset + count == object_bytes:
                return data[:count]

    def size(self, bucket: str, key: str) -> int:
        size_bytes = ctypes.c_uint64()
        with self._handle() as handle:
            check(store_library().ringrun_store_size(
                handle, _encoded(bucket), _encoded(key), ctypes.byref(size_bytes)))
        return size_bytes.value

    def list(self, bucket: str, prefix: str = "") -> builtins.list[StoredObject]:
        """All the objects whose keys start with `prefix`, at any depth, sorted by key."""
        objects, count = ctypes.POINTER(NativeObject)(), ctypes.c_size_t()
        with self._handle() as handle:
            check(store_library().ringrun_store_list(
                handle, _encoded(bucket), _encoded(prefix), ctypes.byref(objects),
                ctypes.byref(count)))
            return [
                StoredObject(_decoded(one.key), one.bytes, _decoded(one.modified),
                             _decoded(one.etag))
                for one in objects[:count.value]
            ]

    def delete(self, bucket: str, key: str, *, missing_ok: bool = False) -> None:
        try:
            with self._handle() as handle:
                check(store_library().ringrun_store_delete(handle, _encoded(bucket), _encoded(key)))
        except FileNotFoundError:
            if not missing_ok:
                raise

    def create_bucket(self, bucket: str) -> None:
        """Does nothing if it exists."""
        with self._handle() as handle:
            check(store_library().ringrun_store_create_bucket(handle, _encoded(bucket)))

    def _read(
        self, bucket: str, key: str, offset: int, address: int | bytes | None, size_bytes: int
    ) -> tuple[int, int]:
        """Returns the bytes that were read, and those of the whole object."""
        count = ctypes.c_size_t()
        with self._handle() as handle:
            check(store_library().ringrun_store_get_range(
                handle, _encoded(bucket), _encoded(key), offset, address, size_bytes,
                ctypes.byref(count)))
            self._note_path(handle)
            return count.value, store_library().ringrun_store_object_bytes(handle)

    def _note_path(self, handle: ctypes.c_void_p) -> None:
        self.data_path = _decoded(store_library().ringrun_store_data_path(handle))
        self.http_reason = _decoded(store_library().ringrun_store_http_reason(handle))

    @contextlib.contextmanager
    def _handle(self) -> Iterator[ctypes.c_void_p]:
        """There is no lock, which a fork could leave held: pop() and append() are atomic."""
        try:
            while (connection := self._idle.pop()).process != os.getpid():
                pass
        except IndexError:
            connection = _Connection(self.endpoint, self._keys, self._flags)
        try:
            yield connection.handle
        finally:
            self._idle.append(connection)
