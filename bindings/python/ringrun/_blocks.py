"""A caller's data as the one run of bytes that the C library takes."""
from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from ctypes import c_char, c_int, c_ssize_t, c_void_p, py_object
from typing import Literal, NamedTuple

Op = Literal[
    "sum", "product", "min", "max", "average",
    "bit_and", "bit_or", "bit_xor", "logical_and", "logical_or", "logical_xor",
]

# In the order of ringrun_op and ringrun_type.
_OP_NAMES = ("sum", "product", "min", "max", "average",
             "bit_and", "bit_or", "bit_xor", "logical_and", "logical_or", "logical_xor")
_TYPE_NAMES = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64")
_OPS = {name: code for code, name in enumerate(_OP_NAMES)}


class Element(NamedTuple):
    """How the library reduces a type: as values of `native_type`, by one of `ops`."""

    name: str
    native_type: int
    native_bytes: int
    ops: dict[str, int]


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


def opaque_element(name: str) -> Element:
    """A type that can be moved but not reduced."""
    return Element(name, 0, 1, {})


class Block:
    """`owner` keeps the memory alive. If that is a copy, `write_back` puts results in place."""

    __slots__ = ("address", "bytes", "item_bytes", "element", "owner", "write_back")

    def __init__(
        self,
        address: int | None,
        size_bytes: int,
        item_bytes: int,
        element: Element,
        owner: object,
        write_back: Callable[[], None] | None = None,
    ) -> None:
        self.address = address
        self.bytes = size_bytes
        self.item_bytes = item_bytes
        self.element = element
        self.owner = owner
        self.write_back = write_back

    def reduction(self, op: str) -> tuple[int, int, int]:
        """The count, type and operator for the C library."""
        name, native_type, native_bytes, ops = self.element
        if op not in ops:
            if op not in _OPS:
                raise ValueError(f"{op!r} is no operator; use one of {', '.join(_OP_NAMES)}")
            raise TypeError(f"cannot reduce elements of type {name} by {op}")
        return self.bytes // native_bytes, native_type, ops[op]


NOTHING = Block(None, 0, 1, opaque_element("none"), None)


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
_fill = ctypes.PYFUNCTYPE(c_int, c_void_p, c_void_p, c_ssize_t, c_char)(
    ("PyBuffer_FromContiguous", ctypes.pythonapi))


def _address_of(view: memoryview) -> int | None:
    if view.nbytes and not view.readonly:
        return ctypes.addressof(c_char.from_buffer(view))
    exported = _ExportedBuffer()
    _export(view, ctypes.byref(exported), _FULL_LAYOUT)
    address: int | None = exported.address
    _release(ctypes.byref(exported))
    return address


def _copy_into(view: memoryview, packed: memoryview) -> None:
    exported = _ExportedBuffer()
    _export(view, ctypes.byref(exported), _FULL_LAYOUT)
    try:
        _fill(ctypes.byref(exported), _address_of(packed), packed.nbytes, b"C")
    finally:
        _release(ctypes.byref(exported))


_NATIVE_ORDER = "@=" + ("<" if sys.byteorder == "little" else ">!")
_FAMILIES = {**dict.fromkeys("bhilqn", "i"), **dict.fromkeys("BHILQN", "u"),
             **dict.fromkeys("efd", "f"), **dict.fromkeys(("Zf", "Zd", "F", "D"), "c")}


def _element_of(view: memoryview) -> Element:
    code = view.format.lstrip(_NATIVE_ORDER)
    if code in _FAMILIES:
        return ELEMENTS[f"{_FAMILIES[code]}{8 * view.itemsize}"]
    if any("O" in codes for codes in code.split(":")[::2]):  # field names stand between colons
        raise TypeError("a buffer of Python objects means nothing to another rank; pickle them")
    return ELEMENTS["bool"] if code == "?" else opaque_element(repr(view.format))


def block_of(data: object, written: bool) -> Block:
    """Elements are taken in row-major order, whatever their layout."""
    if isinstance(data, Block):
        return data
    try:
        view = memoryview(data)  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(
            f"expected a NumPy array or another buffer, not {type(data).__name__}"
        ) from None
    if written and view.readonly:
        raise ValueError("the buffer for the result is read-only")
    element = _element_of(view)
    if view.c_contiguous:
        return Block(_address_of(view), view.nbytes, view.itemsize, element, view)
    packed = memoryview(bytearray(view))
    write_back = (lambda: _copy_into(view, packed)) if written else None
    return Block(_address_of(packed), view.nbytes, view.itemsize, element, packed, write_back)
