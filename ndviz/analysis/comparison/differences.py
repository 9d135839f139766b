"""Counts and extremes of the differences between two blocks, in a form that adds up."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from operator import sub
from typing import Any

import numpy as np

from ndviz.analysis.comparison.pair import Pair, Types
from ndviz.analysis.comparison.spread import Spread, spread_of
from ndviz.analysis.comparison.tolerance import Tolerance, coarser_float
from ndviz.analysis.comparison.ulps import ulp_peak
from ndviz.analysis.moments import fraction
from ndviz.analysis.norms import Norms, norms_of
from ndviz.analysis.partial import Extreme, earliest, higher, peak_of
from ndviz.sources.source import Block
from ndviz.sources.windows import Index, cell


@dataclass(frozen=True, slots=True)
class Differences:
    """How some blocks differ. Adding two describes their union."""

    mismatches: int = 0
    first: Index | None = None
    unmatched: int = 0
    """Mismatches with no measure: a NaN, an infinity or a mask against something else."""
    first_unmatched: Index | None = None
    masked: int = 0
    """Cells masked on both sides, which are left out."""
    gap: Extreme | None = None
    ulps: Extreme | None = None
    spread: Spread | None = field(default=None, compare=False)
    rounded_side: str | None = field(default=None, compare=False)
    """The side, by name, that is known to be the other one cast to its type."""
    quoted: dict[Index, tuple[Any, Any]] = field(default_factory=dict, compare=False)
    """Both values at the `places`, if `quoting` has kept them."""
    nans: int = field(default=0, compare=False)
    """Cells that are NaN on both sides."""
    norms: Norms = field(default_factory=Norms, compare=False)
    """Over the cells that are finite on both sides."""

    @property
    def places(self) -> set[Index]:
        """The cells that these figures point to."""
        peaks = (peak.index for peak in (self.gap, self.ulps) if peak)
        return {index for index in (self.first, self.first_unmatched, *peaks) if index is not None}

    def quoting(self, actual: Block, expected: Block) -> Differences:
        """Keep the values of its places, since to read one later may cost a whole chunk."""

        def value(block: Block, index: Index) -> Any:
            window = cell(tuple(map(sub, index, block.origin)))
            return block.to_host(block.values[window or ...])[(0,) * len(index)]

        quoted = {index: (value(actual, index), value(expected, index)) for index in self.places}
        return replace(self, quoted=quoted)

    def __add__(self, other: Differences) -> Differences:
        both = Differences(
            self.mismatches + other.mismatches,
            earliest(self.first, other.first),
            self.unmatched + other.unmatched,
            earliest(self.first_unmatched, other.first_unmatched),
            self.masked + other.masked,
            higher(self.gap, other.gap),
            higher(self.ulps, other.ulps),
            self.spread + other.spread
            if self.spread and other.spread
            else self.spread or other.spread,
            self.rounded_side if self.rounded_side == other.rounded_side else None,
            nans=self.nans + other.nans,
            norms=self.norms + other.norms,
        )
        quoted = self.quoted | other.quoted
        return replace(both, quoted={index: quoted[index] for index in both.places & quoted.keys()})


def count_differences(
    pair: Pair, bad: Any, types: Types, shape: Index, tolerance: Tolerance
) -> Differences:
    cells, counted = pair.cells, Differences()
    if count := cells.count(bad):
        counted = Differences(count, cells.first(bad), spread=spread_of(cells, bad, shape))
        unmatched = pair.unmatched(tolerance.equal_nan)
        if unmatched is not None and (count := cells.count(unmatched)):
            counted = replace(counted, unmatched=count, first_unmatched=cells.first(unmatched))
    if pair.masks[0] is not None and pair.masks[1] is not None:
        counted = replace(counted, masked=cells.count(pair.masks[0] & pair.masks[1]))
    if pair.is_numeric and pair.measured is not None:
        nans = pair.xp.isnan(pair.actual) & pair.xp.isnan(pair.expected) & ~pair.masked
        counted = replace(counted, nans=cells.count(nans))
    if not pair.is_numeric or not (gap := _gap_peak(pair)):
        return counted
    form = coarser_float(*types)
    ulps = ulp_peak(pair, form) if form and gap.value else None
    return replace(counted, gap=gap, ulps=ulps, norms=_norms(pair))


def _norms(pair: Pair) -> Norms:
    xp, a, b = pair.xp, pair.actual, pair.expected
    if pair.measured is not None:
        a, b = xp.where(pair.measured, a, 0), xp.where(pair.measured, b, 0)
    if xp.all(xp.isfinite(pair.gaps)):
        return norms_of(pair.cells, pair.gaps, b, a)
    halved = norms_of(pair.cells, a / 2 - b / 2, b, a)
    return replace(halved, error=4 * halved.error)


def _gap_peak(pair: Pair) -> Extreme | None:
    """The value is a fraction, so that it is exact for large integers and cannot overflow."""
    xp, cells, gaps = pair.xp, pair.cells, pair.gaps
    if pair.measured is not None:
        gaps = xp.where(pair.measured, gaps, -1)
    peak = peak_of(cells, gaps)
    if peak.value < 0:
        return None
    if np.isinf(peak.value):
        quarters = xp.abs(pair.actual / 4 - pair.expected / 4)
        peak = peak_of(cells, xp.where(gaps == xp.inf, quarters, 0))
        return Extreme(4 * fraction(peak.value), peak.index)
    if pair.residue is None:
        return Extreme(fraction(peak.value), peak.index)
    extra = pair.residue * xp.sign(pair.difference)
    finer = peak_of(cells, xp.where(gaps == peak.value, extra, -xp.inf))
    return Extreme(fraction(peak.value) + fraction(finer.value), finer.index)
