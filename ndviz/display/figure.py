"""Turns a raster into HTML: its image, between ticks that need no CSS and that shrink with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from markupsafe import Markup

from ndviz.display import budget
from ndviz.display.markup import render
from ndviz.display.png import encode
from ndviz.scene.legend import Legend
from ndviz.scene.outlines import Box, boxes_around
from ndviz.scene.raster import Raster
from ndviz.scene.ticks import LEFT, TOP, Tick, axis_title, min_shrink, text_width
from ndviz.scene.view import View


@dataclass(frozen=True, slots=True)
class Figure:
    """A picture for a page, and its caption."""

    html: Markup = Markup()  # noqa: RUF009
    legend: Legend | None = None
    notes: tuple[str, ...] = ()
    """These sentences say how the picture was made."""
    findings: tuple[str, ...] = ()
    """These sentences say what is true of the data."""
    is_faithful: bool = True
    """This is false if the image needed so few colours to fit that fewer pixels would be better."""


class _PlacedTick(NamedTuple):
    text: str
    level: int
    percent: float
    """The tick lies this far along the edge."""
    width: int
    to_next: int
    """The next tick lies this many pixels further on."""


class _Text(NamedTuple):
    """A text on the image. Its place is given in percent of the image's sides."""

    top: float
    left: float
    text: str


def raster_figure(view: View, raster: Raster, limit: int, max_width: int | None = None) -> Figure:
    """Return a figure of about `limit` bytes at most. It shrinks to `max_width` CSS pixels."""
    left_ticks, top_ticks = raster.ticks
    label_count = len(left_ticks) + len(top_ticks) + len(raster.facet_labels)
    image = encode(raster, limit - budget.FIGURE_MARKUP - budget.TICK_LABEL * label_count)
    height, width = raster.size
    down_axes, across_axes, facet_axes = _axes_to_name(view, raster)
    scale_bar = None
    if raster.scale_bar:
        length, text = raster.scale_bar
        scale_bar = (_percent(length, width), text)
    facet_corners = map(raster.layout.corner, range(len(raster.facet_labels)))
    left_ends = [text_width(tick.text) / 2 - tick.offset for tick in top_ticks if not tick.level]
    margin = ceil(max([2, *left_ends, *(text_width(tick.text) + 6 for tick in left_ticks)]))
    # The figure shrinks with the page only until its labels would touch. Then it scrolls.
    shrink = max(min_shrink(left_ticks, LEFT), min_shrink(top_ticks, TOP))

    # The template must not get the view, since its macros form a cycle that would keep the array.
    html = render(
        "figure.html",
        # Base 64 needs no escaping, and escaping so long a text would be slow.
        url=Markup(image.url),
        height=height,
        width=width,
        max_width=max_width,
        is_sharp=min(raster.layout.pixel) >= 2 and not raster.is_plot,
        axis_names=[axis_title(view, axis) for axis in range(len(view.shape))],
        own_titles=raster.axis_titles,
        down_axes=down_axes,
        down_arrow="↓" if raster.layout.is_grid else view.row_arrow,
        across_axes=across_axes,
        facet_axes=facet_axes,
        left_ticks=_placed(left_ticks, height),
        top_ticks=_placed(top_ticks, width),
        margin=margin,
        min_width=margin + ceil(shrink * width),
        value_title=raster.value_title,
        overhang=max([0, *(_right_end(tick) - width for tick in top_ticks)]),
        top_lines=max((_line_count(tick) for tick in top_ticks), default=1),
        facet_labels=[
            _Text(_percent(y, height), _percent(x, width), text)
            for (y, x), text in zip(facet_corners, raster.facet_labels, strict=True)
        ],
        facet_label_width=_percent(raster.layout.facet[1] + raster.layout.gap, width),
        regions=list(_regions(view, raster)),
        crosshairs=list(_crosshairs(view, raster)),
        marks=[_Text(_percent(y, height), _percent(x, width), text) for y, x, text in raster.marks],
        scale_bar=scale_bar,
    )
    notes = raster.notes
    if image.note:
        notes += (image.note,)
    return Figure(html, raster.legend, notes, raster.findings, image.is_faithful)


def _axes_to_name(view: View, raster: Raster) -> tuple[Sequence[int], ...]:
    """Return the axes that run down, those that run across, and those that label the facets."""
    if not view.kind.shows_elements:
        return (), (), ()
    if raster.layout.is_grid:
        return view.facets[:-1], view.facets[-1:], ()
    down = [axis for axis in (view.rows, view.depth) if axis is not None]
    across = [axis for axis in (view.cols, view.depth) if axis is not None]
    return down, across, view.facets


def _regions(view: View, raster: Raster) -> Iterator[Box]:
    if not view.region or not view.kind.shows_elements:
        return
    for plane, plane_raster in zip(view.kind.planes(view), raster.planes, strict=True):
        for box in boxes_around(plane, plane_raster.layout, view.region):
            yield _in_percent(raster, box)


def _crosshairs(view: View, raster: Raster) -> Iterator[tuple[int, bool, Box]]:
    """Yield each line through the cursor: its axis, whether it is upright, and its box."""
    if not view.kind.crosses_at_cursor:
        return
    for plane, plane_raster in zip(view.kind.planes(view), raster.planes, strict=True):
        for axis in plane.plane:
            at_cursor = {axis: (view.index[axis], view.index[axis] + 1)}
            for box in boxes_around(plane, plane_raster.layout, at_cursor):
                yield axis, axis == plane.cols, _in_percent(raster, box)


def _in_percent(raster: Raster, box: Box) -> Box:
    height, width = raster.size
    return Box(
        _percent(box.top, height),
        _percent(box.left, width),
        _percent(box.height, height),
        _percent(box.width, width),
    )


def _percent(length: float, whole: int) -> float:
    return round(100 * length / whole, 2)


def _line_count(tick: Tick) -> int:
    return tick.level or 1 + tick.text.count("\n")


def _right_end(tick: Tick) -> int:
    """Return where a tick on the top edge ends. A word on stairs starts at its offset."""
    reach: float = text_width(tick.text)
    if not tick.level:
        reach /= 2
    return ceil(tick.offset + reach + 4)


def _placed(ticks: Sequence[Tick], length: int) -> list[_PlacedTick]:
    """Place the ticks along an edge. An empty tick comes first, to fill the space before them."""
    ticks = [Tick(0, ""), *ticks]
    offsets = [int(tick.offset) for tick in ticks]
    placed = []
    for tick, (start, stop) in zip(ticks, pairwise([*offsets, length]), strict=True):
        percent = _percent(tick.offset, length)
        width = text_width(tick.text) + 4
        placed.append(_PlacedTick(tick.text, tick.level, percent, width, stop - start))
    return placed
