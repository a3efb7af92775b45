"""Rank 1 commits one fault after another, in groups that torchrun's store forms anew."""
import os

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])


def disagrees():
    dist.init_process_group("ringrun")
    dist.all_reduce(torch.ones(4), dist.ReduceOp.MAX if rank == 1 else dist.ReduceOp.SUM)


def disagrees_during_backward():
    dist.init_process_group("ringrun")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    loss = model(torch.ones(2)).sum()
    if rank == 1:
        dist.barrier()
    loss.backward()


def vanishes():
    dist.init_process_group("ringrun")
    if rank == 1:
        os._exit(0)
    dist.barrier()


for fault in (disagrees, disagrees_during_backward, vanishes):
    try:
        fault()
    except RuntimeError as error:
        os.write(1, f"{fault.__name__}: {str(error).splitlines()[0]}\n".encode())
    dist.destroy_process_group()
