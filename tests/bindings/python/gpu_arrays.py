"""Arrays on a GPU, with no more than DLPack or `__cuda_array_interface__`."""
import ctypes
from ctypes import c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

import numpy

new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi))
PLAIN, VERSIONED = b"dltensor", b"dltensor_versioned"


class Tensor(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("device", c_int32 * 2), ("ndim", c_int32), ("code", c_uint8),
                ("bits", c_uint8), ("lanes", c_uint16), ("shape", c_void_p), ("strides", c_void_p),
                ("byte_offset", c_uint64)]


class Versioned(ctypes.Structure):
    _fields_ = [("version", c_uint32 * 2), ("manager", c_void_p * 2), ("flags", c_uint64),
                ("tensor", Tensor)]


class OnGpu:
    """`view(whole)` of a copy of `whole`, whose upload is only queued, on a stream of its own."""

    def __init__(self, cuda, whole, view=lambda whole: whole, read_only=False):
        self.cuda, self.whole, self.view = cuda, whole, view(whole)
        self.read_only = read_only
        self.offset = self.view.ctypes.data - whole.ctypes.data
        self.base, self.stream = cuda.alloc(whole.nbytes), cuda.stream()
        cuda.write(self.base, whole.tobytes(), self.stream)

    def read(self):
        """All of `whole`."""
        data = self.cuda.read(self.base, self.whole.nbytes, self.stream)
        return numpy.frombuffer(data, self.whole.dtype).reshape(self.whole.shape)


class WithInterface(OnGpu):
    @property
    def __cuda_array_interface__(self):
        return {"version": 3, "shape": self.view.shape, "typestr": self.view.dtype.str,
                "data": (self.base + self.offset, self.read_only), "stream": self.stream,
                "strides": None if self.view.flags.c_contiguous else self.view.strides}


class WithOldDlpack(OnGpu):
    def __dlpack_device__(self):
        return 2, self.cuda.ordinal

    def __dlpack__(self, stream):
        return new_capsule(ctypes.addressof(self.export(stream).tensor), PLAIN, None)

    def export(self, stream):
        event = c_void_p()
        self.cuda.call("cuEventCreate", ctypes.byref(event), 2)
        self.cuda.call("cuEventRecord", event, c_void_p(self.stream))
        self.cuda.call("cuStreamWaitEvent", c_void_p(stream), event, 0)
        view = self.view
        self.axes = [(c_int64 * view.ndim)(*values) for values in
                     (view.shape, [stride // view.itemsize for stride in view.strides])]
        self.exported = Versioned((1, 0), flags=self.read_only, tensor=Tensor(
            self.base, self.__dlpack_device__(), view.ndim, "iuf..cb".index(view.dtype.kind),
            8 * view.itemsize, 1, *map(ctypes.addressof, self.axes), self.offset))
        return self.exported


class WithDlpack(WithOldDlpack):
    def __dlpack__(self, *, stream, max_version, copy):
        return new_capsule(ctypes.addressof(self.export(stream)), VERSIONED, None)


KINDS = (WithInterface, WithOldDlpack, WithDlpack)
