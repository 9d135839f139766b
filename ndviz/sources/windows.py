"""Rectangular parts of an array, and how to cut one into blocks."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

Index = tuple[int, ...]
Window = tuple[slice, ...]
"""One slice per axis, each with a start and a stop inside the array."""


def whole(shape: Sequence[int]) -> Window:
    return tuple(slice(0, size) for size in shape)


def strided(shape: Sequence[int], steps: Sequence[int]) -> Window:
    return tuple(slice(0, size, step) for size, step in zip(shape, steps, strict=True))


def element_window(index: Sequence[int]) -> Window:
    """Return the window that holds one element."""
    return tuple(slice(position, position + 1) for position in index)


def origin_of(window: Window) -> Index:
    return tuple(part.start for part in window)


def shape_of(window: Window) -> Index:
    return tuple(len(range(part.start, part.stop, part.step or 1)) for part in window)


def window_at(origin: Sequence[int], shape: Sequence[int]) -> Window:
    return tuple(slice(start, start + size) for start, size in zip(origin, shape, strict=True))


def overlap(a: Window, b: Window) -> Window | None:
    """Return the part that two windows without steps share, or None if they share nothing."""
    shared = []
    for ours, theirs in zip(a, b, strict=True):
        start = max(ours.start, theirs.start)
        stop = min(ours.stop, theirs.stop)
        if start >= stop:
            return None
        shared.append(slice(start, stop))
    return tuple(shared)


def relative(window: Window, outer: Window) -> Window:
    """Return a window as an index into the values of a larger window that holds it."""
    pairs = zip(window, origin_of(outer), strict=True)
    return tuple(slice(part.start - first, part.stop - first, part.step) for part, first in pairs)


def ravel(index: Index, shape: Index) -> int:
    """Return the position of an index in row-major order."""
    position = 0
    for place, size in zip(index, shape, strict=True):
        position = position * size + place
    return position


def unravel(position: int, shape: Sequence[int]) -> Index:
    """Return the index of a position in row-major order. Unlike NumPy's, it has no size limit."""
    index = []
    for size in reversed(shape):
        position, rest = divmod(position, size)
        index.append(rest)
    return tuple(reversed(index))


def split(window: Window, chunks: Index, axis_order: Sequence[int], limit: int) -> Iterator[Window]:
    """Cut a window into blocks of about `limit` values, without dividing a chunk.

    `axis_order` lists the axes from slowest to fastest in memory. A block starts as one chunk, and
    grows along the fastest axis first, so it is one run of memory where the layout allows.
    """
    extent = shape_of(window)
    if 0 < prod(extent) <= limit and max(chunks, default=1) == 1:
        yield window
        return
    block_shape = list(map(min, chunks, extent))
    cuts: dict[int, list[slice]] = {}
    for axis in reversed(axis_order):
        chunks_per_block = max(1, limit // prod(block_shape))
        block_shape[axis] = min(extent[axis], chunks_per_block * block_shape[axis])
        cuts[axis] = _cut(window[axis], chunks[axis], chunks_per_block)
    places = [axis_order.index(axis) for axis in range(len(window))]
    for parts in product(*(cuts[axis] for axis in axis_order)):
        yield tuple(parts[place] for place in places)


def _cut(part: slice, chunk_size: int, chunks_per_block: int) -> list[slice]:
    """Cut a slice at the edges of chunks. Its own ends need not lie on such an edge."""
    step = chunks_per_block * chunk_size
    first_edge = part.start - part.start % chunk_size
    return [
        slice(max(edge, part.start), min(edge + step, part.stop))
        for edge in range(first_edge, part.stop, step)
    ]


def count_chunks(shape: Sequence[int], chunks: Sequence[int]) -> int:
    """Return how many chunks cover an array, with the partial ones at its edges."""
    return prod(len(range(0, size, max(1, step))) for size, step in zip(shape, chunks, strict=True))


def long_axes(shape: Sequence[int]) -> list[int]:
    """Return the axes that have more than one position."""
    return [axis for axis, size in enumerate(shape) if size > 1]
