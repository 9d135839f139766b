"""The reasons that take a search: other orders, two mistakes at once, and a mistake under noise.

A claim is an `Arrangement` of expected's values, followed by a `Formula`. A sample suggests a few
claims, the simplest first. A claim becomes a hint if it holds on every value, and if the array has
enough information that it could not hold by chance.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from math import sqrt

import numpy as np

from ndviz.analysis.comparison.arrangements import (
    Arrangement,
    Matcher,
    channel_moves,
    same_order,
    strided_orders,
)
from ndviz.analysis.comparison.checks import Checker
from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.formulas import (
    Formula,
    fit_formula,
    has_enough_distinct_values,
    integer_formulas,
)
from ndviz.analysis.comparison.hints import Hint, equation_hint
from ndviz.analysis.comparison.limits import search_rtol
from ndviz.analysis.comparison.measure import differences_of
from ndviz.analysis.comparison.permutations import axis_permutations, slice_samples
from ndviz.analysis.comparison.samples import as_doubles, typical_size
from ndviz.analysis.comparison.tolerance import Tolerance, own_rounding, rounded_up
from ndviz.analysis.moments import nearest_float
from ndviz.analysis.statistics import compute_statistics
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import long_axes

_MAX_COPIED = 2**22
_MAX_AXES = 32  # NumPy has no `flat` for more.
_SAMPLE_SIZE = 4096
_NOISE = 1e-3  # Noise is at most this share of a value's size plus the typical size.
_MAX_NOISE = 20  # Even a huge value gets only this many times the noise of a typical value.
_FIT_PRECISION = 1e-12  # Constants that are fitted in float64 are no better than this.
_MIN_BITS = 16
_MAX_BITS_PER_ELEMENT = 4
_MAX_CLAIMS = 8
_MAX_CHANNELS = 4096
_MIN_MOVED_SHARE = 0.02

_Claim = tuple[Arrangement, Formula]


def can_search(source: Source) -> bool:
    """Return whether an array holds numbers, and any of its elements can be read at once."""
    is_view = isinstance(source, NumpySource) and source.gives_views
    is_small = source.size <= _MAX_COPIED and not source.lazy
    has_usual_shape = source.size > 1 and len(source.shape) <= _MAX_AXES
    return kind_of(source.dtype) in NUMBER_KINDS and has_usual_shape and (is_view or is_small)


class Search:
    """A search on two arrays of one size. `differences` is None if their shapes differ."""

    @np.errstate(all="ignore")
    def __init__(
        self,
        actual: Source,
        expected: Source,
        tolerance: Tolerance,
        differences: Differences | None,
    ) -> None:
        self._differences = differences
        self._names = expected.names
        if differences and not self._names:
            self._names = actual.names
        self._values = (actual.read(), expected.read())
        self._actual, self._expected = map(NumpySource, self._values)

        # A claim is tried with a loose tolerance. The tighter two decide how it is worded.
        scale = typical_size(self._actual)
        rounding = own_rounding(actual.dtype, expected.dtype)
        noise = search_rtol(actual.dtype, expected.dtype)
        exact_rtol = 0.0
        if noise:
            noise = max(noise, _NOISE)
            exact_rtol = max(rounding.rtol, _FIT_PRECISION)
        self._exact = Tolerance(exact_rtol, rounding.atol + exact_rtol * scale)
        self._requested = replace(tolerance, equal_nan=True)
        self._loose = Tolerance(max(noise, tolerance.rtol), max(noise * scale, tolerance.atol))
        precision = min(rounding.rtol / 2, 2.4e-7)
        self._matcher = Matcher(self._loose.rtol + 1e-9, self._loose.atol + 1e-9 * scale, precision)
        probes = [(0,) * len(actual.shape), tuple(size // 2 for size in actual.shape)]
        self._checker = Checker(self._loose, probes)

        count = min(actual.size, _SAMPLE_SIZE)
        self._positions = np.random.default_rng(0).choice(actual.size, count, replace=False)
        self._sample = as_doubles(self._values[0].flat[self._positions])

    @np.errstate(all="ignore")
    def hint(self) -> Hint | None:
        if any(map(np.ma.is_masked, self._values)) or not self._has_enough_evidence(0):
            return None
        for arrangement, formula in islice(self._claims(), _MAX_CLAIMS):
            if hint := self._confirm(arrangement, formula):
                return hint
        return None

    def _claims(self) -> Iterator[_Claim]:
        """Yield the claims that the sample supports, the simplest first."""
        actual, expected = self._values
        unmoved = same_order(expected, actual.shape)
        expected_sample = self._sample_of(unmoved)
        formula = fit_formula(self._sample[None], expected_sample[None], self._matcher)
        if formula and (formula.operations or self._differences is None):
            yield unmoved, formula
        if kind_of(actual.dtype) == "int" and kind_of(expected.dtype) != "complex":
            for formula in integer_formulas(self._sample, expected_sample):
                yield unmoved, formula
        for arrangement in self._arrangements(expected_sample):
            moved = self._sample_of(arrangement)
            if formula := fit_formula(self._sample[None], moved[None], self._matcher):
                yield arrangement, formula
        yield from self._per_channel_claims(unmoved)

    def _sample_of(self, arrangement: Arrangement) -> HostArray:
        return as_doubles(arrangement.values_at(self._positions))

    def _per_channel_claims(self, unmoved: Arrangement) -> Iterator[_Claim]:
        actual, expected = self._values
        if self._differences:
            candidates = [(unmoved, expected, axis) for axis in reversed(long_axes(actual.shape))]
        else:
            candidates = list(channel_moves(expected, actual.shape))
        for arrangement, view, axis in candidates:
            if actual.shape[axis] > _MAX_CHANNELS:
                continue
            samples = [as_doubles(slice_samples(values, axis)) for values in (actual, view)]
            formula = fit_formula(samples[0], samples[1], self._matcher, axis)
            if formula and formula.operations and has_enough_distinct_values(*samples):
                yield arrangement, formula

    def _arrangements(self, expected_sample: HostArray) -> Iterator[Arrangement]:
        is_near = self._matcher.are_near(self._sample, expected_sample)
        if np.mean(~is_near) <= _MIN_MOVED_SHARE:
            # A transpose or a flip moves most values, so its long search would be in vain here.
            if self._differences:
                yield from axis_permutations(*self._values, self._matcher, self._names)
            return
        for matcher in self._matchers():
            yield from strided_orders(*self._values, matcher, self._names)
            if self._differences:
                yield from axis_permutations(*self._values, matcher, self._names)

    def _matchers(self) -> Iterator[Matcher]:
        """Yield the possible factors and offsets, from statistics that no reordering changes."""
        if "complex" in (kind_of(values.dtype) for values in self._values):
            yield self._matcher
            return
        actual = compute_statistics(self._actual)
        expected = compute_statistics(self._expected)
        if not (actual.std and expected.std) or actual.nan != expected.nan:
            return
        actual_range = np.array([float(actual.min), float(actual.max)])
        expected_range = np.array([float(expected.min), float(expected.max)])
        ratio = float(actual.std / expected.std)
        factors = [ratio, -ratio]
        if self._matcher.are_near(actual_range, expected_range).all():
            yield self._matcher
            factors = [-ratio]
        for factor in factors:
            offset = float(actual.mean - factor * expected.mean)
            matcher = replace(self._matcher, factor=factor, offset=offset)
            if matcher.are_near(actual_range, np.sort(matcher.transform(expected_range))).all():
                yield matcher

    @cached_property
    def _bits_per_element(self) -> float:
        """How unlikely it is that one element agrees by chance, from the sample's entropy."""
        shares = np.unique(self._sample, return_counts=True)[1] / self._sample.size
        bits = -float(shares @ np.log2(shares))
        are_integers = (self._sample == np.round(self._sample))[np.isfinite(self._sample)].all()
        if not are_integers:
            bits *= 2
        return min(bits, _MAX_BITS_PER_ELEMENT)

    def _has_enough_evidence(self, free_parameters: int) -> bool:
        return (self._actual.size - free_parameters) * self._bits_per_element >= _MIN_BITS

    def _confirm(self, arrangement: Arrangement, formula: Formula) -> Hint | None:
        """Return the claim's hint if it holds on every value."""
        free_parameters = formula.free_parameters
        kind = formula.kind
        if arrangement.reason:
            free_parameters += arrangement.free_parameters
            kind = arrangement.kind
        if not self._has_enough_evidence(free_parameters):
            return None
        claimed = formula.applied_to(arrangement.source)
        if formula.to_integer:
            how = None
            if Checker(Tolerance(), []).agree(claimed, self._actual):
                how = ""
        else:
            how = self._measured_closeness(claimed, self._actual, arrangement.max_residual)
        if how is None:
            return None
        reasons = filter(None, [arrangement.reason, formula.reason(self._names)])
        return equation_hint(
            kind,
            ", and ".join(reasons) + how,
            formula.code(arrangement.code, self._expected, self._actual),
            undo="" if formula.operations else arrangement.undo,
            ending=formula.unlisted_constants(),
        )

    def closeness(self, claimed: Source, known: Source) -> str | None:
        """Say how closely a claim holds. No sample has suggested it, so a quick check is first."""
        if self._has_enough_evidence(0) and self._checker.agree(claimed, known):
            return self._measured_closeness(claimed, known)
        return None

    @np.errstate(all="ignore")
    def _measured_closeness(
        self, claimed: Source, known: Source, max_residual: float = 0.1
    ) -> str | None:
        """Say how closely a claim holds. Return None if it fails, or explains too little."""
        left = differences_of(claimed, known, self._loose)
        if left.mismatches or not left.max_error:
            return None
        residual = nearest_float(left.norms.error, root=True)
        to_explain = np.std(self._sample[np.isfinite(self._sample)]) * sqrt(known.size)
        if self._differences:
            to_explain = min(to_explain, nearest_float(self._differences.norms.error, root=True))
        is_small = residual <= max_residual * to_explain and left.norms.rel_error <= max_residual
        if residual and not is_small:
            return None
        max_error = left.max_error
        for tolerance, words in ((self._exact, ""), (self._requested, ", within the tolerance")):
            checker = Checker(tolerance, [max_error.index])
            if max_error.value <= tolerance.atol or checker.agree(claimed, known):
                return words
        if max_error.value <= _MAX_NOISE * self._loose.atol:
            return f", apart from noise of up to {rounded_up(max_error.value)}"
        return None
