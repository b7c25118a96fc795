"""usage: training.py INTERFACES    One of two ranks. It times a step of DDP and of FSDP2 on each backend in turn, and
prints the medians as JSON, in milliseconds."""
import json
import os
import statistics
import sys
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.testing._internal.distributed import fake_pg  # noqa: F401 (registers the backend that sends nothing)

import railweave  # noqa: F401 (registers the backend)

LAYERS, WIDTH, BATCH = 8, 1024, 32  # The weights take 33.6 MB.
WARMUPS, TURNS = 2, 9


def data_parallel(model: nn.Sequential, group: dist.ProcessGroup) -> nn.Module:
    return nn.parallel.DistributedDataParallel(model, process_group=group)


def fully_sharded(model: nn.Sequential, group: dist.ProcessGroup) -> nn.Module:
    mesh = DeviceMesh.from_group(group, "cpu")
    for module in (*model, model):
        fully_shard(module, mesh=mesh)
    return model


def stepper(spread: Callable[[nn.Sequential, dist.ProcessGroup], nn.Module],
            group: dist.ProcessGroup) -> Callable[[], float]:
    """Returns a function that takes one step, and gives the slower rank's time."""
    model = spread(nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh()) for _ in range(LAYERS))), group)
    optimizer, samples = torch.optim.SGD(model.parameters(), lr=0.01), torch.randn(BATCH, WIDTH)

    def step() -> float:
        dist.barrier()
        start = time.perf_counter()
        optimizer.zero_grad()
        model(samples).square().mean().backward()
        optimizer.step()
        took = torch.tensor((time.perf_counter() - start) * 1e3)
        dist.all_reduce(took, dist.ReduceOp.MAX)
        return float(took)

    return step


def gloo_on(interfaces: str) -> dist.ProcessGroup:
    os.environ["GLOO_SOCKET_IFNAME"] = interfaces
    return dist.new_group(backend="gloo")


def measure(interfaces: str) -> dict[str, dict[str, float]]:
    groups = {"railweave": dist.new_group(), "gloo": gloo_on(interfaces.split(",")[0])}
    if "," in interfaces:
        groups["gloo on all"] = gloo_on(interfaces)
    medians = {}
    # A step without a network must still make its copies. FSDP2 skips them on one rank, and DDP fails on `fake`.
    for name, spread, offline in (("DDP", data_parallel, dist.new_subgroups(1)[0]),
                                  ("FSDP2", fully_sharded, dist.new_group(backend="fake"))):
        groups["no network"] = offline
        steps = [stepper(spread, group) for group in groups.values()]
        turns = [[step() for step in steps] for _ in range(WARMUPS + TURNS)]
        medians[name] = {group: float(statistics.median(times)) for group, times in zip(groups, zip(*turns[WARMUPS:]))}
    return medians


if __name__ == "__main__":
    torch.set_num_threads(1)
    dist.init_process_group("railweave")
    print(json.dumps(measure(sys.argv[1])))
    dist.destroy_process_group()
