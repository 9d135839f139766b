"""A raster as HTML: its image, between ticks that need no CSS and that shrink with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from math import ceil

from markupsafe import Markup

from ndviz.display import theme
from ndviz.display.markup import render
from ndviz.display.png import encode
from ndviz.scene.layout import boxes_around
from ndviz.scene.legend import Legend
from ndviz.scene.ortho import planes_of
from ndviz.scene.raster import Raster
from ndviz.scene.ticks import Tick, axis_title, text_width
from ndviz.scene.view import View

_MARKUP_BYTES = 2000
_LABEL_BYTES = 200


@dataclass(frozen=True, slots=True)
class Figure:
    """A picture for a page, and its caption."""

    html: Markup = Markup()  # noqa: RUF009
    legend: Legend | None = None
    notes: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()
    is_faithful: bool = True
    """False if it took so few colours to fit that fewer pixels would be better."""


def raster_figure(view: View, raster: Raster, limit: int) -> Figure:
    """Of about `limit` bytes at most."""
    layout, (left, top) = raster.layout, raster.ticks
    label_count = len(left) + len(top) + len(raster.facet_labels)
    image = encode(raster, limit - _MARKUP_BYTES - _LABEL_BYTES * label_count)
    height, width = raster.size
    edges: Sequence[Sequence[int | None]] = [(view.rows, view.depth), (view.cols, view.depth)]
    if layout.is_grid or view.mode == "volume":
        edges = (view.facets[:-1], view.facets[-1:])
    planes = [
        *zip(planes_of(view) if raster.others else [view], (raster, *raster.others), strict=True)
    ]
    regions = view.region if view.mode != "volume" else {}
    html = render(
        "figure.html",
        # Not the view: a template's macros form a cycle, which would keep its array alive.
        axis_names=[axis_title(view, axis) for axis in range(len(view.shape))],
        url=Markup(image.url),  # Base 64 needs no escaping, which would take long.
        arrow="↑" if view.is_flipped and not layout.is_grid else "↓",
        height=height,
        width=width,
        edges=[[axis for axis in edge if axis is not None] for edge in edges],
        facet_axes=() if layout.is_grid else view.facets,
        left=_placed(left, height),
        top=_placed(top, width),
        margin=max((text_width(tick.text) + 6 for tick in left), default=2),
        overhang=max([0, *(_right_end(tick) - width for tick in top)]),
        levels=max([1, *(tick.level or 1 + tick.text.count("\n") for tick in top)]),
        facet_labels=_facet_labels_html(raster, height, width),
        regions=[
            list(map(_share, box, (height, width) * 2))
            for plane, own in planes
            for box in (boxes_around(plane, own.layout, regions) if regions else ())
        ],
        hairs=[
            (axis, side, *map(_share, box, (height, width) * 2))
            for plane, own in (planes if raster.others else ())
            for side, axis in enumerate(plane.plane)
            for box in boxes_around(
                plane, own.layout, {axis: (view.index[axis], view.index[axis] + 1)}
            )
        ],
        marks=[(_share(y, height), _share(x, width), text) for y, x, text in raster.marks],
        bar=raster.scale_bar and (_share(raster.scale_bar[0], width), raster.scale_bar[1]),
        is_sharp=min(layout.pixel) >= 2 and not raster.is_line,
    )
    notes = (*raster.notes, image.note) if image.note else raster.notes
    return Figure(html, raster.legend, notes, raster.findings, image.is_faithful)


def _facet_labels_html(raster: Raster, height: int, width: int) -> Markup:
    """In the template, a page of facets would take a twentieth of a large picture's time."""
    layout, spans = raster.layout, []
    style = f"position:absolute;white-space:pre;overflow:hidden;text-align:left;{theme.QUIET}"
    style += f";max-width:{_share(layout.facet[1] + layout.gap, width)}%"
    for number, text in enumerate(raster.facet_labels):
        y, x = layout.corner(number)
        place = f"bottom:{100 - 100 * y / height:.2f}%;left:{100 * x / width:.2f}%"
        spans.append(f'<span style="{style};{place}">{escape(text)} </span>')
    return Markup("".join(spans))


def _right_end(tick: Tick) -> int:
    return ceil(tick.offset + text_width(tick.text) / (1 if tick.level else 2) + 4)


def _share(length: float, whole: int) -> float:
    return round(100 * length / whole, 2)


def _placed(ticks: Sequence[Tick], length: int) -> list[tuple[str, int, float, int, int]]:
    """Each tick's text, level, share of the edge, width and pixels to the next, after a blank."""
    ticks = [Tick(0, ""), *ticks]
    spans = (stop - start for start, stop in pairwise([*(int(t.offset) for t in ticks), length]))
    return [
        (text, level, _share(offset, length), text_width(text) + 4, span)
        for (offset, text, level), span in zip(ticks, spans, strict=True)
    ]
