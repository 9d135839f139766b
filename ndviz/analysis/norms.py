"""The sums behind a relative error and a cosine, in a form that adds up."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from math import inf
from typing import Any

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.analysis.moments import fraction, nearest_float
from ndviz.sources.source import Array


@dataclass(frozen=True, slots=True)
class Norms:
    """Three sums of squares, and the sum of actual times expected. Fractions cannot overflow."""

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
            return inf if self.error else 0.0
        return float(nearest_float(self.error / self.expected, root=True))

    @property
    def cosine(self) -> float | None:
        """None if either side is all zero."""
        if not (self.actual and self.expected):
            return None
        squared = min(self.product**2 / (self.actual * self.expected), Fraction(1))
        size = float(nearest_float(squared, root=True)) if self.error else 1.0
        return -size if self.product < 0 else size


def norms_of(cells: Cells, error: Array, expected: Array, actual: Array | None = None) -> Norms:
    """Of finite values that lie as `cells` does. Without `actual`, there is no cosine."""
    xp = cells.xp

    def scaled(values: Array) -> tuple[Array, Fraction]:
        """Squares may overflow or vanish where the values do not."""
        if not xp.isdtype(values.dtype, "complex floating") or xp is np:
            values = cells.widen(values)
        peak = xp.reshape(xp.max(xp.abs(values)), (1,))
        unit: Any = cells.to_host(peak)[0]
        if 1e-15 < unit < 1e15 or not unit:
            return values, Fraction(1)
        if unit == inf and xp.all(xp.isfinite(values)):  # The magnitude of a complex number.
            quarters, unit = scaled(values / 4)
            return quarters, 4 * unit
        root = xp.sqrt(peak)  # A division may go by the reciprocal, which has to be finite.
        return values / root / root, fraction(cells.to_host(root)[0]) ** 2

    def dot(a: tuple[Array, Fraction], b: tuple[Array, Fraction]) -> Fraction:
        is_complex = xp.isdtype(a[0].dtype, "complex floating")
        terms = xp.real(xp.conj(a[0]) * b[0]) if is_complex else a[0] * b[0]
        return fraction(cells.to_host(xp.sum(terms, keepdims=True))[0]) * a[1] * b[1]

    apart, theirs = scaled(error), scaled(expected)
    if actual is None:
        return Norms(dot(apart, apart), dot(theirs, theirs))
    ours = scaled(actual)
    return Norms(dot(apart, apart), dot(theirs, theirs), dot(ours, ours), dot(ours, theirs))
