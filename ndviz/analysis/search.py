"""The next cell of some kind after a given one, reading no further than it must."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.analysis.partial import earliest
from ndviz.core.kinds import working_dtype
from ndviz.sources.source import BLOCK_VALUES, Array, Block, Progress, Source
from ndviz.sources.windows import Index, Window, cell, whole

Test = Callable[[Cells], list[Array]]
"""Gives masks over a block's flat values. A cell that is true in any of them is a match."""


@dataclass(frozen=True, slots=True)
class _Earliest:
    index: Index | None

    def __add__(self, other: _Earliest) -> _Earliest:
        return _Earliest(earliest(self.index, other.index))


def is_special(*specials: str) -> Test:
    return lambda cells: [
        cells.specials[special] for special in specials if special in cells.specials
    ]


def is_equal_to(value: Any) -> Test:
    number = np.asarray(value).astype(working_dtype(value.dtype)).item()
    return lambda cells: [cells.filled(cells.flat == number, False)]


def next_match(
    source: Source, test: Test, after: Index, progress: Progress | None = None
) -> Index | None:
    """The first match after an index in row order, wrapping round to that index itself."""
    dtype = source.dtype

    def kernel(block: Block) -> _Earliest:
        cells = Cells(block, dtype)
        firsts = (cells.first(where) for where in test(cells) if cells.xp.any(where))
        return _Earliest(min(firsts, default=None))

    for window in _onwards(source, after):
        if (match := source.reduce(kernel, window=window, progress=progress).index) is not None:
            return match
    return None


def _onwards(source: Source, index: Index) -> Iterator[Window]:
    """Windows that hold every cell once, in row order from the one after `index`."""
    shape = source.shape
    axes = range(len(shape))
    runs = [(axis, index[axis] + 1, shape[axis]) for axis in reversed(axes)]
    runs += [(axis, 0, index[axis]) for axis in axes]
    for axis, start, stop in runs:
        grain = source.chunks[axis] if source.chunks else 1
        step = max(1, BLOCK_VALUES // prod(shape[axis + 1 :]))
        while start < stop:  # Steps double: a near match is quick, and a far one takes few scans.
            end = min(stop, -(-(start + step) // grain) * grain)
            yield (*cell(index[:axis]), slice(start, end), *whole(shape[axis + 1 :]))
            start, step = end, 2 * step
    yield cell(index)
