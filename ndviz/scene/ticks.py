"""The labels along a picture's edges and over its facets."""

from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from ndviz.scene.layout import DIGIT_WIDTH, Layout
from ndviz.scene.text import NumberFormat, range_format
from ndviz.scene.view import View

_WORD_HEIGHT = 11  # CSS pixels, like the next.
_LEAST_TICKED_FACET = 120


class Tick(NamedTuple):
    offset: float
    """Of its middle, from the picture's top or left, in device pixels."""
    text: str
    level: int = 0
    """Words too long to stand side by side go down in steps. 0 if these do not."""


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
    return min(text, NumberFormat(digits=digits)(labels[position]), key=len)


def facet_labels(view: View, layout: Layout) -> list[str]:
    """The text over each facet, if they have room for one."""
    if not layout.label:
        return []
    texts = [_position_text(view, view.facets, position) for position in layout.positions]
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
    is_small = total > 1 and layout.facet[side] < _LEAST_TICKED_FACET * layout.density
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
    widest = max(len(tick_label(view, axis, at)) for at in some) * DIGIT_WIDTH
    space = widest + 6 if side else _WORD_HEIGHT + 2
    if is_worded:
        space = min(space, _WORD_HEIGHT - 1)
    elif pitch < space:
        space = 1.5 * space + 16
    step = next(step for step in round_steps() if step * pitch >= space)
    positions = range(ceil(part.start / step) * step, part.stop, step)
    ticks = [Tick((at - part.start + 0.5) * cell, tick_label(view, axis, at)) for at in positions]
    if step > 1 and not is_worded:  # The last must not run into the next facet's first.
        reach = (widest / 2 + 8 if side else _WORD_HEIGHT / 2) * layout.density
        ticks = [tick for tick in ticks if tick.offset + reach <= layout.facet[side]]
    return ticks or [Tick(cell / 2, tick_label(view, axis, part.start))]
