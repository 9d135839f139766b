"""Lays out the cells of a small array as one table, with index labels for every axis."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from ndviz.display.explain.chips import Chip
from ndviz.scene.palettes import SEQUENTIAL, SPECIAL_CODES, palette

_MARKS = {"nan": "nan", "inf": "posinf", "-inf": "neginf"}
MAX_CELLS = 256
_COMFORTABLE_ROWS = 9
_MAX_ROWS = 26
_DIGIT_WIDTH = 7.3
_PADDING = 10
_LABEL_WIDTH = 20


@dataclass(frozen=True, slots=True)
class TracedCell:
    """`id` is the cell that this stands for. Only the cell itself, not a ghost, has `feeders`."""

    text: str
    title: str
    fill: str
    id: int | None = None
    feeders: str | None = None
    is_ghost: bool = False
    serves: int | None = None
    """The result cell for which broadcasting put it here."""

    @property
    def mark(self) -> str:
        """The style of a NaN or an infinity, in the colours that `show` gives them."""
        if self.text not in _MARKS:
            return ""
        colours, code = palette(SEQUENTIAL), SPECIAL_CODES[_MARKS[self.text]]
        # Pointer events must reach the cell around this mark, where the script listens.
        return f"background:{colours.fills[code]};color:{colours.inks[code]};pointer-events:none"

    @property
    def faded(self) -> str:
        return re.sub("#[0-9a-f]{6}", r"\g<0>4d", self.fill)


@dataclass(frozen=True, slots=True)
class Label:
    text: str
    colour: str
    span: int


@dataclass(frozen=True, slots=True)
class Line:
    """A row of the table. None stands for a gap between blocks."""

    labels: list[Label]
    items: Sequence[TracedCell | Label | None]
    indent: int = 0


Grid = list[Line]


def plan(shape: Sequence[int], digits: int, width: int) -> tuple[list[int], list[int], int] | None:
    """The axes that go down, those that go across, and the cells per line. None if nothing fits."""
    ndim = len(shape)
    room = int((width - _LABEL_WIDTH * ndim) // (max(digits, 2) * _DIGIT_WIDTH + _PADDING))
    if not 0 < prod(shape) <= MAX_CELLS:
        return None
    if ndim < 2:  # a vector wraps like text
        lines = -(-prod(shape) // max(room, 1))
        return ([], list(range(ndim)), -(-prod(shape) // lines)) if lines <= 8 else None
    best = None
    for moved in range(ndim - 1):
        across = [*range(ndim - 2 - moved, ndim - 2), ndim - 1]
        columns = prod(shape[axis] for axis in across)
        if columns > room:
            break
        if prod(shape) // columns <= _MAX_ROWS:
            best = [axis for axis in range(ndim) if axis not in across], across, columns
        if prod(shape) // columns <= _COMFORTABLE_ROWS:
            break
    return best


def grid_of(
    cells: Sequence[TracedCell], chips: Sequence[Chip], layout: tuple[list[int], list[int], int]
) -> Grid:
    down, across, per_line = layout
    shape = [chip.size for chip in chips]
    if len(shape) < 2:
        lines = []
        for start in range(0, len(cells), per_line):
            run = range(start, min(start + per_line, len(cells)))
            if shape:
                lines.append(Line([], [Label(str(i), chips[0].line, 1) for i in run]))
            lines.append(Line([], cells[run.start : run.stop]))
        return lines
    numbers = np.arange(len(cells)).reshape(shape).transpose(down + across).reshape(-1, per_line)
    width, height = shape[-1], shape[-2]
    lines = []
    for level, axis in enumerate(across):
        covered = prod(shape[a] for a in across[level + 1 :])
        span = covered + max(covered // width - 1, 0)
        labels = [
            Label(str(i % shape[axis]), chips[axis].line, span) for i in range(per_line // covered)
        ]
        lines.append(Line([], _with_gaps(labels, width if axis == across[-1] else 1), len(down)))
    for row, in_row in enumerate(numbers.tolist()):
        if row and row % height == 0 and len(down) > 1:
            lines.append(Line([], []))
        labels = []
        for level, axis in enumerate(down):
            covered = prod(shape[a] for a in down[level + 1 :])
            if row % covered == 0:
                span = covered + (max(covered // height - 1, 0) if axis != down[-1] else 0)
                labels.append(Label(str(row // covered % shape[axis]), chips[axis].line, span))
        lines.append(Line(labels, _with_gaps([cells[number] for number in in_row], width)))
    return lines


def _with_gaps(items: Sequence[TracedCell | Label], every: int) -> list[TracedCell | Label | None]:
    spaced: list[TracedCell | Label | None] = []
    for position, item in enumerate(items):
        spaced += [None, item] if position and position % every == 0 else [item]
    return spaced
