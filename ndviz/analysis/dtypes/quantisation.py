"""A cast with scales: each value is divided by its scale, rounded to nearest, and clipped."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil, prod
from numbers import Integral
from typing import Any

import numpy as np

from ndviz.analysis.downsampling import Downsampling
from ndviz.analysis.dtypes.casts import CastCounts, Change, count_fates, sample_step
from ndviz.analysis.dtypes.formats import Fate, FloatFormat, format_of
from ndviz.analysis.dtypes.numerals import distance
from ndviz.analysis.dtypes.rounding import CastOutcome, spacing
from ndviz.analysis.elements import Elements
from ndviz.core.axes import Axis, axis_number
from ndviz.core.kinds import REAL_KINDS, kind_of, working_dtype
from ndviz.sources.source import Block, HostArray, Progress, Source
from ndviz.sources.windows import Index, Window, element_window, origin_of, whole

SCALE_BYTES = 4
_MAX_BITS = 16  # A wider type needs no scale.


@dataclass(frozen=True, slots=True)
class Grouping:
    """Which values share a scale: those at one index of `axis`, in runs of `group` values."""

    shape: Index
    axis: int | None
    group: int | None

    @property
    def counts(self) -> tuple[int, int]:
        """The number of indices along `axis`, and the number of groups at each index."""
        indices = 1
        if self.axis is not None:
            indices = self.shape[self.axis]
        if not self.group:
            return indices, 1
        slice_size = prod(size for axis, size in enumerate(self.shape) if axis != self.axis)
        return indices, ceil(slice_size / self.group)

    def scale_numbers(self, origin: Index, shape: Index) -> HostArray:
        """Return the number of each element's scale, in an array that broadcasts to the block."""
        ranges = [np.arange(start, start + size) for start, size in zip(origin, shape, strict=True)]
        indices = np.ix_(*ranges)
        numbers = np.zeros((1,) * len(shape), np.intp)
        if self.group:
            for axis, along_axis in enumerate(indices):
                if axis != self.axis:
                    numbers = numbers * self.shape[axis] + along_axis
            numbers //= self.group
        if self.axis is None:
            return numbers
        _, groups_per_index = self.counts
        return numbers + indices[self.axis] * groups_per_index


@dataclass(frozen=True, slots=True)
class Quantisation:
    source: Source
    target: np.dtype[Any]
    grouping: Grouping
    scales: HostArray

    def count(
        self,
        pooling: Downsampling | None,
        progress: Progress | None = None,
        window: Window | None = None,
    ) -> CastCounts:
        if not self.source.size:
            return CastCounts()
        # The kernel may go to a cluster, and must not take the array along.
        dtype = self.source.dtype
        target = self.target
        grouping = self.grouping
        scales = self.scales
        step = sample_step(self.source.size)

        def kernel(block: Block) -> CastCounts:
            block = block.on_host()
            elements, scaled, outcome = _quantised(block, dtype, target, grouping, scales)
            return count_fates(block, elements, outcome, scaled, target, pooling, step)

        return self.source.reduce(kernel, window=window, progress=progress)

    @np.errstate(all="ignore")
    def change_at(self, index: Index) -> Change:
        """Return one element's change, where `after` is the stored value times its scale."""
        block = self.source.block(element_window(index)).on_host()
        dtype = self.source.dtype
        *_, outcome = _quantised(block, dtype, self.target, self.grouping, self.scales)
        before = block.values[(0,) * len(index)]
        if outcome.fates[0] == Fate.invalid:
            return Change(index, before, None, None)
        after = outcome.stored[0][0]
        return Change(index, before, after, distance(before, after))


def _quantised(
    block: Block, dtype: np.dtype[Any], target: np.dtype[Any], grouping: Grouping, scales: HostArray
) -> tuple[Elements, Elements, CastOutcome]:
    """Return the elements, the elements divided by their scales, and what becomes of them."""
    elements = Elements(block, dtype)
    form = format_of(target)
    element_scales = scales[grouping.scale_numbers(block.origin, elements.shape)]
    element_scales = (
        np.broadcast_to(element_scales, elements.shape).transpose(elements.axis_order).reshape(-1)
    )
    values = elements.wide
    scaled = Elements(block, dtype)
    scaled.flat = values / element_scales
    scaled.kind = "float"
    if isinstance(form, FloatFormat):
        step = spacing(np, np.abs(scaled.flat), form)
        nearest = np.round(scaled.flat / step) * step
        is_unsupported = np.where(np.isnan(values), form.nan_pattern is None, not form.has_inf)
    else:
        nearest = np.round(scaled.flat)
        is_unsupported = np.ones(1, bool)
    is_finite = np.isfinite(values)
    nearest = np.where(np.isinf(scaled.flat), scaled.flat, nearest)
    clipped = np.clip(nearest, float(form.min), float(form.max))
    # The values are scaled back in the array's own precision, as a program would do it.
    precision = np.promote_types(working_dtype(dtype), np.float32)
    limit = np.finfo(precision).max
    scaled_back = np.clip(clipped * element_scales, -limit, limit)
    stored = np.where(is_finite, scaled_back, elements.flat).astype(precision)
    errors = np.where(is_finite, np.abs(stored - values), 0)
    is_changed = errors > 0
    fates = is_changed.astype(np.int8)  # False is `Fate.exact`, and True is `Fate.rounded`.
    fates[is_changed & (clipped == 0)] = Fate.underflowed
    fates[(clipped != nearest) & is_finite] = Fate.overflowed
    fates[~is_finite & is_unsupported] = Fate.invalid
    return elements, scaled, CastOutcome(fates, errors, (stored,))


def quantisation_of(
    source: Source, target: np.dtype[Any], scale: str | Source, axis: Axis | None, group: Any
) -> Quantisation:
    """Choose the scales, for arguments that passed `check_scaling`. "absmax" reads every value."""
    if kind_of(source.dtype) not in REAL_KINDS:
        raise TypeError(f"Only real values can be scaled, but the array holds {source.dtype}.")
    number = None
    if axis is not None:
        number = axis_number(axis, source.names, len(source.shape))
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
    if not is_usable or form.bits > _MAX_BITS:
        raise ValueError(f"scale= needs a narrow type such as int8 or a float8, not {target}.")
    if isinstance(scale, str) and scale != "absmax":
        raise ValueError(f"scale must be 'absmax' or numbers, not {scale[:40]!r}.")
    if group is not None and (not isinstance(group, Integral) or isinstance(group, bool)):
        raise TypeError(f"group must be a whole number, not {type(group).__name__}.")
    if group is not None and int(group) < 1:
        raise ValueError(f"group must be at least 1, but it is {group}.")


def _given_scales(scale: Source, grouping: Grouping) -> HostArray:
    if kind_of(scale.dtype) not in ("int", "float"):
        raise TypeError(f"scale must be 'absmax' or real numbers, not values of {scale.dtype}.")
    needed = prod(grouping.counts)
    if scale.size not in (1, needed):
        message = f"scale has {scale.size:,} numbers, but this array needs {needed:,}."
        if grouping.axis is None and not grouping.group:
            message += " For one scale at each index of an axis, give axis= too."
        raise ValueError(message)
    scales = np.ma.filled(scale.read().astype(float), np.nan).reshape(-1)
    if not ((scales > 0) & (scales < np.inf)).all():
        raise ValueError("Every scale must be positive and finite.")
    return np.broadcast_to(scales, needed)


@np.errstate(all="ignore")
def _largest_sizes(source: Source, grouping: Grouping) -> HostArray:
    """Return each group's largest finite magnitude.

    The table may be large, so there is only one.
    """
    largest = np.zeros(prod(grouping.counts))
    if not source.size:
        return largest
    for window in source.windows(whole(source.shape)):
        sizes = np.ma.filled(np.abs(source.read(window).astype(float)), 0)
        sizes = np.where(sizes < np.inf, sizes, 0)
        scale_numbers = grouping.scale_numbers(origin_of(window), sizes.shape)
        shared = tuple(axis for axis, size in enumerate(scale_numbers.shape) if size == 1)
        np.maximum.at(largest, scale_numbers.ravel(), sizes.max(shared, keepdims=True).ravel())
    return largest
