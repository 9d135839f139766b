"""The first view of an array: what the keywords ask, and a choice for all that they leave open."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

from ndviz.core.axes import checked_names
from ndviz.core.formatting import Names
from ndviz.scene.changes import changed
from ndviz.scene.checks import CHECKS, checked_labels, is_several
from ndviz.scene.geometry import letters_of, upright_first
from ndviz.scene.guesses import (
    channel_axis_of,
    guess_channel,
    has_unlike_scales,
    image_axes,
    line_axes,
)
from ndviz.scene.layers import named_overlays
from ndviz.scene.view import BY_CHANNEL, MAX_NUMBERS, Layer, View, usual_part
from ndviz.sources.source import Source
from ndviz.sources.windows import long_axes

_TINY = 100  # Values. So few keep their axes of size 1, which tell a column from a row.
# These are set once the plane and the channel axis are known.
_ON_THE_PLANE = ("overlay", "opacity", "channels", "spacing", "view", "depth")


def open_view(
    source: Source,
    *,
    live: bool = False,
    names: Names = None,
    labels: Mapping[Any, Sequence[Any]] | None = None,
    **keywords: Any,
) -> View:
    """The axes that no keyword places get sliders in a `live` view, and else become facets."""
    view = _bare_view(source, live, names, labels)
    given = {name: value for name, value in keywords.items() if value is not None}
    automatic = [
        name
        for name in ("channel_axis", "scale_by")
        if isinstance(given.get(name), str) and given[name] == "auto"
    ]
    settings = {k: one for k, one in given.items() if k not in automatic and one is not view.get(k)}
    by_channel, later, is_solid = {}, {}, False
    if settings:
        by_channel = {k: settings.pop(k) for k in BY_CHANNEL if is_several(settings.get(k))}
        later = {name: settings.pop(name) for name in _ON_THE_PLANE if name in settings}
        is_solid = CHECKS["view"](view, later.get("view")) != "slice"
        view = changed(view, **settings) if settings else view
    rows, cols = [view.axis(given[role]) if role in given else None for role in ("rows", "cols")]

    index = given.get("index")
    free = list(view.fixed if settings else range(len(view.index)))
    if view.profile is not None and isinstance(index, Mapping) and len(index) == len(view.shape):
        index = view.index  # It places the profile, and leaves the plane to be drawn.
    if isinstance(index, Mapping) and not live and not is_solid:
        free = [axis for axis in free if axis not in map(view.axis, index)]
    if "depth" in later:
        free = [axis for axis in free if axis != view.axis(later["depth"])]
    if "channel_axis" in automatic:
        view = _with_guessed_channel(view, free, by_channel, later)
        free = [axis for axis in free if axis != view.layer.channel_axis]
    long = long_axes(view.shape)
    is_table = len(long) == 2 and set(long) <= set(free)
    view = _with_plane(view, free, rows, cols, live)
    if is_table and automatic and not later and prod(view.shape) > MAX_NUMBERS and not view.facets:
        view = _as_table(view, "scale_by" in automatic)
    if later or by_channel:
        if is_solid:
            return _as_solid(view, later | by_channel, given, index)
        view = changed(view, **later, **by_channel)
    if live and index is None:  # A scan's first slice is mostly air.
        scanned = [axis for axis in view.fixed if letters_of(view, axis)]
        view = changed(view, index={axis: view.shape[axis] // 2 for axis in scanned})
    if not live and not view.facets and isinstance(index, Mapping | None):
        rest = tuple(axis for axis in free if axis not in view.plane and view.shape[axis] > 1)
        view = view.with_fields(facets=rest) if rest else view
    return view


def panel_view(view: View, width: int, height: int) -> View:
    """The view as one of several small pictures that lie side by side."""
    return replace(view, width=width, height=height, lines=view.lines and prod(view.shape) > 60)


def _bare_view(
    source: Source, live: bool, names: Names, labels: Mapping[Any, Sequence[Any]] | None
) -> View:
    """With names and labels, and no axis placed."""
    rank = len(source.shape)
    names = source.names if names is None else checked_names(names, rank)
    layer = Layer(source, usual_part(source.dtype) if live else None)
    view = View((layer,), (0,) * rank, names, source.labels)
    if labels is None:
        return view
    return replace(view, labels={**source.labels, **checked_labels(view, labels)})


def _as_solid(
    view: View, settings: Mapping[str, Any], given: Mapping[str, Any], index: Any
) -> View:
    """Three planes or a volume, which cross in the middle of each axis that `index` leaves out."""
    placing = {name: given[name] for name in ("rows", "cols", "facets") if name in given}
    if not isinstance(index, Mapping | None):
        placing["index"] = index
    view = changed(view, **settings, **placing)
    if not isinstance(index, Mapping):
        return view
    middle = {axis: view.shape[axis] // 2 for axis in view.spatial}
    return changed(view, index=middle | {view.axis(axis): index[axis] for axis in index})


def _with_guessed_channel(
    view: View, free: list[int], by_channel: Mapping[str, Any], later: Mapping[str, Any]
) -> View:
    """No guess is made against an overlay of the array's shape, or against a volume of it."""
    overlays = named_overlays(later.get("overlay"))
    is_needed = later.get("view", "slice") != "slice" and len(long_axes(view.shape)) <= 3
    if is_needed or any(source.shape == view.shape for _, source in overlays):
        return view
    if (channel := guess_channel(view)) in free:
        return _guessing(view, channel_axis=channel)
    channel = channel_axis_of(view, max(map(len, by_channel.values()))) if by_channel else None
    if channel not in free:
        return view
    return _guessing(view, channel_axis=channel).with_fields(is_photograph=False)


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
        spare = upright_first(view, image_axes(view, spare))
    if cols is None and spare:
        cols = spare.pop()
    if rows is None and spare:
        rows = spare.pop()
    return view.with_fields(cols=rows) if cols is None else view.with_fields(rows=rows, cols=cols)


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
