"""A comparison in sentences, the same in a notebook and in a terminal."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ndviz.analysis.comparison.advice import bounds_text
from ndviz.analysis.comparison.keys import Outcomes
from ndviz.analysis.comparison.limits import rounding_format
from ndviz.analysis.comparison.metadata import metadata_conflicts
from ndviz.analysis.comparison.spread import gatherings
from ndviz.analysis.comparison.tolerance import coarser_float
from ndviz.analysis.comparison.verdict import Verdict
from ndviz.core.formatting import (
    Names,
    axis_name,
    brief,
    count_text,
    counted,
    index_text,
    printable,
    shape_text,
    share_text,
)
from ndviz.display.comparison.regions import overlap_text
from ndviz.display.dtypes.cast import distinct_texts
from ndviz.display.dtypes.errors import error_text, size_words

_OBJECTIONS = {
    None: "some values are off by more than is usual for {rounding}",
    "large": "beside the spread of the values it is more than is usual for {rounding}",
    "few": "some values are off by more than is usual for {rounding} in so small an array",
    "biased": "the errors tend to have the same sign, which is unusual for {rounding}",
    "coarse": "actual has only the precision of a float8, which {rounding} does not explain",
}
_ROLES = {
    "unmatched": "first unmatched value",
    "largest": "largest difference",
    "most ULP": "most float steps (ULP) apart",
    "first": "first mismatch",
}
_LONG_SUM = ". A long sum or a large intermediate value can lose that much"
_MAX_LOST = 1e-4  # A larger relative error is seldom the result of either.


def names_of(verdict: Verdict) -> Names:
    return verdict.actual.names or verdict.expected.names


def headline(verdict: Verdict) -> str:
    counts, size = verdict.measured, verdict.actual.size
    if counts is None:
        return "shapes differ"
    size -= counts.masked
    values = counted(size, "value")
    if counts.mismatches:
        share = share_text(counts.mismatches, size)
        verb = "differs" if counts.mismatches == 1 else "differ"
        return f"{count_text(counts.mismatches)} of {values} {verb} ({share})"
    if verdict.conflicts:
        return f"the values are {'close' if verdict.max_abs else 'equal'}, but the metadata differ"
    if not size:
        return "no values to compare"
    words = f"{'close' if verdict.max_abs else 'equal'}: {'all ' if size > 1 else ''}{values}"
    return words + nan_text(counts.nans, size)


def nan_text(nans: int, size: int) -> str:
    if nans == size > 0:
        return f", but {'all are' if size > 1 else 'it is'} NaN"
    return f", but {count_text(nans)} {'are' if nans > 1 else 'is'} NaN in both" if nans else ""


def distance_text(verdict: Verdict) -> str:
    """The relative error and what it means, or for masks and labels, how they overlap."""
    if text := overlap_text(verdict):
        return text
    found, error = verdict.measured, verdict.rel_error
    if not (found and found.gap and found.gap.value) or error is None:
        return ""
    form = rounding_format(verdict.actual.dtype, verdict.expected.dtype)
    text, cosine = f"relative error {error_text(error)}", found.norms.cosine
    if error > 0.1 and cosine is not None:
        text += f", cosine {round(cosine, 2) + 0.0:g}"
    text += " where both are finite" * bool(found.unmatched)
    if form is None or error >= 0.5:
        return f"{text}: {size_words(error)}"
    rounding = f"rounding in {form.dtype}"
    if verdict.is_rounding:
        if verdict.conflicts or verdict.is_only_rounding:
            return f"{text}: no more than {rounding} explains"
        return f"{text}: as small as {rounding}, but it has a pattern"
    if found.unmatched:
        return f"{text}: {size_words(error)}"
    if error > max(verdict.limits.noise, verdict.limits.rtol):
        text += f": {size_words(error)}, which is a larger error than is usual for {rounding}"
    else:
        reason = _OBJECTIONS[verdict.allowance.objection].format(rounding=rounding)
        text += f": small overall, but {reason}"
    is_near_rounding = error < min(_MAX_LOST, 100 * verdict.limits.most_noise)
    if is_near_rounding and not verdict.hints and verdict.allowance.objection in (None, "large"):
        text += _LONG_SUM
    return text


def advice_text(outcomes: Outcomes) -> str:
    """The keywords with which it would pass. Empty if no tolerance would."""
    verdicts = [one for one in outcomes.values() if isinstance(one, Verdict)]
    bounds = [one.bounds for one in verdicts if one.bounds]
    if len(bounds) < len(outcomes):
        return ""
    keywords = []
    if not all(one.values_match for one in verdicts):
        keywords.append(bounds_text(bounds))
    if any(one.conflicts for one in verdicts):
        keywords.append("check_metadata=False")
    return f"If this difference is acceptable, {', '.join(keywords)} would pass."


def tolerance_text(verdict: Verdict) -> str:
    if verdict.max_abs is None:
        return ""
    tolerance = verdict.tolerance
    text = f"rtol {brief(float(tolerance.rtol))}, atol {brief(float(tolerance.atol))}"
    if tolerance.least_atol < tolerance.atol:
        text += f" (down to {brief(tolerance.least_atol)} in rows or columns of small values)"
    return text if tolerance.equal_nan else f"{text}, NaN never matches"


def meaning_notes(verdict: Verdict) -> list[str]:
    return [printable(note) for note in metadata_conflicts(verdict.actual, verdict.expected)]


def remarks(verdict: Verdict, plain: bool) -> Iterator[str]:
    """Where the mismatches gather, and whatever else the counts do not say."""
    counts, shape, names = verdict.measured, verdict.actual.shape, names_of(verdict)
    yield from meaning_notes(verdict)
    if counts is None:
        yield from _shape_remarks(shape, verdict.expected.shape, plain)
        return
    is_strict = not verdict.tolerance.equal_nan
    if (lone := counts.unmatched - counts.nans * is_strict) and verdict.max_abs is not None:
        yield f"{count_text(lone)} unmatched: NaN, infinite or masked on one side"
    if counts.nans and counts.mismatches:
        advice = "which match only with equal_nan=True" if is_strict else "counted as equal"
        yield f"{count_text(counts.nans)} NaN in both, {advice}"
    if counts.masked:
        yield f"{count_text(counts.masked)} masked in both, left out"
    for place in gatherings(counts.spread, counts.mismatches, shape) if counts.spread else ():
        is_all = place.count == counts.mismatches
        lead = "all" if is_all else share_text(place.count, counts.mismatches)
        axes = " and ".join(axis_name(names, axis) for axis in place.axes)
        if place.depth:
            reach = "on" if place.depth == 1 else f"within {place.depth} of"
            yield f"{lead} lie {reach} the edge of {axes}"
        elif place.first == place.last:
            role = {0: " (one row)", 1: " (one column)"}[place.axes[0]] if len(shape) == 2 else ""
            yield f"{lead} lie at {axes} = {place.first}{role}"
        else:
            yield f"{lead} lie at {axes} = {place.first} to {place.last}"


def _shape_remarks(mine: tuple[int, ...], theirs: tuple[int, ...], plain: bool) -> Iterator[str]:
    if len(mine) == len(theirs):
        unequal = [axis for axis in range(len(mine)) if mine[axis] != theirs[axis]]
        if len(unequal) == 1:
            yield f"axis {unequal[0]} has size {mine[unequal[0]]} against {theirs[unequal[0]]}"
    if not plain:
        with suppress(ValueError, RuntimeError):
            joint = np.broadcast_shapes(mine, theirs)
            yield f"NumPy would broadcast them to {joint}; compare never does"
    elif len(mine) != len(theirs):
        yield f"actual has too {'many' if len(mine) > len(theirs) else 'few'} axes"


def example_rows(verdict: Verdict, plain: bool) -> list[list[str]]:
    """Role, index, actual, expected, difference and ULP. Each element gets only its first role."""
    rows: dict[tuple[int, ...], list[str]] = {}
    has_ulps = not plain and coarser_float(verdict.actual.dtype, verdict.expected.dtype)
    for one in verdict.examples:
        if (plain and verdict.close) or (one.role == "most ULP" and not has_ulps):
            continue
        if one.index in rows:
            continue
        gap = "" if one.gap is None else brief(one.gap)
        ulps = ulp_text(one.ulps) if has_ulps else ""
        texts = [brief(one.actual), brief(one.expected)]
        if not plain or texts[0] == texts[1]:
            texts = distinct_texts(one.actual, one.expected)
        rows[one.index] = [_ROLES[one.role], index_text(one.index), *texts, gap, ulps]
    return list(rows.values())


def ulp_text(ulps: float | None) -> str:
    if ulps is None:
        return ""
    return count_text(ulps) if isinstance(ulps, int) and ulps < 10**7 else brief(float(ulps))


def verdict_text(verdict: Verdict, plain: bool) -> str:
    sides = [
        f"{role} {printable(side.dtype_name, 40)} {shape_text(side.shape, side.names)}"
        for role, side in (("actual", verdict.actual), ("expected", verdict.expected))
    ]
    tolerance, distance = ("", "") if plain else (tolerance_text(verdict), distance_text(verdict))
    lines = [headline(verdict), "  ".join([*sides, tolerance]).rstrip(), *filter(None, [distance])]
    lines += [f"hint: {printable(hint.text, 600)}" for hint in verdict.hints]
    lines += remarks(verdict, plain)
    for role, index, actual, expected, gap, ulps in example_rows(verdict, plain):
        apart = (f", off by {gap}" if gap else "") + (f" ({ulps} ULP)" if ulps else "")
        lines.append(f"{role} at {index}: {actual} against {expected}{apart}")
    return "\n".join(lines)
