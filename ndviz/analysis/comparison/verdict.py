"""The comparison of two arrays, as numbers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ndviz.analysis.comparison.diagnosis import Hint, diagnose
from ndviz.analysis.comparison.differences import Differences, count_differences
from ndviz.analysis.comparison.fused import compare_blocks
from ndviz.analysis.comparison.pair import Pair
from ndviz.analysis.comparison.sparse import are_sparse, sparse_pair
from ndviz.analysis.comparison.tolerance import Tolerance, coarser_float
from ndviz.analysis.comparison.ulps import ulps_between
from ndviz.analysis.compiled import with_fallback
from ndviz.analysis.dtypes.numerals import distance
from ndviz.analysis.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.cache import cached
from ndviz.sources.source import Block, Progress, Source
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
        return diagnose(cached(self.actual), cached(self.expected), self.found)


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


def differences_of(
    actual: Source, expected: Source, tolerance: Tolerance, progress: Progress | None = None
) -> Differences:
    """Read each value of two arrays of one shape once."""
    types, shape = (actual.dtype, expected.dtype), actual.shape
    if not actual.size:
        return Differences()
    if are_sparse(actual, expected):
        return sparse_pair(actual, expected).differences(tolerance, shape)

    def fused(first: Block, second: Block) -> Differences | None:
        compared = compare_blocks(first, second, tolerance, shape)
        return compared[0].quoting(first, second) if compared else None

    def twin(*blocks: Block) -> Differences:
        pair = Pair(types, *blocks)
        counted = count_differences(pair, pair.mismatched(tolerance), types, shape, tolerance)
        return counted.quoting(*blocks)

    kernel = with_fallback(fused, twin, *types, needs_memory=True)
    return actual.reduce(kernel, expected, progress=progress)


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
