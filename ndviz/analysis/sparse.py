"""The statistics of a sparse array, in time that depends on its stored elements alone."""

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
    """Measure the stored elements and the first of the zeros, and then count the other zeros."""
    elements = stored.within(window)
    shape = shape_of(window)
    unstored = prod(shape) - elements.values.size
    if unstored:
        elements = _with_first_zero(elements, shape)
    total = NumpySource(elements.values).reduce(statistics_kernel(elements.values.dtype))

    def in_array(index: Index) -> Index:
        steps = elements.places[:, index[0]].tolist()
        return tuple(start + step for start, step in zip(origin_of(window), steps, strict=True))

    def extreme_in_array(extreme: Extreme | None) -> Extreme | None:
        return extreme and replace(extreme, index=in_array(extreme.index))

    rest = max(0, unstored - 1)
    return PartialStatistics(
        total.counts + Counter(zeros=rest),
        {name: in_array(index) for name, index in total.firsts.items()},
        tuple(part + Moments(rest) for part in total.moments),
        extreme_in_array(total.low),
        extreme_in_array(total.high),
    )


def _with_first_zero(elements: Stored, shape: Index) -> Stored:
    """Add the first unstored element. Before it, the n-th stored element is the array's n-th."""
    rest = np.arange(elements.values.size + 1)
    dense: Any = np.zeros((len(shape), rest.size), np.int64)
    for axis in reversed(range(len(shape))):
        rest, dense[axis] = np.divmod(rest, shape[axis])
    gap = int(np.argmax(np.append((dense[:, :-1] != elements.places).any(axis=0), True)))
    places = np.insert(elements.places, gap, dense[:, gap], axis=1)
    return Stored(places, np.insert(elements.values, gap, 0))
