"""The labels along a picture's edges and over its facets."""

from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from math import ceil, floor, log10
from numbers import Real
from typing import NamedTuple

import numpy as np

from ndviz.core.formatting import NumberFormat, printable, range_format
from ndviz.scene.geometry import letters_of
from ndviz.scene.layout import DIGIT_WIDTH, Layout
from ndviz.scene.view import View

_WORD_HEIGHT = 11  # CSS pixels, like the next.
_MIN_TICKED_FACET = 120


class Tick(NamedTuple):
    offset: float
    """Of its middle, from the picture's top or left, in device pixels."""
    text: str
    level: int = 0
    """Words too long to stand side by side go down in steps. 0 if these do not."""


class Mark(NamedTuple):
    """A few letters on the picture, by where their middle is in device pixels."""

    y: float
    x: float
    text: str


def text_width(text: str) -> int:
    """In CSS pixels. A tick has two lines if it gives a coordinate and an index."""
    return ceil(max(map(len, text.split("\n"))) * DIGIT_WIDTH)


def round_steps() -> Iterator[int]:
    return (digit * 10**power for power in count() for digit in (1, 2, 5))


def tick_label(view: View, axis: int, position: int) -> str:
    """A coordinate such as 0.30000000000000004 keeps the digits that set it apart."""
    labels, text = view.labels.get(axis), view.label(axis, position)
    if labels is None:
        return text
    if not all(isinstance(labels[at], float | np.floating) for at in (0, position, -1)):
        return text
    digits = range_format(*sorted((labels[0], labels[-1]))).digits + len(str(len(labels)))
    is_sources = labels is view.layer.source.labels.get(axis)
    if step := is_sources and view.layer.source.axis_steps.get(axis):
        decimals = 1 - floor(log10(step))  # To a tenth of a step, or finer.
        text = min(text, f"{round(float(labels[position]), decimals) + 0:.15g}", key=len)
    return min(text, NumberFormat(digits=digits)(labels[position]), key=len)


def side_letters(view: View, layout: Layout) -> list[Mark]:
    """A patient's sides, inside the edges of the first facet."""
    (top, left), (height, width) = layout.corner(0), layout.facet
    inset, marks = _WORD_HEIGHT * 0.8 * layout.density, []
    if view.bare or view.is_line or min(height, width) < 4 * inset:
        return []
    if letters := letters_of(view, view.rows):
        ends = (top + inset, top + height - inset)[:: -1 if view.is_flipped else 1]
        marks += [Mark(y, left + width / 2, text) for y, text in zip(ends, letters, strict=True)]
    if letters := letters_of(view, view.cols):
        ends = (left + inset, left + width - inset)
        marks += [Mark(top + height / 2, x, text) for x, text in zip(ends, letters, strict=True)]
    return marks


def axis_title(view: View, axis: int) -> str:
    """Its name, and the unit of its ticks."""
    unit = view.unit(axis) if axis in view.labels else None
    return f"{view.name(axis)} ({printable(unit, 24)})" if unit else view.name(axis)


def facet_labels(view: View, layout: Layout) -> list[str]:
    """The text over each facet, if they have room for one."""
    if not layout.label:
        return []
    columns = [
        [tick_label(view, axis, at) for at in along] if axis in view.labels else map(str, along)
        for axis, along in zip(view.facets, zip(*layout.positions, strict=True), strict=True)
    ]
    texts = list(map(",".join, zip(*columns, strict=True)))
    if len(view.facets) == 1 and layout.facet[1] > 110 * layout.density:
        return [f"{view.name(view.facets[0])}: {text}" for text in texts]
    return texts


def _position_text(view: View, axes: Sequence[int], position: Sequence[int]) -> str:
    return ",".join(tick_label(view, axis, at) for axis, at in zip(axes, position, strict=True))


def edge_ticks(view: View, layout: Layout, side: int) -> list[Tick]:
    """The ticks of the left edge (side 0) or the top, for each line or column of facets."""
    if view.bare:
        return []
    axis, total = (view.rows, view.cols)[side], len(layout.positions)
    firsts = range(layout.columns) if side else range(0, total, layout.columns)
    starts = [layout.corner(number)[side] for number in firsts]
    if layout.is_grid:
        part = slice(-1, None) if side else slice(-1)
        texts = (_position_text(view, view.facets[part], layout.positions[n][part]) for n in firsts)
        ticks = [Tick(at + layout.facet[side] / 2, t) for at, t in zip(starts, texts, strict=True)]
        space = (
            max(len(tick.text) for tick in ticks) * DIGIT_WIDTH + 4 if side else _WORD_HEIGHT + 2
        )
        pitch = (layout.facet[side] + layout.gap) / layout.density
        return ticks[:: next(step for step in round_steps() if step * pitch >= space)]
    is_small = total > 1 and layout.facet[side] < _MIN_TICKED_FACET * layout.density
    if axis is None or (is_small and not view.has_words(axis)):
        return []
    ticks = _plane_ticks(view, layout, side, axis)
    ticks = [tick._replace(offset=start + tick.offset) for start in starts for tick in ticks]
    if side and view.has_words(axis) and len(ticks) > 1:
        widest = (max(len(tick.text) for tick in ticks) * DIGIT_WIDTH + 6) * layout.density
        if (levels := ceil(widest / min(b.offset - a.offset for a, b in pairwise(ticks)))) > 1:
            return [tick._replace(level=levels - n % levels) for n, tick in enumerate(ticks)]
    return ticks


def _plane_ticks(view: View, layout: Layout, side: int, axis: int) -> list[Tick]:
    part, cell = layout.window[axis], layout.cell(side, axis)
    pitch, is_worded = cell / layout.density, view.has_words(axis)
    some = [part.stop - 1]
    if axis in view.labels:
        some += range(part.start, part.stop, max(1, (part.stop - part.start) // 32))
    is_measured = _is_measured(view, axis)

    def text(at: int) -> str:
        return tick_label(view, axis, at) + (f"\n[{at}]" if is_measured else "")

    widest = max(text_width(text(at)) for at in some)
    tallest = _WORD_HEIGHT * (2 if is_measured else 1)
    space: float = widest + 6 if side else tallest + 2
    if is_worded:
        space = min(space, _WORD_HEIGHT - 1)
    elif pitch < space:
        space = 1.5 * space + 16
    step = next(step for step in round_steps() if step * pitch >= space)
    positions = range(ceil(part.start / step) * step, part.stop, step)
    ticks = [Tick((at - part.start + 0.5) * cell, text(at)) for at in positions]
    if step > 1 and not is_worded:  # The last must not run into the next facet's first.
        reach = (widest / 2 + 8 if side else tallest - _WORD_HEIGHT / 2) * layout.density
        ticks = [tick for tick in ticks if tick.offset + reach <= layout.facet[side]]
    ticks = ticks or [Tick(cell / 2, text(part.start))]
    if view.is_flipped and not side:
        clear = [t for t in ticks if t.offset >= 1.5 * _WORD_HEIGHT * layout.density * is_measured]
        last = Tick((part.stop - part.start - 0.5) * cell, text(part.stop - 1))
        return [t._replace(offset=layout.facet[0] - t.offset) for t in reversed(clear or [last])]
    return ticks


def _is_measured(view: View, axis: int) -> bool:
    """Whether its labels are numbers that could be taken for indices, and are not those."""
    labels = view.labels.get(axis)
    if labels is None or not isinstance(labels[0], Real) or isinstance(labels[0], np.timedelta64):
        return False
    return any(labels[at] != at for at in (0, len(labels) // 2, len(labels) - 1))
