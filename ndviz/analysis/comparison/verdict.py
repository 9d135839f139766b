"""The comparison of two arrays, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ndviz.analysis.comparison.diagnosis import further_reasons, plain_reasons
from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.hints import Hint
from ndviz.analysis.comparison.measure import differences_of
from ndviz.analysis.comparison.noise import (
    Rounding,
    is_rounding,
    overall_error,
    rounding_in,
    typical_size,
)
from ndviz.analysis.comparison.sparse import are_sparse
from ndviz.analysis.comparison.tolerance import Tolerance, coarser_float, rounded_up
from ndviz.analysis.comparison.ulps import ulps_between
from ndviz.analysis.dtypes.numerals import distance
from ndviz.analysis.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.source import Progress, Source
from ndviz.sources.windows import Index


@dataclass(frozen=True, slots=True)
class Example:
    """One cell of both arrays."""

    role: str
    index: Index
    actual: Any
    expected: Any
    gap: Any = None
    ulps: int | float | None = None


@dataclass(frozen=True)
class Verdict:
    actual: Source
    expected: Source
    tolerance: Tolerance
    found: Differences | None = None
    """None if the shapes differ."""
    examples: tuple[Example, ...] = ()
    max_abs: Any = None
    max_ulp: int | float | None = None
    worst: Index | None = None

    @property
    def close(self) -> bool:
        return self.found is not None and not self.found.mismatches

    @cached_property
    def hints(self) -> tuple[Hint, ...]:
        if self.close:
            return ()
        if plain := plain_reasons(self.actual, self.expected, self.found):
            return plain
        if self.is_rounding:
            return (noise_hint([self]),)
        return further_reasons(self.actual, self.expected, self.tolerance, self.found)

    @cached_property
    def measured(self) -> Differences | None:
        """What was `found`. What version 0.1.0 pickled has no norms, but has its arrays."""
        if self.found is None or hasattr(self.found, "norms"):
            return self.found
        return differences_of(self.actual, self.expected, self.tolerance)

    @property
    def rel_error(self) -> float | None:
        return self.measured.norms.rel_error if self.measured and self.measured.gap else None

    @property
    def rounding(self) -> Rounding:
        return rounding_in(self.actual.dtype, self.expected.dtype)

    @cached_property
    def is_rounding(self) -> bool:
        return self.is_within(self.rounding)

    def is_within(self, rounding: Rounding) -> bool:
        found = self.measured
        return bool(
            found and is_rounding(self.actual, self.expected, found, self.tolerance, rounding)
        )


def noise_hint(verdicts: Sequence[Verdict]) -> Hint:
    """A tolerance that passes them all. An `atol` alone may suit only their largest values."""
    sizes = [(one, typical_size(one.expected)) for one in verdicts]
    gap = max(one.found.gap.value for one in verdicts if one.found and one.found.gap)
    advice = f"atol={rounded_up(gap)}"
    if any(one.max_abs > 10 * one.rounding.each * size for one, size in sizes):
        rtol = max(one.rounding.each for one in verdicts)
        atol = max(one.rounding.each * size for one, size in sizes)
        advice = f"rtol={rounded_up(rtol)}, atol={rounded_up(atol)}"
    return Hint("noise", f"only rounding: {advice} would pass")


def verdict_by_rounding(
    actual: Source,
    expected: Source,
    rtol: float | None,
    atol: float | None,
    equal_nan: bool,
    progress: Progress | None = None,
) -> Verdict:
    """A bound that is None is what rounding explains."""
    rounding = rounding_in(actual.dtype, expected.dtype)
    is_needed = rounding.each and atol is None and actual.shape == expected.shape
    scale = typical_size(expected) if is_needed else 0
    tolerance = rounding.tolerance(scale, equal_nan)
    if rtol is not None or atol is not None:
        rtol = rounding.overall if rtol is None else rtol
        atol = min(rtol, rounding.each) * scale if atol is None else atol
        return verdict_on(actual, expected, Tolerance(rtol, atol, equal_nan), progress)
    verdict = verdict_on(actual, expected, tolerance, progress)
    if not (verdict.close and verdict.found):
        return verdict
    if overall_error(actual, expected, verdict.found.norms, scale) <= rounding.overall:
        return verdict
    # No one value is far off, but too many are a little. Some must exceed the overall limit.
    return verdict_on(actual, expected, replace(tolerance, rtol=rounding.overall, atol=0))


def check_comparable(actual: Source, expected: Source) -> None:
    families = []
    for role, source in (("actual", actual), ("expected", expected)):
        if not are_sparse(actual, expected):
            source.check_readable(role)
        kind, letter = kind_of(source.dtype), source.dtype.kind
        if kind in ("object", "record") and (letter != "V" or source.dtype.names):
            raise TypeError(
                f"{role} holds {'records' if source.dtype.names else 'Python objects'}, "
                "which cannot be compared as numbers, times or text. Convert it with astype."
            )
        families.append("number" if kind in NUMBER_KINDS else letter.replace("T", "U"))
    if families[0] != families[1] or (families[0] == "V" and actual.dtype != expected.dtype):
        raise TypeError(f"cannot compare values of {actual.dtype} with values of {expected.dtype}")


def verdict_on(
    actual: Source, expected: Source, tolerance: Tolerance, progress: Progress | None = None
) -> Verdict:
    if actual.shape != expected.shape:
        return Verdict(actual, expected, tolerance)
    differences = differences_of(actual, expected, tolerance, progress)
    form = coarser_float(actual.dtype, expected.dtype)
    is_numeric = kind_of(actual.dtype) in NUMBER_KINDS

    def example(role: str, index: Index) -> Example:
        a, b = differences.quoted.get(index) or (actual.value_at(index), expected.value_at(index))
        measurable = is_numeric and a is not np.ma.masked and b is not np.ma.masked
        gap = distance(a, b) if measurable else None
        return Example(role, index, a, b, gap, ulps_between(a, b, form) if form and gap else gap)

    places = {
        "unmatched": differences.first_unmatched if is_numeric else None,
        "largest": differences.gap.index if differences.gap and differences.gap.value else None,
        "most ULP": differences.ulps.index if differences.ulps else None,
        "first": differences.first,
    }
    cells = {role: example(role, index) for role, index in places.items() if index is not None}
    statistics: tuple[Any, Any, Index | None] = (
        0,
        0,
        differences.gap.index if differences.gap else None,
    )
    if not is_numeric:
        statistics = (None, None, differences.first)
    elif differences.unmatched:
        statistics = (np.inf, np.inf, differences.first_unmatched)
    elif largest := cells.get("largest"):
        statistics = (largest.gap, cells.get("most ULP", largest).ulps, largest.index)
    return Verdict(actual, expected, tolerance, differences, tuple(cells.values()), *statistics)
