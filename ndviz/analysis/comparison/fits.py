"""Finds whether one factor or one offset turns every expected value into the actual one.

Each element allows a small interval of constants. The claim holds if all the intervals overlap.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.comparison.checks import RefutedError
from ndviz.analysis.comparison.pair import Pair, Types
from ndviz.analysis.comparison.sparse import are_sparse, sparse_pair
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.core.kinds import kind_of
from ndviz.sources.source import Array, Block, HostArray, Source
from ndviz.sources.windows import Index, element_window

_MAX_EXACT_INTEGER = 2**49  # Below this, float64 tells a ratio of integers from its neighbours.
_ENOUGH_EVIDENCE = 16


@dataclass(frozen=True, slots=True)
class Allowed:
    """The interval in which a constant must lie. Making an empty one raises `RefutedError`.

    `low` and `high` have two entries: a real and an imaginary part, or the rounded value of a large
    integer and what rounding took from it.
    """

    low: HostArray
    high: HostArray
    count: int
    """How many elements have narrowed the interval."""
    evidence: int = 0
    """How many of those differ by more than rounding, and so speak for a constant."""

    def __post_init__(self) -> None:
        if not (self.low <= self.high).all():
            raise RefutedError

    def __add__(self, other: Allowed) -> Allowed:
        low = np.maximum(self.low, other.low)
        high = np.minimum(self.high, other.high)
        return Allowed(low, high, self.count + other.count, self.evidence + other.evidence)


def allowed_constants(
    actual: Source, expected: Source, rounding: Tolerance, probes: list[Index], *, factor: bool
) -> Allowed | None:
    """Return the factors, or else the offsets, that every element allows. None means none."""
    types = (actual.dtype, expected.dtype)
    kernel: Callable[..., Allowed] = partial(_factors if factor else _offsets, types, rounding)
    if not any(kind_of(dtype) == "int" and dtype.itemsize == 8 for dtype in types):
        kernel = compiled.with_fallback(partial(_fit_compiled, factor, rounding), kernel, *types)
    try:
        # Most claims already fail on the probes, whose intervals do not overlap.
        with np.errstate(all="ignore"):
            windows = map(element_window, probes)
            reduce(add, [kernel(actual.block(at), expected.block(at)) for at in windows])
        if are_sparse(actual, expected):
            actual, expected = sparse_pair(actual, expected).sources
        allowed = actual.reduce(kernel, expected)
    except RefutedError:
        return None
    # One value always has a factor and an offset, and a few among noise agree by chance.
    is_convincing = allowed.evidence >= max(2, min(allowed.count / 2, _ENOUGH_EVIDENCE))
    if is_convincing and np.isfinite([allowed.low, allowed.high]).all():
        return allowed
    return None


def shortest_between(low: Any, high: Any) -> float:
    """Return the number with the fewest digits between two bounds."""
    for plain in (0.0, -1.0):
        if low <= plain <= high:
            return plain
    middle = float(low / 2 + high / 2)
    shortened = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((number for number in shortened if low <= number <= high), middle)


def _fit_compiled(
    factor: bool, rounding: Tolerance, actual: Block, expected: Block
) -> Allowed | None:
    """Return the range of constants that turn `expected` into `actual`, using the compiled scan.

    The constant is a factor if `factor` is true, and else an offset. None means that the compiled
    scan cannot decide these blocks, and NumPy must.
    """
    operands = compiled.operands_of(actual, expected)
    if operands is None:
        return None
    fitted = compiled.loops.fit(*operands, factor, rounding.rtol, rounding.atol)
    is_done, low, high, count, evidence = fitted
    if not is_done:
        return None
    # A limit has a real and an imaginary part, and the compiled scan takes only real numbers.
    return Allowed(np.array([low, 0]), np.array([high, 0]), count, evidence)


def _offsets(types: Types, rounding: Tolerance, *blocks: Block) -> Allowed:
    pair = Pair(types, *blocks)
    xp = pair.xp
    _refute_if(xp, pair.unmatched(equal_nan=True))
    sizes = pair.elements.widen(xp.maximum(xp.abs(pair.actual), xp.abs(pair.expected)))
    slack = rounding.rtol * sizes + rounding.atol
    return _intersection(pair, pair.difference, 0, slack, pair.measurable, pair.residue)


def _factors(types: Types, rounding: Tolerance, *blocks: Block) -> Allowed:
    pair = Pair(types, *blocks)
    xp = pair.xp
    actual = pair.actual
    expected = pair.expected
    if not xp.isdtype(actual.dtype, "complex floating"):
        actual = pair.elements.widen(actual)
        expected = pair.elements.widen(expected)
    if pair.are_integers:
        _refute_if(xp, xp.maximum(xp.abs(actual), xp.abs(expected)) > _MAX_EXACT_INTEGER)
    is_used = expected != 0
    _refute_if(xp, ~is_used & (actual != 0) & ~pair.masked)

    low = -np.inf
    high = np.inf
    is_unmatched = pair.unmatched(equal_nan=True)
    if is_unmatched is not None:
        # An infinity keeps its sign under a positive factor, and changes it under a negative one.
        is_infinite = xp.isinf(expected) & ~pair.masked
        _refute_if(xp, is_unmatched & ~(is_infinite & (actual == -expected)))
        if xp.any(is_infinite & ~is_unmatched):
            low = float(np.finfo(float).tiny)
        if xp.any(is_unmatched):
            high = -float(np.finfo(float).tiny)
        is_used = is_used & pair.measurable
    allowed_by_signs = Allowed(np.array([low, -np.inf]), np.array([high, np.inf]), 0)
    ratios = actual / expected
    slack = rounding.rtol * xp.abs(ratios) + rounding.atol / xp.abs(expected)
    return allowed_by_signs + _intersection(pair, ratios, 1, slack, is_used)


def _refute_if(xp: Any, where: Array | None) -> None:
    if where is not None and xp.any(where):
        raise RefutedError


def _intersection(
    pair: Pair,
    centres: Array,
    neutral: int,
    slack: Array,
    is_used: Array | None,
    residue: Array | None = None,
) -> Allowed:
    """Intersect the intervals `centres ± slack`. `neutral` is the constant that changes nothing."""
    xp = pair.xp
    is_evidence = xp.abs(centres - neutral) > slack
    count = pair.elements.size
    if is_used is not None:
        is_evidence = is_evidence & is_used
        count = pair.elements.count(is_used)
    parts = [centres]
    if xp.isdtype(centres.dtype, "complex floating"):
        parts = [xp.real(centres), xp.imag(centres)]
    elif residue is not None:
        parts.append(residue)

    low = np.zeros(2)
    high = np.zeros(2)
    for number, part in enumerate(parts):
        starts = part - slack
        ends = part + slack
        if count < pair.elements.size:
            starts = xp.where(is_used, starts, -xp.inf)
            ends = xp.where(is_used, ends, xp.inf)
        low[number] = float(xp.max(starts))
        high[number] = float(xp.min(ends))
    return Allowed(low, high, count, pair.elements.count(is_evidence))
