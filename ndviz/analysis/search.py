"""Finds the next element of some kind after a given one, and reads no further than it must."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.elements import Elements
from ndviz.analysis.partial import earliest
from ndviz.core.kinds import working_dtype
from ndviz.sources.source import BLOCK_VALUES, Array, Block, Progress, Source
from ndviz.sources.windows import Index, Window, element_window, whole

Test = Callable[[Elements], list[Array]]
"""A test gives masks over a block's flat values. An element matches if any of them is true."""


@dataclass(frozen=True, slots=True)
class _Earliest:
    index: Index | None

    def __add__(self, other: _Earliest) -> _Earliest:
        return _Earliest(earliest(self.index, other.index))


def is_special(*specials: str) -> Test:
    return lambda elements: [
        elements.specials[special] for special in specials if special in elements.specials
    ]


def is_equal_to(value: Any) -> Test:
    number = np.asarray(value).astype(working_dtype(value.dtype)).item()
    return lambda elements: [elements.filled(elements.flat == number, False)]


def next_match(
    source: Source, test: Test, after: Index, progress: Progress | None = None
) -> Index | None:
    """Return the first match after an index in row order. The search wraps around to that index."""
    dtype = source.dtype

    def kernel(block: Block) -> _Earliest:
        elements = Elements(block, dtype)
        firsts = (elements.first(where) for where in test(elements) if elements.xp.any(where))
        return _Earliest(min(firsts, default=None))

    for window in _windows_after(source, after):
        match = source.reduce(kernel, window=window, progress=progress).index
        if match is not None:
            return match
    return None


def _windows_after(source: Source, index: Index) -> Iterator[Window]:
    """Yield windows that hold every element once, in row order from the one after `index`."""
    shape = source.shape
    axes = range(len(shape))
    runs = [(axis, index[axis] + 1, shape[axis]) for axis in reversed(axes)]
    runs += [(axis, 0, index[axis]) for axis in axes]
    for axis, start, stop in runs:
        chunk = source.chunks[axis] if source.chunks else 1
        step = max(1, BLOCK_VALUES // prod(shape[axis + 1 :]))
        # The step doubles, so a near match is found quickly, and a far one takes few scans.
        while start < stop:
            end = min(stop, -(-(start + step) // chunk) * chunk)
            yield (*element_window(index[:axis]), slice(start, end), *whole(shape[axis + 1 :]))
            start = end
            step = 2 * step
    yield element_window(index)
