"""The reasons that take a search: other orders, two mistakes at once, and any under noise.

A sample suggests a reason, and then it has to hold on every value.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from math import sqrt

import numpy as np

from ndviz.analysis.comparison.arrangements import (
    Arrangement,
    Match,
    axis_orders,
    channel_moves,
    in_place,
    lanes,
    strided_orders,
)
from ndviz.analysis.comparison.checks import Checker
from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.formulas import Formula, fitted, has_levels, whole_formulas
from ndviz.analysis.comparison.hints import UNDO, Hint, named_axis
from ndviz.analysis.comparison.limits import search_rtol
from ndviz.analysis.comparison.measure import differences_of
from ndviz.analysis.comparison.samples import typical_size, wide
from ndviz.analysis.comparison.tolerance import Tolerance, own_rounding, rounded_up
from ndviz.analysis.moments import nearest_float
from ndviz.analysis.statistics import compute_statistics
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import Source
from ndviz.sources.windows import long_axes

_MAX_COPIED = 2**22
_MAX_AXES = 32  # NumPy has no `flat` for more.
_SAMPLE = 4096
_NOISE = 1e-3  # Of a value's size plus the typical size. More is no longer plainly noise.
_MAX_NOISE = 20  # Times that of a typical value. Huge values get no more.
_FITTED = 1e-12  # Constants that are fitted in float64 are no better than this.
_MIN_BITS = 16
_MAX_BITS_A_CELL = 4
_MAX_TRIED = 8
_MAX_CHANNELS = 4096


def can_search(source: Source) -> bool:
    """Whether any of its cells can be had at once."""
    is_view = isinstance(source, NumpySource) and source.gives_views
    is_small = source.size <= _MAX_COPIED and not source.lazy
    is_usual = source.size > 1 and len(source.shape) <= _MAX_AXES
    return kind_of(source.dtype) in NUMBER_KINDS and is_usual and (is_view or is_small)


class Search:
    """Of two arrays of one size that `can_search`. `found` is None if the shapes differ."""

    @np.errstate(all="ignore")
    def __init__(
        self, actual: Source, expected: Source, tolerance: Tolerance, found: Differences | None
    ) -> None:
        self._names, self._found = expected.names or (actual.names if found else None), found
        self._values = actual.read(), expected.read()
        self._actual, self._expected = map(NumpySource, self._values)
        types, scale = (actual.dtype, expected.dtype), typical_size(self._actual)
        own, each = own_rounding(*types), search_rtol(*types)
        noise = max(each, _NOISE) if each else 0
        rtol = max(own.rtol, _FITTED) if each else 0
        self._exact = Tolerance(rtol, own.atol + rtol * scale)
        self._asked = replace(tolerance, equal_nan=True)
        self._loose = Tolerance(max(noise, tolerance.rtol), max(noise * scale, tolerance.atol))
        precision = min(own.rtol / 2, 2.4e-7)
        self._match = Match(self._loose.rtol + 1e-9, self._loose.atol + 1e-9 * scale, precision)
        self._checker = Checker(
            self._loose, [(0,) * len(actual.shape), tuple(n // 2 for n in actual.shape)]
        )
        size = actual.size
        self._positions = np.random.default_rng(0).choice(size, min(size, _SAMPLE), replace=False)
        self._sample = wide(self._values[0].flat[self._positions])

    @np.errstate(all="ignore")
    def hint(self) -> Hint | None:
        if any(map(np.ma.is_masked, self._values)) or not self._is_telling(0):
            return None
        hints = (self._checked(*claim) for claim in islice(self._claims(), _MAX_TRIED))
        return next(filter(None, hints), None)

    def _claims(self) -> Iterator[tuple[Arrangement, Formula]]:
        """Those that the sample bears out, the simplest first."""
        actual, expected = self._values
        unmoved = in_place(expected, actual.shape)
        theirs = wide(unmoved.at(self._positions))
        formula = fitted(self._sample[None], theirs[None], self._match)
        if formula and (formula.steps or self._found is None):
            yield unmoved, formula
        if kind_of(actual.dtype) == "int" and kind_of(expected.dtype) != "complex":
            yield from ((unmoved, whole) for whole in whole_formulas(self._sample, theirs))
        # A transpose or a flip moves most cells. Where few differ, the search is long and vain.
        has_moved = float(np.mean(~self._match.near(self._sample, theirs))) > 0.02
        for arrangement in self._arrangements(has_moved):
            moved = wide(arrangement.at(self._positions))
            if formula := fitted(self._sample[None], moved[None], self._match):
                yield arrangement, formula
        axes = long_axes(actual.shape)[::-1] if self._found else ()
        unturned = [(unmoved, expected, axis) for axis in axes]
        for arrangement, view, axis in unturned or channel_moves(expected, actual.shape):
            if actual.shape[axis] <= _MAX_CHANNELS:
                ours, theirs = (wide(lanes(values, axis)) for values in (actual, view))
                formula = fitted(ours, theirs, self._match, axis)
                if formula and formula.steps and has_levels(ours, theirs):
                    yield arrangement, formula

    def _arrangements(self, has_moved: bool) -> Iterator[Arrangement]:
        for match in self._matches() if has_moved else [self._match]:
            if has_moved:
                yield from strided_orders(*self._values, match, self._names)
            if self._found:
                yield from axis_orders(*self._values, match, self._names)

    def _matches(self) -> Iterator[Match]:
        """The extremes, mean and spread are the same in any order, and give factor and offset."""
        if "complex" in (kind_of(values.dtype) for values in self._values):
            yield self._match
            return
        ours, theirs = map(compute_statistics, (self._actual, self._expected))
        if not (ours.std and theirs.std) or ours.nan != theirs.nan:
            return
        ends, their_ends = (np.array([float(x.min), float(x.max)]) for x in (ours, theirs))
        ratio = float(ours.std / theirs.std)
        is_unscaled = self._match.near(ends, their_ends).all()
        if is_unscaled:
            yield self._match
        for factor in (-ratio,) if is_unscaled else (ratio, -ratio):
            offset = float(ours.mean - factor * theirs.mean)
            match = replace(self._match, factor=factor, offset=offset)
            if match.near(ends, np.sort(match.mapped(their_ends))).all():
                yield match

    @cached_property
    def _bits_a_cell(self) -> float:
        """How unlikely it is that one cell agrees by chance."""
        shares = np.unique(self._sample, return_counts=True)[1] / self._sample.size
        bits = -float(shares @ np.log2(shares))
        is_whole = (self._sample == np.round(self._sample))[np.isfinite(self._sample)].all()
        return min(bits if is_whole else 2 * bits, _MAX_BITS_A_CELL)

    def _is_telling(self, spent: int) -> bool:
        return (self._actual.size - spent) * self._bits_a_cell >= _MIN_BITS

    def _checked(self, arrangement: Arrangement, formula: Formula) -> Hint | None:
        if not self._is_telling(arrangement.spent * bool(arrangement.reason) + formula.spent):
            return None
        claimed = formula.applied(arrangement.source)
        if formula.ending:
            how = "" if Checker(Tolerance(), []).agree(claimed, self._actual) else None
        else:
            how = self._closeness(claimed, self._actual, arrangement.margin)
        if how is None:
            return None
        reason = " and ".join(formula.reasons)
        if formula.axis is not None:
            reason += f" for each position of {named_axis(self._names, formula.axis)}"
        reason = ", and ".join(filter(None, [arrangement.reason, reason])) + how
        if arrangement.undo and not formula.steps:
            reason += UNDO + arrangement.undo
        code = formula.code(arrangement.code, self._expected, self._actual)
        return Hint(
            arrangement.kind if arrangement.reason else formula.kind, f"{reason}: actual is {code}"
        )

    def closeness(self, claimed: Source, known: Source) -> str | None:
        """Of a claim that no sample has borne out, so that it is likely to fail at once."""
        holds = self._is_telling(0) and self._checker.agree(claimed, known)
        return self._closeness(claimed, known) if holds else None

    @np.errstate(all="ignore")
    def _closeness(self, claimed: Source, known: Source, margin: float = 0.1) -> str | None:
        """In words, how closely a claim holds. None if it fails, or explains too little."""
        left = differences_of(claimed, known, self._loose)
        error = nearest_float(left.norms.error, root=True)
        spread = np.std(self._sample[np.isfinite(self._sample)]) * sqrt(known.size)
        before = nearest_float(self._found.norms.error, root=True) if self._found else spread
        is_small = error <= margin * min(spread, before) and left.norms.rel_error <= margin
        if left.mismatches or not left.gap or (error and not is_small):
            return None
        for tolerance, words in ((self._exact, ""), (self._asked, ", to the tolerance")):
            checker = Checker(tolerance, [left.gap.index])
            if left.gap.value <= tolerance.atol or checker.agree(claimed, known):
                return words
        is_noise = left.gap.value <= _MAX_NOISE * self._loose.atol
        return f", to noise of {rounded_up(left.gap.value)}" if is_noise else None
