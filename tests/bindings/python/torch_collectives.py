"""Every call of torch.distributed, checked on each rank. Needs three ranks or more."""
import sys
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed import ReduceOp
from torch.multiprocessing.reductions import StorageWeakRef

dist.init_process_group("ringrun")
rank, size = dist.get_rank(), dist.get_world_size()
before, after = (rank - 1) % size, (rank + 1) % size


def expect(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def refused(kind, words, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"expected {kind.__name__}: {words}")


def reductions():
    folds = {ReduceOp.SUM: torch.sum, ReduceOp.PRODUCT: torch.prod,
             ReduceOp.MIN: torch.amin, ReduceOp.MAX: torch.amax}
    for dtype in (torch.bfloat16, torch.float16, torch.float32, torch.float64, torch.int8,
                  torch.uint8, torch.int32, torch.int64, torch.bool):
        everyone = torch.stack([(torch.arange(100) + peer) // 2 % 4 for peer in range(size)])
        for op, fold in folds.items():
            data = everyone[rank].to(dtype, copy=True)
            dist.all_reduce(data, op)
            expect(data, fold(everyone.to(dtype), 0).to(dtype))
    # The sums of the large values overflow, and the small ones vanish if they are divided first.
    for dtype, large, small in [
            (torch.float16, 2.0**15, 2.0**-24), (torch.bfloat16, 2.0**127, 2.0**-133),
            (torch.float32, 2.0**127, 2.0**-149), (torch.float64, 2.0**1023, 2.0**-1074),
            (torch.int8, -128, 1), (torch.int32, 2**31 - 1, 1), (torch.int64, 2**63 - 1, 1)]:
        means = torch.tensor([large, small] * 50, dtype=dtype)
        data, part = means.clone(), torch.empty_like(means)
        dist.all_reduce(data, ReduceOp.AVG)
        dist.reduce_scatter(part, [means] * size, ReduceOp.AVG)
        assert torch.equal(data, means) and torch.equal(part, means), dtype
    data = torch.tensor(1 << rank)
    dist.all_reduce(data, ReduceOp.BOR)
    assert data == 2**size - 1
    data = torch.tensor([2 * rank + 1j]).conj()
    dist.group.WORLD.allreduce([data], ReduceOp.AVG).wait()
    assert data == size - 1 - 1j

    sparse = torch.sparse_coo_tensor([[0, rank]], torch.ones(2, 2), (size, 2),
                                     check_invariants=True)
    dist.all_reduce(sparse)
    expect(sparse.to_dense()[:, 0], torch.tensor([size + 1.0] + [1.0] * (size - 1)))


def collectives(make, async_op):
    """`make` gives a tensor of some layout that is equal to its argument."""

    def call(function, *arguments, **options):
        work = function(*arguments, async_op=async_op, **options)
        assert work.wait() if async_op else work is None

    def block(peer, rows=2):
        return torch.arange(3.0 * rows).view(rows, 3) + 100 * peer

    def blanks(rows):
        return [make(torch.zeros(count, 3)) for count in rows]

    blocks = [block(peer) for peer in range(size)]
    uneven = [block(peer, peer) for peer in range(size)]
    for function, options, result in [(dist.all_reduce, {}, sum(blocks)),
                                      (dist.broadcast, {"src": 1}, blocks[1]),
                                      (dist.reduce, {"dst": 2}, sum(blocks))]:
        data = make(blocks[rank])
        call(function, data, **options)
        expect(data, blocks[rank] if function is dist.reduce and rank != 2 else result)

    for parts in (blocks, uneven):
        outputs = blanks(map(len, parts))
        call(dist.all_gather, outputs, make(parts[rank]))
        expect(outputs, parts)
        call(dist.reduce_scatter, outputs[rank], [make(part) for part in parts])
        expect(outputs[rank], size * parts[rank])
        outputs = blanks([len(parts[rank])] * size)
        call(dist.all_to_all, outputs, [make(part + rank) for part in parts])
        expect(outputs, [parts[rank] + peer for peer in range(size)])
        [whole] = blanks([len(parts[rank]) * size])
        call(dist.all_to_all_single, whole, make(torch.cat(parts) + rank), None,
             None if parts is blocks and rank else [len(part) for part in parts])
        expect(whole, torch.cat(outputs))

    outputs = blanks([2] * size) if rank == 1 else None
    call(dist.gather, make(blocks[rank]), outputs, dst=1)
    [mine, whole] = blanks([2, 2 * size])
    call(dist.scatter, mine, outputs, src=1)
    expect(mine, blocks[rank])
    call(dist.all_gather_into_tensor, whole, mine)
    expect(whole, torch.cat(blocks))
    call(dist.reduce_scatter_tensor, mine, whole)
    expect(mine, size * blocks[rank])
    call(dist.all_reduce_coalesced, [mine, whole], op=ReduceOp.MAX)
    expect(mine, size * blocks[-1])
    call(dist.barrier)


def by_columns(data):
    return data.t().clone(memory_format=torch.contiguous_format).t()


def negated(data):
    return torch.complex(data, -data).conj().imag


def collectives_in_every_layout():
    for make in (torch.clone, by_columns, negated):
        for async_op in (False, True):
            collectives(make, async_op)


def calls_take_effect_in_order():
    """Each call reads what the one before it writes. The results are those of blocking calls."""

    def chain(make, async_op):
        whole = make(torch.arange(6.0 * size).view(2 * size, 3) + rank)
        other, part = torch.zeros(2 * size, 3), make(torch.zeros(2, 3))
        wholes, others = list(whole.split(2)), list(other.split(2))
        return [whole, other, part], [call(*arguments, async_op=async_op) for call, *arguments in [
            (dist.all_reduce, whole), (dist.all_reduce, whole), (dist.all_reduce, whole.t()),
            (dist.reduce, whole, 1), (dist.broadcast, whole, 1),
            (dist.reduce_scatter, part, wholes), (dist.all_gather, others, part),
            (dist.all_reduce, other), (dist.all_to_all, wholes, others),
            (dist.all_to_all_single, other, whole), (dist.reduce_scatter_tensor, part, other),
            (dist.gather, part, wholes if rank == 0 else None),
            (dist.all_reduce_coalesced, [whole, whole, part]),
            (dist.scatter, part, wholes if rank == 0 else None),
            (dist.all_gather_into_tensor, whole, part),
        ]]

    expected, _ = chain(torch.clone, False)
    for make in (torch.clone, by_columns, negated):
        # No call can end before rank 0 has made them all, so none may block.
        if rank > 0:
            dist.recv(torch.zeros(1), 0)
        results, works = chain(make, True)
        for peer in range(1, size if rank == 0 else 0):
            dist.send(torch.zeros(1), peer)
        dist.barrier()
        expect(results, expected)
        results[0].zero_()
        for work in reversed(works):
            work.wait()
        assert not results[0].any()


def lazy_views_and_bad_outputs():
    for dtype in (torch.complex64, torch.complex128):
        for view in (torch.conj, lambda data: data.conj().imag):
            data = torch.tensor([1 + 2j, 3 - 4j], dtype=dtype)
            outputs = [view(torch.zeros_like(data)) for _ in range(size)]
            plain = [view(data).clone().zero_() for _ in range(size)]
            dist.group.WORLD.allgather([plain], [view(data)]).wait()
            dist.group.WORLD.allgather([outputs], [plain[0]]).wait()
            assert all(part.tolist() == view(data).tolist() for part in plain + outputs)
            dist.group.WORLD.allreduce([outputs[0]]).wait()
            expect(outputs[0], size * plain[0])
            dist.group.WORLD.send([outputs[0]], after, 0).wait()
            dist.group.WORLD.recv([outputs[1]], before, 0).wait()
            dist.group.WORLD.send([outputs[0]], after, 0).wait()
            dist.group.WORLD.recv_anysource([outputs[2]], 0).wait()
            expect(outputs[1:3], [size * plain[0]] * 2)
    whole, part = negated(torch.zeros(size)), negated(torch.zeros(1))
    dist.group.WORLD.allgather_into_tensor_coalesced([whole], [torch.tensor([1.0 * rank])]).wait()
    expect(whole, torch.arange(1.0 * size))
    dist.group.WORLD.reduce_scatter_tensor_coalesced([part], [whole]).wait()
    assert part == size * rank
    refused(ValueError, "expanded", dist.all_reduce, torch.ones(1).expand(3))
    refused(TypeError, "f16 and bf16", dist.all_gather_into_tensor,
            torch.ones(size, dtype=torch.bfloat16), torch.ones(1, dtype=torch.float16))


def another_backend_still_gets_lazy_views_resolved():
    gloo = dist.new_group(backend="gloo")
    data, whole = torch.tensor([1 + 2j]), torch.zeros(size)
    dist.all_gather_into_tensor(whole, data.conj().imag, gloo)
    expect(whole, torch.full((size,), -2.0))
    sending = gloo.send([data.conj()], after, 0)
    gloo.recv([received := torch.zeros_like(data)], before, 0).wait()
    assert sending.wait() and received == 1 - 2j and data == 1 + 2j
    dist.destroy_process_group(gloo)


def objects_and_functional_collectives():
    names = [None] * size
    dist.all_gather_object(names, "x" * rank)
    assert names == ["x" * peer for peer in range(size)]
    total = functional.all_reduce(torch.ones(size), "sum", dist.group.WORLD)
    dist.all_reduce(total)
    expect(total + 0, torch.full((size,), 1.0 * size**2))
    turned = functional.all_to_all_single(torch.full((size,), rank), None, None, dist.group.WORLD)
    expect(turned + 0, torch.arange(size))


def messages():
    data = torch.zeros(3, 2).t()
    send = dist.P2POp(dist.isend, torch.full((2, 3), rank + 1.0), after)
    for work in dist.batch_isend_irecv([send, dist.P2POp(dist.irecv, data, before)]):
        work.wait()
    assert (data == before + 1).all()
    late = dist.irecv(data, before, tag=7)
    refused(RuntimeError, "not ended", late.wait, timedelta(milliseconds=5))
    future = late.get_future()
    dist.all_reduce(torch.ones(1), async_op=True).get_future().wait()
    dist.send(torch.zeros(2, 3), after, tag=7)
    assert not future.wait()[0].any()
    dist.send(data, after)
    assert dist.recv(data) == before


def subgroups():
    for members in ([0, 2], [1, 2], [1]):
        group = dist.new_group(members)
        if rank in members:
            data = torch.tensor([rank])
            dist.all_reduce(data, group=group)
            assert data == sum(members)
            dist.broadcast(data.fill_(rank), members[-1], group)
            assert data == members[-1]
            dist.destroy_process_group(group)


def an_asynchronous_call_advances_while_its_rank_makes_no_call():
    data = torch.ones(4_000_000)
    work = dist.all_reduce(data, async_op=True)
    flag = Path(sys.argv[1]) / "reduced"
    if rank == 0:
        work.wait()
        flag.touch()
    while not flag.exists():
        time.sleep(0.005)
    work.wait()
    assert (data == size).all()


def forked_data_loaders_do_no_harm():
    for batch in torch.utils.data.DataLoader(range(8), 2, num_workers=1,
                                             multiprocessing_context="fork"):
        expected = batch * size
        dist.all_reduce(batch)
        expect(batch, expected)


def other_devices_are_refused():
    # Through a group, PyTorch itself answers for this device.
    backend = dist.group.WORLD._get_backend(torch.device("cpu"))
    refused(ValueError, "is on meta", backend.allreduce, [torch.ones(1, device="meta")])


def bad_arguments_leave_the_group_usable():
    data = torch.ones(size)
    refused(TypeError, "f32 by BAND", dist.all_reduce, data, ReduceOp.BAND)
    refused(ValueError, "must have", dist.all_gather_into_tensor, data, torch.ones(2))
    refused(ValueError, "each of", dist.all_to_all, [data], [data])
    refused(ValueError, "cannot split", dist.all_to_all_single, data, data, None, [2] * size)
    refused(RuntimeError, "overlap", dist.all_gather_into_tensor, data, data[after:after + 1],
            async_op=True)
    dist.all_to_all_single(data.fill_(rank), data)
    expect(data, torch.arange(1.0 * size))


def a_dropped_call_frees_its_tensor():
    data = torch.ones(300_000)
    storage = StorageWeakRef(data.untyped_storage())
    for _ in range(8):
        dist.all_reduce(data, async_op=True)
        dist.barrier()
        data = torch.ones(300_000)
    assert storage.expired()


def a_callback_may_wait_for_a_further_call():
    def again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

    assert dist.all_reduce(torch.ones(1), async_op=True).get_future().then(again).wait() == size**2


for check in (reductions, collectives_in_every_layout, calls_take_effect_in_order,
              lazy_views_and_bad_outputs, another_backend_still_gets_lazy_views_resolved,
              objects_and_functional_collectives, messages, subgroups,
              an_asynchronous_call_advances_while_its_rank_makes_no_call,
              forked_data_loaders_do_no_harm, other_devices_are_refused,
              bad_arguments_leave_the_group_usable,
              a_dropped_call_frees_its_tensor, a_callback_may_wait_for_a_further_call):
    check()

dist.destroy_process_group()
dist.init_process_group("ringrun", f"file://{sys.argv[1]}/store", rank=rank, world_size=size)
# The script ends with these under way, and without destroying the group.
dist.irecv(torch.ones(1), before).get_future()
dist.all_reduce(torch.ones(1_000_000), async_op=True).get_future().then(lambda _: print("passed"))
