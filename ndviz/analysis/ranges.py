"""The few statistics that `explain` and `watch` take of the result of every operation."""

from collections.abc import Iterable
from math import isfinite, isnan
from math import nan as NAN
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.quantities import overall_quantity
from ndviz.analysis.statistics import compute_statistics
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.adapters import as_source
from ndviz.sources.source import HostArray

_MIN_SIZE_FOR_DOT = 4096


class ValueRange(NamedTuple):
    """The min and the max of the finite values, and the counts of the other values.

    The min and the max are NaN if no value is finite.
    """

    min: float = NAN
    max: float = NAN
    nan: int = 0
    posinf: int = 0
    neginf: int = 0

    @property
    def inf(self) -> int:
        return self.posinf + self.neginf

    @property
    def is_finite(self) -> bool:
        return not (self.nan or self.posinf or self.neginf)


def value_range(array: Any) -> ValueRange:
    """Measure an array of any library, or a float. Complex values are measured by magnitude."""
    if isinstance(array, float):
        return _range_of_number(float(array))
    source = as_source(array)
    if source.absent or kind_of(source.dtype) not in NUMBER_KINDS:
        return ValueRange()
    statistics = compute_statistics(overall_quantity(source.dtype).of(source))
    counts = (statistics.nan, statistics.posinf, statistics.neginf)
    if statistics.min is None:
        return ValueRange(NAN, NAN, *counts)
    return ValueRange(float(statistics.min), float(statistics.max), *counts)


def _range_of_number(number: float) -> ValueRange:
    if isfinite(number):
        return ValueRange(number, number)
    return ValueRange(nan=int(isnan(number)), posinf=int(number > 0), neginf=int(number < 0))


class NonFiniteCounts(NamedTuple):
    """How many values are NaN, and how many are infinite with either sign."""

    nan: int = 0
    inf: int = 0


def count_nonfinite(values: Iterable[Any]) -> NonFiniteCounts:
    """Add up the NaNs and infinities in NumPy arrays, numbers and earlier counts.

    Any other object counts as finite.
    """
    counts = [_count_in(value) for value in values]
    return NonFiniteCounts(sum(one.nan for one in counts), sum(one.inf for one in counts))


def _count_in(value: Any) -> NonFiniteCounts:
    if isinstance(value, NonFiniteCounts):
        return value
    if isinstance(value, float | complex | np.generic):
        value = np.asarray(value)
    has_floats = isinstance(value, np.ndarray) and kind_of(value.dtype) in ("float", "complex")
    if not has_floats or _is_surely_finite(value):
        return NonFiniteCounts()
    measured = value_range(value)
    return NonFiniteCounts(measured.nan, measured.inf)


@np.errstate(all="ignore")
def _is_surely_finite(array: HostArray) -> bool:
    """Check quickly for the usual case. False may also mean that the squares overflowed."""
    if array.size > _MIN_SIZE_FOR_DOT and array.dtype.char in "fd" and array.flags.forc:
        # A dot product is the quickest pass over memory, and it allocates no mask.
        flat = array.ravel("K")
        return bool(np.isfinite(np.dot(flat, flat)))
    return bool(np.isfinite(array).all())
