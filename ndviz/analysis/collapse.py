"""An axis folded to one position by max, min, mean or sum."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ndviz.analysis.specials import mask_of
from ndviz.core.kinds import kind_of, working_dtype
from ndviz.sources.source import Array, Block, HostArray, Progress, Source, host_block
from ndviz.sources.windows import Index, Window, relative, shape_of, window_at

_MERGES: dict[str, np.ufunc] = {"max": np.maximum, "min": np.minimum, "mean": np.add, "sum": np.add}
FOLDS = tuple(_MERGES)


def folds_of(dtype: np.dtype[Any]) -> tuple[str, ...]:
    """Those that have a meaning for real values of this type."""
    return FOLDS[:2] if kind_of(dtype) == "time" else FOLDS


_Folded = tuple[HostArray, HostArray]
"""Each lane's result so far, and how many values went into it."""


def _merged(fold: str, first: _Folded, second: _Folded) -> _Folded:
    (mine, seen), (theirs, more) = first, second
    both = np.where(more, _MERGES[fold](mine, theirs), mine)
    return np.where(seen, both, theirs), seen + more


@dataclass(frozen=True, slots=True)
class _Lanes:
    """Folded blocks, by their origin and shape. Uneven chunks can make two of them overlap."""

    fold: str
    parts: dict[tuple[Index, Index], _Folded]

    def __add__(self, other: _Lanes) -> _Lanes:
        shared = self.parts.keys() & other.parts.keys()
        both = {key: _merged(self.fold, self.parts[key], other.parts[key]) for key in shared}
        return _Lanes(self.fold, self.parts | other.parts | both)


@dataclass(frozen=True, slots=True)
class _Folding:
    """The kernel."""

    axis: int
    fold: str
    dtype: np.dtype[Any]
    divisor: int
    """A mean is added up in shares, which cannot overflow."""

    def __call__(self, block: Block) -> _Lanes:
        corner = (*block.origin[: self.axis], 0, *block.origin[self.axis + 1 :])
        lanes = self._on_device(block) or self._on_host(block.to_host(block.values))
        return _Lanes(self.fold, {(corner, lanes[0].shape): lanes})

    def _on_device(self, block: Block) -> _Folded | None:
        """None on the host, and where the device lacks the type."""
        if (xp := block.xp) is np:
            return None
        # Few libraries add in uint64, and int64 wraps to the same bits.
        name = "int64" if self.fold == "sum" and self.dtype.kind == "u" else self.dtype.name
        name = "uint8" if name == "bool" else name
        types = xp.__array_namespace_info__().dtypes(device=block.values.device, kind="numeric")
        if name not in types:
            return None
        values = self._shares(xp.astype(block.values, types[name]))
        fold = {"max": xp.max, "min": xp.min}.get(self.fold, xp.sum)
        folded = fold(values, axis=self.axis, keepdims=True)
        if self.dtype.kind == "f":  # JAX's max and min can pass over a NaN.
            has_nan = xp.any(xp.isnan(values), axis=self.axis, keepdims=True)
            folded = xp.where(has_nan, xp.nan, folded)
        return block.to_host(folded).astype(self.dtype), np.asarray(values.shape[self.axis])

    def _on_host(self, read: HostArray) -> _Folded:
        values, mask = self._shares(np.asarray(read, self.dtype)), mask_of(read)
        count = np.asarray(values.shape[self.axis])
        if mask is not None:
            values = np.where(mask, self._neutral(values, mask), values)
            count = (~mask).sum(self.axis, keepdims=True)
        return _MERGES[self.fold].reduce(values, self.axis, keepdims=True), count

    def _shares(self, values: Array) -> Array:
        return values / self.divisor if self.divisor > 1 else values

    def _neutral(self, values: Any, mask: Any) -> Any:
        """What stands in for a masked cell without changing its lane's result."""
        if self.fold in ("mean", "sum"):
            return np.zeros((), self.dtype)
        return np.take_along_axis(values, mask.argmin(self.axis, keepdims=True), self.axis)


class Collapsed(Source):
    """NumPy's meaning with `keepdims`: a NaN spreads, and a masked cell is left out.

    Floats are added in float64 or wider. Only the lanes under a window are read, where they live.
    """

    def __init__(
        self, parent: Source, axis: int, fold: str, progress: Progress | None = None
    ) -> None:
        self._parent, self._progress = parent, progress
        self.shape = (*parent.shape[:axis], 1, *parent.shape[axis + 1 :])
        self.dtype = _result_type(parent.dtype, fold)
        divisor = 2 ** (parent.shape[axis] - 1).bit_length() if fold == "mean" else 1
        self._kernel = _Folding(axis, fold, self.dtype, divisor)

    @np.errstate(all="ignore")
    def block(self, window: Window) -> Block:
        axis = self._kernel.axis
        spans = [slice(part.start, part.stop) for part in window]
        shape = shape_of(tuple(spans))
        spans[axis] = slice(0, self._parent.shape[axis])
        lanes = self._parent.reduce(self._kernel, window=tuple(spans), progress=self._progress)
        total, count = np.zeros(shape, self.dtype), np.zeros(shape, np.int64)
        for key, part in lanes.parts.items():
            place = relative(window_at(*key), window)
            total[place], count[place] = _merged(lanes.fold, (total[place], count[place]), part)
        if lanes.fold == "mean":
            total = total / np.maximum(count, 1) * self._kernel.divisor
        result = total if count.all() else np.ma.MaskedArray(total, count == 0)
        return host_block(result[tuple(slice(None, None, part.step) for part in window)], window)


def _result_type(dtype: np.dtype[Any], fold: str) -> np.dtype[Any]:
    kind = kind_of(dtype)
    if fold in ("max", "min"):
        return dtype.newbyteorder("=") if kind in ("bool", "time") else working_dtype(dtype)
    if fold == "sum" and kind in ("bool", "int"):
        return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
    return np.promote_types(working_dtype(dtype), np.float64)
