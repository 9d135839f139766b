"""An array that has not been read, as a box cut into its chunks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import ceil, prod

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

_LONGEST = 170  # Pixels along a side of the box.
_SHORTEST = 16
_CLOSEST = 4  # Pixels between cuts.
_ROOMY = 8
_DENSITY = 3
_MARGIN = 2
_DIRECTIONS = {"↓": (0.0, 1.0), "→": (1.0, 0.0), "↗": (0.55, -0.4)}


@dataclass(frozen=True, slots=True)
class _Side:
    axis: int | None
    length: float
    cuts: list[float]
    """Where the drawn boundaries are, from 0 to 1."""
    every: int = 1


@dataclass(frozen=True, slots=True)
class _Line:
    axis: int
    name: str
    arrow: str
    size: str
    chunks: str
    span: str


def chunk_figure(view: View, reason: str) -> Figure:
    """The rows, the columns and one more axis make the box. A table beside it lists them all."""
    source, shape, rows, cols = view.layer.source, view.shape, view.rows, view.cols
    if not shape:
        return Figure(notes=(reason,))
    spare = (axis for axis in long_axes(shape) if axis not in (rows, cols))
    depth = max(spare, key=lambda axis: _count(source, axis), default=None)
    drawn = (rows, cols, depth)
    longest = max((shape[axis] for axis in drawn if axis is not None), default=1)
    sides = [_side(source, axis, longest) for axis in drawn]
    image = _box(sides[0], sides[1], sides[2] if depth is not None else None)

    arrows = dict(zip(drawn, _DIRECTIONS, strict=True))
    lines = [_line(source, view, axis, arrows.get(axis, "")) for axis in range(len(shape))]
    notes = [reason]
    if any(
        side.axis is not None and side.length > _LONGEST * shape[side.axis] / longest
        for side in sides
    ):
        notes.append("not to scale")
    notes += [
        f"{view.name(side.axis)}: one boundary in {count_text(side.every)} is drawn"
        for side in sides
        if side.axis is not None and side.every > 1
    ]
    html = render(
        "chunks.html",
        url=data_url(image),
        size=[length // _DENSITY for length in image.size],
        total=chunk_total(source),
        lines=lines,
    )
    return Figure(html, notes=tuple(notes))


def chunk_total(source: Source) -> str:
    if not source.chunks:
        return ""
    count = prod(_count(source, axis) for axis in range(len(source.shape)))
    largest = prod(map(min, source.chunks, source.shape)) * source.dtype.itemsize
    size = byte_size(largest) if largest * count == source.nbytes else f"up to {byte_size(largest)}"
    return f"{counted(count, 'chunk')} of {size}"


def _count(source: Source, axis: int) -> int:
    return len(source.chunk_starts(axis))


def _line(source: Source, view: View, axis: int, arrow: str) -> _Line:
    size, span = source.shape[axis], ""
    if axis in view.labels:
        span = " to ".join(dict.fromkeys(tick_label(view, axis, end) for end in (0, size - 1)))
    chunks = _lengths_text(source.chunk_starts(axis), size) if source.chunks else ""
    return _Line(axis, view.name(axis), arrow, count_text(size), chunks, span)


def _lengths_text(starts: Sequence[int], size: int) -> str:
    """Such as "12 × 30 + 5"."""
    if isinstance(starts, range):  # There may be too many to list.
        runs = [(size // starts.step, starts.step), (1, size % starts.step)]
    else:
        lengths = (end - start for start, end in pairwise([*starts, size]))
        runs = [(len(list(run)), length) for length, run in groupby(lengths)]
    runs = [(count, length) for count, length in runs if count and length]
    if len(runs) > 3:
        least, most = (count_text(end(length for _, length in runs)) for end in (min, max))
        return f"{count_text(len(starts))} of {least} to {most}"
    terms = (f"{n:,} × {length:,}" if n > 1 else f"{length:,}" for n, length in runs)
    return "whole" if len(starts) == 1 else " + ".join(terms)


def _side(source: Source, axis: int | None, longest: int) -> _Side:
    if axis is None:
        return _Side(None, _SHORTEST, [0, 1])
    size, starts = source.shape[axis], source.chunk_starts(axis)
    # A short side is stretched, up to a point, to show its chunks.
    length = max(_SHORTEST, _LONGEST * size / longest, min(_LONGEST / 2, len(starts) * _ROOMY))
    every = ceil(len(starts) * _CLOSEST / length)
    return _Side(axis, length, [*(start / size for start in starts[::every]), 1], every)


def _box(down: _Side, across: _Side, away: _Side | None) -> Image.Image:
    """Translucent, so that it suits a light page and a dark one."""
    sides = (down, across, away or _Side(None, 0, [0, 1]))
    spans = [
        (x * side.length, y * side.length)
        for (x, y), side in zip(_DIRECTIONS.values(), sides, strict=True)
    ]
    (_, height), (width, _), (right, up) = spans
    size = (ceil(width + right) + 2 * _MARGIN, ceil(height - up) + 2 * _MARGIN)
    image = Image.new("RGBA", (size[0] * _DENSITY, size[1] * _DENSITY))
    pen, grey = ImageDraw.Draw(image), ImageColor.getrgb(theme.GREY)

    def point(place: dict[int, float]) -> tuple[float, float]:
        x, y = (sum(spans[side][part] * at for side, at in place.items()) for part in (0, 1))
        return (_MARGIN + x) * _DENSITY, (_MARGIN - up + y) * _DENSITY

    # Each face: the two sides that span it, where it lies on the third, and how dense it is.
    faces = [(0, 1, {2: 0.0}, 40), (1, 2, {0: 0.0}, 22), (0, 2, {1: 1.0}, 70)][: 3 if away else 1]
    for a, b, fixed, alpha in faces:
        corners = ((0, 0), (0, 1), (1, 1), (1, 0))
        pen.polygon([point({a: p, b: q} | fixed) for p, q in corners], (*grey, alpha))
    for a, b, fixed, _ in faces:
        for cut, along in ((a, b), (b, a)):
            for at in sides[cut].cuts:
                ends = [point({cut: at, along: end} | fixed) for end in (0, 1)]
                pen.line(ends, (*grey, 230), _DENSITY)
    for number, side in enumerate(sides):
        if side.axis is not None:
            pen.line([point({}), point({number: 1})], theme.accent(side.axis), 3 * _DENSITY)
    return image
