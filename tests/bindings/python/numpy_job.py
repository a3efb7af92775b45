"""Every call of the package on buffers, checked on each rank. Needs two ranks or more."""
import array
import os
import sys
import threading
import weakref

import numpy as np

import ringrun


def refused(kind, words, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except kind as error:
        assert words in str(error), error
        return error
    raise AssertionError(f"expected {kind.__name__}: {words}")


def reductions(world):
    rank, size = world.rank, world.size
    folds = {"sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum}
    for dtype in "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 ?".split():
        everyone = np.array([(np.arange(70) + peer) % 3 for peer in range(size)], dtype)
        for op, fold in folds.items():
            data = everyone[rank].copy()
            world.all_reduce(data, op=op)
            assert (data == fold.reduce(everyone, dtype=dtype)).all(), (dtype, op)

    for dtype in "i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split():
        # The first sum overflows, and the second mean is the least that the type holds.
        if dtype[0] == "f":
            info = np.finfo(dtype)
            means = np.array([2.0 ** (info.maxexp - 1), info.smallest_subnormal], dtype)
        else:
            means = np.array([np.iinfo(dtype).max, 1], dtype)
        data = np.array([means[0], means[1] * size * (rank == 0)], dtype)
        world.all_reduce(data, op="average")
        assert (data == means).all(), (dtype, data)

    data, output = np.full(3, rank + 1j), np.zeros(3, complex)
    world.all_reduce(data, output, op="average")
    assert (output == (size - 1) / 2 + 1j).all() and (data == rank + 1j).all()
    world.reduce(data, output if rank == 1 else None, root=1)
    assert rank != 1 or (output == sum(range(size)) + size * 1j).all()

    data = array.array("q", [1, 2])
    world.scan(data)
    assert list(data) == [rank + 1, 2 * rank + 2]
    world.exclusive_scan(data, op="max")
    assert data[0] == max(rank, 1)

    counts = list(range(size))
    output = np.zeros(rank)
    world.reduce_scatter(np.arange(sum(counts), dtype=float), output, counts=counts)
    assert (output == size * (sum(counts[:rank]) + np.arange(rank))).all()
    output = np.zeros(2)
    world.reduce_scatter(np.arange(2.0 * size), output, op="max")
    assert list(output) == [2 * rank, 2 * rank + 1]


def movers(world):
    rank, size = world.rank, world.size
    text = b"hello" if rank == 1 else bytearray(5)
    world.broadcast(text, root=1)
    assert text == b"hello"

    for counts in (None, [2 * peer for peer in range(size)]):
        shares = counts or [3] * size
        whole = np.repeat(np.arange(size), shares)
        mine = np.full(shares[rank], rank)
        output = np.zeros_like(whole)
        world.all_gather(mine, output, counts=counts)
        assert (output == whole).all()
        output = np.zeros_like(whole) if rank == 1 else None
        world.gather(mine, output, root=1, counts=counts)
        assert rank != 1 or (output == whole).all()
        part = np.full_like(mine, -1)
        world.scatter(output, part, root=1, counts=counts)
        assert (part == mine).all()
        output = np.zeros(size * shares[rank], int)
        world.all_to_all(whole + 100 * rank, output, counts=counts)
        assert (output == np.repeat(100 * np.arange(size) + rank, shares[rank])).all()


def strided_buffers(world):
    matrix = np.arange(24.0).reshape(4, 6)
    expected = matrix.copy()
    expected[::-1, 1::2] *= world.size
    world.all_reduce(matrix[::-1, 1::2], wait=False).wait()
    assert (matrix == expected).all()
    # The layout may differ between ranks.
    data = np.asfortranarray(expected) if world.rank == 0 else np.zeros((4, 6))
    world.broadcast(data)
    assert (data == expected).all()


def random_layouts(world):
    random = np.random.default_rng(7)
    for dtype in ["u1", "f2", "i4", "f8", "c16", "S3", ">i4", "i1,f8"] * 8:
        shape = random.choice([1, 2, 3, 5, 70], random.integers(1, 4))
        steps = tuple(slice(None, None, step) for step in random.choice([1, 1, 2, -1], len(shape)))
        order = random.permutation(len(shape))
        values = random.integers(1, 99, shape).astype(dtype)
        whole = values if world.rank == 0 else np.zeros_like(values)
        expected = whole.copy()
        expected[steps] = values[steps]
        world.broadcast(whole[steps].transpose(order))
        assert (whole == expected).all()
        packed = np.zeros((world.size, *values[steps].transpose(order).shape), dtype)
        world.all_gather(values[steps].transpose(order), packed)
        assert (packed == values[steps].transpose(order)).all()


def calls_take_effect_in_order(world):
    """Each call reads what the one before it writes. The results are those of blocking calls."""
    rank, size = world.rank, world.size

    def chain(layouts, wait):
        whole = (np.arange(12.0 * size).reshape(2 * size, 6) + rank)[layouts[0]]
        part = np.zeros((2, 6))[layouts[1]]
        other = np.zeros((2 * size, 6))[layouts[1]]
        shares = [part.size] * size
        for call, arguments, options in [
            (world.all_reduce, [whole], {}), (world.all_reduce, [whole.T], {}),
            (world.all_reduce, [whole], {}), (world.scan, [whole, other], {}),
            (world.exclusive_scan, [other, whole], {}), (world.reduce, [whole], {"root": 1}),
            (world.broadcast, [whole], {"root": 1}), (world.reduce_scatter, [whole, part], {}),
            (world.all_gather, [part, other], {}), (world.all_to_all, [other, whole], {}),
            (world.scatter, [whole, part], {}), (world.gather, [part, other], {}),
            (world.reduce_scatter, [other, part], {"counts": shares}),
            (world.all_gather, [part, whole], {"counts": shares}),
        ]:
            call(*arguments, **options, wait=wait)
        return whole, part, other

    plain, backwards = np.s_[:], np.s_[:, ::-1]
    for layouts in [(plain, backwards), (backwards, plain), (backwards, backwards)]:
        expected = chain(layouts, wait=True)
        # No call can end before rank 0 has made them all, so none may block.
        if rank > 0:
            world.recv(bytearray(), 0, tag=8)
        results = chain(layouts, wait=False)
        for peer in range(1, size if rank == 0 else 0):
            world.send(b"", peer, tag=8)
        world.barrier()
        assert all((actual == wanted).all() for actual, wanted in zip(results, expected))


def dropped_requests_let_go_of_their_buffers(world):
    buffers = []
    for _ in range(10):
        data = np.zeros(1 << 18)
        buffers.append(weakref.ref(data))
        world.all_reduce(data, wait=False)
        world.barrier()
    assert sum(buffer() is not None for buffer in buffers) <= 2


def bytes_and_empty_buffers_fit_any_type(world):
    output = np.zeros(world.size, "i2")
    world.all_gather(b"\1\1" if world.rank else np.array([257], "i2"), output)
    assert (output == 257).all()
    counts = [0] * (world.size - 1) + [world.size]
    world.all_gather(output + 1 if counts[world.rank] else np.array([]), output, counts=counts)
    assert (output == 258).all()


def messages(world):
    rank, size = world.rank, world.size
    before, after = (rank - 1) % size, (rank + 1) % size
    assert world.probe(wait=False) is None
    output = np.zeros(200_000, "i4")
    receive = world.recv(output, before, tag=3, wait=False)
    assert not receive.test()
    world.barrier()
    world.send(np.full(150_000, rank + 1, "i4"), after, tag=3, wait=False)  # dropped, yet sent
    assert receive.envelope == (before, 3, 600_000)
    assert (output[:150_000] == before + 1).all() and not output[150_000:].any()

    output = np.zeros(8, "i4")
    receive = world.recv(output[::2], before, tag=5, wait=False)
    world.send(np.arange(6, dtype="i4")[::-2], after, tag=5)
    receive.wait()
    assert list(output) == [5, 0, 3, 0, 1, 0, 0, 0]

    world.send(b"long message", after, tag=4)
    assert world.probe() == (before, 4, 12)
    error = refused(ringrun.Error, "", world.recv, bytearray(4))
    assert error.status == ringrun.Status.TRUNCATED and not error.ends_job
    world.barrier()


def communicators_and_threads(world):
    part = world.split(None if world.rank == 0 else 0, key=-world.rank)
    assert part is None if world.rank == 0 else part.rank == world.size - 1 - world.rank
    if world.rank < 2:
        assert world.subset([1, 0]).rank == 1 - world.rank
    totals = []

    def work(comm):
        data = np.ones(1)
        for _ in range(10):
            comm.all_reduce(data)
        totals.append(data[0])

    copies = [world.duplicate() for _ in range(3)]
    threads = [threading.Thread(target=work, args=[copy]) for copy in copies]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == [world.size**10] * 3
    copies[0].free()
    refused(ringrun.Error, "freed", copies[0].barrier)


def bad_arguments(world):
    data = np.zeros(5)
    refused(TypeError, "not list", world.all_reduce, [1.0])
    refused(TypeError, "Python objects", world.broadcast, np.array([None]))
    refused(TypeError, "cannot reduce", world.all_reduce, data, op="bit_or")
    refused(TypeError, "cannot reduce", world.all_reduce, data.astype(data.dtype.newbyteorder()))
    refused(TypeError, "f64, but the output f32", world.all_reduce, data, np.zeros(10, "f4"))
    for call in (world.all_gather, world.all_to_all):
        refused(TypeError, "f64 and i64", call, data, data.astype("i8"))
    refused(ValueError, "no operator", world.all_reduce, data, op="mean")
    refused(ValueError, "read-only", world.all_reduce, b"abc")
    refused(ValueError, "needs", world.all_gather, data, data)
    refused(ValueError, "counts", world.all_gather, data, data, counts=[5])
    refused(ValueError, "root", world.broadcast, data, root=world.size)
    refused(ValueError, "32 bits", world.send, data, 2**32)
    refused(ringrun.Error, "", world.send, data, world.size)


def a_forked_child_does_no_harm(world):
    child = os.fork()
    if child == 0:
        refused(ringrun.Error, "forked", world.barrier)
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0
    world.barrier()


runtime = ringrun.Runtime(progress_thread="progress" in sys.argv)
for check in (reductions, movers, strided_buffers, random_layouts, calls_take_effect_in_order,
              dropped_requests_let_go_of_their_buffers, bytes_and_empty_buffers_fit_any_type,
              messages, communicators_and_threads,
              bad_arguments, a_forked_child_does_no_harm):
    check(runtime.world)
runtime.world.recv(bytearray(1), tag=9, wait=False)  # never matched, and the runtime never closed
assert "torch" not in sys.modules
print("passed")
