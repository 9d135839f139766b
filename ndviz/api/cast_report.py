"""What a cast would do to an array."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import nan
from types import MappingProxyType
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.casts import CastCounts, check_castable
from ndviz.analysis.dtypes.formats import Fate, as_dtype, format_of
from ndviz.analysis.dtypes.quantisation import check_scaling, quantisation_of
from ndviz.api.options import current_style
from ndviz.api.result import Result
from ndviz.core.axes import Axis
from ndviz.display.dtypes.cast import CastView, cast_view
from ndviz.display.dtypes.ranking import ranked, ranking_view
from ndviz.scene.defaults import open_view
from ndviz.sources.adapters import as_source, is_named
from ndviz.sources.members import distinct_paths, member_source, members
from ndviz.sources.source import Source


@dataclass(frozen=True, repr=False, eq=False)
class CastReport(Result):
    """What `cast_report` found. It keeps no reference to the array.

    `exact`, `rounded`, `underflowed`, `overflowed` and `invalid` count the unmasked values.
    `max_abs_error` is over the rounded and underflowed ones, and `worst` is the index of the
    first that has it; if there are none, they are 0 and `None`. `rel_error` is the L2 norm of the
    error over that of the values, leaving out those for which the cast stores no finite number.

    For a mapping the figures cover all its arrays, `worst` is `None`, and `members` holds each
    array's own report, from the one that loses most.
    """

    _html: str
    _text: str
    exact: int
    rounded: int
    underflowed: int
    overflowed: int
    invalid: int
    max_abs_error: float
    worst: tuple[int, ...] | None
    _width: int = 0
    rel_error: float = nan
    _members: tuple[tuple[str, "CastReport"], ...] = ()

    @property
    def members(self) -> Mapping[str, "CastReport"]:
        return MappingProxyType(dict(self._members))

    def _repr_html_(self) -> str:
        return self._html

    def __repr__(self) -> str:
        return self._text


def cast_report(
    x: Any,
    dtype: Any,
    *,
    scale: Any = None,
    axis: Axis | None = None,
    group: int | None = None,
    width: int | None = None,
) -> CastReport:
    """Count and picture what a cast to `dtype` would do to each value, without making the copy.

    A value stays `exact` (NaN to NaN too); is `overflowed` if it is finite but out of range after
    rounding, or for an integer type truncation; `underflowed` if it becomes zero in a float type;
    `invalid` if it is a NaN, an infinity, a zero or a negative that the type does not have; and
    `rounded` if it changes in any other way. `width` is the room for the picture, in pixels.

    With a `scale`, values are divided by it, rounded to nearest, clipped and multiplied back. It
    is numbers, or "absmax", which takes the largest size to the type's largest value. There is one
    for the array, or one for each position along `axis`; with `group`, one for each run of that
    many values at such a position. A mapping's arrays are ranked by what they lose.

    >>> import ndviz as nv
    >>> r = nv.cast_report([1.0, 0.1, 65520.0, 1e-9], "float16")
    >>> r.exact, r.rounded, r.overflowed, r.underflowed, r.worst
    (1, 1, 1, 1, (1,))
    """
    target, width = as_dtype(dtype), current_style(None, None, width).width
    if scale is not None:
        check_scaling(target, scale, group)
        scale = scale if isinstance(scale, str) else as_source(scale)
    elif axis is not None or group is not None:
        raise ValueError("axis= and group= say which values share a scale: give scale='absmax' too")

    def view_of(source: Source, axis: Axis | None) -> CastView:
        scaled = None if scale is None else quantisation_of(source, target, scale, axis, group)
        return cast_view(open_view(source, width=width), target, scaled)

    if not is_named(x):
        source = as_source(x)
        check_castable(source, target)
        return _single(view_of(source, axis), width)
    format_of(target)  # It refuses what is no number type.
    views, skipped = {}, {}
    for key, item in distinct_paths(members(x)):
        source = member_source(item)
        try:
            check_castable(source, target)
        except (TypeError, ValueError) as error:
            skipped[key] = source.absent or str(error)
            continue
        try:  # A scale for each value of a bias would hide what it loses.
            views[key] = view_of(source, axis if len(source.shape) > 1 else None)
        except (TypeError, ValueError, IndexError) as error:
            error.add_note(f"This is about the member {key!r}.")
            raise
    return _ranking(ranked(views), skipped, target, width)


def _report(html: str, text: str, cast: CastCounts, width: int) -> CastReport:
    counts: dict[str, Any] = {fate.name: cast.counts[fate] for fate in Fate}
    error = cast.norms.rel_error
    return CastReport(
        html, text, **counts, max_abs_error=0.0, worst=None, _width=width, rel_error=error
    )


def _single(view: CastView, width: int) -> CastReport:
    report = _report(view.html, view.text, view.counts, width)
    if not (view.worst and view.counts.worst):
        return report
    error = view.worst.error or view.counts.worst.value
    return replace(report, max_abs_error=error, worst=view.worst.index)


def _ranking(
    views: dict[str, CastView], skipped: dict[str, str], target: np.dtype[Any], width: int
) -> CastReport:
    parts = (CastCounts(view.counts.counts, norms=view.counts.norms) for view in views.values())
    total = sum(parts, CastCounts())
    reports = {key: _single(view, width) for key, view in views.items()}
    error = max((report.max_abs_error for report in reports.values()), default=0.0)
    report = _report(*ranking_view(views, skipped, target, total), total, width)
    return replace(report, max_abs_error=error, _members=tuple(reports.items()))
