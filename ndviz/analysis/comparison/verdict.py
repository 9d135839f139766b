"""The comparison of two arrays, as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ndviz.analysis.comparison.advice import Bounds, bounds_text, passing_bounds
from ndviz.analysis.comparison.diagnosis import further_reasons, plain_reasons
from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.hints import Hint
from ndviz.analysis.comparison.limits import Limits, limits_of
from ndviz.analysis.comparison.measure import differences_of
from ndviz.analysis.comparison.regions import Overlap, overlap_of
from ndviz.analysis.comparison.rounding import Allowance, allowance_for
from ndviz.analysis.comparison.samples import wide
from ndviz.analysis.comparison.sparse import are_sparse
from ndviz.analysis.comparison.tolerance import Tolerance, coarser_float
from ndviz.analysis.comparison.ulps import ulps_between
from ndviz.analysis.dtypes.numerals import distance
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.source import Progress, Source
from ndviz.sources.windows import Index

_HOPELESS = 100  # Times one value's most noise. A larger relative error needs no closer look.
_NOISE_REASONS = {
    None: "only rounding",
    "tiny": "this may be rounding, unless the values near zero matter",
    "flat": "this may be rounding, but the errors are as large as the spread of the values",
    "drifting": "this may be rounding, but nearly all the errors go the same way",
    "half": "this may be rounding, but in so coarse a type a small mistake looks the same",
}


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
    conflicts: tuple[str, ...] = ()
    """Where their metadata disagree, if that was to be checked."""
    used_allowance: Allowance | None = None
    """If the tolerance is what rounding explains."""

    @property
    def values_match(self) -> bool:
        return self.found is not None and not self.found.mismatches

    @property
    def close(self) -> bool:
        return self.values_match and not self.conflicts

    @cached_property
    def hints(self) -> tuple[Hint, ...]:
        if self.values_match:
            return ()
        renumbered = self.overlap.hint() if self.overlap else None
        if plain := plain_reasons(self.actual, self.expected, self.found):
            return plain
        if self.is_rounding:
            return () if self.conflicts else (noise_hint([self]),)
        if renumbered and self.overlap and self.overlap.has_regions:
            return (renumbered,)
        further = further_reasons(self.actual, self.expected, self.tolerance, self.found)
        return further or ((renumbered,) if renumbered else ())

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
    def limits(self) -> Limits:
        return limits_of(self.actual.dtype, self.expected.dtype)

    @cached_property
    def allowance(self) -> Allowance:
        """What rounding explains, whichever tolerance was used."""
        if self.used_allowance:
            return self.used_allowance
        if (self.rel_error or 0) > min(_HOPELESS * self.limits.most_noise + self.limits.rtol, 0.5):
            return Allowance(Tolerance(self.limits.rtol), "large")
        return allowance_for(self.actual, self.expected, equal_nan=True)

    @cached_property
    def is_rounding(self) -> bool:
        """Whether the values would pass the default of `assert_close`."""
        found = self.measured
        if found is None:
            return False
        if self.used_allowance or found.unmatched or not (found.gap and found.gap.value):
            return self.values_match
        is_strict = not self.tolerance.atol and self.tolerance.rtol <= self.limits.rtol
        # A larger error may have a pattern, though each value is within its own rounding.
        is_slight = (self.rel_error or 0) <= self.limits.drift / 5
        if self.values_match and is_strict and is_slight:
            return True
        if not self.limits.rtol:
            return False
        tolerance = self.allowance.tolerance
        if found.gap.value <= tolerance.least_atol:
            return True
        # The largest error is known, and often settles it without another pass.
        if found.gap.value > tolerance.atol + tolerance.rtol * self.size_at_gap:
            return False
        return not differences_of(self.actual, self.expected, tolerance).mismatches

    @property
    def is_only_rounding(self) -> bool:
        """A mistake that a hint names is not rounding, however small it is."""
        if self.conflicts or not self.is_rounding:
            return False
        return all(hint.kind in ("noise", "rounded") for hint in self.hints)

    @cached_property
    def bounds(self) -> Bounds | None:
        """A tolerance that the values pass. None if there is none, as for a NaN on one side."""
        found = self.measured
        if found is None or found.unmatched:
            return None
        if not (found.gap and found.gap.value):
            return Bounds(0, 0)
        rtol = self.tolerance.rtol
        if self.is_rounding:
            rtol = max(rtol, self.allowance.tolerance.rtol)
        return passing_bounds(self.actual, self.expected, found.gap, self.size_at_gap, rtol)

    @cached_property
    def overlap(self) -> Overlap | None:
        """Of arrays that differ, if they may be masks or label images."""
        if self.found is None or self.values_match or self.found.unmatched:
            return None
        # The examples are at hand, and they rule out most arrays of floats without a pass.
        if any(one.gap is None or one.gap % 1 for one in self.examples):
            return None
        return overlap_of(self.actual, self.expected)

    @property
    @np.errstate(all="ignore")
    def size_at_gap(self) -> float:
        """The absolute value of expected where the error is largest. There is an error."""
        largest = next(one for one in self.examples if one.role == "largest")
        return float(np.abs(wide(np.asarray(largest.expected))))


def noise_hint(verdicts: Sequence[Verdict]) -> Hint:
    bounds = [one.bounds for one in verdicts if one.bounds]
    doubts = (one.allowance.doubt for one in verdicts if not one.values_match)
    reason = _NOISE_REASONS[next(filter(None, doubts), None)]
    return Hint("noise", f"{reason}: {bounds_text(bounds)} would pass")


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
