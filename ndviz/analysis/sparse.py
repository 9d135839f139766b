"""The statistics of a sparse array, in time that depends on its stored cells alone."""

from collections import Counter
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.fused import statistics_kernel
from ndviz.analysis.moments import Moments
from ndviz.analysis.partial import Extreme, PartialStatistics
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.sparse import Stored
from ndviz.sources.windows import Index, Window, origin_of, shape_of


def sparse_statistics(stored: Stored, window: Window) -> PartialStatistics:
    """Measure the stored cells and the first of the others in row order, then count the rest."""
    cells, shape = stored.within(window), shape_of(window)
    others = prod(shape) - cells.values.size
    if others:
        cells = _with_first_zero(cells, shape)
    total = NumpySource(cells.values).reduce(statistics_kernel(cells.values.dtype))

    def placed(index: Index) -> Index:
        steps = cells.places[:, index[0]].tolist()
        return tuple(start + step for start, step in zip(origin_of(window), steps, strict=True))

    def moved(extreme: Extreme | None) -> Extreme | None:
        return extreme and replace(extreme, index=placed(extreme.index))

    rest = max(0, others - 1)
    return PartialStatistics(
        total.counts + Counter(zeros=rest),
        {name: placed(index) for name, index in total.firsts.items()},
        tuple(part + Moments(rest) for part in total.moments),
        moved(total.low),
        moved(total.high),
    )


def _with_first_zero(cells: Stored, shape: Index) -> Stored:
    """Up to the first gap, the n-th stored cell is the n-th cell of the array."""
    rest = np.arange(cells.values.size + 1)
    dense: Any = np.zeros((len(shape), rest.size), np.int64)
    for axis in reversed(range(len(shape))):
        rest, dense[axis] = np.divmod(rest, shape[axis])
    gap = int(np.argmax(np.append((dense[:, :-1] != cells.places).any(axis=0), True)))
    places = np.insert(cells.places, gap, dense[:, gap], axis=1)
    return Stored(places, np.insert(cells.values, gap, 0))
