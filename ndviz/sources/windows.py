"""Rectangular parts of an array, and how to cut one into blocks."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

Index = tuple[int, ...]
Window = tuple[slice, ...]
"""One slice per axis, each with a start and a stop inside the array."""


def whole(shape: Sequence[int]) -> Window:
    return tuple([slice(0, size) for size in shape])


def strided(shape: Sequence[int], steps: Sequence[int]) -> Window:
    return tuple(slice(0, size, step) for size, step in zip(shape, steps, strict=True))


def cell(index: Sequence[int]) -> Window:
    return tuple(slice(position, position + 1) for position in index)


def origin_of(window: Window) -> Index:
    return tuple([part.start for part in window])


def shape_of(window: Window) -> Index:
    return tuple([len(range(part.start, part.stop, part.step or 1)) for part in window])


def window_at(origin: Sequence[int], shape: Sequence[int]) -> Window:
    return tuple(slice(start, start + size) for start, size in zip(origin, shape, strict=True))


def overlap(a: Window, b: Window) -> Window | None:
    """The cells that two windows without steps share, if there are any."""
    both = tuple(
        slice(max(p.start, q.start), min(p.stop, q.stop)) for p, q in zip(a, b, strict=True)
    )
    return None if 0 in shape_of(both) else both


def relative(window: Window, outer: Window) -> Window:
    """A window as an index into the values of one that holds it."""
    pairs = zip(window, origin_of(outer), strict=True)
    return tuple([slice(part.start - zero, part.stop - zero, part.step) for part, zero in pairs])


def ravel(index: Index, shape: Index) -> int:
    """The position in row order of an index."""
    position = 0
    for place, size in zip(index, shape, strict=True):
        position = position * size + place
    return position


def unravel(position: int, shape: Sequence[int]) -> Index:
    """The index of a position in row order. Unlike NumPy's, it takes any size and rank."""
    index = []
    for size in reversed(shape):
        position, rest = divmod(position, size)
        index.append(rest)
    return tuple(reversed(index))


def split(window: Window, grain: Index, axis_order: Sequence[int], limit: int) -> Iterator[Window]:
    """Cut a window into blocks of about `limit` values that never divide a grain.

    `axis_order` lists the axes from slowest to fastest in memory. Blocks are long on the fast axes
    and come in that order, so each is one run of memory where the layout allows.
    """
    extent = shape_of(window)
    if 0 < prod(extent) <= limit and max(grain, default=1) == 1:
        yield window
        return
    steps = [min(size, length) for size, length in zip(grain, extent, strict=True)]
    cuts: dict[int, list[slice]] = {}
    for axis in reversed(axis_order):
        part = window[axis]
        grains = max(1, limit // prod(steps))
        steps[axis] = min(extent[axis], grains * steps[axis])
        step = grains * grain[axis]
        first = part.start - part.start % grain[axis]
        cuts[axis] = [
            slice(max(start, part.start), min(start + step, part.stop))
            for start in range(first, part.stop, step)
        ]
    places = [axis_order.index(axis) for axis in range(len(window))]
    for parts in product(*(cuts[axis] for axis in axis_order)):
        yield tuple(parts[place] for place in places)


def long_axes(shape: Sequence[int]) -> list[int]:
    """The axes that have more than one position."""
    return [axis for axis, size in enumerate(shape) if size > 1]
