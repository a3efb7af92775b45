"""Collectives and messages."""
from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from ._blocks import BYTES, NOTHING, Block, Element, Op, block_of, moved_element
from ._errors import Error, Status
from ._library import NativeEnvelope, checked_int, library
from ._request import COMPLETED, Envelope, RequestTable, Request, copy_now

ANY_SOURCE = -1
ANY_TAG = -1

# A function of the library, and its arguments between the communicator and the request.
_NativeCall = tuple[Any, ...]


def _expect_bytes(block: Block, size_bytes: int, what: str) -> None:
    if block.bytes != size_bytes:
        raise ValueError(f"{what} has {block.bytes} bytes, but this call needs {size_bytes}")


def _reduction_blocks(data: object, output: object) -> tuple[Block, Block]:
    source = block_of(data, written=output is None)
    if output is None:
        return source, source
    result = block_of(output, written=True)
    if result.element.name != source.element.name:
        raise TypeError(f"the data is {source.element.name}, but the output {result.element.name}")
    return source, result


class Communicator:
    """Ranks that make the same collective calls in the same order.

    Data is any object with the buffer protocol, DLPack or `__cuda_array_interface__`. A reduction
    without `output` works in place.
    `counts` gives each rank's share of a buffer in its elements; without it shares are equal.
    With `wait=False` a call returns at once, and its request must be waited for.
    """

    def __init__(
        self, handle: int, table: RequestTable, siblings: weakref.WeakSet[Communicator]
    ) -> None:
        """Not for programs: start from `Runtime.world`."""
        self._library = library()
        self._handle: int | None = handle
        self._table = table
        self._siblings = siblings
        self._named_element = BYTES  # the element type last reported to the library
        self.rank: int = self._library.ringrun_rank(handle)
        self.size: int = self._library.ringrun_size(handle)
        siblings.add(self)

    def __repr__(self) -> str:
        return f"<ringrun.Communicator: rank {self.rank} of {self.size}>"

    def all_reduce(
        self, data: object, output: object = None, *, op: Op = "sum", wait: bool = True
    ) -> Request:
        return self._reduce_rootless(self._library.ringrun_all_reduce, data, output, op, wait)

    def scan(
        self, data: object, output: object = None, *, op: Op = "sum", wait: bool = True
    ) -> Request:
        """Rank r gets the reduction over ranks 0 to r."""
        return self._reduce_rootless(self._library.ringrun_scan, data, output, op, wait)

    def exclusive_scan(
        self, data: object, output: object = None, *, op: Op = "sum", wait: bool = True
    ) -> Request:
        """Rank r gets the reduction over ranks 0 to r - 1. Rank 0 gets nothing."""
        return self._reduce_rootless(self._library.ringrun_exclusive_scan, data, output, op, wait)

    def reduce(
        self, data: object, output: object = None, *, op: Op = "sum", root: int = 0,
        wait: bool = True,
    ) -> Request:
        if self._is_root(root):
            source, result = _reduction_blocks(data, output)
            _expect_bytes(result, source.bytes, "the output")
        else:
            source, result = block_of(data, written=False), NOTHING
        return self._reduce(self._library.ringrun_reduce, source, result, wait,
                            source.address, result.address, *source.reduction(op), root)

    def reduce_scatter(
        self, data: object, output: object, *, op: Op = "sum",
        counts: Sequence[int] | None = None, wait: bool = True,
    ) -> Request:
        source, result = _reduction_blocks(data, output)
        count, native_type, native_op = result.reduction(op)
        if counts is None:
            _expect_bytes(source, result.bytes * self.size, "the data")
            return self._reduce(self._library.ringrun_reduce_scatter, source, result, wait,
                                source.address, result.address, count, native_type, native_op)
        shares = self._shares(source, counts, "the data")
        _expect_bytes(result, shares[self.rank], "the output")
        shares[:] = [share // source.element.native_bytes for share in shares]
        return self._reduce(self._library.ringrun_reduce_scatter_v, source, result, wait,
                            source.address, result.address, shares, native_type, native_op)

    def barrier(self, *, wait: bool = True) -> Request:
        return self._run(self._library.ringrun_barrier, BYTES, NOTHING, NOTHING, wait)

    def broadcast(self, data: object, *, root: int = 0, wait: bool = True) -> Request:
        block = block_of(data, written=not self._is_root(root))
        return self._run(self._library.ringrun_broadcast, block.element, block, block, wait,
                         block.address, block.bytes, root)

    def all_gather(
        self, data: object, output: object, *, counts: Sequence[int] | None = None,
        wait: bool = True,
    ) -> Request:
        source, result = block_of(data, written=False), block_of(output, written=True)
        element = moved_element(source, result)
        if counts is None:
            _expect_bytes(result, source.bytes * self.size, "the output")
            return self._run(self._library.ringrun_all_gather, element, source, result, wait,
                             source.address, result.address, source.bytes)
        shares = self._shares(result, counts, "the output")
        _expect_bytes(source, shares[self.rank], "the data")
        return self._run(self._library.ringrun_all_gather_v, element, source, result, wait,
                         source.address, result.address, shares, None)

    def gather(
        self, data: object, output: object = None, *, root: int = 0,
        counts: Sequence[int] | None = None, wait: bool = True,
    ) -> Request:
        """`output` matters at the root only. If any rank passes `counts`, all must."""
        source = block_of(data, written=False)
        result = block_of(output, written=True) if self._is_root(root) else NOTHING
        element = moved_element(source, result, rooted=True)
        shares = self._shares_at_root(result, source, counts, "the output")
        if counts is None:
            return self._run(self._library.ringrun_gather, element, source, result, wait,
                             source.address, result.address, source.bytes, root)
        return self._run(self._library.ringrun_gather_v, element, source, result, wait,
                         source.address, source.bytes, result.address, shares, None, root)

    def scatter(
        self, data: object, output: object, *, root: int = 0,
        counts: Sequence[int] | None = None, wait: bool = True,
    ) -> Request:
        """`data` matters at the root only. If any rank passes `counts`, all must."""
        source = block_of(data, written=False) if self._is_root(root) else NOTHING
        result = block_of(output, written=True)
        element = moved_element(result, source, rooted=True)
        shares = self._shares_at_root(source, result, counts, "the data")
        if counts is None:
            return self._run(self._library.ringrun_scatter, element, source, result, wait,
                             source.address, result.address, result.bytes, root)
        return self._run(self._library.ringrun_scatter_v, element, source, result, wait,
                         source.address, shares, None, result.address, result.bytes, root)

    def all_to_all(
        self, data: object, output: object, *, counts: Sequence[int] | None = None,
        output_counts: Sequence[int] | None = None, wait: bool = True,
    ) -> Request:
        """If any rank passes `counts` or `output_counts`, all must pass one of them."""
        source, result = block_of(data, written=False), block_of(output, written=True)
        element = moved_element(source, result)
        sent = self._shares(source, counts, "the data")
        if counts is None and output_counts is None:
            _expect_bytes(result, source.bytes, "the output")
            return self._run(self._library.ringrun_all_to_all, element, source, result, wait,
                             source.address, result.address, sent[0])
        received = self._shares(result, output_counts, "the output")
        return self._run(self._library.ringrun_all_to_all_v, element, source, result, wait,
                         source.address, sent, None, result.address, received, None)

    def send(self, data: object, destination: int, *, tag: int = 0, wait: bool = True) -> Request:
        source = block_of(data, written=False)
        arguments = (self._library.ringrun_send, source.address, source.bytes,
                     checked_int(destination, "the destination"), checked_int(tag, "the tag"))
        copy_now(source, unpacks=False)
        if wait:
            self._call(*arguments, None)
            return COMPLETED
        return self._start(Request(self._table, source), [arguments])

    def recv(
        self, output: object, source: int = ANY_SOURCE, *, tag: int = ANY_TAG, wait: bool = True
    ) -> Request:
        """The message may be shorter than `output`. The request's `envelope` describes it."""
        result = block_of(output, written=True)
        arguments = (self._library.ringrun_recv, result.address, result.bytes,
                     checked_int(source, "the source"), checked_int(tag, "the tag"), None)
        copy_now(result, unpacks=False)  # so a short message leaves the rest unchanged
        request = self._start(Request(self._table, NOTHING, result, receives=True), [arguments])
        if wait:
            request.wait()
        return request

    def probe(
        self, source: int = ANY_SOURCE, *, tag: int = ANY_TAG, wait: bool = True
    ) -> Envelope | None:
        """Describes the message that `recv` would get: None if there is none and `wait` is off."""
        found, envelope = ctypes.c_int(1), NativeEnvelope()
        self._call(self._library.ringrun_probe, checked_int(source, "the source"),
                   checked_int(tag, "the tag"), None if wait else ctypes.byref(found),
                   ctypes.byref(envelope))
        return Envelope(envelope.source, envelope.tag, envelope.bytes) if found.value else None

    def split(self, color: int | None, key: int = 0) -> Communicator | None:
        """Collective. Ranks of one color form a communicator, ordered by key. None joins none."""
        if color is not None and color < 0:
            raise ValueError(f"the color is {color}, but must be None or not negative")
        native_color = -1 if color is None else checked_int(color, "the color")
        handle = self._derive(self._library.ringrun_comm_split, native_color,
                              checked_int(key, "the key"))
        return self._adopt(handle) if handle else None

    def duplicate(self) -> Communicator:
        """Collective. The same ranks, with their own order of calls."""
        return self._adopt(self._derive(self._library.ringrun_comm_duplicate))

    def subset(self, ranks: Sequence[int], *, tag: int = 0) -> Communicator:
        """Collective over `ranks` alone, which become ranks 0, 1, ... of the result."""
        members = (ctypes.c_int * len(ranks))(*(checked_int(rank, "a rank") for rank in ranks))
        return self._adopt(self._derive(self._library.ringrun_comm_subset, members, len(ranks),
                                        checked_int(tag, "the tag")))

    def shrink(self) -> Communicator:
        """Collective over the members that live, who get the same new communicator."""
        return self._adopt(self._derive(self._library.ringrun_comm_shrink))

    def agree(self, flags: int) -> int:
        """Collective over the members that live, who get the bitwise AND of their flags."""
        agreed = ctypes.c_int(checked_int(flags, "the flags"))
        self._call(self._library.ringrun_comm_agree, ctypes.byref(agreed))
        return agreed.value

    def revoke(self) -> None:
        """Fails all calls but `shrink`, `agree` and `free`, on all members, now and for good."""
        self._call(self._library.ringrun_comm_revoke)

    def free(self) -> None:
        """Requests that are under way still complete. Closing the runtime frees all the rest."""
        if self._handle is not None:
            self._call(self._library.ringrun_comm_free)
            self._handle = None

    def _call(self, function: Callable[..., int], *arguments: object) -> None:
        if self._handle is None:
            raise Error(
                "the communicator was freed, its runtime is closed, or this is a forked process",
                Status.INVALID_ARGUMENT,
            )
        if status := function(self._handle, *arguments):
            raise self._table.note_error(status)

    def _start(self, request: Request, calls: Sequence[_NativeCall]) -> Request:
        # It is in the table first, so that its buffers outlive an exception between the calls.
        with request._lock:
            self._table.add(request)
            for call in calls:
                self._call(*call, request._new_handle())
        return request

    def _run(
        self, function: Callable[..., int], element: Element, read: Block, written: Block,
        wait: bool, *arguments: object,
    ) -> Request:
        """Runs a collective, and the copies that it needs, in the communicator's order."""
        if element is not self._named_element:
            name = None if element is BYTES else element.name.encode("ascii", "backslashreplace")
            self._call(self._library.ringrun_private_name_elements, name)
            self._named_element = element
        calls: list[_NativeCall] = [(function, *arguments)]
        if read.staging or written.staging:
            calls = [*self._copy(read, unpacks=False),
                     *([] if written is read else self._copy(written, unpacks=False)),
                     *calls, *self._copy(written, unpacks=True)]
        if not wait:
            return self._start(Request(self._table, read, written), calls)
        for call in calls:
            self._call(*call, None)
        return COMPLETED

    def _copy(self, block: Block, unpacks: bool) -> list[_NativeCall]:
        arguments = block.copy_arguments(unpacks)
        return [(self._library.ringrun_private_copy, *arguments)] if arguments else []

    def _wait_for_earlier_calls(self) -> None:
        """Returns when this rank's earlier collectives have ended."""
        self._call(self._library.ringrun_private_copy, None, 0, None, False, None)

    def _reduce(
        self, function: Callable[..., int], read: Block, written: Block, wait: bool,
        *arguments: object,
    ) -> Request:
        # The library compares native types itself. Naming them too would not match ranks in C.
        element = BYTES if read.element.is_native else read.element
        return self._run(function, element, read, written, wait, *arguments)

    def _reduce_rootless(
        self, function: Callable[..., int], data: object, output: object, op: Op, wait: bool
    ) -> Request:
        source, result = _reduction_blocks(data, output)
        _expect_bytes(result, source.bytes, "the output")
        return self._reduce(function, source, result, wait,
                            source.address, result.address, *source.reduction(op))

    def _derive(self, function: Callable[..., int], *arguments: object) -> int:
        handle = ctypes.c_void_p()
        self._call(function, *arguments, ctypes.byref(handle))
        return handle.value or 0

    def _adopt(self, handle: int) -> Communicator:
        return Communicator(handle, self._table, self._siblings)

    def _is_root(self, root: int) -> bool:
        if not 0 <= root < self.size:
            raise ValueError(f"the root is {root}, but the ranks are 0 to {self.size - 1}")
        return root == self.rank

    def _shares(
        self, block: Block, counts: Sequence[int] | None, what: str
    ) -> ctypes.Array[ctypes.c_size_t]:
        """Each rank's bytes of a block."""
        if counts is None:
            count, rest = divmod(block.bytes // block.item_bytes, self.size)
            if rest:
                raise ValueError(f"the elements of {what} do not divide among {self.size} ranks")
            counts = [count] * self.size
        if len(counts) != self.size or min(counts) < 0:
            raise ValueError(f"expected {self.size} counts, none negative, but got {list(counts)}")
        shares = [int(count) * block.item_bytes for count in counts]
        _expect_bytes(block, sum(shares), what)
        return (ctypes.c_size_t * self.size)(*shares)

    def _shares_at_root(
        self, whole: Block, own: Block, counts: Sequence[int] | None, what: str
    ) -> ctypes.Array[ctypes.c_size_t] | None:
        if whole is NOTHING:
            return None
        if counts is None:
            _expect_bytes(whole, own.bytes * self.size, what)
            return None
        shares = self._shares(whole, counts, what)
        _expect_bytes(own, shares[self.rank], "the root's own share")
        return shares
