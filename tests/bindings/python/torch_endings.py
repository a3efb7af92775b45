"""A job of two ranks that ends in the way that the first argument names."""
import os
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
folder = Path(sys.argv[2])


def meet(name):
    """Without the backend, so that no timeout counts the import."""
    (folder / f"{name}{rank}").touch()
    while not (folder / f"{name}{1 - rank}").exists():
        time.sleep(0.01)


def raises():
    dist.init_process_group("ringrun")
    group = dist.new_group()
    try:
        if rank == 1:
            raise ValueError("bad sample")
        dist.all_reduce(torch.ones(1), group=group)
    finally:
        dist.destroy_process_group()
        time.sleep(2)


def exits():
    dist.init_process_group("ringrun")
    if rank == 1:
        dist.barrier(async_op=True)
        sys.exit(3)
    time.sleep(2)
    print("still running", flush=True)
    dist.barrier()
    dist.all_reduce(torch.ones(1))


def times_out():
    dist.init_process_group("ringrun")
    try:
        time.sleep(60 * rank)
        dist.barrier(timeout=timedelta(seconds=0.5))
    except RuntimeError:
        time.sleep(0.2)
        print("handled", flush=True)


def saves():
    meet("ready")
    dist.init_process_group("ringrun", timeout=timedelta(seconds=3))
    for _ in range(5):
        dist.all_reduce(torch.ones(1))
    if rank == 0:
        os.kill(int((folder / "launcher").read_text()), signal.SIGQUIT)
        time.sleep(5)
        print("saved")
    dist.destroy_process_group()


def restarts():
    attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
    meet(f"attempt{attempt}-")
    if attempt == "0" and rank == 0:
        time.sleep(1)  # rank 1 has left its keys in the store by now
        sys.exit("the first attempt fails")
    dist.init_process_group("ringrun", timeout=timedelta(seconds=60))
    dist.barrier()
    print(f"attempt {attempt}")


globals()[sys.argv[1]]()
