"""The comparison of two arrays, as numbers. `display/comparison` puts it into words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ndviz.analysis.comparison.advice import Bounds, bounds_text, passing_bounds
from ndviz.analysis.comparison.diagnosis import searched_hints, single_mistake_hints
from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.hints import Hint
from ndviz.analysis.comparison.limits import Limits, limits_of
from ndviz.analysis.comparison.measure import differences_of
from ndviz.analysis.comparison.regions import Overlap, overlap_of
from ndviz.analysis.comparison.rounding import Allowance, allowance_for
from ndviz.analysis.comparison.samples import as_doubles
from ndviz.analysis.comparison.sparse import are_sparse
from ndviz.analysis.comparison.tolerance import Tolerance, coarser_float
from ndviz.analysis.comparison.ulps import ulps_between
from ndviz.analysis.dtypes.numerals import distance
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.source import Progress, Source
from ndviz.sources.windows import Index

Role = Literal["unmatched", "largest", "most ULP", "first"]

_FAR_BEYOND_NOISE = 100  # A relative error of this many times `max_noise` is surely not rounding.
_NOISE_REASONS = {
    None: "The difference is only rounding",
    "tiny": "The difference may be rounding, unless the values near zero matter",
    "flat": "The difference may be rounding, but the errors are as large as the values' spread",
    "drifting": "The difference may be rounding, but nearly all the errors go the same way",
    "half": "The difference may be rounding, but with so few digits a small mistake looks the same",
}


@dataclass(frozen=True, slots=True)
class Example:
    """One element of both arrays, which the report quotes."""

    role: Role
    index: Index
    actual: Any
    expected: Any
    error: Any = None
    ulps: int | float | None = None


@dataclass(frozen=True)
class Verdict:
    actual: Source
    expected: Source
    tolerance: Tolerance
    differences: Differences | None = None
    """This is None if the shapes differ."""
    examples: tuple[Example, ...] = ()
    max_abs: Any = None
    max_ulp: int | float | None = None
    worst: Index | None = None
    conflicts: tuple[str, ...] = ()
    """A sentence for each disagreement of the metadata, if those were checked."""
    used_allowance: Allowance | None = None
    """This is set if `tolerance` came from the default rule of `assert_close`."""

    @property
    def values_match(self) -> bool:
        return self.differences is not None and not self.differences.mismatches

    @property
    def close(self) -> bool:
        return self.values_match and not self.conflicts

    @cached_property
    def hints(self) -> tuple[Hint, ...]:
        if self.values_match:
            return ()
        overlap = self.overlap
        if hints := single_mistake_hints(self.actual, self.expected, self.differences):
            return hints
        if self.is_rounding:
            if self.conflicts:
                return ()
            return (noise_hint([self]),)
        renumbered = overlap and overlap.hint()
        if overlap and renumbered and overlap.has_regions:
            return (renumbered,)
        if hints := searched_hints(self.actual, self.expected, self.tolerance, self.differences):
            return hints
        if renumbered:
            return (renumbered,)
        return ()

    @property
    def rel_error(self) -> float | None:
        if self.differences is None or self.differences.max_error is None:
            return None
        return self.differences.norms.rel_error

    @property
    def limits(self) -> Limits:
        return limits_of(self.actual.dtype, self.expected.dtype)

    @cached_property
    def allowance(self) -> Allowance:
        """What rounding explains, whichever tolerance was used."""
        if self.used_allowance:
            return self.used_allowance
        # The rule takes several samples, and each one computes a lazy array again.
        far_beyond_noise = min(_FAR_BEYOND_NOISE * self.limits.max_noise + self.limits.rtol, 0.5)
        if (self.rel_error or 0) > far_beyond_noise:
            return Allowance(Tolerance(self.limits.rtol), "large")
        return allowance_for(self.actual, self.expected, equal_nan=True)

    @cached_property
    def is_rounding(self) -> bool:
        """Whether the values would pass the default of `assert_close`."""
        differences = self.differences
        if differences is None:
            return False
        max_error = differences.max_error
        if self.used_allowance or differences.unmatched or not (max_error and max_error.value):
            return self.values_match
        is_strict = not self.tolerance.atol and self.tolerance.rtol <= self.limits.rtol
        # A larger error may have a pattern, though each value is within its own rounding.
        is_too_small_for_pattern = (self.rel_error or 0) <= self.limits.drift / 5
        if self.values_match and is_strict and is_too_small_for_pattern:
            return True
        if not self.limits.rtol:
            return False
        # The largest error is known, and it often decides without another pass.
        tolerance = self.allowance.tolerance
        if max_error.value <= tolerance.min_atol:
            return True
        if max_error.value > tolerance.atol + tolerance.rtol * self.size_at_max_error:
            return False
        return not differences_of(self.actual, self.expected, tolerance).mismatches

    @property
    def is_only_rounding(self) -> bool:
        """Whether rounding is the only reason. A mistake that a hint names is never rounding."""
        if self.conflicts or not self.is_rounding:
            return False
        return all(hint.kind in ("noise", "rounded") for hint in self.hints)

    @cached_property
    def bounds(self) -> Bounds | None:
        """A tolerance that the values pass, or None if none would, as for a NaN on one side."""
        if self.differences is None or self.differences.unmatched:
            return None
        max_error = self.differences.max_error
        if not (max_error and max_error.value):
            return Bounds(0, 0)
        rtol = self.tolerance.rtol
        if self.is_rounding:
            rtol = max(rtol, self.allowance.tolerance.rtol)
        return passing_bounds(self.actual, self.expected, max_error, self.size_at_max_error, rtol)

    @cached_property
    def overlap(self) -> Overlap | None:
        """How the labels overlap, if the arrays differ and may be masks or label images."""
        if self.differences is None or self.values_match or self.differences.unmatched:
            return None
        # The examples are at hand, and they rule out most arrays of floats without a pass.
        if any(example.error is None or example.error % 1 for example in self.examples):
            return None
        return overlap_of(self.actual, self.expected)

    @property
    @np.errstate(all="ignore")
    def size_at_max_error(self) -> float:
        """The absolute value of expected where the error is largest. There must be an error."""
        largest = next(example for example in self.examples if example.role == "largest")
        return float(np.abs(as_doubles(np.asarray(largest.expected))))


def noise_hint(verdicts: Sequence[Verdict]) -> Hint:
    keywords = bounds_text([verdict.bounds for verdict in verdicts if verdict.bounds])
    doubts = (verdict.allowance.doubt for verdict in verdicts if not verdict.values_match)
    reason = _NOISE_REASONS[next(filter(None, doubts), None)]
    return Hint("noise", f"{reason}: {keywords} would pass", keywords)


def check_comparable(actual: Source, expected: Source) -> None:
    for role, source in (("actual", actual), ("expected", expected)):
        if not are_sparse(actual, expected):
            source.check_readable(role)
        is_raw_bytes = source.dtype.kind == "V" and not source.dtype.names
        if kind_of(source.dtype) in ("object", "record") and not is_raw_bytes:
            held = "records" if source.dtype.names else "Python objects"
            raise TypeError(
                f"`{role}` holds {held}, which cannot be compared as numbers, times or text. "
                "Convert it with .astype() first."
            )
    if _family(actual.dtype) != _family(expected.dtype):
        raise TypeError(
            f"ndviz cannot compare values of {actual.dtype} with values of {expected.dtype}."
        )


def _family(dtype: np.dtype[Any]) -> str:
    """Return a name that two types share if their values can be compared."""
    if kind_of(dtype) in NUMBER_KINDS:
        return "number"
    if dtype.kind in "TU":
        return "text"
    if dtype.kind == "V":
        return dtype.str
    return dtype.kind


def verdict_on(
    actual: Source, expected: Source, tolerance: Tolerance, progress: Progress | None = None
) -> Verdict:
    if actual.shape != expected.shape:
        return Verdict(actual, expected, tolerance)
    differences = differences_of(actual, expected, tolerance, progress)
    examples = _examples(actual, expected, differences)
    verdict = Verdict(actual, expected, tolerance, differences, tuple(examples.values()))
    if kind_of(actual.dtype) not in NUMBER_KINDS:
        return replace(verdict, worst=differences.first)
    if differences.unmatched:
        return replace(verdict, max_abs=np.inf, max_ulp=np.inf, worst=differences.first_unmatched)
    if largest := examples.get("largest"):
        max_ulp = examples.get("most ULP", largest).ulps
        return replace(verdict, max_abs=largest.error, max_ulp=max_ulp, worst=largest.index)
    worst = None
    if differences.max_error:
        worst = differences.max_error.index
    return replace(verdict, max_abs=0, max_ulp=0, worst=worst)


def _examples(actual: Source, expected: Source, differences: Differences) -> dict[Role, Example]:
    is_numeric = kind_of(actual.dtype) in NUMBER_KINDS
    indices: dict[Role, Index] = {}
    if is_numeric and differences.first_unmatched is not None:
        indices["unmatched"] = differences.first_unmatched
    if differences.max_error and differences.has_error:
        indices["largest"] = differences.max_error.index
    if differences.max_ulps:
        indices["most ULP"] = differences.max_ulps.index
    if differences.first is not None:
        indices["first"] = differences.first

    form = coarser_float(actual.dtype, expected.dtype)
    examples = {}
    for role, index in indices.items():
        values = differences.values_at.get(index)
        if values is None:
            values = (actual.value_at(index), expected.value_at(index))
        error = None
        if is_numeric and all(value is not np.ma.masked for value in values):
            error = distance(*values)
        ulps = error
        if form and error:
            ulps = ulps_between(*values, form)
        examples[role] = Example(role, index, *values, error, ulps)
    return examples
