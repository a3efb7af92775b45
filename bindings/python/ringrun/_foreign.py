"""Arrays that lack the buffer protocol, and have DLPack or `__cuda_array_interface__`.

The library follows the default stream of an array's GPU. So each array's own stream is first put
before that.
"""
from __future__ import annotations

import ctypes
import functools
import sys
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_uint8, c_uint16, c_uint32
from ctypes import c_uint64, c_void_p, py_object
from typing import Any, NamedTuple

from ._errors import Error, Status


class ForeignArray(NamedTuple):
    """`strides_bytes` is None if it is contiguous. `type_name` is such as "f32", if it has one."""

    address: int
    shape: tuple[int, ...]
    strides_bytes: tuple[int, ...] | None
    item_bytes: int
    type_name: str
    is_read_only: bool
    owner: object


class _Tensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p), ("device_type", c_int32), ("device", c_int32), ("dimensions", c_int32),
        ("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16), ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)), ("offset_bytes", c_uint64),
    ]


class _VersionedTensor(ctypes.Structure):
    _fields_ = [
        ("major", c_uint32), ("minor", c_uint32), ("context", c_void_p), ("deleter", c_void_p),
        ("flags", c_uint64), ("tensor", _Tensor),
    ]


_HOST_DEVICES = (1, 3)  # the CPU, and pinned memory
_CUDA_DEVICES = (2, 13)  # device and managed memory
_DEFAULT_STREAM = 1
_READ_ONLY_OR_COPIED = 3
_DLPACK_FAMILIES = {0: "i", 1: "u", 2: "f", 4: "bf", 5: "c"}
_DLPACK_BOOL = 6

_is_capsule = ctypes.PYFUNCTYPE(c_int, py_object, c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi))
_capsule_address = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi))


def _from_dlpack(data: Any) -> ForeignArray:
    """The capsule is left unconsumed, so that it frees the tensor when it is dropped."""
    device_type = data.__dlpack_device__()[0]
    if device_type not in _HOST_DEVICES + _CUDA_DEVICES:
        raise TypeError(f"the array is on a device of DLPack's type {int(device_type)}; "
                        "move it to the host or to a CUDA device")
    options = {"stream": _DEFAULT_STREAM} if device_type in _CUDA_DEVICES else {}
    try:
        capsule = data.__dlpack__(**options, max_version=(1, 0), copy=False)
    except TypeError:  # from before DLPack 1
        capsule = data.__dlpack__(**options)
    if _is_capsule(capsule, b"dltensor_versioned"):
        versioned = _VersionedTensor.from_address(_capsule_address(capsule, b"dltensor_versioned"))
        if versioned.major != 1:
            raise TypeError(f"the array has DLPack {versioned.major}, where 1 was asked for")
        tensor, is_read_only = versioned.tensor, bool(versioned.flags & _READ_ONLY_OR_COPIED)
    else:
        tensor, is_read_only = _Tensor.from_address(_capsule_address(capsule, b"dltensor")), False

    item_bytes, rest = divmod(tensor.bits * tensor.lanes, 8)
    if rest:
        raise TypeError("the array's elements are not whole bytes; view it as uint8")
    name = f"DLPack type {tensor.code} of {tensor.lanes} x {tensor.bits} bits"
    if tensor.lanes == 1 and tensor.code in _DLPACK_FAMILIES:
        name = f"{_DLPACK_FAMILIES[tensor.code]}{tensor.bits}"
    elif (tensor.code, item_bytes) == (_DLPACK_BOOL, 1):
        name = "bool"
    axes = range(tensor.dimensions)
    strides = tuple(item_bytes * tensor.strides[axis] for axis in axes) if tensor.strides else None
    return ForeignArray((tensor.data or 0) + tensor.offset_bytes,
                        tuple(tensor.shape[axis] for axis in axes), strides, item_bytes, name,
                        is_read_only, (capsule, data))


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _from_cuda_interface(data: object, interface: dict[str, Any]) -> ForeignArray:
    if interface.get("mask") is not None:
        raise TypeError("the array has a mask; pass its data")
    name = interface["typestr"]
    order, family, size = name[0], name[1], name[2:].partition("[")[0]
    if family == "O":
        raise TypeError("a buffer of Python objects means nothing to another rank; pickle them")
    item_bytes = int(size) * (4 if family == "U" else 1)
    if family == "b":
        name = "bool"
    elif family in "iufc" and order in "|=" + ("<" if sys.byteorder == "little" else ">"):
        name = f"{family}{8 * item_bytes}"
    stream = interface.get("stream")
    if stream not in (None, _DEFAULT_STREAM):
        if result := _driver().cuStreamSynchronize(c_void_p(stream)):
            raise Error(f"cannot wait for the array's stream: CUDA error {result}", Status.SYSTEM)
    address, is_read_only = interface["data"]
    strides = interface.get("strides")
    return ForeignArray(address, tuple(interface["shape"]), strides and tuple(strides), item_bytes,
                        name, is_read_only, data)


def _refuse_lazy_view(data: Any) -> None:
    """PyTorch keeps such a view's sign in a flag, which neither protocol has."""
    for flag, kind in [("neg", "negation"), ("conj", "conjugate")]:
        is_set = getattr(data, f"is_{flag}", None)
        if callable(is_set) and is_set():
            raise TypeError(f"the tensor is a lazy {kind}, whose memory has the other sign; "
                            f"pass the copy that .resolve_{flag}() returns")


def foreign_array(data: object) -> ForeignArray | None:
    """DLPack comes first, since it orders streams without making the host wait."""
    _refuse_lazy_view(data)
    if hasattr(data, "__dlpack__"):
        try:
            return _from_dlpack(data)
        except BufferError:  # such as for a type that DLPack lacks
            if not hasattr(data, "__cuda_array_interface__"):
                raise
    interface = getattr(data, "__cuda_array_interface__", None)
    return None if interface is None else _from_cuda_interface(data, interface)
