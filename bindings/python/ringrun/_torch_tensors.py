"""Tensors as blocks."""
# mypy: disable-error-code="import"
from __future__ import annotations

import sys
from collections.abc import Sequence

import torch

from ._blocks import ELEMENTS, Block, Op, Staging, opaque_element, strided_array
from ._library import NativeArray

_ELEMENTS = {
    getattr(torch, dtype): ELEMENTS[name]
    for dtype, name in {
        "int8": "i8", "int16": "i16", "int32": "i32", "int64": "i64",
        "uint8": "u8", "uint16": "u16", "uint32": "u32", "uint64": "u64",
        "float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64",
        "complex32": "c32", "complex64": "c64", "complex128": "c128", "bool": "bool",
    }.items()
}

_OP_NAMES: dict[str, Op] = {
    "SUM": "sum", "PRODUCT": "product", "MIN": "min", "MAX": "max", "AVG": "average",
    "BAND": "bit_and", "BOR": "bit_or", "BXOR": "bit_xor",
}
_OPS = {getattr(torch.distributed.ReduceOp, name): op for name, op in _OP_NAMES.items()}


def op_of(reduce_op: torch.distributed.ReduceOp) -> Op:
    try:
        return _OPS[reduce_op.op]
    except KeyError:
        raise ValueError(
            f"the ringrun backend has no {reduce_op.op.name}; use one of {', '.join(_OP_NAMES)}"
        ) from None


def checked(tensor: torch.Tensor) -> torch.Tensor:
    if not tensor.is_cpu:
        raise ValueError(
            f"the ringrun backend takes only CPU tensors, but this one is on {tensor.device}; "
            "call .cpu() on it, or use a group with another backend, such as nccl"
        )
    if tensor.layout is not torch.strided:
        raise ValueError(f"this call takes only dense tensors, not {tensor.layout}")
    # The result of a functional collective is a proxy for a tensor that may not be ready.
    return tensor.trigger_wait() if hasattr(tensor, "trigger_wait") else tensor


def _plain_block(tensor: torch.Tensor) -> Block:
    element = _ELEMENTS.get(tensor.dtype) or opaque_element(str(tensor.dtype))
    return Block(tensor.data_ptr(), tensor.nbytes, tensor.itemsize, element, tensor)


def tensor_block(tensor: torch.Tensor, written: bool) -> Block:
    tensor = checked(tensor)
    if tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg():
        return _plain_block(tensor)
    return joined_block([tensor], read=True, written=written)


def _negated_bytes(tensor: torch.Tensor) -> int:
    """A bit for each byte of an element that holds a sign which this view inverts."""
    negated = [tensor.is_neg()]
    if tensor.is_complex():
        negated.append(tensor.is_neg() != tensor.is_conj())
    elif tensor.is_neg() and not tensor.is_floating_point():
        raise ValueError("this tensor is a negated view of integers; call .resolve_neg() on it")
    part_bytes = tensor.itemsize // len(negated)
    sign_byte = part_bytes - 1 if sys.byteorder == "little" else 0
    return sum(flag << (part * part_bytes + sign_byte) for part, flag in enumerate(negated))


def _array_of(tensor: torch.Tensor, written: bool) -> NativeArray:
    shape, strides, item_bytes = tensor.shape, tensor.stride(), tensor.itemsize
    if written and tensor.numel() and any(n > 1 and not step for n, step in zip(shape, strides)):
        raise ValueError("the tensor for the result is expanded, so that its elements share "
                         "memory; call .contiguous() on it")
    return strided_array(tensor.data_ptr(), item_bytes, shape,
                         [stride * item_bytes for stride in strides],
                         negated_bytes=_negated_bytes(tensor))


def joined_block(tensors: Sequence[torch.Tensor], read: bool, written: bool) -> Block:
    """A copy in which the tensors follow one another."""
    tensors = [checked(tensor) for tensor in tensors]
    if len({tensor.dtype for tensor in tensors}) != 1:
        raise ValueError("expected a list of one or more tensors of one dtype")
    joined = torch.empty(sum(counts_of(tensors)), dtype=tensors[0].dtype, device="cpu")
    block = _plain_block(joined)
    block.owner = (joined, tensors)
    block.staging = Staging([_array_of(tensor, written) for tensor in tensors], read, written)
    return block


def counts_of(tensors: Sequence[torch.Tensor]) -> list[int]:
    return [tensor.numel() for tensor in tensors]


def uneven_counts(tensors: Sequence[torch.Tensor]) -> list[int] | None:
    counts = counts_of(tensors)
    return counts if len(set(counts)) > 1 else None


def row_counts(tensor: torch.Tensor, rows: Sequence[int], ranks: int) -> list[int]:
    """The elements that each rank gets when a tensor is split along its first dimension."""
    if not rows:
        if tensor.dim() == 0 or len(tensor) % ranks:
            raise ValueError(f"a tensor of shape {tuple(tensor.shape)} has no {ranks} equal parts")
        rows = [len(tensor) // ranks] * ranks
    return [count * tensor.shape[1:].numel() for count in rows]
