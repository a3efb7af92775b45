"""Two ranks save to the store and load from it. The arguments are its endpoint and its folder."""
import os
import random
import sys
import warnings
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode

import ringrun
from ringrun.checkpoint import StoreReader, StoreWriter

warnings.filterwarnings("ignore", "torch.distributed is disabled")
dist.init_process_group("ringrun")
rank, mesh = dist.get_rank(), init_device_mesh("cpu", (2,))
bucket = Path(sys.argv[2]) / "runs"


class WatchedStore(ringrun.Store):
    bytes_read = 0
    refuses = None

    def get(self, bucket, key, out=None, offset=0):
        result = super().get(bucket, key, out, offset)
        self.bytes_read += 0 if out is None else result
        return result

    def put(self, bucket, key, buffer):
        if self.refuses and self.refuses in key:
            raise OSError("the disk is full")
        super().put(bucket, key, buffer)


store = WatchedStore(sys.argv[1])
store.create_bucket("runs")


def save(name, state, **options):
    dcp.save(state, storage_writer=StoreWriter(f"s3://runs/{name}", store), **options)


def load(name, state, **options):
    dcp.load(state, storage_reader=StoreReader(f"s3://runs/{name}", store), **options)
    return state


def failure(call, *arguments, **options):
    try:
        return f"no error, but {call(*arguments, **options)}"
    except dcp.CheckpointException as error:
        return str(error)


def sharded(tensor, axis):
    return distribute_tensor(tensor, mesh, [Shard(axis)], src_data_rank=None)


def any_sharding_loads_any_other():
    choices = random.Random(1)
    torch.manual_seed(1)
    wholes = {str(number): (100 * torch.rand([choices.randint(1, 5) for _ in range(number % 4 + 1)])
                            ).to(choices.choice([torch.bfloat16, torch.int8, torch.complex64]))
              for number in range(24)}
    others = {"scalar": torch.tensor(3.5), "empty": torch.ones(0, 2), "step": {"epoch": 4},
              "view": torch.arange(6.0).view(2, 3).t(), "flags": torch.tensor([True, False])}

    def shardings(change):
        return {name: sharded(change(whole), choices.randrange(whole.dim()))
                for name, whole in wholes.items()}

    save("mixed", shardings(torch.clone) | others)
    loaded = load("mixed", shardings(torch.zeros_like) | {
        "scalar": torch.tensor(0.0).double(), "empty": torch.ones(0, 2), "step": {"epoch": 0},
        "view": torch.zeros(2, 3).t(), "flags": torch.tensor([False, True])})
    assert all(loaded[name].full_tensor().equal(whole) for name, whole in wholes.items())
    torch.testing.assert_close({name: loaded[name] for name in others}, others, check_dtype=False)
    alone = load("mixed", {name: torch.zeros_like(whole) for name, whole in wholes.items()},
                 no_dist=True)
    torch.testing.assert_close(alone, wholes, rtol=0, atol=0)


def a_rank_gets_only_its_own_bytes():
    whole = torch.arange(8 * 300_000, dtype=torch.int32).view(8, -1)
    for saved in (whole, sharded(whole, 0), sharded(whole, 1)):
        save("wide", {"w": saved})
        for axis in (0, 1):
            store.bytes_read = 0
            part = load("wide", {"w": sharded(torch.zeros_like(whole), axis)})["w"].to_local()
            assert part.equal(whole.chunk(2, axis)[rank]) and store.bytes_read == part.nbytes


def an_asynchronous_save_has_the_values_of_its_call():
    state = {"w": sharded(torch.arange(8.0), 0)}
    saving = dcp.async_save(state, checkpoint_id="s3://runs/later",
                            storage_writer=StoreWriter(store=store))
    state["w"].zero_()
    saving.result()
    assert load("later", state)["w"].full_tensor().equal(torch.arange(8.0))


def a_failed_save_neither_loads_nor_harms():
    def state(value):
        return {"w": sharded(torch.full((4,), value), 0)}

    def objects():
        dist.barrier()
        found = set((bucket / "kept/data").iterdir())
        dist.barrier()
        return found

    # This planner uses the plan of one save for the next.
    planner = dcp.DefaultSavePlanner(enable_plan_caching=True)
    save("kept", state(1.0), planner=planner)
    first = objects()
    for store.refuses in ("data/" if rank == 1 else None, "metadata"):
        assert "disk is full" in failure(save, "kept", state(2.0), planner=planner)
        assert "disk is full" in failure(save, "new", state(2.0))
        assert load("kept", state(0.0))["w"].to_local().eq(1).all()
        assert "no whole checkpoint" in failure(load, "new", state(0.0))
    store.refuses = None

    stale, *recent = sorted(objects() - first)
    os.utime(stale, (0, 0))
    save("kept", state(3.0), planner=planner)
    assert load("kept", state(0.0))["w"].to_local().eq(3).all()
    left = objects()
    assert not left & {stale, *first} and left > set(recent) and len(left) == len(recent) + 2
    assert "different checkpoints" in failure(load, ("kept", "later")[rank], {})


def comm_debug_mode_counts_a_call():
    with CommDebugMode() as counter:
        dist.all_reduce(torch.ones(1))
    assert counter.get_total_counts() == 1


any_sharding_loads_any_other()
a_rank_gets_only_its_own_bytes()
an_asynchronous_save_has_the_values_of_its_call()
a_failed_save_neither_loads_nor_harms()
comm_debug_mode_counts_a_call()
print("passed")
