"""The first view of an array: what the keywords ask, and a choice for all that they leave open."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

from ndviz.core.axes import checked_names
from ndviz.scene.changes import changed
from ndviz.scene.checks import checked_labels
from ndviz.scene.guesses import guess_channel, has_unlike_scales, image_axes, line_axes
from ndviz.scene.text import Names
from ndviz.scene.view import MOST_NUMBERS, Layer, View, usual_part
from ndviz.sources.source import Source
from ndviz.sources.windows import long_axes

_TINY = 100  # Values. So few keep their axes of size 1, which tell a column from a row.


def open_view(
    source: Source,
    *,
    live: bool = False,
    names: Names = None,
    labels: Mapping[Any, Sequence[Any]] | None = None,
    **keywords: Any,
) -> View:
    """The axes that no keyword places get sliders in a `live` view, and else become facets."""
    rank = len(source.shape)
    names = source.names if names is None else checked_names(names, rank)
    layer = Layer(source, usual_part(source.dtype) if live else None)
    view = View((layer,), (0,) * rank, names, source.labels)
    if labels is not None:
        view = replace(view, labels={**source.labels, **checked_labels(view, labels)})
    automatic = {
        name
        for name in ("channel_axis", "scale_by")
        if isinstance(keywords.get(name), str) and keywords[name] == "auto"
    }
    given = {k: value for k, value in keywords.items() if value is not None and k not in automatic}
    settings = {k: value for k, value in given.items() if value is not view.get(k)}
    view = changed(view, **settings) if settings else view
    rows, cols = (view.axis(given[role]) if role in given else None for role in ("rows", "cols"))

    index, free = given.get("index"), list(view.fixed)
    if view.profile is not None and isinstance(index, Mapping) and len(index) == rank:
        index = view.index  # It places the profile, and leaves the plane to be drawn.
    if isinstance(index, Mapping) and not live:
        free = [axis for axis in free if axis not in map(view.axis, index)]
    if "channel_axis" in automatic and (channel := guess_channel(view)) in free:
        free.remove(channel)
        view = _guessing(view, channel_axis=channel)
    long = long_axes(view.shape)
    is_table = len(long) == 2 and set(long) <= set(free)
    view = _with_plane(view, free, rows, cols, live)
    if is_table and automatic and prod(view.shape) > MOST_NUMBERS and not view.facets:
        view = _as_table(view, "scale_by" in automatic)
    if not live and not view.facets and isinstance(index, Mapping | None):
        rest = tuple(axis for axis in free if axis not in view.plane and view.shape[axis] > 1)
        view = replace(view, facets=rest) if rest else view
    return view


def panel_view(view: View, width: int, height: int) -> View:
    """The view as one of several small pictures that lie side by side."""
    return replace(view, width=width, height=height, lines=view.lines and prod(view.shape) > 60)


def _guessing(view: View, **settings: Any) -> View:
    return view.with_fields(**settings, guessed=view.guessed.union(settings))


def _with_plane(
    view: View, free: list[int], rows: int | None, cols: int | None, live: bool
) -> View:
    """The rows and the columns that were asked for, and for the others the best free axes."""
    shape = view.shape
    spare = [axis for axis in free if shape[axis] > 1] or free[-1:]
    if not live and prod(shape) <= _TINY and max(shape[-2:], default=0) <= 25:
        spare = list(free)
    if rows is None and cols is None:
        spare = image_axes(view, spare)
    if cols is None and spare:
        cols = spare.pop()
    if rows is None and spare:
        rows = spare.pop()
    return replace(view, rows=rows, cols=cols) if cols is not None else replace(view, cols=rows)


def _as_table(view: View, may_scale: bool) -> View:
    """A few long columns are lines, and columns of unlike scales get a range each."""
    assert view.cols is not None
    series = view.cols
    if axes := line_axes(view, view.plane):
        series = axes[0]
        view = _guessing(view, rows=None, cols=axes[1], facets=(series,))
    is_free = view.layer.has_free_range and not view.layer.log_scale
    if may_scale and is_free and has_unlike_scales(view, series):
        view = _guessing(view, scale_by=series)
    return view
