"""GPU memory for tests, on the model of the driver or, with RINGRUN_TEST_GPU=real, on a GPU.

A test gives its jobs the environment of the `gpu_env` fixture. A rank in Python then makes a Cuda.
"""
import ctypes
import os
from ctypes import byref, c_int, c_size_t, c_ubyte, c_uint, c_void_p

IS_REAL = os.environ.get("RINGRUN_TEST_GPU") == "real"


def environment(build_dir):
    """What to add to a process's environment."""
    if IS_REAL:
        return {}
    folders = [str(build_dir / "cuda-model"), os.environ.get("LD_LIBRARY_PATH")]
    return {"LD_LIBRARY_PATH": ":".join(filter(None, folders))}


class Cuda:
    """Loads the driver, and makes a GPU current. Addresses and streams are integers."""

    def __init__(self, number=0):
        self.library = ctypes.CDLL("libcuda.so.1")
        self.is_model = hasattr(self.library, "cudaModelFail")
        self.call("cuInit", 0)
        gpus = c_int()
        self.call("cuDeviceGetCount", byref(gpus))
        self.ordinal = number % gpus.value
        self.call("cuCtxSetCurrent", c_void_p(self._make("cuDevicePrimaryCtxRetain", self.ordinal)))

    def call(self, name, *arguments):
        result = getattr(self.library, name)(*arguments)
        assert result == 0, f"{name} failed with {result}"

    def _make(self, name, *arguments):
        made = c_void_p()
        self.call(name, byref(made), *arguments)
        return made.value

    def alloc(self, size, kind="device"):
        """`kind` may also be "pooled", which cannot be exported, "managed" or "pinned"."""
        name, *rest = {"device": ["cuMemAlloc_v2"], "pooled": ["cuMemAllocAsync", None],
                       "managed": ["cuMemAllocManaged", 1], "pinned": ["cuMemHostAlloc", 0]}[kind]
        address = self._make(name, c_size_t(max(size, 1)), *rest)
        if kind == "pooled":
            self.finish()
        return address

    def free(self, address):
        """Not for pinned memory."""
        self.call("cuMemFree_v2", c_void_p(address))

    def write(self, address, data, stream=0):
        """Only queues the copy: call finish(), unless the test is of stream order."""
        data = bytes(data)
        self.call("cuMemcpyAsync", c_void_p(address), data, c_size_t(len(data)), c_void_p(stream))

    def upload(self, data, kind="device"):
        """A new allocation that holds `data`."""
        data = bytes(data)
        address = self.alloc(len(data), kind)
        self.write(address, data)
        self.finish()
        return address

    def read(self, address, size, stream=0):
        data = ctypes.create_string_buffer(size)
        self.call("cuMemcpyAsync", data, c_void_p(address), c_size_t(size), c_void_p(stream))
        self.finish(stream)
        return data.raw

    def fill(self, address, byte, size, stream=0):
        self.call("cuMemsetD8Async", c_void_p(address), c_ubyte(byte), c_size_t(size),
                  c_void_p(stream))

    def stream(self):
        """One that does not join the default stream."""
        return self._make("cuStreamCreateWithPriority", 1, 0)

    def finish(self, stream=0):
        self.call("cuStreamSynchronize", c_void_p(stream))

    def hold(self, stream=0):
        """The stream stands still here until the function that is returned is called."""
        word = c_uint.from_address(self.alloc(4, "pinned"))
        word.value = 0
        self.call("cuStreamWaitValue32_v2", c_void_p(stream), byref(word), 1, 0)
        return lambda: setattr(word, "value", 1)

    # These two need the model: see tests/gpu/model/model.hpp.

    def fail(self, function, nth=1, result=700):
        self.call("cudaModelFail", function.encode(), nth, result)

    def count(self, name):
        self.library.cudaModelCount.restype = ctypes.c_longlong
        return self.library.cudaModelCount(name.encode())
