"""The process group. Its methods have the names and arguments that PyTorch calls them with."""
# mypy: allow-subclassing-any, disable-error-code="import"
from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ._communicator import ANY_SOURCE, Communicator
from ._request import Request
from ._torch_bootstrap import join_group
from ._torch_tensors import (
    counts_of, joined_block, op_of, row_counts, tensor_block, uneven_counts,
)
from ._torch_work import FutureThread, Work


def _waits(opts: Any) -> bool:
    return not getattr(opts, "asyncOp", True)


def _only(items: Sequence[Any]) -> Any:
    if len(items) != 1:
        raise ValueError(f"expected one tensor for each process, but got {len(items)}")
    return items[0]


def _reduce_op(opts: Any) -> Any:
    """A group's own methods also take a bare operator, or nothing."""
    if opts is None:
        return torch.distributed.ReduceOp(torch.distributed.ReduceOp.SUM)
    if isinstance(opts, torch.distributed.ReduceOp.RedOpType):
        return torch.distributed.ReduceOp(opts)
    return getattr(opts, "reduceOp", opts)


class ProcessGroup(torch.distributed.ProcessGroup):
    supports_coalescing = False
    supports_splitting = False

    def __init__(self, store: Any, comm: Communicator, leave: Callable[[], None]) -> None:
        super().__init__(comm.rank, comm.size)
        self._store = store
        self._comm = comm
        self._leave: Callable[[], None] | None = leave
        self._future_thread = FutureThread()
        self._name = ""
        self._description = ""

    def getBackendName(self) -> str:
        return "ringrun"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def get_group_store(self) -> Any:
        return self._store

    def _get_backend(self, device: torch.device) -> ProcessGroup:
        return self

    def shutdown(self) -> None:
        leave, self._leave = self._leave, None
        self._future_thread.stop()
        if leave:
            leave()

    def _work(self, tensors: list[Tensor], *requests: Request) -> Work:
        return Work(requests, tensors, self._future_thread)

    def allreduce(self, tensors: list[Tensor] | Tensor, opts: Any = None) -> Work:
        tensors = [tensors] if isinstance(tensors, Tensor) else tensors
        tensor, op = _only(tensors), op_of(_reduce_op(opts))
        if tensor.is_sparse and tensor.is_cpu and op == "sum":
            self._sum_sparse(tensor)
            return self._work(tensors)
        block = tensor_block(tensor, written=True)
        return self._work(tensors, self._comm.all_reduce(block, op=op, wait=_waits(opts)))

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any = None) -> Work:
        op = op_of(_reduce_op(opts))
        blocks = [tensor_block(tensor, written=True) for tensor in tensors]
        requests = [self._comm.all_reduce(block, op=op, wait=_waits(opts)) for block in blocks]
        return self._work(tensors, *requests)

    def reduce(self, tensors: list[Tensor], opts: Any) -> Work:
        block = tensor_block(_only(tensors), written=opts.rootRank == self._comm.rank)
        return self._work(tensors, self._comm.reduce(
            block, op=op_of(opts.reduceOp), root=opts.rootRank, wait=_waits(opts)))

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any = None
    ) -> Work:
        parts = _only(inputs)
        return self._work(outputs, self._comm.reduce_scatter(
            joined_block(parts, read=True, written=False), tensor_block(_only(outputs), True),
            op=op_of(_reduce_op(opts)), counts=uneven_counts(parts), wait=_waits(opts)))

    def reduce_scatter_single(self, output: Tensor, data: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [data], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Work:
        return self._work(outputs, *(
            self._comm.reduce_scatter(tensor_block(data, False), tensor_block(output, True),
                                      op=op_of(_reduce_op(opts)), wait=_waits(opts))
            for output, data in zip(outputs, inputs, strict=True)))

    def barrier(self, opts: Any = None) -> Work:
        return self._work([], self._comm.barrier(wait=_waits(opts)))

    def broadcast(self, tensors: list[Tensor], opts: Any = None) -> Work:
        root = getattr(opts, "rootRank", 0)
        block = tensor_block(_only(tensors), written=root != self._comm.rank)
        return self._work(tensors, self._comm.broadcast(block, root=root, wait=_waits(opts)))

    def allgather(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> Work:
        parts = _only(outputs)
        return self._work(parts, self._gather_list(parts, _only(inputs), opts))

    def allgather_coalesced(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None
    ) -> Work:
        return self._work([tensor for of_rank in outputs for tensor in of_rank], *(
            self._gather_list([of_rank[index] for of_rank in outputs], data, opts)
            for index, data in enumerate(inputs)))

    def all_gather_single(self, output: Tensor, data: Tensor, opts: Any = None) -> Work:
        return self.all_gather_single_coalesced([output], [data], opts)

    def all_gather_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None
    ) -> Work:
        return self._work(outputs, *(
            self._comm.all_gather(tensor_block(data, False), tensor_block(output, True),
                                  wait=_waits(opts))
            for output, data in zip(outputs, inputs, strict=True)))

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Work:
        parts = self._equal_parts_at_root(outputs, opts)
        return self._work(parts, self._comm.gather(
            tensor_block(_only(inputs), False),
            joined_block(parts, read=False, written=True) if parts else None,
            root=opts.rootRank, wait=_waits(opts)))

    def gather_single(self, output: Tensor, data: Tensor, opts: Any) -> Work:
        at_root = opts.rootRank == self._comm.rank
        return self._work([output] if at_root else [], self._comm.gather(
            tensor_block(data, False), tensor_block(output, True) if at_root else None,
            root=opts.rootRank, wait=_waits(opts)))

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work:
        parts = self._equal_parts_at_root(inputs, opts)
        return self._work(outputs, self._comm.scatter(
            joined_block(parts, read=True, written=False) if parts else None,
            tensor_block(_only(outputs), True), root=opts.rootRank, wait=_waits(opts)))

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        return self._work(outputs, self._comm.all_to_all(
            joined_block(inputs, read=True, written=False),
            joined_block(outputs, read=False, written=True),
            counts=counts_of(inputs), output_counts=counts_of(outputs), wait=_waits(opts)))

    def all_to_all_single(
        self, output: Tensor, data: Tensor, output_rows: list[int], rows: list[int],
        opts: Any = None,
    ) -> Work:
        # Always with counts: a rank whose own parts are equal cannot know that all are.
        return self._work([output], self._comm.all_to_all(
            tensor_block(data, False), tensor_block(output, True),
            counts=row_counts(data, rows, self._comm.size),
            output_counts=row_counts(output, output_rows, self._comm.size), wait=_waits(opts)))

    def send(self, tensors: list[Tensor], destination: int, tag: int) -> Work:
        block = tensor_block(_only(tensors), written=False)
        return Work([self._comm.send(block, destination, tag=tag, wait=False)], tensors, None)

    def recv(self, tensors: list[Tensor], source: int, tag: int) -> Work:
        block = tensor_block(_only(tensors), written=True)
        return Work([self._comm.recv(block, source, tag=tag, wait=False)], tensors, None)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Work:
        return self.recv(tensors, ANY_SOURCE, tag)

    # The names that other releases of PyTorch, or its C++ side, use.
    _allgather_base = all_gather_single
    _reduce_scatter_base = reduce_scatter_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    alltoall_base = all_to_all_single
    gather_into_tensor = gather_single
    recvAnysource = recv_anysource
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced

    def _gather_list(self, parts: list[Tensor], data: Tensor, opts: Any) -> Request:
        return self._comm.all_gather(
            tensor_block(data, False), joined_block(parts, read=False, written=True),
            counts=uneven_counts(parts), wait=_waits(opts))

    def _equal_parts_at_root(self, lists: list[list[Tensor]], opts: Any) -> list[Tensor]:
        parts: list[Tensor] = _only(lists) if opts.rootRank == self._comm.rank else []
        if uneven_counts(parts):
            raise ValueError(f"expected tensors of one size, but got sizes {counts_of(parts)}")
        return parts

    def _sum_sparse(self, tensor: Tensor) -> None:
        """Gathers every rank's entries. It blocks, since their number must be known first."""
        self._comm._wait_for_earlier_calls()  # an earlier call may be writing the values
        mine = tensor.detach().coalesce()
        entries = torch.empty(self._comm.size, dtype=torch.int64)
        self.all_gather_single(entries, torch.tensor([len(mine.values())])).wait()

        def gathered(rows: Tensor) -> Tensor:
            parts = [rows.new_empty((count, *rows.shape[1:])) for count in entries.tolist()]
            self._gather_list(parts, rows, None).wait()
            return torch.cat(parts)

        indices, values = gathered(mine.indices().t()).t(), gathered(mine.values())
        total = torch.sparse_coo_tensor(indices, values, tensor.shape, check_invariants=True)
        with torch.no_grad():
            tensor.copy_(total.coalesce())


def create_group(options: Any) -> ProcessGroup:
    return ProcessGroup(options.store, *join_group(options))
