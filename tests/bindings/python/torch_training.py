"""Trains the same models over Gloo and over ringrun. Rank 0 prints the losses as JSON.

With "cuda" as the second argument, ringrun trains on a GPU. Gloo stays on the CPU as the reference.
"""
import json
import os
import sys

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard


def with_ddp(network):
    return torch.nn.parallel.DistributedDataParallel(network, bucket_cap_mb=0.001)


def with_fsdp2(network):
    mesh = init_device_mesh(network[0].weight.device.type, (dist.get_world_size(),))
    for module in (network[0], network[2], network):
        fully_shard(module, mesh=mesh)
    return network


def train(wrap, device, folder):
    torch.manual_seed(0)
    model = wrap(torch.nn.Sequential(torch.nn.Linear(8, 33), torch.nn.Tanh(),
                                     torch.nn.Linear(33, 33), torch.nn.Linear(33, 1)).to(device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    torch.manual_seed(1 + dist.get_rank())
    losses = []
    for step in range(12):
        inputs = torch.randn(16, 8).to(device)
        loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(dim=1, keepdim=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if step == 6:
            checkpoint.save(model.state_dict(), checkpoint_id=folder)
    checkpoint.load(model.state_dict(), checkpoint_id=folder)
    weights = next(model.parameters())
    weights = weights.full_tensor() if wrap is with_fsdp2 else weights
    return {"losses": losses, "saved weights": weights.flatten().tolist()}


devices = {"ringrun": "cpu", "gloo": "cpu"}
if sys.argv[2:] == ["cuda"]:
    devices["ringrun"] = f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"
    torch.cuda.set_device(devices["ringrun"])
results = {}
for backend, device in devices.items():
    dist.init_process_group(backend)
    results[backend] = {
        wrap.__name__: train(wrap, device, f"{sys.argv[1]}/{backend}-{wrap.__name__}")
        for wrap in (with_ddp, with_fsdp2)}
    # A group may have another backend than the default one.
    mixed = dist.new_group(backend="gloo" if backend == "ringrun" else "ringrun")
    total = torch.ones(1)
    dist.all_reduce(total, group=mixed)
    assert total == dist.get_world_size()
    dist.destroy_process_group()
if os.environ["RANK"] == "0":
    print(json.dumps(results))
