"""The first view of an array: what the keywords ask, and a choice for all that they leave open."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.kinds import kind_of
from ndviz.analysis.scan import even_steps
from ndviz.core.axes import checked_names
from ndviz.scene.changes import ROLES, changed
from ndviz.scene.checks import CHECKS, checked_labels
from ndviz.scene.text import Names
from ndviz.scene.view import Layer, View, usual_part
from ndviz.sources.source import Source
from ndviz.sources.windows import strided

LONG_SIDE = 16
"""A shorter side is more likely that of a table than of an image."""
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
    channel = keywords.get("channel_axis")
    guesses_channel = isinstance(channel, str) and channel == "auto"
    if guesses_channel:
        del keywords["channel_axis"]
    given = {name: value for name, value in keywords.items() if value is not None}
    roles = {role: CHECKS[role](view, given.get(role)) for role in ROLES}
    view = changed(view, **given)

    index, free = given.get("index"), list(view.fixed)
    if isinstance(index, Mapping) and not live:
        free = [axis for axis in free if axis not in map(view.axis, index)]
    if guesses_channel and (channel := guess_channel(view)) in free:
        free.remove(channel)
        view = view.with_fields(channel_axis=channel, guessed=frozenset({"channel_axis"}))
    rows, cols = _plane(view, free, roles["rows"], roles["cols"], live)
    view = replace(view, rows=rows, cols=cols) if cols is not None else replace(view, cols=rows)
    if not live and not view.facets and isinstance(index, Mapping | None):
        rest = (axis for axis in free if axis not in view.plane and view.shape[axis] > 1)
        view = replace(view, facets=tuple(rest))
    return view


def panel_view(view: View, width: int, height: int) -> View:
    """The view as one of several small pictures that lie side by side."""
    return replace(view, width=width, height=height, lines=view.lines and prod(view.shape) > 60)


def _plane(
    view: View, free: list[int], rows: int | None, cols: int | None, live: bool
) -> tuple[int | None, int | None]:
    """The rows and the columns that were asked for, or else the last of the free axes."""
    shape = view.shape
    spare = [axis for axis in free if shape[axis] > 1] or free[-1:]
    if not live and prod(shape) <= _TINY and max(shape[-2:], default=0) <= 25:
        spare = list(free)
    if rows is None and cols is None and _ends_in_depth([shape[axis] for axis in spare]):
        spare.pop()
    if cols is None and spare:
        cols = spare.pop()
    if rows is None and spare:
        rows = spare.pop()
    return rows, cols


def _ends_in_depth(sizes: Sequence[int]) -> bool:
    """Whether the last axis is a short one behind an image, such as its bands."""
    if len(sizes) < 3:
        return False
    side, last = min(sizes[-3:-1]), sizes[-1]
    return side >= LONG_SIDE and (last <= 4 or (last < LONG_SIDE and last * LONG_SIDE <= side))


def guess_channel(view: View) -> int | None:
    """The colour axis, if that is plain from the shape and a few values."""
    source, shape = view.layer.source, view.shape
    is_bytes = source.dtype == np.uint8
    if view.layer.cmap or len(shape) < 3 or source.absent or not source.size:
        return None
    if shape[-1] in (3, 4) and min(shape[-3:-1]) >= LONG_SIDE:
        axis = len(shape) - 1
    # Four planes of floats are more often four heads or samples than an image with alpha.
    elif shape[-3] in ((3, 4) if is_bytes else (3,)) and min(shape[-2:]) >= LONG_SIDE:
        axis = len(shape) - 3
    else:
        return None
    if is_bytes or kind_of(source.dtype) != "float" or source.lazy:
        return axis if is_bytes else None
    probe = source.read(strided(shape, even_steps(shape, 512)))
    with np.errstate(all="ignore"):
        return None if (np.isfinite(probe) & ((probe < 0) | (probe > 1))).any() else axis
