"""Which input axes each axis of a step is made of, so that names and colours can follow them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ndviz.tracing.layout import Shape


@dataclass(frozen=True, slots=True)
class Part:
    """An input axis, or one factor of an input axis that was split."""

    origin: int
    name: str | None
    size: int
    pitch: int = 1
    """Positions of the input axis per position of this part: 1 for the innermost factor."""
    whole: bool = True


AxisNames = Sequence[str | None] | None
Axis = tuple[Part, ...]
"""Outermost part first. An axis that is new, or has lost its identity, has none."""
Axes = tuple[Axis, ...]


def name_of(axis: Axis) -> str | None:
    return axis[0].name if len(axis) == 1 and axis[0].whole else None


def resized(axes: Sequence[Axis], shape: Shape) -> Axes:
    """The same axes after a slice, pad or join has changed their sizes."""
    return tuple(
        (replace(axis[0], size=size),) if len(axis) == 1 and axis[0].size != size else axis
        for axis, size in zip(axes, shape, strict=True)
    )


def reshaped(axes: Axes, old: Shape, new: Shape, order: str = "C") -> Axes:
    """Follow axes through a reshape: it keeps, merges or splits them, or else mixes them up."""
    if order == "F":
        return reshaped(axes[::-1], old[::-1], new[::-1])[::-1]
    if old == new:
        return axes
    if 0 in old:
        return ((),) * len(new)
    # Every axis and part covers a range of flat strides, from `low` up to `high`.
    ranges: list[tuple[int, int, Part | None]] = []
    units: dict[int, list[Axis]] = {}
    for position, (axis, size) in enumerate(zip(axes, old, strict=True)):
        high = prod(old[position:])
        if size == 1:
            units.setdefault(high, []).append(axis)
        elif prod(part.size for part in axis) != size:
            ranges.append((high // size, high, None))
        else:
            for part in axis:
                ranges.append((high // part.size, high, part))
                high //= part.size
    result: list[Axis] = []
    for position, size in enumerate(new):
        high = prod(new[position:])
        if size > 1:
            result.append(_cut(ranges, high // size, high))
        else:
            # With more or fewer axes of size 1 here than before, which is which is a guess.
            peers = [i for i, n in enumerate(new) if n == 1 and prod(new[i:]) == high]
            before = units.get(high, [])
            result.append(before[peers.index(position)] if len(before) == len(peers) else ())
    return tuple(result)


def regrouped(old: Shape, new: Shape, order: str = "C") -> list[tuple[list[int], list[int]]]:
    """The smallest runs of old axes and of new ones that hold the same cells, outermost first.

    Axes of size 1 are left out.
    """
    way = -1 if order == "F" else 1
    olds, news = ([i for i, n in enumerate(shape) if n != 1][::way] for shape in (old, new))
    groups = []
    while olds and news:
        before, after = [olds.pop(0)], [news.pop(0)]
        while surplus := prod(old[i] for i in before) - prod(new[i] for i in after):
            run, rest = (after, news) if surplus > 0 else (before, olds)
            run.append(rest.pop(0))
        groups.append((before, after))
    return groups


def _cut(ranges: list[tuple[int, int, Part | None]], low: int, high: int) -> Axis:
    pieces: list[Part] = []
    for start, stop, part in ranges:
        first, last = max(start, low), min(stop, high)
        if first >= last:
            continue
        if part is None or first % start or last % first or stop % last or first % low:
            return ()
        whole = part.whole and (first, last) == (start, stop)
        pitch = part.pitch * (first // start)
        pieces.append(replace(part, size=last // first, pitch=pitch, whole=whole))
    return tuple(pieces)


def indexed(axes: Axes, key: tuple[Any, ...], shape: Shape) -> Axes:
    """Follow axes through `x[key]`. Only a lone 1-D index array keeps its axis's identity."""
    items = [item if _is_plain(item) else np.asarray(item) for item in key]
    if not any(item is Ellipsis for item in items):
        items.append(Ellipsis)
    spare = len(axes) - sum(_axes_taken(item) for item in items)
    kept: list[Axis] = []
    picked: list[tuple[int, int, Axis]] = []
    cursor = 0
    for position, item in enumerate(items):
        taken = spare if item is Ellipsis else _axes_taken(item)
        if item is None:
            kept.append(())
        elif _is_plain(item):
            kept.extend(axes[cursor : cursor + taken])
        else:
            picked.append((position, len(kept), axes[cursor] if item.ndim == taken == 1 else ()))
        cursor += taken
    if added := len(shape) - len(kept):
        adjacent = picked[-1][0] - picked[0][0] == len(picked) - 1
        at = picked[0][1] if adjacent else 0
        arrays = [axis for position, _, axis in picked if items[position].ndim]
        kept[at:at] = arrays if len(arrays) == added == 1 else [()] * added
    return resized(kept, shape)


def _is_plain(item: Any) -> bool:
    return item is None or item is Ellipsis or isinstance(item, slice)


def _axes_taken(item: Any) -> int:
    if _is_plain(item):
        return int(isinstance(item, slice))
    return int(item.ndim) if item.dtype == bool else 1


def agreed(candidates: Sequence[Axis]) -> Axis:
    """One axis for several that were lined up: the first, without its name if they disagree."""
    known = [axis for axis in candidates if axis]
    named = [axis for axis in known if name_of(axis)]
    if len({name_of(axis) for axis in named}) > 1:
        return (replace(named[0][0], name=None),)
    return next(iter(named + known), ())
