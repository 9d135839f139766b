"""The counts and the extremes of the differences between two blocks, in a form that adds up."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from operator import sub
from typing import Any

import numpy as np

from ndviz.analysis.comparison.locations import Locations, locations_in_block
from ndviz.analysis.comparison.pair import Pair, Types
from ndviz.analysis.comparison.tolerance import Tolerance, coarser_float
from ndviz.analysis.comparison.ulps import max_ulps
from ndviz.analysis.moments import fraction
from ndviz.analysis.norms import Norms, norms_of
from ndviz.analysis.partial import Extreme, earliest, higher, max_of
from ndviz.sources.source import Array, Block
from ndviz.sources.windows import Index, element_window


@dataclass(frozen=True, slots=True)
class Differences:
    """How some blocks differ. The sum of two describes all their blocks."""

    mismatches: int = 0
    first: Index | None = None
    unmatched: int = 0
    """The mismatches whose error has no size: a NaN, an infinity or a mask on one side."""
    first_unmatched: Index | None = None
    masked: int = 0
    """The elements that are masked on both sides. They are not compared."""
    max_error: Extreme | None = None
    """This is None if no element is finite on both sides."""
    max_ulps: Extreme | None = None
    locations: Locations | None = field(default=None, compare=False)
    rounded_side: str | None = field(default=None, compare=False)
    """This names a side that is known to be the other side, cast to its type."""
    values_at: dict[Index, tuple[Any, Any]] = field(default_factory=dict, compare=False)
    """The values of both sides at the `indices`, if `with_values` has kept them."""
    nans: int = field(default=0, compare=False)
    """The elements that are NaN on both sides."""
    norms: Norms = field(default_factory=Norms, compare=False)
    """The norms cover the elements that are finite on both sides."""

    @property
    def has_error(self) -> bool:
        """Whether any two finite values are unequal, even within the tolerance."""
        return bool(self.max_error and self.max_error.value)

    @property
    def indices(self) -> set[Index]:
        """The elements that the other fields point to."""
        extremes = [extreme.index for extreme in (self.max_error, self.max_ulps) if extreme]
        return {at for at in (self.first, self.first_unmatched, *extremes) if at is not None}

    def with_values(self, actual: Block, expected: Block) -> Differences:
        """Keep the values at the `indices`, because to read one later may cost a whole chunk."""
        values = {at: (_value_in(actual, at), _value_in(expected, at)) for at in self.indices}
        return replace(self, values_at=values)

    def __add__(self, other: Differences) -> Differences:
        locations = self.locations or other.locations
        if self.locations and other.locations:
            locations = self.locations + other.locations
        total = Differences(
            mismatches=self.mismatches + other.mismatches,
            first=earliest(self.first, other.first),
            unmatched=self.unmatched + other.unmatched,
            first_unmatched=earliest(self.first_unmatched, other.first_unmatched),
            masked=self.masked + other.masked,
            max_error=higher(self.max_error, other.max_error),
            max_ulps=higher(self.max_ulps, other.max_ulps),
            locations=locations,
            rounded_side=self.rounded_side if self.rounded_side == other.rounded_side else None,
            nans=self.nans + other.nans,
            norms=self.norms + other.norms,
        )
        known = self.values_at | other.values_at
        return replace(total, values_at={at: known[at] for at in total.indices & known.keys()})


def _value_in(block: Block, index: Index) -> Any:
    window = element_window(tuple(map(sub, index, block.origin)))
    return block.to_host(block.values[window or ...])[(0,) * len(index)]


def count_differences(
    pair: Pair, is_mismatch: Array, types: Types, shape: Index, tolerance: Tolerance
) -> Differences:
    """Describe one pair of blocks. `shape` is that of the whole array."""
    elements = pair.elements
    result = _count_mismatches(pair, is_mismatch, shape, tolerance.equal_nan)
    actual_mask, expected_mask = pair.masks
    if actual_mask is not None and expected_mask is not None:
        result = replace(result, masked=elements.count(actual_mask & expected_mask))
    if not pair.is_numeric:
        return result
    if pair.measurable is not None:
        both_nan = pair.xp.isnan(pair.actual) & pair.xp.isnan(pair.expected) & ~pair.masked
        result = replace(result, nans=elements.count(both_nan))
    max_error = _max_error(pair)
    if max_error is None:
        return result
    result = replace(result, max_error=max_error, norms=_norms(pair))
    form = coarser_float(*types)
    if form and max_error.value:
        result = replace(result, max_ulps=max_ulps(pair, form))
    return result


def _count_mismatches(pair: Pair, is_mismatch: Array, shape: Index, equal_nan: bool) -> Differences:
    elements = pair.elements
    count = elements.count(is_mismatch)
    if not count:
        return Differences()
    locations = locations_in_block(elements, is_mismatch, shape)
    result = Differences(count, elements.first(is_mismatch), locations=locations)
    is_unmatched = pair.unmatched(equal_nan)
    if is_unmatched is None or not pair.xp.any(is_unmatched):
        return result
    return replace(
        result, unmatched=elements.count(is_unmatched), first_unmatched=elements.first(is_unmatched)
    )


def _norms(pair: Pair) -> Norms:
    actual, expected = pair.measurable_values()
    if pair.xp.all(pair.xp.isfinite(pair.errors)):
        return norms_of(pair.elements, pair.errors, expected, actual)
    # The difference of two finite values overflowed. That of their halves cannot.
    halved = norms_of(pair.elements, actual / 2 - expected / 2, expected, actual)
    return replace(halved, error=4 * halved.error)


def _max_error(pair: Pair) -> Extreme | None:
    """Return the largest error as a fraction, which is exact for integers and cannot overflow."""
    xp = pair.xp
    errors = pair.errors
    if pair.measurable is not None:
        errors = xp.where(pair.measurable, errors, -1)
    largest = max_of(pair.elements, errors)
    if largest.value < 0:
        return None
    if np.isinf(largest.value):
        quarters = xp.abs(pair.actual / 4 - pair.expected / 4)
        largest = max_of(pair.elements, xp.where(errors == xp.inf, quarters, 0))
        return Extreme(4 * fraction(largest.value), largest.index)
    if pair.residue is None:
        return Extreme(fraction(largest.value), largest.index)
    # Large integer errors may tie as floats. What rounding took from them breaks the tie.
    extra = pair.residue * xp.sign(pair.difference)
    winner = max_of(pair.elements, xp.where(errors == largest.value, extra, -xp.inf))
    return Extreme(fraction(largest.value) + fraction(winner.value), winner.index)
