"""Distance in units in the last place: how many of a type's values lie from one to the other."""

from fractions import Fraction
from typing import Any

import numpy as np

from ndviz.analysis.comparison.pair import Pair
from ndviz.analysis.dtypes.formats import FloatFormat
from ndviz.analysis.dtypes.numerals import parts_of
from ndviz.analysis.dtypes.rounding import spacing
from ndviz.analysis.moments import nearest_float
from ndviz.analysis.partial import Extreme, peak_of
from ndviz.sources.source import Array


def ulp_peak(pair: Pair, form: FloatFormat) -> Extreme:
    """Where two values are the most steps apart; for complex ones, in either part."""
    xp, a, b = pair.xp, pair.actual, pair.expected
    if pair.measured is not None:
        a, b = xp.where(pair.measured, a, 0), xp.where(pair.measured, b, 0)
    if xp is np and a.dtype == form.dtype and a.itemsize <= 8 and pair.is_whole:
        return peak_of(pair.cells, _steps_from_bits(a, b))
    parts = (xp.real, xp.imag) if xp.isdtype(a.dtype, "complex floating") else (xp.real,)
    steps = [
        _steps(xp, pair.cells.widen(part(a)), pair.cells.widen(part(b)), form) for part in parts
    ]
    if not pair.is_whole:  # The rest of a large integer is part of a step.
        steps[0] = xp.maximum(steps[0], pair.gaps / spacing(xp, xp.abs(a) + xp.abs(b), form))
    return peak_of(pair.cells, xp.maximum(*steps) if len(steps) > 1 else steps[0])


def ulps_between(a: Any, b: Any, form: FloatFormat) -> int | float:
    """The exact distance of two finite scalars. It has a fraction if one lies between steps."""
    firsts, seconds = ((*parts_of(value), 0)[:2] for value in (a, b))
    pairs = zip(firsts, seconds, strict=True)
    steps = max(abs(form.rank(Fraction(x)) - form.rank(Fraction(y))) for x, y in pairs)
    return int(steps) if steps.denominator == 1 else nearest_float(steps)


def _steps_from_bits(a: Array, b: Array) -> Array:
    """Read as integers, floats of one sign count their own steps."""
    first, second = a.view(f"i{a.itemsize}"), b.view(f"i{a.itemsize}")
    signs = first ^ second
    crossing = np.flatnonzero(signs < 0) if signs.min() < 0 else None
    steps = np.abs(np.subtract(first, second, out=signs), out=signs).view(f"u{a.itemsize}")
    if crossing is not None:
        steps[crossing] = sum(np.abs(x[crossing]).view(steps.dtype) for x in (a, b))
    return steps


def _steps(xp: Any, a: Array, b: Array, form: FloatFormat) -> Array:
    doublings, places = [], []
    for values in (a, b):
        step = spacing(xp, xp.abs(values), form)
        doublings.append(xp.sign(values) * (xp.round(xp.log2(step)) - _log2_smallest(form)))
        places.append(values / step)
    return xp.abs((doublings[0] - doublings[1]) / float(form.eps) + (places[0] - places[1]))


def _log2_smallest(form: FloatFormat) -> int:
    return form.least_exponent - form.mantissa_bits
