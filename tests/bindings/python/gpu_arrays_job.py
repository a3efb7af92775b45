"""A rank of test_gpu_arrays.py."""
import os
import sys
from ctypes import c_void_p

import numpy
import pytest
from gpu_arrays import KINDS, WithDlpack, WithInterface

import ringrun
from support.cuda import Cuda

VIEWS = [lambda a: a, lambda a: a[1:, ::2].T, lambda a: a[::-1, 3]]


def numbers(seed, dtype="f4", rows=6):
    return (numpy.arange(rows * 10).reshape(rows, 10) + 100 * seed).astype(dtype)


def with_view(whole, view, values):
    view(whole)[...] = values
    return whole


def check_calls(world, cuda):
    following, previous = (world.rank + 1) % world.size, (world.rank - 1) % world.size
    for kind in KINDS:
        for view in VIEWS:
            for dtype, rows in [("f4", 6), ("c16", 3), ("i8", 20_000)]:
                data = kind(cuda, numbers(world.rank, dtype, rows), view)
                inbox = kind(cuda, numbers(9, dtype, rows), view)
                received = world.recv(inbox, previous, wait=False)
                world.send(data, following)
                world.all_reduce(data, wait=rows > 3).wait()
                received.wait()
                total = sum(view(numbers(rank, dtype, rows)) for rank in range(world.size))
                own = numbers(world.rank, dtype, rows)
                assert (data.read() == with_view(own, view, total)).all()
                assert (inbox.read() == with_view(numbers(9, dtype, rows), view,
                                                  view(numbers(previous, dtype, rows)))).all()
        everyone = numpy.zeros((world.size, 6, 10), "f4")
        world.all_gather(kind(cuda, numbers(world.rank)), everyone)
        assert (everyone == [numbers(rank) for rank in range(world.size)]).all()
        with pytest.raises(TypeError, match="f32.*i32"):
            world.all_reduce(kind(cuda, numbers(0)), kind(cuda, numbers(0, "i4")))
    for kind in (WithInterface, WithDlpack):
        with pytest.raises(ValueError, match="read-only"):
            world.all_reduce(kind(cuda, numbers(0), read_only=True))


def check_the_communicators_stream(world, cuda):
    """The C API's, of which this array says nothing."""
    class Silent(WithInterface):
        @property
        def __cuda_array_interface__(self):
            return super().__cuda_array_interface__ | {"stream": None}

    own = world.duplicate()
    data = Silent(cuda, numbers(own.rank))
    assert own._library.ringrun_comm_set_stream(c_void_p(own._handle), c_void_p(data.stream)) == 0
    own.send(data, 1) if own.rank == 0 else own.recv(data, 0)
    assert (data.read() == numbers(0)).all()


def check_numpy_by_dlpack(world):
    """A producer that is not this test's own."""
    class OnlyDlpack:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    for view in VIEWS:
        whole = numbers(world.rank, "u2")
        world.all_reduce(OnlyDlpack(view(whole)), op="max")
        last = view(numbers(world.size - 1, "u2"))
        assert (whole == with_view(numbers(world.rank, "u2"), view, last)).all()


def check_store(store, cuda):
    store.create_bucket("data")
    for kind in KINDS:
        for view in VIEWS:
            for rows in (6, 70_000) if kind is WithDlpack else (6,):
                store.put("data", "a", kind(cuda, numbers(1, rows=rows), view))
                stored = view(numbers(1, rows=rows))
                assert store.get("data", "a") == stored.tobytes()
                out = kind(cuda, numbers(2, rows=rows), view)
                assert store.get("data", "a", out) == stored.nbytes
                assert (out.read() == with_view(numbers(2, rows=rows), view, stored)).all()
    store.put("data", "a", numbers(1))
    out = WithInterface(cuda, numbers(2))
    assert store.get("data", "a", out, offset=200) == 40
    assert (out.read() == [numbers(1)[5], *numbers(2)[1:]]).all()


def check_damage(store, cuda, path):
    store.put("data", "a", WithDlpack(cuda, numbers(1)))
    before = os.stat(path)
    with open(path, "r+b") as file:
        file.write(b"x")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(OSError, match="checksum"):
        store.get("data", "a", WithDlpack(cuda, numbers(2)))


if sys.argv[1] == "calls":
    with ringrun.Runtime() as runtime:
        check_numpy_by_dlpack(runtime.world)
        check_calls(runtime.world, Cuda(runtime.world.rank))
        check_the_communicators_stream(runtime.world, Cuda(runtime.world.rank))
else:
    check_store(ringrun.Store(sys.argv[2]), Cuda())
    check_damage(ringrun.Store(sys.argv[2]), Cuda(), sys.argv[3])
print("passed")
