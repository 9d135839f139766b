"""Index labels along the edges of an image. They are table cells, so they need no CSS."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np

from ndviz.display.look.layout import Side
from ndviz.display.settings import Settings
from ndviz.scene.text import NumberFormat, axis_name, range_format
from ndviz.sources.windows import Index

_LINE, _LABEL_LINE, _DIGIT = 24, 11, 6.5


@dataclass(frozen=True, slots=True)
class Ruler:
    axes: list[tuple[str, int]]
    """The name and number of each axis that runs along this edge, outermost first."""
    ticks: list[tuple[str, int]]
    """Each label, and the pixels from its place to the next one's."""
    centred: bool = False
    """Whether each label names all of its span, rather than its start."""
    turned: bool = False
    """Whether labels stand on end to fit."""


def has_words(settings: Settings, axis: int | None) -> bool:
    """Whether an axis is labelled with texts, which all matter, rather than with coordinates."""
    if axis is None or axis not in settings.labels:
        return False
    return isinstance(settings.labels[axis][0], str)


def tick_label(settings: Settings, axis: int, position: int) -> str:
    """A coordinate such as 0.30000000000000004 keeps the digits that set it apart."""
    labels = settings.labels[axis]
    if not all(isinstance(labels[at], float | np.floating) for at in (0, position, -1)):
        return settings.label(axis, position)
    digits = range_format(*sorted((labels[0], labels[-1]))).digits + len(str(len(labels)))
    return min(
        settings.label(axis, position), NumberFormat(digits=digits)(labels[position]), key=len
    )


def ruler(
    side: Side,
    length: int,
    shape: Index,
    factors: Index,
    settings: Settings,
    *,
    upright: bool,
    lines_of: int = 1,
    prefix: str = "",
) -> Ruler:
    """Label the outermost axis of a side. If it wraps, each of its rows holds `lines_of` facets."""
    axes = [axis for axis in (*side.outer, side.axis) if axis is not None]
    if not axes:
        return Ruler([], [("", length)])
    axis, factor = axes[0], factors[axes[0]]
    named = axis in settings.labels and not prefix
    if side.outer:  # Ticks fall on whole facets.
        size, stride = side.counts[0], factor * lines_of
        pitch = (length + side.gap * len(side.outer)) / size
    else:
        size, stride, pitch = shape[axis], 1, side.zoom / factor

    def text(position: int) -> str:
        index = position * stride
        return tick_label(settings, axis, index) if named else f"{prefix}{index}"

    widest = max(len(text(p)) for p in (*range(min(size, 64) * named), size - 1)) * _DIGIT
    worded = named and has_words(settings, axis)
    turned = worded and not upright and widest + 6 > pitch
    space = (_LABEL_LINE if worded else _LINE) if upright or turned else widest + 10
    if not side.outer and not worded and pitch < space:
        space *= 1.6
    step = next(step for step in round_steps() if step * pitch >= space or step >= size)
    # The last label needs room of its own.
    last = length - (_LABEL_LINE if upright or turned else widest + 4)
    starts = [p for p in range(0, size, step) if not p or step == 1 or p * pitch <= last]
    edges = [*(round(start * pitch) for start in starts), length]
    ticks = [(text(p), b - a) for p, (a, b) in zip(starts, pairwise(edges), strict=True)]
    shown = [axes[0]] if len(side.outer) <= 1 else list(side.outer[:4])
    names = [(axis_name(settings.names, number), number) for number in shown]
    return Ruler(names, ticks, centred=step == 1, turned=turned)


def round_steps() -> Iterator[int]:
    return (digit * 10**power for power in count() for digit in (1, 2, 5))
