"""Rank 1 commits one fault after another, in groups that torchrun's store forms anew."""
import os
from datetime import timedelta

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])


def join(**options):
    dist.init_process_group("ringrun", **options)
    dist.barrier()  # so that no fault finds a rank still joining


def disagrees():
    join()
    dist.all_reduce(torch.ones(4), dist.ReduceOp.MAX if rank == 1 else dist.ReduceOp.SUM)


def broadcasts_another_dtype():
    join()
    dist.broadcast(torch.ones(4, dtype=torch.bfloat16 if rank == 1 else torch.float16), 0)
    dist.barrier()


def gathers_another_dtype():
    join()
    data = torch.empty(4, dtype=torch.float8_e5m2 if rank == 1 else torch.float8_e4m3fn)
    dist.all_gather([data.clone() for _ in range(3)], data)


def disagrees_during_backward():
    join()
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    loss = model(torch.ones(2)).sum()
    if rank == 1:
        dist.barrier()
    loss.backward()


def is_late():
    join(timeout=timedelta(seconds=4))
    store = dist.group.WORLD.get_group_store()
    if rank == 1:
        store.wait(["timed out"], timedelta(minutes=5))
    try:
        dist.barrier()
    finally:
        store.set("timed out", "yes")


def vanishes():
    join()
    if rank == 1:
        os._exit(0)
    dist.barrier()


for fault in (disagrees, broadcasts_another_dtype, gathers_another_dtype,
              disagrees_during_backward, is_late, vanishes):
    try:
        fault()
    except RuntimeError as error:
        os.write(1, f"{fault.__name__}: {str(error).splitlines()[0]}\n".encode())
    dist.destroy_process_group()
