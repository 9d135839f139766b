"""Whether one factor or one offset turns every expected value into the actual one.

Each cell allows a small interval of constants. The claim holds if all the intervals overlap.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.comparison.checks import RefutedError
from ndviz.analysis.comparison.pair import Pair, Types
from ndviz.analysis.comparison.sparse import are_sparse, sparse_pair
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.core.kinds import kind_of
from ndviz.sources.source import Array, Block, HostArray, Source
from ndviz.sources.windows import Index, cell

_EXACT_RATIOS = 2**49  # Below this, float64 tells a ratio of integers from its neighbours.
_ENOUGH_CELLS = 16


@dataclass(frozen=True, slots=True)
class Allowed:
    """Bounds on a constant's two parts: real and imaginary, or an integer's bulk and rest."""

    low: HostArray
    high: HostArray
    cells: int
    """How many cells have narrowed them."""
    telling: int = 0
    """How many of those differ by more than rounding, and so speak for a constant."""

    def __post_init__(self) -> None:
        if not (self.low <= self.high).all():
            raise RefutedError

    def __add__(self, other: Allowed) -> Allowed:
        low, high = np.maximum(self.low, other.low), np.minimum(self.high, other.high)
        return Allowed(low, high, self.cells + other.cells, self.telling + other.telling)


def allowed_constants(
    actual: Source, expected: Source, rounding: Tolerance, witnesses: list[Index], *, factor: bool
) -> Allowed | None:
    types = actual.dtype, expected.dtype
    kernel: Callable[..., Allowed] = partial(_factors if factor else _offsets, types, rounding)
    if not any(kind_of(dtype) == "int" and dtype.itemsize == 8 for dtype in types):
        kernel = compiled.with_fallback(partial(_fused, factor, rounding), kernel, *types)
    try:
        with np.errstate(all="ignore"):
            early = [kernel(actual.block(cell(i)), expected.block(cell(i))) for i in witnesses]
            sum(early[1:], early[0])
        if are_sparse(actual, expected):
            actual, expected = sparse_pair(actual, expected).sources
        allowed = actual.reduce(kernel, expected)
    except RefutedError:
        return None
    # One value always has a factor and an offset, and a few in a crowd of noise agree by chance.
    convincing = allowed.telling >= max(2, min(allowed.cells / 2, _ENOUGH_CELLS))
    return allowed if convincing and np.isfinite([allowed.low, allowed.high]).all() else None


def plainest(low: Any, high: Any) -> float:
    """The number with the fewest digits between two bounds."""
    for plain in (0.0, -1.0):
        if low <= plain <= high:
            return plain
    middle = float(low / 2 + high / 2)
    shortened = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((number for number in shortened if low <= number <= high), middle)


def _fused(factor: bool, rounding: Tolerance, actual: Block, expected: Block) -> Allowed | None:
    if (operands := compiled.operands_of(actual, expected)) is None:
        return None
    is_done, low, high, *counts = compiled.loops.fit(
        *operands, factor, rounding.rtol, rounding.atol
    )
    return Allowed(np.array([low, 0]), np.array([high, 0]), *counts) if is_done else None


def _offsets(types: Types, rounding: Tolerance, *blocks: Block) -> Allowed:
    pair = Pair(types, *blocks)
    xp = pair.xp
    _refute_if(xp, pair.unmatched(equal_nan=True))
    sizes = pair.cells.widen(xp.maximum(xp.abs(pair.actual), xp.abs(pair.expected)))
    slack = rounding.rtol * sizes + rounding.atol
    return _overlap(pair, pair.difference, 0, slack, pair.measured, pair.residue)


def _factors(types: Types, rounding: Tolerance, *blocks: Block) -> Allowed:
    pair = Pair(types, *blocks)
    xp, a, b = pair.xp, pair.actual, pair.expected
    if not xp.isdtype(a.dtype, "complex floating"):
        a, b = pair.cells.widen(a), pair.cells.widen(b)
    if pair.are_integers:
        _refute_if(xp, xp.maximum(xp.abs(a), xp.abs(b)) > _EXACT_RATIOS)
    used, signs = b != 0, Allowed(np.full(2, -np.inf), np.full(2, np.inf), 0)
    _refute_if(xp, ~used & (a != 0) & ~pair.masked)
    if (unmatched := pair.unmatched(equal_nan=True)) is not None:
        endless = xp.isinf(b) & ~pair.masked
        _refute_if(xp, unmatched & ~(endless & (a == -b)))
        # An infinity keeps its sign under a positive factor, and changes it under a negative.
        tiny = np.finfo(float).tiny
        low = tiny if xp.any(endless & ~unmatched) else -np.inf
        high = -tiny if xp.any(unmatched) else np.inf
        signs = Allowed(np.array([low, -np.inf]), np.array([high, np.inf]), 0)
        used = used & pair.measured
    ratios = a / b
    slack = rounding.rtol * xp.abs(ratios) + rounding.atol / xp.abs(b)
    return signs + _overlap(pair, ratios, 1, slack, used)


def _refute_if(xp: Any, where: Array | None) -> None:
    if where is not None and xp.any(where):
        raise RefutedError


def _overlap(
    pair: Pair,
    values: Array,
    neutral: int,
    slack: Array,
    used: Array | None,
    second: Array | None = None,
) -> Allowed:
    """`neutral` is the constant that changes nothing."""
    xp, low, high = pair.xp, np.zeros(2), np.zeros(2)
    telling = xp.abs(values - neutral) > slack
    if xp.isdtype(values.dtype, "complex floating"):
        values, second = xp.real(values), xp.imag(values)
    count = pair.cells.size if used is None else pair.cells.count(used)
    for number, part in enumerate((values,) if second is None else (values, second)):
        least, most = part - slack, part + slack
        if count < pair.cells.size:
            least, most = xp.where(used, least, -xp.inf), xp.where(used, most, xp.inf)
        low[number], high[number] = float(xp.max(least)), float(xp.min(most))
    return Allowed(low, high, count, pair.cells.count(telling if used is None else telling & used))
