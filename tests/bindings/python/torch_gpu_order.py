"""Collectives and stream order on GPU tensors: CUDA's, or those of the library that is named.

No call here waits for a stream, except to read a result. So a tensor's last write is still queued
when the backend gets it, and the model runs that only if the backend's stream waits for it.
"""
import os
import sys
import types

import torch
import torch.distributed as dist

from ringrun import _torch_groups

if len(sys.argv) > 1:
    torch.ops.load_library(sys.argv[1])
    torch._register_device_module("privateuseone", types.ModuleType("privateuseone"))
    gpu = torch.device("privateuseone", 0)
    _torch_groups.GPU_TYPE = gpu.type
else:
    gpu = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    torch.cuda.set_stream(torch.cuda.Stream(gpu))
dist.init_process_group(f"cpu:ringrun,{gpu.type}:ringrun")
rank, size = dist.get_rank(), dist.get_world_size()


def on_gpu(data, by_columns=False):
    uploaded = torch.empty(data.shape, device=gpu).copy_(data)
    if gpu.type == "cuda":
        torch.cuda._sleep(20_000_000)
    if by_columns:
        return torch.empty(data.shape[::-1], device=gpu).t().copy_(uploaded)
    return torch.empty(data.shape, device=gpu).copy_(uploaded)


def read(tensor):
    return torch.empty(tensor.shape).copy_(tensor)


def block(peer):
    return torch.arange(6.0).view(2, 3) + 100 * peer


blocks = [block(peer) for peer in range(size)]


def each_call_sees_the_stream_and_the_stream_its_result(by_columns, async_op):
    def make(data):
        return on_gpu(data, by_columns)

    def call(function, *arguments):
        work = function(*arguments, async_op=async_op)
        assert work.wait() if async_op else work is None

    call(dist.all_reduce, data := make(block(rank)))
    assert read(data).equal(sum(blocks))
    call(dist.broadcast, data := make(block(rank)), 1)
    assert read(data).equal(block(1))
    call(dist.all_gather, parts := [make(block(-1)) for _ in blocks], make(block(rank)))
    assert all(read(part).equal(expected) for part, expected in zip(parts, blocks))
    call(dist.reduce_scatter, data := make(block(-1)), [make(part) for part in blocks])
    assert read(data).equal(size * block(rank))
    call(dist.all_to_all_single, data := make(torch.cat(blocks)), make(torch.cat(blocks) + rank))
    assert read(data).equal(torch.cat([block(rank) + peer for peer in range(size)]))


def calls_take_effect_in_order_and_none_blocks():
    # No call can end before rank 0 has made them all.
    if rank > 0:
        dist.recv(torch.zeros(1), 0)
    data, on_host = on_gpu(block(rank), by_columns=True), torch.ones(2)
    works = [dist.all_reduce(tensor, async_op=True) for tensor in (data, on_host, data, data.t())]
    future = works[-1].get_future()
    for peer in range(1, size if rank == 0 else 0):
        dist.send(torch.zeros(1), peer)
    dist.barrier()
    assert read(data).equal(size**2 * sum(blocks)) and on_host.eq(size).all()
    assert future.wait()[0].shape == (3, 2) and all(work.is_completed() for work in works)


def messages(by_columns):
    before, after = (rank - 1) % size, (rank + 1) % size
    data = on_gpu(block(-1), by_columns)
    for work in [dist.irecv(data, before), dist.isend(on_gpu(block(rank), by_columns), after)]:
        work.wait()
    assert read(data).equal(block(before))


for by_columns in (False, True):
    for async_op in (False, True):
        each_call_sees_the_stream_and_the_stream_its_result(by_columns, async_op)
    messages(by_columns)
calls_take_effect_in_order_and_none_blocks()
print("passed")
