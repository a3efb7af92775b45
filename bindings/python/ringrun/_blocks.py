"""A caller's data as the one run of bytes that the C library takes."""
from __future__ import annotations

import ctypes
import functools
import itertools
import math
import sys
from collections.abc import Iterable, Sequence
from ctypes import c_char, c_int, c_ssize_t, c_void_p, py_object
from typing import Literal, NamedTuple, get_args

from ._foreign import ForeignArray, foreign_array
from ._library import NativeArray

# In the order of ringrun_op.
Op = Literal[
    "sum", "product", "min", "max", "average",
    "bit_and", "bit_or", "bit_xor", "logical_and", "logical_or", "logical_xor",
]
_OP_NAMES: tuple[str, ...] = get_args(Op)
# In the order of ringrun_type.
_TYPE_NAMES = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64")
_OPS = {name: code for code, name in enumerate(_OP_NAMES)}


class Element(NamedTuple):
    """How the library reduces a type: as values of `native_type`, by one of `ops`."""

    name: str
    native_type: int
    native_bytes: int
    ops: dict[str, int]

    @property
    def is_native(self) -> bool:
        return self.name in _TYPE_NAMES


def _element(name: str, native: str, ops: dict[str, int]) -> Element:
    return Element(name, _TYPE_NAMES.index(native), int(native.lstrip("iubf")) // 8, ops)


_FLOAT_OPS = {name: _OPS[name] for name in _OP_NAMES[:5]}
_COMPLEX_OPS = {name: _OPS[name] for name in ("sum", "average")}
_BOOL_OPS = {name: code for name, code in _OPS.items() if name != "average"} | {
    "sum": _OPS["logical_or"],
    "product": _OPS["logical_and"],
}
ELEMENTS = {
    element.name: element
    for element in (
        *(_element(name, name, _FLOAT_OPS if "f" in name else _OPS) for name in _TYPE_NAMES),
        *(_element(f"c{2 * bits}", f"f{bits}", _COMPLEX_OPS) for bits in (16, 32, 64)),
        _element("bool", "u8", _BOOL_OPS),
    )
}
BYTES = ELEMENTS["u8"]


def opaque_element(name: str) -> Element:
    """A type that can be moved but not reduced."""
    return Element(name, 0, 1, {})


def strided_array(
    address: int | None, item_bytes: int, shape: Sequence[int], strides_bytes: Iterable[int],
    suboffsets: Sequence[int] | None = None, negated_bytes: int = 0,
) -> NativeArray:
    axes = itertools.chain(*zip(shape, strides_bytes, suboffsets or itertools.repeat(-1)))
    return NativeArray(address, item_bytes, negated_bytes, len(shape),
                       (c_ssize_t * (3 * len(shape)))(*axes))


class Staging:
    """The caller's arrays, of which a block is the packed copy. The library does the copying, so
    that it is ordered with the operations that are under way."""

    __slots__ = ("arrays", "read", "written")

    def __init__(self, arrays: Sequence[NativeArray], read: bool, written: bool) -> None:
        self.arrays = (NativeArray * len(arrays))(*arrays)
        self.read = read
        self.written = written


class Block:
    """`owner` keeps the memory alive, and that of the staged arrays too."""

    __slots__ = ("address", "bytes", "item_bytes", "element", "owner", "staging")

    def __init__(
        self, address: int | None, size_bytes: int, item_bytes: int, element: Element,
        owner: object, staging: Staging | None = None,
    ) -> None:
        self.address = address
        self.bytes = size_bytes
        self.item_bytes = item_bytes
        self.element = element
        self.owner = owner
        self.staging = staging

    def copy_arguments(self, unpacks: bool) -> tuple[object, ...] | None:
        """For ringrun_private_copy, or None if no copy goes in that direction."""
        staging = self.staging
        if staging is None or not (staging.written if unpacks else staging.read):
            return None
        return staging.arrays, len(staging.arrays), self.address, unpacks

    def reduction(self, op: str) -> tuple[int, int, int]:
        """The count, type and operator for the C library."""
        name, native_type, native_bytes, ops = self.element
        if op not in ops:
            if op not in _OPS:
                raise ValueError(f"{op!r} is no operator; use one of {', '.join(_OP_NAMES)}")
            raise TypeError(f"cannot reduce elements of type {name} by {op}")
        return self.bytes // native_bytes, native_type, ops[op]


NOTHING = Block(None, 0, 1, BYTES, None)


class _ExportedBuffer(ctypes.Structure):
    """Py_buffer, which is part of Python's stable ABI."""

    _fields_ = [
        ("address", c_void_p), ("owner", c_void_p), ("bytes", c_ssize_t), ("item", c_ssize_t),
        ("read_only", c_int), ("dimensions", c_int), ("pointers", c_void_p * 5),
    ]


_FULL_LAYOUT = 0x11C  # PyBUF_FULL_RO
_export = ctypes.PYFUNCTYPE(c_int, py_object, c_void_p, c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi))
_release = ctypes.PYFUNCTYPE(None, c_void_p)(("PyBuffer_Release", ctypes.pythonapi))


def _address_of(view: memoryview) -> int | None:
    if view.nbytes and not view.readonly and view.c_contiguous:
        return ctypes.addressof(c_char.from_buffer(view))
    exported = _ExportedBuffer()
    _export(view, ctypes.byref(exported), _FULL_LAYOUT)
    address: int | None = exported.address
    _release(ctypes.byref(exported))
    return address


_NATIVE_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">!")
_FAMILIES = {**dict.fromkeys("bhilqn", "i"), **dict.fromkeys("cBHILQN", "u"),
             **dict.fromkeys("efd", "f"), **dict.fromkeys(("Zf", "Zd", "F", "D"), "c")}


_name_of_dtype = functools.lru_cache(maxsize=256)(str)


def _element_of(view: memoryview, dtype: object) -> Element:
    code = view.format.lstrip(_NATIVE_ORDER)
    if code in _FAMILIES:
        return ELEMENTS[f"{_FAMILIES[code]}{8 * view.itemsize}"]
    if any("O" in codes for codes in code.split(":")[::2]):  # field names stand between colons
        raise TypeError("a buffer of Python objects means nothing to another rank; pickle them")
    if code == "?":
        return ELEMENTS["bool"]
    # NumPy's format for one dtype varies with the array's alignment.
    return opaque_element(repr(view.format) if dtype is None else _name_of_dtype(dtype))


def _is_contiguous(array: ForeignArray) -> bool:
    step_bytes = array.item_bytes
    for length, stride_bytes in zip(reversed(array.shape), reversed(array.strides_bytes or ())):
        if length > 1 and stride_bytes != step_bytes:
            return False
        step_bytes *= length
    return True


def _foreign_block(array: ForeignArray, written: bool) -> Block:
    if written and array.is_read_only:
        raise ValueError("the buffer for the result is read-only")
    element = ELEMENTS.get(array.type_name) or opaque_element(array.type_name)
    size_bytes = array.item_bytes * math.prod(array.shape)
    if size_bytes == 0 or _is_contiguous(array):
        return Block(array.address, size_bytes, array.item_bytes, element, array.owner)
    packed = memoryview(bytearray(size_bytes))
    strided = strided_array(array.address, array.item_bytes, array.shape, array.strides_bytes or ())
    return Block(_address_of(packed), size_bytes, array.item_bytes, element, (packed, array.owner),
                 Staging([strided], read=True, written=written))


def block_of(data: object, written: bool) -> Block:
    """Elements are taken in row-major order, whatever their layout."""
    if isinstance(data, Block):
        return data
    try:
        view = memoryview(data)  # type: ignore[arg-type]
    except (TypeError, BufferError):
        if foreign := foreign_array(data):
            return _foreign_block(foreign, written)
        raise TypeError(
            "expected a NumPy array or another buffer, or an array with DLPack or "
            f"__cuda_array_interface__, not {type(data).__name__}"
        ) from None
    if written and view.readonly:
        raise ValueError("the buffer for the result is read-only")
    element = _element_of(view, getattr(data, "dtype", None))
    if view.c_contiguous:
        return Block(_address_of(view), view.nbytes, view.itemsize, element, view)
    packed = memoryview(bytearray(view.nbytes))
    array = strided_array(_address_of(view), view.itemsize, view.shape or (), view.strides or (),
                          view.suboffsets)
    return Block(_address_of(packed), view.nbytes, view.itemsize, element, (packed, view),
                 Staging([array], read=True, written=written))


def moved_element(own: Block, other: Block, rooted: bool = False) -> Element:
    """The type that the ranks must agree on in a call that moves data between two blocks.

    Plain bytes and empty blocks fit any type. In a rooted call, most ranks have only `own`.
    """
    if own.element is other.element or (rooted and own.element is BYTES):
        return own.element
    filled = [block.element for block in (own, other) if block.bytes]
    typed = [element for element in filled if element is not BYTES]
    if len(typed) == 2 and typed[0].name != typed[1].name:
        raise TypeError(f"the buffers of this call differ in type: {typed[0].name} and "
                        f"{typed[1].name}; convert one, or view it as the other's type")
    return (typed or filled or [own.element])[0]
