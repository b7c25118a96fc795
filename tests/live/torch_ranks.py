"""What each of three ranks does for test_live_torch.py."""
import os
import signal
import time
import weakref
from datetime import timedelta

import torch
import torch.distributed as dist

import railweave


def same(got, wanted):
    assert torch.equal(got, torch.as_tensor(wanted, dtype=got.dtype)), (got, wanted)


def fails(text, action, kind=railweave.Error):
    try:
        action()
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no error about {text}")


def reductions(rank):
    ops = dist.ReduceOp
    for dtype in (torch.uint8, torch.int64, torch.float16, torch.bfloat16, torch.float64):
        for op, result in ((ops.SUM, 6), (ops.PRODUCT, 6), (ops.MIN, 1), (ops.MAX, 3), (ops.AVG, 2)):
            tensor = torch.full((100,), rank + 1, dtype=dtype)
            dist.all_reduce(tensor, op)
            same(tensor, [result] * 100)
    for dtype, large in ((torch.int8, 100), (torch.float16, 60000), (torch.float32, 3e38)):
        tensor = torch.full((100,), large, dtype=dtype)
        dist.all_reduce(tensor, ops.AVG)
        same(tensor, [large] * 100)
    grid = torch.ones(2, 2)
    dist.all_reduce(grid[:, 1])
    same(grid, [[1, 3], [1, 3]])
    tensor = torch.tensor([rank + 1.0])
    dist.reduce(tensor, 2)
    same(tensor, [(1, 2, 6)[rank]])
    dist.reduce_scatter(tensor, [torch.tensor([rank + 10.0 * part]) for part in range(3)])
    same(tensor, [3 + 30 * rank])
    uneven = torch.zeros(rank)
    dist.reduce_scatter(uneven, [torch.full((part,), rank + 10.0 * part) for part in range(3)])
    same(uneven, [3 + 30 * rank] * rank)
    for op, result in ((ops.BAND, 8), (ops.BOR, 11), (ops.BXOR, 8)):
        flags = torch.tensor(9 + rank)
        dist.all_reduce(flags, op)
        same(flags, result)
    flags = torch.tensor([1, 8, 64]) << rank
    for output, parts in ((flags[:1].clone(), flags.split(1)), (flags[:rank].clone(), flags.split([0, 1, 2]))):
        dist.reduce_scatter(output, list(parts), ops.BOR)
        same(output, parts[rank] // 2**rank * 7)
    dist.reduce(flags, 1, ops.BXOR)
    same(flags, [(1, 7, 4)[rank] * bit for bit in (1, 8, 64)])
    numbers, number = torch.tensor([1, 1j, 2 - 1j]) * rank, torch.zeros(1, dtype=torch.complex64)
    dist.reduce_scatter_tensor(number, numbers, ops.AVG)
    same(number, [(1, 1j, 2 - 1j)[rank]])
    dist.reduce(numbers, 0)
    assert rank or numbers.tolist() == [3, 3j, 6 - 3j]
    tensor.fill_(rank)
    dist.group.WORLD.allreduce(tensor, ops.MAX).wait()
    same(tensor, [2])


def movements(rank):
    parts = [torch.zeros(1) for _ in range(3)]
    dist.all_gather(parts, torch.tensor([float(rank)]))
    same(torch.cat(parts), [0, 1, 2])
    dist.all_gather([torch.zeros(0)] * 3, torch.zeros(0))
    dist.gather(torch.tensor([5.0 + rank]), parts if rank == 1 else None, 1)
    tensor = torch.zeros(1)
    dist.scatter(tensor, parts if rank == 1 else None, 1)
    same(tensor, [5 + rank])
    rows = torch.zeros(6, 2)
    dist.all_to_all_single(rows, torch.full((3 * rank + 3, 2), float(rank)), [1, 2, 3], [rank + 1] * 3)
    same(rows[:, 1], [0, 1, 1, 2, 2, 2])
    numbers = torch.zeros(3, dtype=torch.complex64)
    dist.all_to_all_single(numbers, torch.full((3,), rank * 1j))
    same(numbers, [0, 1j, 2j])
    objects = [None] * 3
    dist.all_gather_object(objects, "x" * rank)
    assert objects == ["", "x", "xx"]
    receiving = dist.irecv(tensor, (rank - 1) % 3)
    dist.barrier()
    dist.send(torch.tensor([float(rank)]), (rank + 1) % 3)
    receiving.wait()
    same(tensor, [(rank - 1) % 3])
    pair = dist.new_group([0, 2])
    if rank != 1:
        dist.broadcast(tensor, 2, pair)
        same(tensor, [1])


def single_tensors(rank):
    """In place, overlapping, and in forms whose memory does not hold their values in order."""
    whole = torch.full((6,), float(rank))
    dist.all_gather_into_tensor(whole, whole[2 * rank:2 * rank + 2])
    same(whole, [0, 0, 1, 1, 2, 2])
    whole += rank
    dist.all_gather_into_tensor(whole, whole[1:3])
    same(whole, [0, 1, 1, 2, 2, 3])
    dist.reduce_scatter_tensor(whole[2 * rank:2 * rank + 2], whole)
    same(whole, [value * (3 if at // 2 == rank else 1) for at, value in enumerate([0, 1, 1, 2, 2, 3])])
    numbers = torch.zeros(3, dtype=torch.complex64)
    dist.group.WORLD.all_gather_single(numbers, torch.tensor([rank * 1j]).conj()).wait()
    same(numbers, [0, -1j, -2j])
    with torch.inference_mode():
        grid = torch.ones(2, 2)
        dist.all_reduce(grid[:, 1], async_op=True).get_future().wait()
    same(grid, [[1, 3], [1, 3]])
    part = torch.zeros(2)
    dist.reduce_scatter_tensor(part, torch.arange(6.0), dist._make_nccl_premul_sum(0.5))
    same(part, [3 * rank, 3 * rank + 1.5])


def waiting(rank):
    """Rank 0 starts an all-reduce that the others join only when it tells them."""
    tensor = torch.ones(2)
    if rank == 0:
        work = dist.all_reduce(tensor, async_op=True)
        assert not work.is_completed()
        fails("still running", lambda: work.wait(timedelta(milliseconds=10)), TimeoutError)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        fails("", lambda: (signal.setitimer(signal.ITIMER_REAL, 0.05), work.wait()), KeyboardInterrupt)
        for other in (1, 2):
            dist.send(torch.zeros(1), other)
        while not work.is_completed():
            time.sleep(0.001)
    else:
        dist.recv(torch.zeros(1), 0)
        dist.all_reduce(tensor)
    same(tensor, [3, 3])
    # Work that is dropped still gives its outputs by the next barrier, and then lets go of its input.
    parts, own = [torch.zeros(1) for _ in range(3)], torch.tensor([float(rank)])
    dist.all_gather(parts, own, async_op=True)
    own = weakref.ref(own)
    dist.barrier()
    same(torch.cat(parts), [0, 1, 2])
    assert own() is None


def restarts(rank):
    """torchrun keeps its store for a job's next attempt. In the earlier ones here, only one rank came."""
    store = dist.PrefixStore("kept", dist.group.WORLD.get_group_store())
    for alone, text in ((2, "timeout"), (0, "rank 1 did not join"), (0, "rank 1 did not join")):
        if rank == alone:
            fails(text, lambda: railweave.ProcessGroup(store, rank, 3, timedelta(milliseconds=20)), dist.DistStoreError)
        dist.barrier()
    for _ in range(2):
        tensor, group = torch.ones(1), railweave.ProcessGroup(store, rank, 3, timedelta(seconds=60))
        group.allreduce(tensor).wait()
        group.shutdown()
        same(tensor, [3])


def failures(rank):
    fails("cannot reduce torch.float32 by BOR", lambda: dist.all_reduce(torch.ones(1), dist.ReduceOp.BOR), ValueError)
    fails("any source", lambda: dist.recv(torch.zeros(1)), NotImplementedError)
    gone = dist.new_group()
    dist.destroy_process_group(gone)
    fails("destroyed", gone.barrier, RuntimeError)
    fails("expected 6 elements", lambda: dist.all_gather([torch.zeros(1)] * 3, torch.zeros(2)), ValueError)
    fails("rank 1 called allreduce of 5 float", lambda: dist.all_reduce(torch.zeros(5 if rank == 1 else 4)))
    odd = torch.zeros(3, dtype=torch.int32 if rank == 1 else torch.float32)
    fails("rank 1 called alltoallv of int32", lambda: dist.all_to_all_single(odd, odd))
    pair = dist.new_group([0, 1])
    if rank == 0:
        dist.send(odd, 1, pair)
    elif rank == 1:
        fails("rank 0 sent float, but rank 1 expected int32", lambda: dist.recv(odd, 0, pair))
    assert dist.group.WORLD.counters()["rank"] == rank
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2), find_unused_parameters=True)
    model(torch.ones(2)).sum().backward()
    if rank == 2:
        time.sleep(0.2)
        os._exit(0)
    fails("rank 2 is dead", lambda: model(torch.ones(2)).sum().backward(), RuntimeError)


if __name__ == "__main__":
    dist.init_process_group("railweave")
    for check in (reductions, movements, single_tensors, waiting, restarts, failures):
        check(dist.get_rank())
