"""PyTorch's side of scripts/gpu-check. Rank r takes GPU r modulo the number of GPUs.

usage: LAUNCHER python gputorch.py BACKEND cuda|cpu BYTES[,BYTES...]
           times dist.all_reduce on float32 tensors, checks the result, and prints lines of
           "BACKEND BYTES MICROSECONDS": the median of the slowest rank's time until its GPU is idle
       LAUNCHER python gputorch.py BACKEND cuda|cpu ddp|fsdp2
           trains a small model, and prints a line of "loss VALUE" for each step
"""
import importlib
import os
import statistics
import sys
import time

torch = importlib.import_module("torch")
dist = importlib.import_module("torch.distributed")

ROUNDS = 25
STEPS = 20


def finish(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def time_all_reduce(backend: str, device: str, size: int) -> None:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    pattern = (torch.arange(max(size // 4, 1), device=device) % 1021).float()
    times = []
    for turn in range(ROUNDS):
        tensor = pattern + rank + turn
        dist.all_reduce(torch.zeros(1, device=device))
        finish(device)
        start = time.perf_counter()
        dist.all_reduce(tensor)
        finish(device)
        slowest = torch.tensor([time.perf_counter() - start], device=device)
        dist.all_reduce(slowest, op=dist.ReduceOp.MAX)
        times.append(slowest.item())
        if not torch.equal(tensor, (pattern + turn) * ranks + ranks * (ranks - 1) // 2):
            sys.exit(f"rank {rank}: wrong result at {size} bytes")
    if rank == 0:
        print(backend, size, round(statistics.median(times) * 1e6, 1), flush=True)


def train(way: str, device: str) -> None:
    torch.manual_seed(0)
    layers = [torch.nn.Linear(64, 256), torch.nn.Linear(256, 256), torch.nn.Linear(256, 1)]
    model = torch.nn.Sequential(layers[0], torch.nn.Tanh(), layers[1], torch.nn.Tanh(), layers[2])
    model.to(device)
    if way == "ddp":
        model = torch.nn.parallel.DistributedDataParallel(model)
    else:
        mesh = dist.device_mesh.init_device_mesh(device, (dist.get_world_size(),))
        for part in [*layers, model]:
            importlib.import_module("torch.distributed.fsdp").fully_shard(part, mesh=mesh)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    torch.manual_seed(1 + dist.get_rank())
    for _ in range(STEPS):
        batch = torch.randn(32, 64).to(device)
        loss = (model(batch) - batch[:, :4].sum(1, keepdim=True)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if dist.get_rank() == 0:
            print("loss", loss.item(), flush=True)


def main(backend: str, device: str, work: str) -> None:
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    if backend == "ringrun":
        importlib.import_module("ringrun").register_torch_backend()
    dist.init_process_group(backend)
    if work in ("ddp", "fsdp2"):
        train(work, device)
    else:
        for size in work.split(","):
            time_all_reduce(backend, device, int(size))
    dist.destroy_process_group()


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
