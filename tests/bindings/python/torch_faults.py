"""Rank 1 commits one fault after another, in groups that torchrun's store forms anew."""
import os
import time
from datetime import timedelta

import torch
import torch.distributed as dist

import ringrun

rank = int(os.environ["RANK"])
SHORT = timedelta(seconds=0.5)
LONG = timedelta(minutes=5)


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


def store_of_fault():
    return dist.PrefixStore(fault.__name__, dist.group.WORLD.get_group_store())


def time_out(store, call):
    """Rank 0 starts its clock once the others are in their places."""
    store.wait(["ready 1", "ready 2"], LONG)
    try:
        call()
    finally:
        store.set("timed out", "yes")


def stand_by(store):
    store.set(f"ready {rank}", "yes")
    store.wait(["timed out"], LONG)


def comes_last(call, patient_call=lambda: dist.barrier(async_op=True)):
    """Rank 1 never makes the call, and learns of the verdict in a group of its own."""
    alone = dist.new_group([1])
    store = store_of_fault()
    if rank == 0:
        time_out(store, call)
    elif rank == 2:
        work = patient_call()
        store.set("ready 2", "yes")
        work.wait()
    else:
        stand_by(store)
        while True:  # until the verdict has come here too
            dist.all_reduce(torch.ones(1), group=alone)


def is_late():
    join(timeout=timedelta(seconds=4))
    comes_last(dist.barrier)


def misses_a_groups_timeout():
    join()
    group = dist.new_group()
    if rank == 0:
        group.set_timeout(SHORT)
    comes_last(lambda: dist.all_reduce(torch.ones(1), group=group),
               lambda: dist.all_reduce(torch.ones(1), group=group, async_op=True))


def misses_a_calls_timeout():
    join()
    options = dist.AllreduceOptions()
    options.timeout = SHORT
    comes_last(lambda: dist.group.WORLD.allreduce([torch.ones(1)], options).get_future().wait(),
               lambda: dist.all_reduce(torch.ones(1), async_op=True))


def is_polled_for():
    def poll():
        work = dist.barrier(async_op=True, timeout=SHORT)
        while not work.is_completed():
            time.sleep(0.01)
        work.wait()

    join()
    comes_last(poll)


def misses_a_monitored_barrier():
    join()
    comes_last(lambda: dist.monitored_barrier(timeout=SHORT))


def stays_away():
    """Ranks that were in no call destroy their group without an error."""
    join()
    group = dist.new_group()
    if rank == 0:
        time_out(store_of_fault(), lambda: dist.barrier(group, timeout=SHORT))
    else:
        stand_by(store_of_fault())


def calls_on_a_group_that_the_others_destroy():
    """No timeout can explain this, so the destroy raises too."""
    join()
    group = dist.new_group()
    dist.barrier(group) if rank == 1 else dist.destroy_process_group()


def is_late_where_allowed():
    join()
    patient = dist.new_group(timeout=LONG)
    dist.group.WORLD.set_timeout(SHORT)
    time.sleep(1.0 * (rank == 1))
    dist.barrier(patient)


def aborts():
    join()
    if rank == 1:
        dist.all_reduce(torch.ones(1), async_op=True)
    dist.distributed_c10d._abort_process_group()
    join()


def vanishes():
    join()
    if rank == 1:
        os._exit(0)
    dist.barrier()


for fault in (disagrees, broadcasts_another_dtype, gathers_another_dtype,
              disagrees_during_backward, is_late, misses_a_groups_timeout, misses_a_calls_timeout,
              is_polled_for, misses_a_monitored_barrier, stays_away,
              calls_on_a_group_that_the_others_destroy, is_late_where_allowed, aborts, vanishes):
    try:
        fault()
    except RuntimeError as error:
        assert isinstance(error, ringrun.Error) or fault is disagrees_during_backward
        os.write(1, f"{fault.__name__}: {' '.join(str(error).splitlines())}\n".encode())
    dist.destroy_process_group()
