"""A mean and a standard deviation that neither overflow nor lose their digits.

Each block is summed in floats, and the sums become exact fractions. Fractions add up without any
error, so the result does not depend on the order of the blocks or on the number of threads. If a
block's plain sums would overflow or cancel, it is first centred and scaled.
"""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from math import lcm, ldexp, sqrt
from operator import itemgetter
from typing import Any

import numpy as np

from ndviz.analysis.elements import Elements
from ndviz.sources.source import Array

# Short dot products stay accurate in float32, and BLAS starts no threads for them.
_ROW_LENGTH = 4096
# Between these sizes, float64 holds any sum of squares.
MIN_SAFE_SIZE = 1e-100
MAX_SAFE_SIZE = 1e100
# The wide copy is this small so that it is still in the cache when it is read a second time.
_WIDENED_AT_ONCE = 12 * _ROW_LENGTH


def fraction(value: Any) -> Fraction:
    """Return the exact value of a finite Python or NumPy number."""
    if isinstance(value, int | np.integer):
        return Fraction(int(value))
    return Fraction(*value.as_integer_ratio())


def nearest_float(value: Fraction, *, root: bool = False) -> Any:
    """Return a fraction or its square root as a float, or as a long double if it needs one."""
    numerator, denominator = value.as_integer_ratio()
    # The value is split into a number near 1 and a power of 4, whose square root is exact.
    power = (numerator.bit_length() - denominator.bit_length()) // 2
    mantissa = (numerator << max(0, -2 * power)) / (denominator << max(0, 2 * power))
    exponent = 2 * power
    if root:
        mantissa = sqrt(mantissa)
        exponent = power
    if abs(exponent) < 1000:
        return ldexp(mantissa, exponent)
    with np.errstate(all="ignore"):
        result = np.ldexp(np.longdouble(mantissa), exponent)
        fits_float = result == 0 or 0 < abs(float(result)) < np.inf
        if fits_float:
            return float(result)
        return result


@dataclass(frozen=True, slots=True)
class Moments:
    """A count, a sum and a sum of squares. They are fractions, so that adding loses nothing."""

    count: int = 0
    total: Fraction = Fraction(0)
    squares: Fraction = Fraction(0)

    @staticmethod
    def about(count: int, origin: float | Fraction, total: float, deviation: float) -> Moments:
        """Convert the sum of `x - origin`, and the sum of squared deviations from the mean."""
        # This runs for every block. It uses integers over one common denominator, because each
        # operation on fractions would search for a common divisor.
        ratios = [part.as_integer_ratio() for part in (origin, total, total / count, deviation)]
        denominator = lcm(*map(itemgetter(1), ratios))
        start, distances, mean_distance, deviations = [
            top * (denominator // bottom) for top, bottom in ratios
        ]
        exact_sum = count * start + distances
        # The mean is rounded, which keeps `count` out of the denominator. Only the square of that
        # rounding error enters the result.
        mean = start + mean_distance
        squares = deviations * denominator + mean * (2 * exact_sum - count * mean)
        return Moments(count, Fraction(exact_sum, denominator), Fraction(squares, denominator**2))

    @staticmethod
    def from_mean_and_std(count: int, mean: Fraction, std: Fraction) -> Moments:
        return Moments(count, count * mean, count * (std**2 + mean**2))

    def __add__(self, other: Moments) -> Moments:
        return Moments(
            self.count + other.count, self.total + other.total, self.squares + other.squares
        )

    @property
    def mean(self) -> Fraction:
        return self.total / self.count

    @property
    def variance(self) -> Fraction:
        return max(Fraction(0), self.squares / self.count - self.mean**2)


def moments_of(elements: Elements, values: Array, low: Any, high: Any) -> Moments:
    """Return the moments of `values`, which run from `low` to `high` and have 0 for a special."""
    count = elements.size
    if elements.valid is not None:
        count = elements.count(elements.valid)
    if low == high:
        return Moments(count, count * fraction(low), count * fraction(low) ** 2)
    is_integer = isinstance(low, np.integer)
    max_safe_size = 2**53 if is_integer else MAX_SAFE_SIZE
    has_float64 = elements.widen(values[:1]).dtype != elements.xp.float32
    if has_float64 and MIN_SAFE_SIZE < max(-float(low), float(high)) < max_safe_size:
        total, squares = _sums(elements, values)
        # If the mean were much larger than the std, the variance would lose its digits.
        if total * total < 0.99 * count * squares:
            return Moments(count, fraction(total), fraction(squares))

    limits: Any
    if is_integer:
        middle = (int(low) + int(high) + 1) // 2
        limits = np.iinfo(low.dtype)
    else:
        middle = low / 2 + high / 2
        limits = np.finfo(low.dtype)
    moments = _moments_about(elements, values, count, low, high, middle)
    if has_float64 or fraction(high) - fraction(low) > fraction(limits.max):
        return moments
    # An outlier puts the middle far from most values, and float32 has no digits to spare.
    if is_integer:
        mean = round(moments.mean)
    else:
        mean = low.dtype.type(float(moments.mean))
    return _moments_about(elements, values, count, low, high, min(max(mean, low), high))


def _moments_about(
    elements: Elements, values: Array, count: int, low: Any, high: Any, centre: Any
) -> Moments:
    """Sum the scaled distances from `centre`, and then undo the shift and the scale exactly."""
    xp = elements.xp
    unit: Any = 1
    if isinstance(low, np.integer):
        centre = int(centre)
        # JAX would treat a plain Python integer as an int32, which may be too narrow.
        typed_centre = xp.asarray(centre, dtype=values.dtype, device=values.device)
        distances = elements.widen(values - typed_centre)
        if isinstance(low, np.unsignedinteger):
            below = -elements.widen(typed_centre - values)
            distances = xp.where(values < typed_centre, below, distances)
    else:
        unit = max(high - centre, centre - low).item()
        # A device may divide by multiplying with 1 / unit, which is subnormal for the largest
        # floats. A unit that is 8 times smaller keeps it normal, and costs no accuracy.
        if unit > 8:
            unit /= 8
        centre = centre.item()
        distances = (elements.widen(values) - centre) / unit
    scaled_total, scaled_squares = _sums(elements, elements.filled(distances, 0))
    shift = fraction(centre)
    total = fraction(scaled_total) * fraction(unit)
    squares = fraction(scaled_squares) * fraction(unit) ** 2
    return Moments(count, count * shift + total, count * shift**2 + 2 * shift * total + squares)


def _sums(elements: Elements, values: Array) -> tuple[Any, Any]:
    """Return the sum of the values and of their squares. Short rows are summed on the device."""
    xp = elements.xp
    size = elements.size
    in_full_rows = size - size % _ROW_LENGTH
    if xp is np:
        step = _WIDENED_AT_ONCE
    else:
        step = max(_ROW_LENGTH, in_full_rows)
    spans = [
        (start, min(start + step, in_full_rows), _ROW_LENGTH)
        for start in range(0, in_full_rows, step)
    ]
    if in_full_rows < size:
        spans.append((in_full_rows, size, size - in_full_rows))
    ones = np.ones(min(_ROW_LENGTH, size))
    totals = []
    squares = []
    for start, stop, length in spans:
        rows = elements.widen(xp.reshape(values[start:stop], (-1, length)))
        if xp is np:
            totals.append(np.vecdot(rows, ones[:length]))
            squares.append(np.vecdot(rows, rows))
        else:  # A GPU may round the factors of a dot product to ten bits.
            totals.append(xp.sum(rows, axis=1))
            squares.append(xp.sum(rows * rows, axis=1))
    total = elements.to_host(xp.concat(totals)).sum(dtype=np.longdouble)
    return total, elements.to_host(xp.concat(squares)).sum(dtype=np.longdouble)
