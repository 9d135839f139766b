"""A cast with scales: each value is divided by its scale, rounded to nearest, and clipped."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil, prod
from numbers import Integral
from typing import Any

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.analysis.dtypes.casts import CastCounts, Change, sample_step, tally_of
from ndviz.analysis.dtypes.formats import Fate, FloatFormat, format_of
from ndviz.analysis.dtypes.numerals import distance
from ndviz.analysis.dtypes.rounding import Outcome, spacing
from ndviz.analysis.pooling import Pooling
from ndviz.core.axes import Axis, axis_number
from ndviz.core.kinds import REAL_KINDS, kind_of, working_dtype
from ndviz.sources.source import Block, HostArray, Progress, Source
from ndviz.sources.windows import Index, Window, cell, origin_of, whole

SCALE_BYTES = 4
_WIDEST = 16  # Bits. A wider type needs no scale.


@dataclass(frozen=True, slots=True)
class Grouping:
    """Which values share a scale: those at one position of `axis`, in runs of `group`."""

    shape: Index
    axis: int | None
    group: int | None

    @property
    def counts(self) -> tuple[int, int]:
        """The positions, and the groups at each."""
        others = prod(size for axis, size in enumerate(self.shape) if axis != self.axis)
        positions = 1 if self.axis is None else self.shape[self.axis]
        return positions, ceil(others / self.group) if self.group else 1

    def numbers(self, origin: Index, extent: Index) -> HostArray:
        """The number of each cell's scale, in an array that broadcasts to the block."""
        grids = np.ix_(*(np.arange(at, at + n) for at, n in zip(origin, extent, strict=True)))
        numbers = np.zeros((1,) * len(extent), np.intp)
        if self.group:
            for axis, grid in enumerate(grids):
                numbers = numbers if axis == self.axis else numbers * self.shape[axis] + grid
            numbers //= self.group
        return numbers if self.axis is None else numbers + grids[self.axis] * self.counts[1]


@dataclass(frozen=True, slots=True)
class Quantisation:
    source: Source
    target: np.dtype[Any]
    grouping: Grouping
    scales: HostArray

    def count(
        self,
        pooling: Pooling | None,
        progress: Progress | None = None,
        window: Window | None = None,
    ) -> CastCounts:
        if not self.source.size:
            return CastCounts()
        # The kernel may go to a cluster, and must not take the array along.
        dtype, target, grouping, scales = self.source.dtype, self.target, self.grouping, self.scales
        step = sample_step(self.source.size)

        def kernel(block: Block) -> CastCounts:
            block = block.on_host()
            cells, offered, outcome = _quantised(block, dtype, target, grouping, scales)
            return tally_of(block, cells, outcome, offered, target, pooling, step)

        return self.source.reduce(kernel, window=window, progress=progress)

    @np.errstate(all="ignore")
    def change_at(self, index: Index) -> Change:
        """`after` is the stored value times its scale."""
        block, dtype = self.source.block(cell(index)).on_host(), self.source.dtype
        *_, outcome = _quantised(block, dtype, self.target, self.grouping, self.scales)
        before = block.values[(0,) * len(index)]
        if outcome.fates[0] == Fate.invalid:
            return Change(index, before, None, None)
        after = outcome.stored[0][0]
        return Change(index, before, after, distance(before, after))


def _quantised(
    block: Block, dtype: np.dtype[Any], target: np.dtype[Any], grouping: Grouping, scales: HostArray
) -> tuple[Cells, Cells, Outcome]:
    """The cells, the same over their scales, and what becomes of them."""
    cells, form = Cells(block, dtype), format_of(target)
    own = scales[grouping.numbers(block.origin, cells.shape)]
    own = np.broadcast_to(own, cells.shape).transpose(cells.axis_order).reshape(-1)
    values, offered = cells.wide, Cells(block, dtype)
    offered.flat, offered.kind = values / own, "float"
    if isinstance(form, FloatFormat):
        step = spacing(np, np.abs(offered.flat), form)
        nearest = np.round(offered.flat / step) * step
        lacks = np.where(np.isnan(values), form.nan_pattern is None, not form.has_inf)
    else:
        nearest, lacks = np.round(offered.flat), np.ones(1, bool)
    is_finite = np.isfinite(values)
    nearest = np.where(np.isinf(offered.flat), offered.flat, nearest)
    codes = np.clip(nearest, float(form.min), float(form.max))
    # Scaled back in the array's own precision, as a program would.
    precision = np.promote_types(working_dtype(dtype), np.float32)
    top = np.finfo(precision).max
    stored = np.where(is_finite, np.clip(codes * own, -top, top), cells.flat).astype(precision)
    errors = np.where(is_finite, np.abs(stored - values), 0)
    fates = (errors > 0).astype(np.int8) + ((codes == 0) & (errors > 0))
    fates[(codes != nearest) & is_finite] = Fate.overflowed
    fates[~is_finite & lacks] = Fate.invalid
    return cells, offered, Outcome(fates, errors, (stored,))


def quantisation_of(
    source: Source, target: np.dtype[Any], scale: str | Source, axis: Axis | None, group: Any
) -> Quantisation:
    """Of arguments that passed `check_scaling`. With "absmax" it reads every value."""
    if kind_of(source.dtype) not in REAL_KINDS:
        raise TypeError(f"only real values can be scaled, but the array holds {source.dtype}")
    number = None if axis is None else axis_number(axis, source.names, len(source.shape))
    grouping = Grouping(source.shape, number, group and int(group))
    if group and len(source.shape) == 1:  # The groups of a vector can only lie along it.
        grouping = replace(grouping, axis=None)
    if isinstance(scale, str):
        largest = _largest_sizes(source, grouping) / float(format_of(target).max)
        return Quantisation(source, target, grouping, np.where(largest > 0, largest, 1))
    return Quantisation(source, target, grouping, _given_scales(scale, grouping))


def check_scaling(target: np.dtype[Any], scale: Any, group: Any) -> None:
    form = format_of(target)
    is_usable = kind_of(target) in ("int", "float") and form.min <= 0 < form.max
    if not is_usable or form.bits > _WIDEST:
        raise ValueError(f"a scale goes with a narrow type such as int8 or a float8, not {target}")
    if isinstance(scale, str) and scale != "absmax":
        raise ValueError(f"scale must be 'absmax' or numbers, not {scale[:40]!r}")
    if group is not None and (not isinstance(group, Integral) or isinstance(group, bool)):
        raise TypeError(f"group must be a whole number, not {type(group).__name__}")
    if group is not None and int(group) < 1:
        raise ValueError(f"group must be at least 1, but it is {group}")


def _given_scales(scale: Source, grouping: Grouping) -> HostArray:
    if kind_of(scale.dtype) not in ("int", "float"):
        raise TypeError(f"scale must be 'absmax' or real numbers, not values of {scale.dtype}")
    wanted = prod(grouping.counts)
    if scale.size not in (1, wanted):
        advice = ": give axis= too" if grouping.axis is None and not grouping.group else ""
        raise ValueError(f"scale has {scale.size:,} numbers, but {wanted:,} fit this array{advice}")
    scales = np.ma.filled(scale.read().astype(float), np.nan).reshape(-1)
    if not ((scales > 0) & (scales < np.inf)).all():
        raise ValueError("every scale must be positive and finite")
    return np.broadcast_to(scales, wanted)


@np.errstate(all="ignore")
def _largest_sizes(source: Source, grouping: Grouping) -> HostArray:
    """Of the finite values of each group. One table is filled, since it may be large."""
    largest = np.zeros(prod(grouping.counts))
    for window in source.windows(whole(source.shape)) if source.size else ():
        sizes = np.ma.filled(np.abs(source.read(window).astype(float)), 0)
        sizes = np.where(sizes < np.inf, sizes, 0)
        numbers = grouping.numbers(origin_of(window), sizes.shape)
        shared = tuple(axis for axis, size in enumerate(numbers.shape) if size == 1)
        np.maximum.at(largest, numbers.ravel(), sizes.max(shared, keepdims=True).ravel())
    return largest
