"""An array with one axis reduced to length 1 by max, min, mean or sum."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.specials import mask_of
from ndviz.core.kinds import kind_of, working_dtype
from ndviz.sources.source import Array, Block, HostArray, Progress, Source, host_block
from ndviz.sources.windows import Index, Window, relative, shape_of, window_at

_UFUNCS: dict[str, np.ufunc] = {"max": np.maximum, "min": np.minimum, "mean": np.add, "sum": np.add}
FOLDS = tuple(_UFUNCS)


def folds_of(dtype: np.dtype[Any]) -> tuple[str, ...]:
    """Return the reductions that have a meaning for real values of this type."""
    if kind_of(dtype) == "time":
        return ("max", "min")
    return FOLDS


class _Reduced(NamedTuple):
    values: HostArray
    counts: HostArray
    """How many unmasked elements went into each value. If none did, the value means nothing."""


def _merge(reduction: str, first: _Reduced, second: _Reduced) -> _Reduced:
    both = _UFUNCS[reduction](first.values, second.values)
    values = np.where(first.counts, np.where(second.counts, both, first.values), second.values)
    return _Reduced(values, first.counts + second.counts)


@dataclass(frozen=True, slots=True)
class _ReducedBlocks:
    """Reduced blocks, by their origin and shape. Uneven chunks can make two of them overlap."""

    reduction: str
    parts: dict[tuple[Index, Index], _Reduced]

    def __add__(self, other: _ReducedBlocks) -> _ReducedBlocks:
        parts = self.parts | other.parts
        for key in self.parts.keys() & other.parts.keys():
            parts[key] = _merge(self.reduction, self.parts[key], other.parts[key])
        return _ReducedBlocks(self.reduction, parts)


@dataclass(frozen=True, slots=True)
class _ReductionKernel:
    axis: int
    reduction: str
    dtype: np.dtype[Any]
    divisor: int
    """For a mean, the values are divided by this before they are added, so no sum overflows."""

    def __call__(self, block: Block) -> _ReducedBlocks:
        origin = (*block.origin[: self.axis], 0, *block.origin[self.axis + 1 :])
        reduced = self._on_device(block) or self._on_host(block.to_host(block.values))
        return _ReducedBlocks(self.reduction, {(origin, reduced.values.shape): reduced})

    def _on_device(self, block: Block) -> _Reduced | None:
        """Return None if the block is on the host, or if its device lacks the type."""
        xp = block.xp
        if xp is np:
            return None
        name = self.dtype.name
        if self.reduction == "sum" and self.dtype.kind == "u":
            name = "int64"  # Few libraries add in uint64, and int64 wraps to the same bits.
        elif name == "bool":
            name = "uint8"
        types = xp.__array_namespace_info__().dtypes(device=block.values.device, kind="numeric")
        if name not in types:
            return None
        values = self._divided(xp.astype(block.values, types[name]))
        function = {"max": xp.max, "min": xp.min}.get(self.reduction, xp.sum)
        reduced = function(values, axis=self.axis, keepdims=True)
        if self.dtype.kind == "f":  # JAX's max and min can skip a NaN.
            has_nan = xp.any(xp.isnan(values), axis=self.axis, keepdims=True)
            reduced = xp.where(has_nan, xp.nan, reduced)
        count = np.asarray(values.shape[self.axis])
        return _Reduced(block.to_host(reduced).astype(self.dtype), count)

    def _on_host(self, original: HostArray) -> _Reduced:
        values = self._divided(np.asarray(original, self.dtype))
        counts = np.asarray(values.shape[self.axis])
        mask = mask_of(original)
        if mask is not None:
            values = np.where(mask, self._neutral(values, mask), values)
            counts = (~mask).sum(self.axis, keepdims=True)
        return _Reduced(_UFUNCS[self.reduction].reduce(values, self.axis, keepdims=True), counts)

    def _divided(self, values: Array) -> Array:
        if self.divisor == 1:
            return values
        return values / self.divisor

    def _neutral(self, values: Any, mask: Any) -> Any:
        """Return what can replace a masked element without changing the result."""
        if self.reduction in ("mean", "sum"):
            return np.zeros((), self.dtype)
        return np.take_along_axis(values, mask.argmin(self.axis, keepdims=True), self.axis)


class Collapsed(Source):
    """A reduction as NumPy does it with `keepdims`: a NaN spreads, and masked values are left out.

    Floats are added in float64 or wider. Only what a window needs is read, on its own device.
    """

    def __init__(
        self, parent: Source, axis: int, fold: str, progress: Progress | None = None
    ) -> None:
        self._parent = parent
        self._progress = progress
        self.shape = (*parent.shape[:axis], 1, *parent.shape[axis + 1 :])
        self.dtype = _result_type(parent.dtype, fold)
        divisor = 1
        if fold == "mean":
            divisor = 2 ** (parent.shape[axis] - 1).bit_length()  # A power of two divides exactly.
        self._kernel = _ReductionKernel(axis, fold, self.dtype, divisor)

    @np.errstate(all="ignore")
    def block(self, window: Window) -> Block:
        kernel = self._kernel
        spans = [slice(part.start, part.stop) for part in window]
        shape = shape_of(tuple(spans))
        spans[kernel.axis] = slice(0, self._parent.shape[kernel.axis])
        blocks = self._parent.reduce(kernel, window=tuple(spans), progress=self._progress)

        values = np.zeros(shape, self.dtype)
        counts = np.zeros(shape, np.int64)
        for key, part in blocks.parts.items():
            at = relative(window_at(*key), window)
            values[at], counts[at] = _merge(
                kernel.reduction, _Reduced(values[at], counts[at]), part
            )
        if kernel.reduction == "mean":
            values = values / np.maximum(counts, 1) * kernel.divisor
        if not counts.all():
            values = np.ma.MaskedArray(values, counts == 0)
        return host_block(values[tuple(slice(None, None, part.step) for part in window)], window)


def _result_type(dtype: np.dtype[Any], reduction: str) -> np.dtype[Any]:
    kind = kind_of(dtype)
    if reduction in ("max", "min"):
        if kind in ("bool", "time"):
            return dtype.newbyteorder("=")
        return working_dtype(dtype)
    if reduction == "sum" and kind in ("bool", "int"):
        return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
    return np.promote_types(working_dtype(dtype), np.float64)
