"""Rank 0 of three is killed in training. The others make a group of two through a file."""
import os
import signal
import sys

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
dist.init_process_group("ringrun")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4))
try:
    for step in range(1000):
        if (step, rank) == (2, 0):
            os.kill(os.getpid(), signal.SIGKILL)
        model(torch.ones(4)).sum().backward()
except RuntimeError as error:
    assert "rank 0 was lost" in str(error), error
    dist.destroy_process_group()

dist.init_process_group("ringrun", f"file://{sys.argv[1]}/store", rank=rank - 1, world_size=2)
total = torch.tensor([rank])
dist.all_reduce(total)
dist.destroy_process_group()
os.write(1, f"{total.item()}\n".encode())
