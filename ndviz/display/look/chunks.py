"""Draws an array that has not been read, as a box that is cut into its chunks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import ceil, prod
from typing import NamedTuple

from PIL import Image, ImageColor, ImageDraw

from ndviz.core.formatting import byte_size, count_text, counted
from ndviz.display import theme
from ndviz.display.figure import Figure
from ndviz.display.markup import render
from ndviz.display.png import data_url
from ndviz.scene.ticks import tick_label
from ndviz.scene.view import View
from ndviz.sources.source import Source
from ndviz.sources.windows import long_axes

# These lengths are in CSS pixels.
_MAX_SIDE = 170
_MIN_SIDE = 16
_MIN_CUT_DISTANCE = 4
_COMFORTABLE_CUT_DISTANCE = 8
_MARGIN = 2
_DENSITY = 3
"""The image has this many pixels along each CSS pixel, so that its slanted lines are smooth."""

_DOWN, _ACROSS, _AWAY = range(3)
_ARROWS = ("↓", "→", "↗")
_DIRECTIONS = ((0.0, 1.0), (1.0, 0.0), (0.55, -0.4))
"""Each of the three sides runs this far right and down, for each pixel of its length."""


class _Face(NamedTuple):
    sides: tuple[int, int]
    corner: Mapping[int, float]
    """The face lies at this place, from 0 to 1, along the third side."""
    alpha: int


_FRONT = _Face((_DOWN, _ACROSS), {_AWAY: 0.0}, 40)
_TOP = _Face((_ACROSS, _AWAY), {_DOWN: 0.0}, 22)
_RIGHT = _Face((_DOWN, _AWAY), {_ACROSS: 1.0}, 70)


@dataclass(frozen=True, slots=True)
class _Side:
    axis: int | None
    length: float
    cuts: Sequence[float] = (0, 1)
    """Lines are drawn at these places, from 0 to 1."""
    chunks_per_cut: int = 1


@dataclass(frozen=True, slots=True)
class _AxisRow:
    axis: int
    name: str
    arrow: str
    size: str
    chunks: str
    span: str


def chunk_figure(view: View, reason: str) -> Figure:
    """Return a box of the rows, the columns and one more axis, beside a table of all axes."""
    source = view.layer.source
    if not view.shape:
        return Figure(notes=(reason,))
    spare = [axis for axis in long_axes(view.shape) if axis not in view.plane]
    depth = max(spare, key=lambda axis: _chunk_count(source, axis), default=None)
    drawn = (view.rows, view.cols, depth)
    longest = max((view.shape[axis] for axis in drawn if axis is not None), default=1)
    sides = [_side(source, axis, longest) for axis in drawn]
    if depth is None:
        sides[_AWAY] = _Side(None, 0)
    image = _draw_box(sides)
    arrows = dict(zip(drawn, _ARROWS, strict=True))
    html = render(
        "chunks.html",
        url=data_url(image),
        size=[length // _DENSITY for length in image.size],
        total=_chunk_total(source),
        lines=[_axis_row(view, axis, arrows.get(axis, "")) for axis in range(len(view.shape))],
    )
    return Figure(html, notes=(reason, *_box_notes(view, sides, longest)))


def _box_notes(view: View, sides: Sequence[_Side], longest: int) -> list[str]:
    by_axis = {side.axis: side for side in sides if side.axis is not None}
    notes = []
    if any(side.length > _MAX_SIDE * view.shape[axis] / longest for axis, side in by_axis.items()):
        notes.append("The box is not to scale.")
    for axis, side in by_axis.items():
        if side.chunks_per_cut > 1:
            count = count_text(side.chunks_per_cut)
            notes.append(f"Along {view.phrase(axis)}, there is a line after every {count} chunks.")
    return notes


def _chunk_total(source: Source) -> str:
    if not source.chunks:
        return ""
    count = prod(_chunk_count(source, axis) for axis in range(len(source.shape)))
    largest = prod(map(min, source.chunks, source.shape)) * source.dtype.itemsize
    size = byte_size(largest)
    if largest * count != source.nbytes:
        size = f"up to {size}"
    return f"{counted(count, 'chunk')} of {size}"


def _chunk_count(source: Source, axis: int) -> int:
    return len(source.chunk_starts(axis))


def _axis_row(view: View, axis: int, arrow: str) -> _AxisRow:
    source = view.layer.source
    size = view.shape[axis]
    span = ""
    if axis in view.labels:
        span = " to ".join(dict.fromkeys(tick_label(view, axis, at) for at in (0, size - 1)))
    chunks = ""
    if source.chunks:
        chunks = _lengths_text(source.chunk_starts(axis), size)
    return _AxisRow(axis, view.name(axis), arrow, count_text(size), chunks, span)


def _lengths_text(starts: Sequence[int], size: int) -> str:
    """Return the lengths of the chunks along an axis, such as "12 × 30 + 5"."""
    if len(starts) == 1:
        return "whole"
    if isinstance(starts, range):
        # There may be too many chunks to go through them.
        runs = [(size // starts.step, starts.step), (1, size % starts.step)]
    else:
        lengths = (stop - start for start, stop in pairwise([*starts, size]))
        runs = [(len(list(run)), length) for length, run in groupby(lengths)]
    runs = [(count, length) for count, length in runs if count and length]
    if len(runs) > 3:
        shortest = min(length for _, length in runs)
        longest = max(length for _, length in runs)
        return f"{len(starts):,} of {shortest:,} to {longest:,}"
    return " + ".join(_run_text(count, length) for count, length in runs)


def _run_text(count: int, length: int) -> str:
    if count == 1:
        return f"{length:,}"
    return f"{count:,} × {length:,}"


def _side(source: Source, axis: int | None, longest: int) -> _Side:
    if axis is None:
        return _Side(None, _MIN_SIDE)
    size = source.shape[axis]
    starts = source.chunk_starts(axis)
    # A short side is stretched, up to a point, so that its chunks can be seen.
    for_chunks = min(_MAX_SIDE / 2, len(starts) * _COMFORTABLE_CUT_DISTANCE)
    length = max(_MIN_SIDE, _MAX_SIDE * size / longest, for_chunks)
    chunks_per_cut = ceil(len(starts) * _MIN_CUT_DISTANCE / length)
    cuts = [start / size for start in starts[::chunks_per_cut]]
    return _Side(axis, length, [*cuts, 1], chunks_per_cut)


def _draw_box(sides: Sequence[_Side]) -> Image.Image:
    """Draw the box in a translucent grey, which suits both a light page and a dark one."""
    vectors = [
        (right * side.length, down * side.length)
        for (right, down), side in zip(_DIRECTIONS, sides, strict=True)
    ]
    slant_right, slant_down = vectors[_AWAY]
    width = ceil(sides[_ACROSS].length + slant_right) + 2 * _MARGIN
    height = ceil(sides[_DOWN].length - slant_down) + 2 * _MARGIN
    image = Image.new("RGBA", (width * _DENSITY, height * _DENSITY))
    pen = ImageDraw.Draw(image)
    grey = ImageColor.getrgb(theme.GREY)

    def point(place: Mapping[int, float]) -> tuple[float, float]:
        """Return the pixel at a place that is given from 0 to 1 along each side."""
        x = sum(vectors[side][0] * at for side, at in place.items())
        y = sum(vectors[side][1] * at for side, at in place.items())
        return (_MARGIN + x) * _DENSITY, (_MARGIN - slant_down + y) * _DENSITY

    faces = [_FRONT]
    if sides[_AWAY].axis is not None:
        faces += [_TOP, _RIGHT]
    for (first, second), corner, alpha in faces:
        outline = [{first: a, second: b, **corner} for a, b in ((0, 0), (0, 1), (1, 1), (1, 0))]
        pen.polygon([point(place) for place in outline], (*grey, alpha))
    for (first, second), corner, _ in faces:
        for cut_side, along in ((first, second), (second, first)):
            for at in sides[cut_side].cuts:
                ends = [point({cut_side: at, along: end, **corner}) for end in (0, 1)]
                pen.line(ends, (*grey, 230), _DENSITY)
    for number, side in enumerate(sides):
        if side.axis is not None:
            pen.line([point({}), point({number: 1})], theme.accent(side.axis), 3 * _DENSITY)
    return image
