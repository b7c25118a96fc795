"""A PyTorch process group for tensors on the CPU.

It is a ProcessGroup and not a per-device Backend, which Python can subclass only from PyTorch 2.14."""
from __future__ import annotations

import functools
import itertools
import math
import warnings
import weakref
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import Backend

from .communicator import sizes
from .meeting import join
from .tensors import (BITWISE, apart, dense, elements, expect, flat, is_bitwise, moved_as, reduction, reduction_name,
                      split_into)
from .work import PendingWork, Work, untraced


def _only(items: Sequence[Any]) -> Any:
    if len(items) != 1:
        raise ValueError("railweave takes one tensor for each process")
    return items[0]


def _in_sequence(outputs: list[Tensor], inputs: list[Tensor],
                 start: Callable[[Tensor, Tensor, Sequence[Work]], Work]) -> Work:
    """Starts a collective for each pair of tensors. The last one's work covers the others."""
    if not inputs or len(outputs) != len(inputs):
        raise ValueError("railweave expected at least one input, and an output for each")
    earlier = [start(output, tensor, ()) for output, tensor in zip(outputs[:-1], inputs)]
    return start(outputs[-1], inputs[-1], earlier)


def _with_short_forms(method: Callable[..., Work]) -> Callable[..., Work]:
    """Keeps the base class's short forms, such as `group.broadcast(tensor, 0)`. It makes their options, and then
    calls the method with those."""
    @functools.wraps(method)
    def call(group: ProcessGroup, *arguments: Any, **keywords: Any) -> Any:
        has_options = any(type(value).__name__.endswith("Options") for value in (*arguments[-1:], *keywords.values()))
        return (method if has_options else getattr(dist.ProcessGroup, method.__name__))(group, *arguments, **keywords)

    return call


class _NoFeatures:
    """PyTorch asks a group's backend for these."""
    supports_coalescing = supports_splitting = supports_shrinking = supports_time_estimate = False
    supports_reconfigure = supports_window = False


class _Placeholder(_NoFeatures, Backend):
    """The group's backend as C++ sees it, which only tells it that there are no such features."""


def _placeholder_backend(rank: int, size: int) -> Backend | None:
    try:
        return _Placeholder(rank, size)
    except TypeError:  # Before PyTorch 2.14, Python cannot make a backend.
        return None


@untraced
class ProcessGroup(_NoFeatures, dist.ProcessGroup):
    def __init__(self, store: dist.Store, rank: int, size: int, timeout: timedelta) -> None:
        super().__init__(rank, size)
        self._placeholder = _placeholder_backend(rank, size)  # C++ does not keep its Python half alive.
        self._register_backend(torch.device("cpu"), dist.ProcessGroup.BackendType.CUSTOM, self._placeholder)
        self._store, self._name, self._description = store, "", ""
        self._communicator = join(store, rank, size, timeout)
        self._pending = PendingWork(self._communicator)
        weakref.finalize(self, self._pending.close)
        for text in self._communicator.warnings():
            warnings.warn(f"railweave: {text}")

    # The base class keeps what follows in its backends. The names in camel case are those that C++ calls.

    def getBackendName(self) -> str:
        return "railweave"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    _get_backend_name, _set_group_name, _set_group_desc = getBackendName, setGroupName, setGroupDesc
    group_name, group_desc = property(getGroupName), property(getGroupDesc)

    def _get_backend(self, device: torch.device) -> ProcessGroup:
        """To Python, the group is its own backend."""
        if device.type != "cpu":
            raise RuntimeError(f"railweave takes tensors on the CPU, not on {device}")
        return self

    get_backend = _get_backend

    def get_group_store(self) -> dist.Store:
        return self._store

    def set_timeout(self, timeout: timedelta) -> None:
        warnings.warn("railweave: a group keeps the timeout with which it was made")

    def counters(self) -> Any:
        """This process's counters for each peer and path."""
        return self._communicator.counters()

    def abort(self) -> None:
        self._communicator.abort()

    def shutdown(self) -> None:
        self._pending.close()

    def _start(self, operation: str, arguments: Sequence[object], conclude: Callable[[], list[Tensor]]) -> Work:
        """Tensors among the arguments go by address, and live until `conclude` has run."""
        def conclude_with_buffers(_kept: object = arguments) -> list[Tensor]:
            return conclude()

        addresses = [argument.data_ptr() if isinstance(argument, Tensor) else argument for argument in arguments]
        return self._pending.start(operation, addresses, conclude_with_buffers)

    def _run(self, operation: str, outputs: Sequence[Tensor], result: Tensor | None, *arguments: object,
             earlier: Sequence[Work] = ()) -> Work:
        """Afterward `result` is split and copied into `outputs`, unless it is the only one. The work also covers the
        `earlier` collectives, which end before it does."""
        def conclude() -> list[Tensor]:
            if result is not None and outputs and result is not outputs[0]:
                split_into(outputs, result)
            return [tensor for work in earlier for tensor in work.result()] + list(outputs)

        return self._start(operation, arguments, conclude)

    def _combine_bits(self, outputs: list[Tensor], tensor: Tensor, opts: Any, first: int = 0,
                      earlier: Sequence[Work] = ()) -> Work:
        """The library has no bitwise reductions. They are for a few flags, so every rank can gather them all.
        `outputs` get the result's elements from `first` on."""
        source, everyone = dense(tensor), tensor.new_empty(self.size(), tensor.numel())
        combine, end = BITWISE[reduction_name(opts)], first + sum(output.numel() for output in outputs)

        def conclude() -> list[Tensor]:
            if outputs:
                split_into(outputs, functools.reduce(combine, everyone[:, first:end]))
            return [tensor for work in earlier for tensor in work.result()] + outputs

        return self._start("allgather", [source, everyone, *elements(source)], conclude)

    def _allreduce_into(self, outputs: list[Tensor], result: Tensor, opts: Any) -> Work:
        if is_bitwise(result, opts):
            return self._combine_bits(outputs, result, opts)
        source, op = reduction(result, opts)
        return self._run("allreduce", outputs, result, source, result, *elements(result), op)

    @_with_short_forms
    def allreduce(self, tensors: list[Tensor], opts: Any) -> Work:
        tensor = _only(tensors)
        if tensor.is_sparse and reduction_name(opts) == "SUM":
            return self._sum_sparse(tensor)
        return self._allreduce_into(tensors, dense(tensor), opts)

    def _sum_sparse(self, tensor: Tensor) -> Work:
        """Gathers every rank's entries, as Gloo does. The call blocks until the ranks have shared their counts."""
        own, counts = tensor.detach().coalesce(), torch.empty(self.size(), dtype=torch.int64)
        self.all_gather_single(counts, torch.tensor([len(own.values())])).wait()

        def gather_rows(rows: Tensor) -> Work:
            width, everyone = math.prod(rows.shape[1:]), rows.new_empty(int(counts.sum()), *rows.shape[1:])
            return self._exchange([everyone], everyone, (counts * width).tolist(), flat([rows] * self.size()),
                                  [rows.numel()] * self.size())

        indices, values = gather_rows(own.indices().t()), gather_rows(own.values())

        def conclude() -> list[Tensor]:
            total = torch.sparse_coo_tensor(indices.result()[0].t(), values.result()[0], tensor.shape,
                                            check_invariants=True)
            with torch.no_grad():
                return [tensor.copy_(total.coalesce())]

        return self._start("barrier", [], conclude)

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any = None) -> Work:
        return self._allreduce_into(tensors, dense(tensors[0]) if len(tensors) == 1 else flat(tensors), opts)

    @_with_short_forms
    def reduce(self, tensors: list[Tensor], opts: Any) -> Work:
        result = dense(_only(tensors))
        if is_bitwise(result, opts):
            return self._combine_bits(tensors if self.rank() == opts.rootRank else [], result, opts)
        source, op = reduction(result, opts)
        return self._run("reduce", tensors, result, source, result, *elements(result), op, opts.rootRank)

    @_with_short_forms
    def broadcast(self, tensors: list[Tensor], opts: Any) -> Work:
        buffer = dense(_only(tensors))
        return self._run("broadcast", tensors, buffer, buffer, *elements(buffer), opts.rootRank)

    def _allgather_into(self, outputs: list[Tensor], result: Tensor, tensor: Tensor,
                        earlier: Sequence[Work] = ()) -> Work:
        expect(outputs, tensor, tensor.numel() * self.size())
        source = apart(dense(tensor), result, self.rank() * tensor.nbytes)
        return self._run("allgather", outputs, result, source, result, *elements(tensor), earlier=earlier)

    @_with_short_forms
    def allgather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Work:
        tensor = _only(inputs)
        return self._allgather_into(_only(outputs), tensor.new_empty(tensor.numel() * self.size()), tensor)

    def allgather_coalesced(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any = None) -> Work:
        """`outputs` has a list for each rank."""
        source = flat(inputs)
        return self._allgather_into([*itertools.chain(*outputs)], source.new_empty(len(source) * self.size()), source)

    def all_gather_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Work:
        return self.all_gather_single_coalesced([output], [tensor], opts)

    def all_gather_single_coalesced(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        return _in_sequence(outputs, inputs, lambda output, tensor, earlier:
                            self._allgather_into([output], dense(output), tensor, earlier))

    def _reduce_scatter_into(self, output: Tensor, tensor: Tensor, opts: Any, earlier: Sequence[Work]) -> Work:
        """The library's own in-place form would overwrite the input's other blocks, which PyTorch's backends keep."""
        expect([tensor], output, output.numel() * self.size())
        if is_bitwise(tensor, opts):
            return self._combine_bits([output], tensor, opts, self.rank() * output.numel(), earlier)
        source, op = reduction(dense(tensor), opts)
        result = apart(dense(output), source)
        return self._run("reducescatter", [output], result, source, result, *elements(result), op, earlier=earlier)

    @_with_short_forms
    def reduce_scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work:
        output, parts = _only(outputs), _only(inputs)
        if len(parts) != self.size():
            raise ValueError(f"railweave expected a part for each of {self.size()} ranks")
        expect([parts[self.rank()]], output, output.numel())
        if all(part.numel() == output.numel() for part in parts):
            return self.reduce_scatter_single(output, flat(parts), opts)
        if is_bitwise(output, opts):
            return self._combine_bits(outputs, flat(parts), opts, sum(part.numel() for part in parts[:self.rank()]))
        # Parts of different sizes are each reduced to their owner.
        works: list[Work] = []
        for root, part in enumerate(parts):
            source, op = reduction(dense(part), opts)
            result = apart(dense(output), source) if root == self.rank() else None
            works.append(self._run("reduce", outputs if root == self.rank() else [], result, source, result,
                                   *elements(part), op, root, earlier=works[:] if root == self.size() - 1 else ()))
        return works[-1]

    def reduce_scatter_single(self, output: Tensor, tensor: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [tensor], opts)

    def reduce_scatter_single_coalesced(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        return _in_sequence(outputs, inputs, lambda output, tensor, earlier:
                            self._reduce_scatter_into(output, tensor, opts, earlier))

    def _exchange(self, outputs: list[Tensor], result: Tensor, received: list[int], source: Tensor,
                  sent: list[int]) -> Work:
        """`received` and `sent` count elements, for each rank."""
        if len(received) != self.size() or len(sent) != self.size() or min(received + sent) < 0:
            raise ValueError(f"railweave expected a part for each of {self.size()} ranks")
        expect([source], result, sum(sent))
        expect(outputs, source, sum(received))
        parts, element_type = moved_as(source)

        def blocks(counts: list[int]) -> tuple[object, object]:
            scaled = [count * parts for count in counts]
            return sizes(scaled), sizes([0, *itertools.accumulate(scaled)])

        return self._run("alltoallv", outputs, result, apart(source, result), *blocks(sent), result,
                         *blocks(received), element_type)

    def all_to_all_single(self, output: Tensor, tensor: Tensor, output_rows: list[int], input_rows: list[int],
                          opts: Any = None) -> Work:
        def counts(whole: Tensor, rows: list[int]) -> list[int]:
            return [count * math.prod(whole.shape[1:]) for count in rows or [len(whole) // self.size()] * self.size()]

        return self._exchange([output], dense(output), counts(output, output_rows), dense(tensor),
                              counts(tensor, input_rows))

    def _exchange_lists(self, outputs: list[Tensor], inputs: list[Tensor], receives_from: Sequence[int],
                        sends_to: Sequence[int]) -> Work:
        def counts(tensors: list[Tensor], ranks: Sequence[int]) -> list[int]:
            if len(tensors) != len(ranks):
                raise ValueError(f"railweave expected {len(ranks)} tensors")
            by_rank = {rank: tensor.numel() for rank, tensor in zip(ranks, tensors)}
            return [by_rank.get(rank, 0) for rank in range(self.size())]

        like, received = dense([*outputs, *inputs][0]), counts(outputs, receives_from)
        return self._exchange(outputs, like.new_empty(sum(received)), received,
                              flat(inputs) if inputs else like.new_empty(0), counts(inputs, sends_to))

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any = None) -> Work:
        return self._exchange_lists(outputs, inputs, range(self.size()), range(self.size()))

    @_with_short_forms
    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Work:
        if self.rank() != opts.rootRank:
            return self._exchange_lists([], inputs, [], [opts.rootRank])
        return self._exchange_lists(_only(outputs), inputs, range(self.size()), [opts.rootRank])

    def gather_single(self, output: Tensor, tensor: Tensor, opts: Any) -> Work:
        if self.rank() != opts.rootRank:
            return self.gather([], [tensor], opts)
        sent = [tensor.numel() * (rank == opts.rootRank) for rank in range(self.size())]
        return self._exchange([output], dense(output), [tensor.numel()] * self.size(), dense(tensor), sent)

    @_with_short_forms
    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work:
        if self.rank() != opts.rootRank:
            return self._exchange_lists(outputs, [], [opts.rootRank], [])
        return self._exchange_lists(outputs, _only(inputs), [opts.rootRank], range(self.size()))

    def send(self, tensors: list[Tensor], destination: int, tag: int) -> Work:
        buffer = dense(_only(tensors))
        return self._run("send", tensors, None, buffer, *elements(buffer), destination, tag)

    def recv(self, tensors: list[Tensor], source: int, tag: int) -> Work:
        buffer = dense(_only(tensors))
        return self._run("receive", tensors, buffer, buffer, *elements(buffer), source, tag)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Work:
        raise NotImplementedError("railweave cannot receive from any source; give `src`")

    @_with_short_forms
    def barrier(self, opts: Any) -> Work:
        """As with Gloo, the outputs of earlier collectives are complete once a barrier is."""
        earlier = self._pending.open_work()

        def conclude() -> list[Tensor]:
            for work in earlier:
                work.is_completed()
            return []

        return self._start("barrier", [], conclude)

    def monitored_barrier(self, timeout: timedelta, wait_all_ranks: bool = False) -> None:
        self.barrier(dist.BarrierOptions()).wait(timeout)

    # The names that these methods had before PyTorch 2.13.
    _allgather_base, allgather_into_tensor_coalesced = all_gather_single, all_gather_single_coalesced
    _reduce_scatter_base, reduce_scatter_tensor_coalesced = reduce_scatter_single, reduce_scatter_single_coalesced
    alltoall_base = all_to_all_single
