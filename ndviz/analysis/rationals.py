"""Between floats of any width and exact fractions."""

from __future__ import annotations

from fractions import Fraction
from math import ldexp, sqrt
from typing import Any

import numpy as np


def fraction(value: Any) -> Fraction:
    """The exact value of a finite Python or NumPy number."""
    if isinstance(value, int | np.integer):
        return Fraction(int(value))
    return Fraction(*value.as_integer_ratio())


def nearest_float(value: Fraction, *, root: bool = False) -> Any:
    """A fraction, or its square root, as a float; as a long double if only that can hold it."""
    top, bottom = value.numerator, value.denominator
    halvings = (top.bit_length() - bottom.bit_length()) // 2
    near_one = (top << max(0, -2 * halvings)) / (bottom << max(0, 2 * halvings))
    mantissa, exponent = (sqrt(near_one), halvings) if root else (near_one, 2 * halvings)
    if abs(exponent) < 1000:
        return ldexp(mantissa, exponent)
    with np.errstate(all="ignore"):
        result = np.ldexp(np.longdouble(mantissa), exponent)
        return float(result) if 0 < abs(float(result)) < np.inf or result == 0 else result
