"""Data-parallel training on CPUs. Only the backend's name tells it from a script for Gloo.

    pip install ./bindings/python
    ringrun -np 4 python examples/train.py
    torchrun --nproc-per-node 4 examples/train.py
"""
# mypy: disable-error-code="import"
import torch
import torch.distributed as dist

dist.init_process_group("ringrun")

torch.manual_seed(dist.get_rank())  # each rank draws its own data; DDP copies rank 0's weights
network = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
model = torch.nn.parallel.DistributedDataParallel(network)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

for step in range(1, 101):
    inputs = torch.randn(32, 8)
    loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(dim=1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()  # all-reduces the gradients
    optimizer.step()
    if step % 20 == 0:
        mean_loss = loss.detach()
        dist.all_reduce(mean_loss, op=dist.ReduceOp.AVG)
        if dist.get_rank() == 0:
            print(f"step {step}: loss {mean_loss:.4f}")

dist.destroy_process_group()
