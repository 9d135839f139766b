"""Where mismatches lie: whether they gather in one row, one channel or at the edge."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.sources.numpy_source import memory_order
from ndviz.sources.source import Array, Block, HostArray, add_pairwise
from ndviz.sources.windows import Index, origin_of, split, whole

_LONGEST_PROFILE = 2**13
_MIN_SIDE = 5
_FEW = 2**15  # Mismatches in a block that are quicker to list than to sum along each axis.
_AT_ONCE = 2**17  # Flags that are summed together, at up to 30 bytes for each.


@dataclass(frozen=True, slots=True)
class Spread:
    """The place of some mismatches. Adding two describes their union."""

    low: Index
    high: Index
    """The corners of the smallest box that holds them all."""
    profiles: dict[int, HostArray]
    """How many are at each position, for every axis that is not very long."""
    depth: int
    """The greatest distance of one from the edge of the `plane_of` the shape."""

    def __add__(self, other: Spread) -> Spread:
        return Spread(
            tuple(map(min, self.low, other.low)),
            tuple(map(max, self.high, other.high)),
            {axis: counts + other.profiles[axis] for axis, counts in self.profiles.items()},
            max(self.depth, other.depth),
        )


@dataclass(frozen=True, slots=True)
class Gathering:
    """`count` mismatches lie from `first` to `last` on one axis, or within `depth` of an edge."""

    count: int
    axes: tuple[int, ...]
    first: int = 0
    last: int = 0
    depth: int | None = None


def plane_of(shape: Index) -> tuple[int, ...]:
    """The last two axes that are long enough to have an inside."""
    return tuple(axis for axis, size in enumerate(shape) if size >= _MIN_SIDE)[-2:]


def spread_of(cells: Cells, where: Array, shape: Index) -> Spread:
    xp, flags = cells.xp, cells.unflatten(where)
    ones = flags.view(np.uint8) if xp is np else xp.astype(flags, xp.int32)
    axes = range(len(shape))
    low, high, profiles = list(cells.origin), list(cells.origin), {}
    for axis in (axis for axis in axes if shape[axis] > 1):
        others = tuple(other for other in axes if other != axis)
        counts, start = xp.sum(ones, axis=others, dtype=xp.int32), cells.origin[axis]
        present = xp.astype(counts > 0, xp.uint8)
        low[axis] += int(xp.argmax(present))
        high[axis] += cells.shape[axis] - 1 - int(xp.argmax(xp.flip(present)))
        if shape[axis] <= _LONGEST_PROFILE:
            profiles[axis] = np.zeros(shape[axis], np.int64)
            profiles[axis][start : start + cells.shape[axis]] = cells.to_host(counts)

    plane, depths = plane_of(shape), None
    for axis in plane:
        places = xp.arange(cells.shape[axis], device=where.device) + cells.origin[axis]
        inward = xp.minimum(places, shape[axis] - 1 - places)
        if max(shape) < 2**16:  # A plane of small integers is several times as quick.
            inward = xp.astype(inward, xp.int16)
        depths = inward if depths is None else xp.minimum(depths[:, None], inward)
    seen = xp.any(flags, axis=tuple(axis for axis in axes if axis not in plane))
    depth = int(xp.max(xp.where(seen, depths, 0))) if plane else 0
    return Spread(tuple(low), tuple(high), profiles, depth)


def spread_at(places: HostArray, shape: Index) -> Spread:
    """Of some mismatches, given by a row of positions for each axis."""
    profiles = {
        axis: np.bincount(places[axis], minlength=size)
        for axis, size in enumerate(shape)
        if 1 < size <= _LONGEST_PROFILE
    }
    inward = [np.minimum(places[axis], shape[axis] - 1 - places[axis]) for axis in plane_of(shape)]
    depth = int(np.min(inward, axis=0).max()) if inward else 0
    low, high = places.min(axis=1).tolist(), places.max(axis=1).tolist()
    return Spread(tuple(low), tuple(high), profiles, depth)


def spread_of_flags(flags: Block, count: int, shape: Index) -> Spread:
    """Of a block of bools on the host, of which `count`, at least one, are true."""
    order = memory_order(flags.values)
    if count <= _FEW:
        stored = flags.values.transpose(order)
        positions, places = np.flatnonzero(stored), np.empty((len(shape), count), np.int64)
        for axis in reversed(order):
            positions, places[axis] = np.divmod(positions, flags.values.shape[axis])
        return spread_at(places + np.array(flags.origin, np.int64)[:, None], shape)

    def spreads() -> Iterator[Spread]:
        for window in split(whole(flags.values.shape), (1,) * len(shape), order, _AT_ONCE):
            if (part := flags.values[window]).any():
                block = Block(part.view(np.uint8), origin_of(window)).moved(flags.origin)
                cells = Cells(block, np.dtype(np.uint8))
                yield spread_of(cells, cells.flat.view(bool), shape)

    return add_pairwise(spreads())


def gatherings(spread: Spread, count: int, shape: Index) -> Iterator[Gathering]:
    """Only those that chance would seldom give: a few mismatches always share something."""

    def unlikely(share: float, hits: int = count) -> bool:
        return bool(share <= 0.65 and share ** (hits - 1) < 0.02)

    has_span = False
    for axis, size in enumerate(shape):
        first, last = spread.low[axis], spread.high[axis]
        span, profile = last - first + 1, spread.profiles.get(axis)
        if 2 * span <= size and unlikely(span / size):
            has_span = True
            yield Gathering(count, (axis,), first, last)
        elif profile is not None and profile.max() >= max(0.8 * count, 8):
            busiest = int(profile.argmax())
            yield Gathering(int(profile[busiest]), (axis,), busiest, busiest)
    plane = plane_of(shape)
    inside = prod(max(0, 1 - 2 * (spread.depth + 1) / shape[axis]) for axis in plane)
    if plane and not has_span and unlikely(1 - inside):
        yield Gathering(count, plane, depth=spread.depth + 1)
