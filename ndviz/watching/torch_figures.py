"""The figures of a tensor: at once on the CPU, and with no wait on another device."""

from __future__ import annotations

from math import inf, isfinite, nan
from typing import Any

import torch

from ndviz.tracing.torch.guard import is_plain
from ndviz.watching.step import Figures, figures_of

_ORDERED = {
    torch.float64, torch.float32, torch.float16, torch.bfloat16,
    torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool,
}  # fmt: skip


def dense(tensor: Any) -> Any:
    """The tensor that holds its values, or None if they cannot be had."""
    if is_plain(tensor):
        return None if tensor._is_zerotensor() else tensor
    if type(tensor) is torch.Tensor and (tensor.is_sparse or tensor.is_nested):
        return tensor._values() if tensor.is_sparse else tensor.values()
    return None


def is_on_host(tensor: Any) -> bool:
    return bool(tensor.is_cpu)


def measured(tensor: Any) -> Any:
    """Its `Figures`, or on a device a tensor of them, which `fetched` reads later."""
    if not tensor.numel():
        return Figures()
    if not is_on_host(tensor):
        return _on_device(tensor.detach())
    stored = tensor.detach()
    if not stored.is_contiguous():  # Or PyTorch would copy it.
        stored = stored.permute(sorted(range(stored.ndim), key=stored.stride, reverse=True))
    # PyTorch's own threads are awake, so they tell soonest that all is finite.
    if stored.is_contiguous() and stored.dtype in _ORDERED:
        low, high = map(float, torch.aminmax(stored))
        if isfinite(low) and isfinite(high):
            return Figures(low, high)
    return figures_of(tensor)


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
