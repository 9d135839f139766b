"""Where the mismatches are, and whether they cluster in one row, one channel or at the edge."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from ndviz.analysis.elements import Elements
from ndviz.sources.numpy_source import memory_order
from ndviz.sources.source import Array, Block, HostArray, add_pairwise
from ndviz.sources.windows import Index, origin_of, split, whole

_MAX_COUNTED_LENGTH = 2**13
_MIN_SIDE = 5
_MAX_LISTED = 2**15  # Up to this many mismatches are quicker to list than to sum along each axis.
_MAX_SUMMED_AT_ONCE = 2**17  # Summing takes up to 30 bytes for each flag.


@dataclass(frozen=True, slots=True)
class Locations:
    """Where some mismatches are. The sum of two describes all their mismatches."""

    low: Index
    high: Index
    """`low` and `high` are the corners of the smallest box that holds them all."""
    counts: dict[int, HostArray]
    """How many are at each index, for every axis that is not very long."""
    edge_distance: int
    """The largest distance of a mismatch from the edge of the `_image_axes`."""

    def __add__(self, other: Locations) -> Locations:
        return Locations(
            tuple(map(min, self.low, other.low)),
            tuple(map(max, self.high, other.high)),
            {axis: counts + other.counts[axis] for axis, counts in self.counts.items()},
            max(self.edge_distance, other.edge_distance),
        )


@dataclass(frozen=True, slots=True)
class Cluster:
    """`count` mismatches, from `first` to `last` on one axis or within `edge_width` of an edge."""

    count: int
    axes: tuple[int, ...]
    first: int = 0
    last: int = 0
    edge_width: int | None = None


def _image_axes(shape: Index) -> tuple[int, ...]:
    """Return the last two axes that are long enough to have an inside."""
    return tuple(axis for axis, size in enumerate(shape) if size >= _MIN_SIDE)[-2:]


def locations_in_block(elements: Elements, is_mismatch: Array, shape: Index) -> Locations:
    """Locate the mismatches of a block on its own device. `shape` is that of the whole array."""
    xp = elements.xp
    flags = elements.unflatten(is_mismatch)
    if xp is np:
        ones = flags.view(np.uint8)
    else:
        ones = xp.astype(flags, xp.int32)
    low = list(elements.origin)
    high = list(elements.origin)
    counts = {}
    for axis, size in enumerate(shape):
        if size < 2:
            continue
        other_axes = tuple(other for other in range(len(shape)) if other != axis)
        in_block = xp.sum(ones, axis=other_axes, dtype=xp.int32)
        is_present = xp.astype(in_block > 0, xp.uint8)
        low[axis] += int(xp.argmax(is_present))
        high[axis] += elements.shape[axis] - 1 - int(xp.argmax(xp.flip(is_present)))
        if size <= _MAX_COUNTED_LENGTH:
            start = elements.origin[axis]
            counts[axis] = np.zeros(size, np.int64)
            counts[axis][start : start + elements.shape[axis]] = elements.to_host(in_block)
    return Locations(tuple(low), tuple(high), counts, _edge_distance(elements, flags, shape))


def _edge_distance(elements: Elements, flags: Array, shape: Index) -> int:
    xp = elements.xp
    axes = _image_axes(shape)
    if not axes:
        return 0
    along_axes = []
    for axis in axes:
        indices = xp.arange(elements.shape[axis], device=flags.device) + elements.origin[axis]
        distances = xp.minimum(indices, shape[axis] - 1 - indices)
        if max(shape) < 2**16:  # A plane of small integers is several times as quick.
            distances = xp.astype(distances, xp.int16)
        along_axes.append(distances)
    distances = along_axes[0]
    if len(axes) == 2:
        distances = xp.minimum(distances[:, None], along_axes[1])
    has_mismatch = xp.any(flags, axis=tuple(axis for axis in range(len(shape)) if axis not in axes))
    return int(xp.max(xp.where(has_mismatch, distances, 0)))


def locations_at(indices: HostArray, shape: Index) -> Locations:
    """Describe the mismatches at these indices, which have a row for each axis."""
    counts = {
        axis: np.bincount(indices[axis], minlength=size)
        for axis, size in enumerate(shape)
        if 1 < size <= _MAX_COUNTED_LENGTH
    }
    edge_distance = 0
    if axes := _image_axes(shape):
        distances = [np.minimum(indices[axis], shape[axis] - 1 - indices[axis]) for axis in axes]
        edge_distance = int(np.min(distances, axis=0).max())
    low = tuple(indices.min(axis=1).tolist())
    high = tuple(indices.max(axis=1).tolist())
    return Locations(low, high, counts, edge_distance)


def locations_from_flags(flags: Block, count: int, shape: Index) -> Locations:
    """Describe a block of bools on the host. `count` of them are true, and that is at least one."""
    order = memory_order(flags.values)
    if count > _MAX_LISTED:
        return add_pairwise(_locations_in_parts(flags, order, shape))
    positions = np.flatnonzero(flags.values.transpose(order))
    indices = np.empty((len(shape), count), np.int64)
    for axis in reversed(order):
        positions, indices[axis] = np.divmod(positions, flags.values.shape[axis])
    return locations_at(indices + np.array(flags.origin, np.int64)[:, None], shape)


def _locations_in_parts(flags: Block, order: Index, shape: Index) -> Iterator[Locations]:
    for window in split(whole(flags.values.shape), (1,) * len(shape), order, _MAX_SUMMED_AT_ONCE):
        part = flags.values[window]
        if part.any():
            block = Block(part.view(np.uint8), origin_of(window)).moved(flags.origin)
            elements = Elements(block, np.dtype(np.uint8))
            yield locations_in_block(elements, elements.flat.view(bool), shape)


def clusters(locations: Locations, count: int, shape: Index) -> Iterator[Cluster]:
    """Yield the clusters that chance would seldom give. A few mismatches always share something."""
    has_span = False
    for axis, size in enumerate(shape):
        first = locations.low[axis]
        last = locations.high[axis]
        span = last - first + 1
        counts = locations.counts.get(axis)
        if 2 * span <= size and _is_unlikely(span / size, count):
            has_span = True
            yield Cluster(count, (axis,), first, last)
        elif counts is not None and counts.max() >= max(0.8 * count, 8):
            busiest = int(counts.argmax())
            yield Cluster(int(counts[busiest]), (axis,), busiest, busiest)
    axes = _image_axes(shape)
    edge_width = locations.edge_distance + 1
    share_inside = prod(max(0, 1 - 2 * edge_width / shape[axis]) for axis in axes)
    if axes and not has_span and _is_unlikely(1 - share_inside, count):
        yield Cluster(count, axes, edge_width=edge_width)


def _is_unlikely(share: float, count: int) -> bool:
    """Return whether `count` random elements would seldom all fall in this share of the array."""
    return bool(share <= 0.65 and share ** (count - 1) < 0.02)
