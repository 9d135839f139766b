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

_MARGIN = 1.00001  # The margin covers errors that were computed in float32.


@dataclass(frozen=True, slots=True)
class Bounds:
    rtol: float
    atol: float | Fraction


@dataclass(frozen=True, slots=True)
class _Max:
    value: float

    def __add__(self, other: _Max) -> _Max:
        return _Max(max(self.value, other.value))


def passing_bounds(
    actual: Source, expected: Source, max_error: Extreme, size_at_max_error: float, rtol: float
) -> Bounds:
    """Return an `atol` alone, unless adding this `rtol` would allow a much smaller `atol`.

    An `atol` that suits the largest values would excuse any error in the smaller ones.
    """
    atol_alone = Bounds(0, max_error.value)
    rtol = float(rounded_up(rtol))
    if rtol * size_at_max_error < max_error.value / 2:
        return atol_alone
    if are_sparse(actual, expected):
        actual, expected = sparse_pair(actual, expected).sources
    kernel = partial(_max_error_beyond_rtol, (actual.dtype, expected.dtype), rtol / _MARGIN)
    atol = actual.reduce(kernel, expected).value * _MARGIN
    if atol < max_error.value / 10:
        return Bounds(rtol, atol)
    return atol_alone


def _max_error_beyond_rtol(types: Types, rtol: float, *blocks: Block) -> _Max:
    pair = Pair(types, *blocks)
    xp = pair.xp
    excess = pair.errors - rtol * xp.abs(pair.expected)
    if pair.measurable is not None:
        excess = xp.where(pair.measurable, excess, 0)
    return _Max(max(0, float(xp.max(excess))))


def bounds_text(bounds: Sequence[Bounds]) -> str:
    """Return the keywords that cover all these bounds, as they are written in a call."""
    rtol = max(one.rtol for one in bounds)
    atol = rounded_up(max(one.atol for one in bounds))
    if not rtol:
        return f"atol={atol}"
    return f"rtol={rtol:g}, atol={atol}".replace("e-0", "e-")
