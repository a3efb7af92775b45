"""Two ranks under ringrun make, watch, destroy and abort one default group after another."""
import os
import pickle
import sys
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils._python_dispatch import TorchDispatchMode

rank = int(os.environ["RANK"])
folder = Path(sys.argv[1])


def await_file(name):
    while not (folder / name).exists():
        time.sleep(0.01)


def sums(group=None):
    data = torch.ones(3)
    dist.all_reduce(data, group=group)
    return data.tolist() == [2.0] * 3


def raises(words, call):
    try:
        call()
    except RuntimeError as error:
        return words in str(error)


def an_aborted_call_ends_and_leaves_its_tensor_alone():
    for turn, elements in enumerate((4, 1_000_000)):
        dist.init_process_group("ringrun")
        assert sums()
        data = torch.ones(elements)
        if rank == 0:
            unmatched = [dist.all_reduce(data, async_op=True), dist.irecv(data[:2], 1)]
            future = unmatched[0].get_future()
            threading.Timer(0.1, dist.group.WORLD.abort).start()
            assert raises("aborted", dist.barrier)
            assert all(raises("aborted", call.wait) for call in (*unmatched, future))
            (folder / f"aborted{turn}").touch()
        else:
            await_file(f"aborted{turn}")
            dist.all_reduce(data.clone(), async_op=True)
            dist.send(torch.zeros(2), 0)
        dist.distributed_c10d._abort_process_group()

        dist.init_process_group("ringrun")
        dist.send(torch.full((2,), 7.0), 1 - rank)
        dist.recv(received := torch.zeros(2), 1 - rank)
        assert sums() and received.eq(7).all() and data.eq(1).all()
        dist.destroy_process_group()


def a_slow_rank_does_not_spoil_the_next_group():
    for turn in range(3):
        dist.init_process_group("ringrun")
        group = dist.new_group()
        assert sums(group)
        time.sleep(0.3 * (rank == turn % 2))
        dist.destroy_process_group()
        assert raises("destroyed", lambda: group.allreduce([torch.ones(1)]))


def it_is_the_cpus_half_of_a_group_and_splits_with_it():
    dist.init_process_group("cpu:ringrun,cuda:gloo")
    world = dist.group.WORLD
    assert world._get_backend(torch.device("cpu")).name() == "ringrun"
    assert world._get_backend(torch.device("cuda")).name() == "gloo"
    assert sums()
    dist.destroy_process_group()

    dist.init_process_group("ringrun")
    assert sums(dist.group.WORLD.split_group([0, 1]))
    alone = dist.group.WORLD.split_group([rank])
    alone.allreduce([data := torch.ones(1)]).wait()
    assert alone.size() == data == 1
    dist.destroy_process_group()


def pytorchs_tools_see_the_calls():
    class Dispatched(TorchDispatchMode):  # what CommDebugMode is built on
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            dispatched.append(str(function))
            return function(*arguments, **(options or {}))

    dispatched = []
    dist.init_process_group("ringrun")
    with torch.autograd.profiler.profile(record_shapes=True) as profile:
        dist.all_reduce(torch.ones(9))
        dist.all_reduce(torch.ones(5), async_op=True).wait()
    assert [event.input_shapes for event in profile.function_events
            if event.name == "ringrun:all_reduce"] == [[[9]], [[5]]]
    with Dispatched():
        dist.broadcast(torch.ones(6), 0)
    assert "c10d.broadcast_.default" in dispatched
    entries = pickle.loads(torch._C._distributed_c10d._dump_fr_trace())["entries"]
    assert [entry["input_sizes"] for entry in entries[-3:]] == [[[9]], [[5]], [[6]]]
    dist.destroy_process_group()


an_aborted_call_ends_and_leaves_its_tensor_alone()
a_slow_rank_does_not_spoil_the_next_group()
it_is_the_cpus_half_of_a_group_and_splits_with_it()
pytorchs_tools_see_the_calls()
print("passed")
