"""Distances in units in the last place (ULP): the steps from one float of a type to the next."""

from fractions import Fraction
from typing import Any

import numpy as np

from ndviz.analysis.comparison.pair import Pair
from ndviz.analysis.dtypes.formats import FloatFormat
from ndviz.analysis.dtypes.numerals import parts_of
from ndviz.analysis.dtypes.rounding import spacing
from ndviz.analysis.moments import nearest_float
from ndviz.analysis.partial import Extreme, max_of
from ndviz.sources.source import Array


def max_ulps(pair: Pair, form: FloatFormat) -> Extreme:
    """Find where two values are the most steps apart. For complex values, either part counts."""
    xp = pair.xp
    widen = pair.elements.widen
    actual, expected = pair.measurable_values()
    if xp is np and actual.dtype == form.dtype and actual.itemsize <= 8 and pair.is_exact:
        return max_of(pair.elements, _steps_from_bits(actual, expected))
    steps = _steps(xp, widen(xp.real(actual)), widen(xp.real(expected)), form)
    if not pair.is_exact:  # The remainder of a large integer is a part of a step.
        step = spacing(xp, xp.abs(actual) + xp.abs(expected), form)
        steps = xp.maximum(steps, pair.errors / step)
    if xp.isdtype(actual.dtype, "complex floating"):
        imaginary_steps = _steps(xp, widen(xp.imag(actual)), widen(xp.imag(expected)), form)
        steps = xp.maximum(steps, imaginary_steps)
    return max_of(pair.elements, steps)


def ulps_between(a: Any, b: Any, form: FloatFormat) -> int | float:
    """Return the exact distance of two finite scalars.

    It is a fraction if one lies between steps.
    """
    firsts, seconds = ((*parts_of(value), 0)[:2] for value in (a, b))
    pairs = zip(firsts, seconds, strict=True)
    steps = max(abs(form.rank(Fraction(x)) - form.rank(Fraction(y))) for x, y in pairs)
    if steps.denominator == 1:
        return int(steps)
    rounded: float = nearest_float(steps)
    return rounded


def _steps_from_bits(a: Array, b: Array) -> Array:
    """Subtract the bits as integers. For floats of one sign, that counts the steps between them."""
    first = a.view(f"i{a.itemsize}")
    second = b.view(f"i{a.itemsize}")
    buffer = first ^ second
    opposite_signs = None
    if buffer.min() < 0:
        opposite_signs = np.flatnonzero(buffer < 0)
    steps = np.abs(np.subtract(first, second, out=buffer), out=buffer).view(f"u{a.itemsize}")
    if opposite_signs is not None:
        steps[opposite_signs] = sum(np.abs(x[opposite_signs]).view(steps.dtype) for x in (a, b))
    return steps


def _steps(xp: Any, a: Array, b: Array, form: FloatFormat) -> Array:
    """Count the steps of a format between values that need not be stored in that format."""
    doublings = []
    places = []
    for values in (a, b):
        step = spacing(xp, xp.abs(values), form)
        doublings.append(xp.sign(values) * (xp.round(xp.log2(step)) - _log2_smallest(form)))
        places.append(values / step)
    return xp.abs((doublings[0] - doublings[1]) / float(form.eps) + (places[0] - places[1]))


def _log2_smallest(form: FloatFormat) -> int:
    return form.min_exponent - form.mantissa_bits
