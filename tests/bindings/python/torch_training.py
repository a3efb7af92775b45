"""Trains the same models over Gloo and over ringrun. Rank 0 prints the losses as JSON."""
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
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    for module in (network[0], network[2], network):
        fully_shard(module, mesh=mesh)
    return network


def train(wrap, folder):
    torch.manual_seed(0)
    model = wrap(torch.nn.Sequential(torch.nn.Linear(8, 33), torch.nn.Tanh(),
                                     torch.nn.Linear(33, 33), torch.nn.Linear(33, 1)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    torch.manual_seed(1 + dist.get_rank())
    losses = []
    for step in range(12):
        inputs = torch.randn(16, 8)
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


results = {}
for backend in ("ringrun", "gloo"):
    dist.init_process_group(backend)
    results[backend] = {wrap.__name__: train(wrap, f"{sys.argv[1]}/{backend}-{wrap.__name__}")
                        for wrap in (with_ddp, with_fsdp2)}
    # A group may have another backend than the default one.
    mixed = dist.new_group(backend="gloo" if backend == "ringrun" else "ringrun")
    total = torch.ones(1)
    dist.all_reduce(total, group=mixed)
    assert total == dist.get_world_size()
    dist.destroy_process_group()
if os.environ["RANK"] == "0":
    print(json.dumps(results))
