"""The tolerance with which a comparison that failed would pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from ndviz.analysis.comparison.pair import Pair, Types
from ndviz.analysis.comparison.sparse import are_sparse, sparse_pair
from ndviz.analysis.comparison.tolerance import rounded_up
from ndviz.analysis.partial import Extreme
from ndviz.sources.source import Block, Source

_MARGIN = 1.00001  # The errors may be computed in float32.


@dataclass(frozen=True, slots=True)
class Bounds:
    rtol: float
    atol: float | Fraction


@dataclass(frozen=True, slots=True)
class _Largest:
    value: float

    def __add__(self, other: _Largest) -> _Largest:
        return _Largest(max(self.value, other.value))


def passing_bounds(
    actual: Source, expected: Source, gap: Extreme, size_at_gap: float, rtol: float
) -> Bounds:
    """`atol` alone, unless this `rtol` would allow a much smaller one. `gap` is the largest error.

    An `atol` that suits the largest values would excuse any error in the smaller ones.
    """
    rtol = float(rounded_up(rtol))
    if rtol * size_at_gap < gap.value / 2:
        return Bounds(0, gap.value)
    if are_sparse(actual, expected):
        actual, expected = sparse_pair(actual, expected).sources
    kernel = partial(_largest_excess, (actual.dtype, expected.dtype), rtol / _MARGIN)
    atol = actual.reduce(kernel, expected).value * _MARGIN
    return Bounds(rtol, atol) if atol < gap.value / 10 else Bounds(0, gap.value)


def _largest_excess(types: Types, rtol: float, *blocks: Block) -> _Largest:
    pair = Pair(types, *blocks)
    xp = pair.xp
    excess = pair.gaps - rtol * xp.abs(pair.expected)
    if pair.measured is not None:
        excess = xp.where(pair.measured, excess, 0)
    return _Largest(max(0, float(xp.max(excess))))


def bounds_text(bounds: Sequence[Bounds]) -> str:
    """The keywords that pass them all, as they are written in a call."""
    rtol = max(one.rtol for one in bounds)
    atol = f"atol={rounded_up(max(one.atol for one in bounds))}"
    return f"rtol={rtol:g}, {atol}".replace("e-0", "e-") if rtol else atol
