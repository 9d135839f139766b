"""Mean and standard deviation that neither overflow nor cancel."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from math import lcm, ldexp, sqrt
from operator import itemgetter
from typing import Any

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.sources.source import Array

ROW = 4096  # Short dot products stay accurate in float32, and BLAS starts no threads for them.
SAFE_SIZES = (1e-100, 1e100)  # Between these, float64 holds any sum of squares.
_WIDENED_AT_ONCE = 12 * ROW  # The wide copy is read twice before it leaves the nearest caches.


def fraction(value: Any) -> Fraction:
    """The exact value of a finite Python or NumPy number."""
    if isinstance(value, int | np.integer):
        return Fraction(int(value))
    return Fraction(*value.as_integer_ratio())


def nearest_float(value: Fraction, *, root: bool = False) -> Any:
    """A fraction, or its square root, as a float; as a long double if only that can hold it."""
    top, bottom = value.as_integer_ratio()
    halvings = (top.bit_length() - bottom.bit_length()) // 2
    near_one = (top << max(0, -2 * halvings)) / (bottom << max(0, 2 * halvings))
    mantissa, exponent = (sqrt(near_one), halvings) if root else (near_one, 2 * halvings)
    if abs(exponent) < 1000:
        return ldexp(mantissa, exponent)
    with np.errstate(all="ignore"):
        result = np.ldexp(np.longdouble(mantissa), exponent)
        return float(result) if 0 < abs(float(result)) < np.inf or result == 0 else result


@dataclass(frozen=True, slots=True)
class Moments:
    """Count, sum and sum of squares, as fractions so that adding two loses nothing."""

    count: int = 0
    total: Fraction = Fraction(0)
    squares: Fraction = Fraction(0)

    @staticmethod
    def about(count: int, origin: float | Fraction, total: float, deviation: float) -> Moments:
        """From the sum of the distances from `origin`, and the squared deviation from the mean."""
        # In whole numbers of one unit, since each step on fractions would look for a divisor.
        ratios = [part.as_integer_ratio() for part in (origin, total, total / count, deviation)]
        unit = lcm(*map(itemgetter(1), ratios))
        start, distance, shift, spread = [top * (unit // bottom) for top, bottom in ratios]
        # The mean's rounding is squared away here, and keeps `count` out of the denominators.
        whole, mean = count * start + distance, start + shift
        squares = spread * unit + mean * (2 * whole - count * mean)
        return Moments(count, Fraction(whole, unit), Fraction(squares, unit * unit))

    @staticmethod
    def from_mean_and_std(count: int, mean: Fraction, std: Fraction) -> Moments:
        return Moments(count, count * mean, count * (std**2 + mean**2))

    def __add__(self, other: Moments) -> Moments:
        return Moments(
            self.count + other.count, self.total + other.total, self.squares + other.squares
        )

    @property
    def mean(self) -> Fraction:
        total, unit = self.total.as_integer_ratio()
        return Fraction(total, unit * self.count)

    @property
    def variance(self) -> Fraction:
        total, unit = self.total.as_integer_ratio()
        squares, square_unit = self.squares.as_integer_ratio()
        spread = self.count * squares * unit**2 - total**2 * square_unit
        return Fraction(max(0, spread), square_unit * (self.count * unit) ** 2)


def moments_of(cells: Cells, values: Array, low: Any, high: Any) -> Moments:
    """The moments of the ordinary `values`, which run from `low` to `high`. The rest are 0."""
    count = cells.size if cells.valid is None else cells.count(cells.valid)
    if low == high:
        return Moments(count, count * fraction(low), count * fraction(low) ** 2)
    is_integer = isinstance(low, np.integer)
    reach = max(-float(low), float(high))
    has_float64 = cells.widen(values[:1]).dtype != cells.xp.float32
    if has_float64 and SAFE_SIZES[0] < reach < (2**53 if is_integer else SAFE_SIZES[1]):
        total, squares = _sums(cells, values)
        if total * total < 0.99 * count * squares:  # Or the variance would lose digits.
            return Moments(count, fraction(total), fraction(squares))

    # Measure from the middle, in units of half the range, and undo both exactly afterwards.
    middle = (int(low) + int(high) + 1) // 2 if is_integer else low / 2 + high / 2
    moments = _moments_about(cells, values, count, low, high, middle)
    limits = np.iinfo(low.dtype) if is_integer else np.finfo(low.dtype)
    if has_float64 or fraction(high) - fraction(low) > fraction(limits.max):
        return moments
    # An outlier puts the middle far from most values, and float32 has no digits to spare.
    mean = round(moments.mean) if is_integer else low.dtype.type(float(moments.mean))
    return _moments_about(cells, values, count, low, high, min(max(mean, low), high))


def _moments_about(
    cells: Cells, values: Array, count: int, low: Any, high: Any, centre: Any
) -> Moments:
    xp = cells.xp
    if isinstance(low, np.integer):
        centre = int(centre)
        # JAX takes a plain integer for an int32, whatever it is subtracted from.
        level = xp.asarray(centre, dtype=values.dtype, device=values.device)
        above = cells.widen(values - level)
        if isinstance(low, np.unsignedinteger):
            above = xp.where(values < level, -cells.widen(level - values), above)
        unit: Any = 1
    else:
        unit = max(high - centre, centre - low).item()
        if unit > 8:  # A device may multiply by the reciprocal, which must not underflow.
            unit /= 8
        centre = centre.item()
        above = (cells.widen(values) - centre) / unit
    total, squares = _sums(cells, cells.filled(above, 0))
    shift, first = fraction(centre), fraction(total) * fraction(unit)
    second = fraction(squares) * fraction(unit) ** 2
    return Moments(count, count * shift + first, count * shift**2 + 2 * shift * first + second)


def _sums(cells: Cells, values: Array) -> tuple[Any, Any]:
    """The sum of the values and of their squares: by rows on the device, then on the host."""
    xp, cut = cells.xp, cells.size - cells.size % ROW
    step = _WIDENED_AT_ONCE if xp is np else max(ROW, cut)
    spans = [(start, min(start + step, cut), ROW) for start in range(0, cut, step)]
    if cut < cells.size:
        spans.append((cut, cells.size, cells.size - cut))
    ones = np.ones(min(ROW, cells.size))
    totals, squares = [], []
    for start, stop, length in spans:
        rows = cells.widen(xp.reshape(values[start:stop], (-1, length)))
        if xp is np:
            totals.append(np.vecdot(rows, ones[:length]))
            squares.append(np.vecdot(rows, rows))
        else:  # A GPU may round the factors of a dot product to ten bits.
            totals.append(xp.sum(rows, axis=1))
            squares.append(xp.sum(rows * rows, axis=1))
    total, square = (
        cells.to_host(xp.concat(s)).sum(dtype=np.longdouble) for s in (totals, squares)
    )
    return total, square
