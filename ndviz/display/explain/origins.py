"""A colour for every input cell, which the cells that come from it keep."""

from __future__ import annotations

from math import prod

import numpy as np
from numpy.typing import NDArray

from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

MAX_COLOURED = 2**14
"""Cells in the largest array that is followed cell by cell."""
MAX_COLOURS = 4
_MAX_TERMS = 2**15
MAX_STEPS = 2000
_LARGEST_OPERAND = 2**20
NONE = -1
NO_ORIGIN = "#e3e3e3"

# First hue and span, in degrees, when one, two, or more inputs share the colour wheel.
_HUES = ([(265, -270)], [(275, -125), (95, -95)], [(270, -65), (85, -55), (165, -40), (350, -45)])
_OKLAB_TO_CONES = [[1, 0.396338, 0.215804], [1, -0.105561, -0.063854], [1, -0.089484, -1.291486]]
_CONES_TO_RGB = [
    [4.076742, -3.307712, 0.230970],
    [-1.268438, 2.609757, -0.341319],
    [-0.004196, -0.703419, 1.707615],
]


def input_colours(shape: Shape, position: int, count: int) -> NDArray[np.uint8]:
    """Hue tells the row and lightness the column. All are pale enough for dark text."""
    hues = _HUES[min(count, len(_HUES)) - 1]
    first, span = hues[position % len(hues)]
    sizes = [size for size in shape if size != 1] or [1]
    rows, columns = np.divmod(np.arange(prod(sizes)), max(sizes[-1], 1))
    across = columns / max(sizes[-1] - 1, 1)
    down = across
    if len(sizes) > 1:
        spaced = rows + rows // max(sizes[-2], 1)  # a jump in hue between blocks
        down = spaced / max(spaced.max(initial=0), 1)
    angle = np.radians(first + span * down)
    depth = across if len(sizes) > 1 else 0.35 + 0.3 * across
    lightness, chroma = 0.92 - 0.17 * depth, 0.045 + 0.075 * depth
    oklab = np.stack([lightness, chroma * np.cos(angle), chroma * np.sin(angle)])
    linear = np.clip(np.dot(_CONES_TO_RGB, np.dot(_OKLAB_TO_CONES, oklab) ** 3).T, 0.004, 1)
    return np.array((1.055 * linear ** (1 / 2.4) - 0.055) * 255 + 0.5, np.uint8)


class Origins:
    """For each step that is small enough: what feeds its cells, and their input cells' colours."""

    def __init__(self, trace: Trace) -> None:
        self._arrays = trace.arrays
        self._tables: dict[int, list[Array] | None] = {}
        self._of: dict[int, Array] = {}
        inputs = trace.inputs
        colours = [np.empty((0, 3), np.uint8)]
        for position, step in enumerate(inputs):
            if step.size <= MAX_COLOURED:
                self._of[step.number] = np.arange(step.size)[:, None] + sum(map(len, colours))
                colours.append(input_colours(step.shape, position, len(inputs)))
        self.rgb = np.concatenate(colours)
        for step in trace.arrays[len(inputs) : MAX_STEPS]:
            if (origins := self._follow(step)) is not None:
                self._of[step.number] = origins

    def of(self, step: Step) -> Array | None:
        """For each cell, a few rows of `rgb`, filled up with `NONE`. None if they are not known."""
        return self._of.get(step.number)

    def tables(self, step: Step) -> list[Array] | None:
        """See `CellMap.table`. None if the map is unknown or too large to list."""
        if step.number not in self._tables:
            cells = step.effect.cells
            fits = cells is not None and self._can_list(step)
            self._tables[step.number] = cells.table() if cells and fits else None
        return self._tables[step.number]

    def _can_list(self, step: Step) -> bool:
        sizes = [self._arrays[number].size for number in step.effect.operands]
        is_small = step.size <= MAX_COLOURED and sum(sizes) <= _LARGEST_OPERAND
        is_small &= step.size * len(sizes) <= 8 * _MAX_TERMS
        return is_small and step.effect.cells is not None and step.effect.cells.terms <= _MAX_TERMS

    def _follow(self, step: Step) -> Array | None:
        if step.effect.kind in ("outside", "new") and step.size <= MAX_COLOURED:
            return np.full((step.size, 1), NONE)
        if any(n not in self._of for n in step.effect.operands):
            return None
        if (tables := self.tables(step)) is None:
            return None
        gathered = [np.full((step.size, 1), NONE)]
        for number, table in zip(step.effect.operands, tables, strict=True):
            origins = self._of[number]
            none = np.full((1, origins.shape[1]), NONE)  # what a feeder of -1 picks
            padded = np.concatenate([origins, none])
            gathered.append(padded[table].reshape(step.size, table.shape[1] * origins.shape[1]))
        return _thinned(np.concatenate(gathered, axis=1))


def _thinned(origins: Array) -> Array:
    """At most `MAX_COLOURS` of each row's different entries, evenly spread over them."""
    origins = np.sort(origins, axis=1)
    origins[:, 1:][origins[:, 1:] == origins[:, :-1]] = NONE
    origins = np.sort(origins, axis=1)
    counts = (origins != NONE).sum(axis=1, keepdims=True)
    width = max(1, min(MAX_COLOURS, int(counts.max(initial=0))))
    slots, kept = np.arange(width), np.minimum(counts, width)
    picks = origins.shape[1] - counts + slots * (counts - 1) // np.maximum(kept - 1, 1)
    taken = np.take_along_axis(origins, np.clip(picks, 0, origins.shape[1] - 1), axis=1)
    return np.where(slots < kept, taken, NONE)
