"""Finds where to draw a box around some elements of a picture, such as a selected region."""

from typing import NamedTuple

from ndviz.scene.layout import Layout
from ndviz.scene.view import Spans, View


class Box(NamedTuple):
    top: float
    left: float
    height: float
    width: float


def boxes_around(view: View, layout: Layout, spans: Spans) -> list[Box]:
    """Return a box around some elements, in each facet that passes through them."""
    top, height = _extent_of_span(layout, 0, view.rows, spans)
    left, width = _extent_of_span(layout, 1, view.cols, spans)
    if min(height, width) <= 0:
        return []
    if view.is_flipped:
        top = layout.facet[0] - top - height
    boxes = []
    for number, position in enumerate(layout.positions):
        place = {axis: view.index[axis] for axis in view.fixed}
        place.update(zip(view.facets, position, strict=True))
        if all(place[axis] in range(*spans[axis]) for axis in place if axis in spans):
            y, x = layout.corner(number)
            boxes.append(Box(y + top, x + left, height, width))
    return boxes


def _extent_of_span(
    layout: Layout, side: int, axis: int | None, spans: Spans
) -> tuple[float, float]:
    """Return where the visible part of a span starts in a facet, and how long it is."""
    if axis is None or axis not in spans:
        return 0.0, float(layout.facet[side])
    if side in layout.placements:
        return layout.placements[side].extent(*spans[axis])
    visible = layout.window[axis]
    start = max(spans[axis][0], visible.start)
    stop = min(spans[axis][1], visible.stop)
    size = layout.element_size(side, axis)
    return (start - visible.start) * size, (stop - start) * size
