"""PyTorch's tensors, types and reductions, in the library's terms."""
from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

# rw_comm_type and rw_comm_op.
TYPES = {torch.int8: 0, torch.uint8: 1, torch.bool: 1, torch.int16: 2, torch.uint16: 3, torch.int32: 4,
         torch.uint32: 5, torch.int64: 6, torch.uint64: 7, torch.float16: 8, torch.bfloat16: 9, torch.float32: 10,
         torch.float64: 11}
REDUCTIONS = {"SUM": 0, "PREMUL_SUM": 0, "PRODUCT": 1, "MIN": 2, "MAX": 3, "AVG": 4}
# A sum of bools could wrap, or be neither 0 nor 1.
BOOL_REDUCTIONS = {"SUM": 3, "PRODUCT": 1, "MIN": 2, "MAX": 3}
# Only these act on the real and imaginary parts separately.
COMPLEX_REDUCTIONS = {name: REDUCTIONS[name] for name in ("SUM", "AVG")}
BITWISE = {"BAND": torch.bitwise_and, "BOR": torch.bitwise_or, "BXOR": torch.bitwise_xor}
BYTE = TYPES[torch.uint8]
# A complex number moves as two real ones.
COMPLEX_PARTS = {torch.complex32: torch.float16, torch.complex64: torch.float32, torch.complex128: torch.float64}


def dense(tensor: Tensor) -> Tensor:
    """The tensor itself if its values lie in order in its memory, or else a copy."""
    if not tensor.is_cpu or tensor.layout != torch.strided:
        raise ValueError(f"railweave takes dense tensors on the CPU, not {tensor.layout} on {tensor.device}")
    if tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg():
        return tensor
    return tensor.detach().resolve_conj().resolve_neg().contiguous()


def flat(tensors: Sequence[Tensor]) -> Tensor:
    """A copy of all their elements."""
    if any(tensor.dtype != tensors[0].dtype for tensor in tensors):
        raise ValueError("railweave expected tensors of one type")
    return torch.cat([dense(tensor).detach().view(-1) for tensor in tensors])


def split_into(outputs: Sequence[Tensor], result: Tensor) -> None:
    """The inverse of `flat`. It may run on another thread than the one that set PyTorch's modes."""
    for output, part in zip(outputs, result.detach().view(-1).split([output.numel() for output in outputs])):
        with torch.inference_mode(output.is_inference()):
            output.detach().copy_(part.view_as(output))


def apart(source: Tensor, result: Tensor, in_place_at: int | None = None) -> Tensor:
    """`source`, or a copy if it overlaps `result` in any way but by starting `in_place_at` bytes after it."""
    offset = source.data_ptr() - result.data_ptr()
    overlaps = -source.nbytes < offset < result.nbytes
    return source.detach().clone() if overlaps and offset != in_place_at else source


def moved_as(tensor: Tensor) -> tuple[int, int]:
    """How many of the library's elements make one of the tensor's, and their type. The library compares the type
    between ranks."""
    if tensor.dtype in TYPES:
        return 1, TYPES[tensor.dtype]
    if tensor.dtype in COMPLEX_PARTS:
        return 2, TYPES[COMPLEX_PARTS[tensor.dtype]]
    return tensor.element_size(), BYTE


def elements(tensor: Tensor) -> tuple[int, int]:
    """The count and type, in the library's elements."""
    parts, element_type = moved_as(tensor)
    return tensor.numel() * parts, element_type


def reduction_name(options: Any) -> str:
    return str(options.reduceOp.op.name) if options else "SUM"


def is_bitwise(tensor: Tensor, options: Any) -> bool:
    return reduction_name(options) in BITWISE and not tensor.is_floating_point() and not tensor.is_complex()


def reduction(tensor: Tensor, options: Any) -> tuple[Tensor, int]:
    """The input to reduce, which is scaled for a pre-multiplied sum, and the operation on its `elements`."""
    name = reduction_name(options)
    known = (COMPLEX_REDUCTIONS if tensor.is_complex() else BOOL_REDUCTIONS if tensor.dtype == torch.bool else
             REDUCTIONS if tensor.dtype in TYPES else {})
    if name not in known or (name == "PREMUL_SUM" and not tensor.is_floating_point()):
        raise ValueError(f"railweave cannot reduce {tensor.dtype} by {name}")
    if name == "PREMUL_SUM":
        # Only recent versions of PyTorch have the property `factor`.
        tensor = tensor.detach().clone().mul_(dist.ReduceOp.__getstate__(options.reduceOp)[1])
    return tensor, known[name]


def expect(tensors: Sequence[Tensor], like: Tensor, count: int) -> None:
    """The library sees only addresses, so a wrong size must stop here."""
    if sum(tensor.numel() for tensor in tensors) != count or any(tensor.dtype != like.dtype for tensor in tensors):
        raise ValueError(f"railweave expected {count} elements of {like.dtype}")
