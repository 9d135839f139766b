"""The figures of a tensor: at once on the CPU, and with no wait on another device."""

from __future__ import annotations

from math import inf, isfinite, nan
from typing import Any

import torch

from ndviz.sources.adapters import is_instance
from ndviz.tracing.torch import private
from ndviz.tracing.torch.guard import is_plain
from ndviz.watching.step import Figures, figures_of

_ORDERED = {
    torch.float64, torch.float32, torch.float16, torch.bfloat16,
    torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool,
}  # fmt: skip
_COMPRESSED = (torch.sparse_csr, torch.sparse_csc, torch.sparse_bsr, torch.sparse_bsc)


def dense(tensor: Any) -> Any:
    """The tensor that holds its values, or None if they cannot be had."""
    if is_plain(tensor):
        return None if private.is_implicit_zeros(tensor) else tensor
    if is_instance(tensor, "torch.distributed.tensor.DTensor"):
        return dense(private.local_shard(tensor))
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.is_meta:
        return None
    if tensor.is_sparse:
        return private.stored_values(tensor)
    return tensor.values() if tensor.is_nested or tensor.layout in _COMPRESSED else None


def is_readable(tensor: Any) -> bool:
    """Whether its values can be had, or are known to be finite."""
    is_always_finite = not (tensor.is_floating_point() or tensor.is_complex())
    return is_always_finite or private.is_implicit_zeros(tensor) or dense(tensor) is not None


def is_on_host(tensor: Any) -> bool:
    return bool(tensor.is_cpu)


def measured(tensor: Any) -> Any:
    """Its `Figures`, or on a device a tensor of them, which `fetched` reads later.

    Call it below autograd or under `no_grad`.
    """
    if not tensor.numel():
        return Figures()
    if not is_on_host(tensor):
        return _on_device(tensor.detach())
    stored = tensor
    if not stored.is_contiguous():  # Or PyTorch would copy it.
        stored = stored.permute(sorted(range(stored.ndim), key=stored.stride, reverse=True))
        if not stored.is_contiguous():
            return figures_of(tensor)
    if stored.dtype not in _ORDERED:
        return figures_of(tensor)
    # PyTorch's own threads are awake, so they tell soonest that all is finite.
    lowest, highest = torch.aminmax(stored)
    low, high = float(lowest.item()), float(highest.item())
    if isfinite(low) and isfinite(high):
        return Figures(low, high)
    if isfinite(high):  # Only -inf, as in the masked scores of every attention layer.
        hidden = torch.isneginf(stored)
        low = stored.masked_fill(hidden, high).min().item()
        return Figures(low, high, neginf=int(torch.count_nonzero(hidden)))
    return figures_of(tensor)


def are_finite(figures: Any) -> bool:
    """Figures that are still on a device may be anything."""
    return type(figures) is Figures and figures.is_finite


def _on_device(tensor: Any) -> Any:
    values = tensor.abs() if tensor.is_complex() else tensor
    values = values if values.dtype in _ORDERED and values.is_floating_point() else values.float()
    ends = values.nan_to_num(inf, inf, inf).min(), values.nan_to_num(-inf, -inf, -inf).max()
    counts = (test(values).sum() for test in (torch.isnan, torch.isposinf, torch.isneginf))
    wide = torch.float32 if tensor.is_mps else torch.float64
    return torch.stack([part.to(wide) for part in (*ends, *counts)])


def fetched(pending: list[Any]) -> dict[int, Figures]:
    """By id, with one wait for each device."""
    figures = {}
    for device in {one.device for one in pending}:
        own = [one for one in pending if one.device == device]
        for one, (low, high, *counts) in zip(own, torch.stack(own).tolist(), strict=True):
            ends = (low, high) if isfinite(low) else (nan, nan)
            figures[id(one)] = Figures(*ends, *map(int, counts))
    return figures
