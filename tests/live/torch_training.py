"""What each of four ranks does for test_live_torch.py: PyTorch's ways of training, on railweave and then on Gloo.

Each function returns the tensors that the two backends must agree on."""
import runpy
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
import torch.distributed.checkpoint as checkpoint
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.algorithms.join import Join
from torch.distributed.checkpoint.state_dict import (StateDictOptions, get_model_state_dict, get_state_dict,
                                                     set_model_state_dict, set_state_dict)
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.pipelining import PipelineStage, Schedule1F1B, ScheduleGPipe, ScheduleInterleaved1F1B
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel

if torch.__version__ < "2.14":  # From then on, PyTorch must find the installed package by itself.
    import railweave  # noqa: F401

RANKS, WIDTH, STEPS = 4, 10, 3  # The width does not divide among the ranks, so shards are uneven.


def new_model():
    torch.manual_seed(1)
    return nn.Sequential(nn.Linear(WIDTH, 16), nn.Tanh(), nn.Linear(16, WIDTH))


def samples(*seed):
    return torch.randn(8, WIDTH, generator=torch.Generator().manual_seed(hash(seed) % 2**32))


def whole(tensor):
    return (tensor.full_tensor() if isinstance(tensor, DTensor) else tensor).detach().clone()


def weights(model):
    return [whole(parameter) for parameter in model.parameters()]


def train(model, replica, optimizer=None, steps=STEPS):
    """Ranks of one `replica` get the same data."""
    optimizer = optimizer or torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(steps):
        optimizer.zero_grad()
        model(samples(replica, step)).float().square().mean().backward()
        optimizer.step()


def trained(model, replica):
    train(model, replica)
    return weights(model)


def sharded(model, **options):
    for module in (model[0], model[2], model):
        fully_shard(module, **options)
    return model


def data_parallel(rank, meshes):
    results = trained(DistributedDataParallel(new_model(), bucket_cap_mb=1e-4, gradient_as_bucket_view=True), rank)
    results += trained(DistributedDataParallel(new_model(), static_graph=True), rank)
    for state, hook in ((None, default_hooks.allreduce_hook),
                        (powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2), powerSGD_hook.powerSGD_hook)):
        model = DistributedDataParallel(new_model())
        model.register_comm_hook(state, hook)
        results += trained(model, rank)
    normalised = DistributedDataParallel(new_model().append(nn.BatchNorm1d(WIDTH)))  # Its forward pass broadcasts.
    results += trained(torch.compile(normalised, backend="eager"), rank)
    model = DistributedDataParallel(new_model())
    train(model, rank, ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.1, momentum=0.9))
    with Join([model]):
        train(model, rank, steps=1 + rank)
    return results + weights(model)


def sparse_gradients(rank, meshes):
    torch.manual_seed(1)
    model = DistributedDataParallel(nn.Embedding(20, 3, sparse=True))
    model(torch.arange(1 + 2 * rank) % 5).square().sum().backward()
    gradient = model.module.weight.grad.coalesce()
    return [gradient.indices(), gradient.values()]


def fully_sharded(rank, meshes):
    model = sharded(new_model(), mesh=meshes["line"])
    train(model, rank)
    norm = nn.utils.clip_grad_norm_(model.parameters(), 0.01)
    hybrid = sharded(new_model(), mesh=meshes["grid"])
    return [whole(norm), *weights(model), *trained(hybrid, rank)]


def mixed_precision(rank, meshes):
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
    model = sharded(new_model(), mesh=meshes["line"], mp_policy=policy)
    train(model, rank, steps=1)  # A second step could round a weight to another bf16.
    return weights(model)


def tensor_parallel_model(grid):
    split = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    return fully_shard(parallelize_module(new_model(), grid["inner"], split), mesh=grid["outer"])


def tensor_parallel(rank, meshes):
    by_sequence = {"0": ColwiseParallel(input_layouts=Shard(0)), "2": RowwiseParallel(output_layouts=Shard(0))}
    return (trained(tensor_parallel_model(meshes["grid"]), rank // 2)
            + trained(parallelize_module(new_model(), meshes["line"], by_sequence), rank))


def distributed_tensors(rank, meshes):
    """Every change of layout, from ranks whose own copies differ."""
    results, layouts = [], (Replicate(), Shard(0), Shard(1))
    for before in layouts:
        tensor = distribute_tensor(samples(rank), meshes["line"], [before])
        results += [tensor.redistribute(placements=[after]).to_local() for after in layouts]
    for op in ("sum", "avg", "max"):
        tensor = DTensor.from_local(samples(rank), meshes["grid"], [Partial(op), Partial(op)])
        results += [tensor.redistribute(placements=[after, Shard(1)]).to_local() for after in layouts]
    return [result + 0 for result in results]


def pipelines(rank, meshes):
    """Two pipelines of two ranks each."""
    results, group = [], meshes["grid"]["inner"].get_group()
    for schedule, chunks in ((ScheduleGPipe, 1), (Schedule1F1B, 1), (ScheduleInterleaved1F1B, 2)):
        models = [new_model() for _ in range(chunks)]
        stages = [PipelineStage(model, 2 * chunk + rank % 2, 2 * chunks, torch.device("cpu"), group=group)
                  for chunk, model in enumerate(models)]
        pipeline = schedule(stages if chunks > 1 else stages[0], 4, loss_fn=nn.functional.mse_loss)
        if rank % 2:
            pipeline.step(target=samples(rank, 1))
        else:
            pipeline.step(samples(rank))
        results += [parameter.grad for model in models for parameter in model.parameters()]
    return results


def functional_collectives(rank, meshes):
    world, pair, own, other = dist.group.WORLD, meshes["grid"]["outer"], samples(rank), samples(rank, 1)[:4]
    results = [functional.all_reduce(own, "avg", pair), functional.broadcast(own, 2, world),
               functional.all_gather_tensor(own, 1, world), functional.reduce_scatter_tensor(own, "sum", 0, world),
               functional.all_to_all_single(own, None, None, world),
               functional.permute_tensor(own.view(-1), [1, 0], pair),
               *functional.all_reduce_coalesced([own, other], "max", world),
               *functional.all_gather_into_tensor_coalesced([own, other], world),
               *functional.reduce_scatter_tensor_coalesced([own, other], "sum", [0, 0], world)]
    if torch.__version__ >= "2.14":
        peers, received = [(rank + 1) % RANKS, (rank - 1) % RANKS], torch.empty_like(own)
        functional.batch_p2p_ops_inplace(["isend", "irecv"], peers, [0, 0], [own, received], world)
        results += [functional.wait_tensor(tensor) for tensor in (own, received)]
    leaf = own.clone().requires_grad_()
    functional.all_gather_tensor_autograd(leaf, 0, world).square().sum().backward()
    compiled = torch.compile(lambda tensor: functional.all_reduce(tensor * 2, "sum", world) + 1, backend="aot_eager",
                             fullgraph=True)
    return [result + 0 for result in (*results, leaf.grad, compiled(own))]


def checkpoints(rank, meshes):
    """Saved from four shards, and loaded into another layout. Then rank 0 alone gives all the weights."""
    folder = Path(sys.argv[1], dist.get_backend())
    model = sharded(new_model(), mesh=meshes["line"])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    train(model, rank, optimizer)
    state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer)))
    checkpoint.save(state, checkpoint_id=folder / "blocking")
    checkpoint.async_save(state, checkpoint_id=folder / "background").result()
    results = []
    for name in ("blocking", "background"):
        loaded = tensor_parallel_model(meshes["grid"])
        optimizer = torch.optim.SGD(loaded.parameters(), lr=0.1, momentum=0.9)
        state = dict(zip(("model", "optimizer"), get_state_dict(loaded, optimizer)))
        checkpoint.load(state, checkpoint_id=folder / name)
        set_state_dict(loaded, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
        torch.testing.assert_close(weights(loaded), weights(model), rtol=0, atol=0)
        train(loaded, rank // 2, optimizer)
        results += weights(loaded)
    full = get_model_state_dict(model, options=StateDictOptions(full_state_dict=True, cpu_offload=True))
    set_model_state_dict(loaded, full, options=StateDictOptions(full_state_dict=True, broadcast_from_rank0=True))
    torch.testing.assert_close(weights(loaded), weights(model), rtol=0, atol=0)
    return results


USES = (data_parallel, sparse_gradients, fully_sharded, mixed_precision, tensor_parallel, distributed_tensors,
        pipelines, functional_collectives, checkpoints)


def run_on(backend):
    dist.init_process_group(backend)
    meshes = {"line": init_device_mesh("cpu", (RANKS,)),
              "grid": init_device_mesh("cpu", (2, 2), mesh_dim_names=("outer", "inner"))}
    groups = [group for mesh in meshes.values() for group in mesh.get_all_groups()]
    assert all((type(group).__module__ == "railweave.group") == (backend == "railweave") for group in groups)
    results = {use.__name__: use(dist.get_rank(), meshes) for use in USES}
    dist.barrier()
    dist.destroy_process_group()
    torch.compiler.reset()
    return results


if __name__ == "__main__":
    # The backends add four numbers in different orders, so a step's results may differ in the last bits of an fp32.
    torch.testing.assert_close(run_on("railweave"), run_on("gloo"), rtol=1e-5, atol=1e-6)
    runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples/live/train.py"))["train"]()
