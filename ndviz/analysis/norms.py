"""The sums behind a relative error and a cosine, in a form that adds up."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from math import inf
from typing import NamedTuple

import numpy as np

from ndviz.analysis.elements import Elements
from ndviz.analysis.moments import fraction, nearest_float
from ndviz.sources.source import Array


@dataclass(frozen=True, slots=True)
class Norms:
    """Three sums of squares, and the sum of actual times expected, as fractions of any size."""

    error: Fraction = Fraction(0)
    expected: Fraction = Fraction(0)
    actual: Fraction = Fraction(0)
    product: Fraction = Fraction(0)

    def __add__(self, other: Norms) -> Norms:
        return Norms(
            self.error + other.error,
            self.expected + other.expected,
            self.actual + other.actual,
            self.product + other.product,
        )

    @property
    def rel_error(self) -> float:
        if not self.expected:
            if self.error:
                return inf
            return 0.0
        return float(nearest_float(self.error / self.expected, root=True))

    @property
    def cosine(self) -> float | None:
        """The cosine similarity, or None if either side is all zero."""
        if not (self.actual and self.expected):
            return None
        size = 1.0
        if self.error:
            squared = min(self.product**2 / (self.actual * self.expected), Fraction(1))
            size = float(nearest_float(squared, root=True))
        if self.product < 0:
            return -size
        return size


class _Scaled(NamedTuple):
    """A vector as `values * unit`, where the squares of `values` neither overflow nor vanish."""

    values: Array
    unit: Fraction


def norms_of(
    elements: Elements, error: Array, expected: Array, actual: Array | None = None
) -> Norms:
    """Measure finite values in the order of `elements`. Without `actual`, there is no cosine."""
    scaled_error = _scaled(elements, error)
    scaled_expected = _scaled(elements, expected)
    error_squares = _dot(elements, scaled_error, scaled_error)
    expected_squares = _dot(elements, scaled_expected, scaled_expected)
    if actual is None:
        return Norms(error_squares, expected_squares)
    scaled_actual = _scaled(elements, actual)
    actual_squares = _dot(elements, scaled_actual, scaled_actual)
    product = _dot(elements, scaled_actual, scaled_expected)
    return Norms(error_squares, expected_squares, actual_squares, product)


def _scaled(elements: Elements, values: Array) -> _Scaled:
    xp = elements.xp
    if xp is np or not xp.isdtype(values.dtype, "complex floating"):
        values = elements.widen(values)
    largest_on_device = xp.reshape(xp.max(xp.abs(values)), (1,))
    largest = elements.to_host(largest_on_device)[0]
    if 1e-15 < largest < 1e15 or not largest:
        return _Scaled(values, Fraction(1))
    if largest == inf and xp.all(xp.isfinite(values)):  # A complex magnitude has overflowed.
        quarters = _scaled(elements, values / 4)
        return _Scaled(quarters.values, 4 * quarters.unit)
    # A device may divide by multiplying with the reciprocal, which has to be finite.
    root = xp.sqrt(largest_on_device)
    return _Scaled(values / root / root, fraction(elements.to_host(root)[0]) ** 2)


def _dot(elements: Elements, a: _Scaled, b: _Scaled) -> Fraction:
    xp = elements.xp
    if xp.isdtype(a.values.dtype, "complex floating"):
        terms = xp.real(xp.conj(a.values) * b.values)
    else:
        terms = a.values * b.values
    return fraction(elements.to_host(xp.sum(terms, keepdims=True))[0]) * a.unit * b.unit
