"""The one definition of a fill value, such as the -1e9 that an attention mask uses for -inf.

A fill value is large, and it lies very far from all the real data. It stands for "nothing here",
so it must not set a colour scale, a tolerance or the height of a chart.
"""

from math import inf
from typing import Any

import numpy as np

from ndviz.core.extra_dtypes import finfo
from ndviz.sources.source import HostArray

MIN_FILL = 999
"""A smaller value is never a fill. The ones of an identity matrix with rounding noise are data."""
FILL_DISTANCE = 100
"""A fill lies at least this many times further from the data than the data is wide."""
_USUAL_FILL = -1e9
_MIN_VALUES = 8
_MIN_DISTINCT_VALUES = 5


def is_fill(value: Any, distance: Any, extent: Any) -> Any:
    """Return whether `value` is a fill, given its distance from the data and the data's extent."""
    return (abs(value) >= MIN_FILL) & (distance / FILL_DISTANCE > extent)


def is_usual_fill(value: float, dtype: np.dtype[Any]) -> bool:
    """Return whether a float is -1e9 or the min of its dtype. Use this if no data is at hand."""
    is_lowest = value < 0.99 * float(finfo(dtype).min)
    return is_lowest or abs(value / _USUAL_FILL - 1) < 1e-3


def smallest_fill(sizes: HostArray) -> float:
    """Return the first fill among sorted absolute values, or infinity if there is none."""
    smaller = sizes[:-1]
    larger = sizes[1:]
    are_fills = is_fill(larger, distance=larger, extent=smaller)
    if not are_fills.any():
        return inf
    return float(larger[are_fills.argmax()])


def repeated_fill(sorted_values: HostArray) -> Any:
    """Return the fill that occurs more than once at one end of sorted values, or None."""
    if sorted_values.size < _MIN_VALUES:
        return None
    if -sorted_values[0] > sorted_values[-1]:
        candidate, neighbour = sorted_values[:2]
    else:
        neighbour, candidate = sorted_values[-2:]
    if not is_near_fill(neighbour, candidate):
        return None
    data = sorted_values[~is_near_fill(sorted_values, candidate)]
    # A few distinct values, such as the labels 0, 1 and 9999, are all data.
    if 1 + np.count_nonzero(data[1:] != data[:-1]) < _MIN_DISTINCT_VALUES:
        return None
    distance = min(abs(candidate - data[0]), abs(candidate - data[-1]))
    if is_fill(candidate, distance, extent=data[-1] - data[0]):
        return candidate
    return None


def is_near_fill(values: Any, fill: Any) -> Any:
    """Return which values are the fill. A mask is often added to the data, so it is not exact."""
    return abs(values - fill) <= 1e-6 * abs(fill)
