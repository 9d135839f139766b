"""Decides how a small array is laid out as numbers, and hands it to `display/grid.py`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, prod
from typing import NamedTuple

from markupsafe import Markup

from ndviz.display.explain.chips import Chip
from ndviz.display.grid import DIGIT_WIDTH, Entry, GridAxis, GridStyle, grid_html
from ndviz.scene.palettes import SEQUENTIAL, SPECIAL_INDICES, palette

MAX_ELEMENTS = 256
_COMFORTABLE_ROWS = 9
_MAX_ROWS = 26
_MAX_VECTOR_LINES = 8
_PADDING = 10
_LABEL_WIDTH = 20
_SPECIAL_VALUES = {"nan": "nan", "inf": "posinf", "-inf": "neginf"}


@dataclass(frozen=True, slots=True)
class TracedElement:
    """One number in a picture, with what the script needs to know about it."""

    text: str
    title: str
    fill: str
    id: int
    """Broadcast copies and memory slots have the id of the element that they stand for."""
    sources: str | None = None
    """These are the ids of its sources. Only the element itself has them, and no copy of it."""
    is_repeat: bool = False
    target: int | None = None
    """For a broadcast copy, this is the id of the result's element that it is used in."""

    @property
    def entry(self) -> Entry:
        """The element as a cell of a table."""
        data = {"cell": self.id, "from": self.sources, "serves": self.target}
        given = {name: value for name, value in data.items() if value is not None}
        style = f"text-align:end;{self._box_style}"
        return Entry(self.text, self.title, style, given, self._special_value_style)

    @property
    def _box_style(self) -> str:
        if self.is_repeat:
            faded = re.sub("#[0-9a-f]{6}", r"\g<0>4d", self.fill)
            return f"padding:3px;border:1px dashed #888;background:{faded}"
        if not self.fill:
            return "padding:0 4px;font-size:10px"
        style = f"padding:4px;background:{self.fill};color:#111"
        if "gradient" in self.fill:
            # Stripes would make the number hard to read, so they are strong only at the bottom.
            style += ";box-shadow:inset 0 17px #fffc"
        return style

    @property
    def _special_value_style(self) -> str:
        """The CSS for a NaN or an infinity, in the colours that `show` gives them."""
        if self.text not in _SPECIAL_VALUES:
            return ""
        colours = palette(SEQUENTIAL)
        index = SPECIAL_INDICES[_SPECIAL_VALUES[self.text]]
        # Pointer events must reach the table cell around the text, where the script listens.
        return f"background:{colours.fills[index]};color:{colours.inks[index]};pointer-events:none"


class GridPlan(NamedTuple):
    """The axes that run across a grid, and the number of elements in a line."""

    across: list[int]
    per_line: int


def plan(shape: Sequence[int], digits: int, width: int) -> GridPlan | None:
    """Return a layout for numbers of so many digits in `width` pixels, or None if none fits."""
    size = prod(shape)
    ndim = len(shape)
    if not 0 < size <= MAX_ELEMENTS:
        return None
    column_width = max(digits, 2) * DIGIT_WIDTH + _PADDING
    max_columns = int((width - _LABEL_WIDTH * ndim) // column_width)
    if ndim < 2:  # A vector wraps like text, into lines of about equal length.
        lines = ceil(size / max(max_columns, 1))
        if lines > _MAX_VECTOR_LINES:
            return None
        return GridPlan(list(range(ndim)), ceil(size / lines))

    # One outer axis after another is moved across, until the grid is short enough or too wide.
    best = None
    for first_moved in reversed(range(ndim - 1)):
        across = [*range(first_moved, ndim - 2), ndim - 1]
        columns = prod(shape[axis] for axis in across)
        if columns > max_columns:
            break
        if size // columns <= _MAX_ROWS:
            best = GridPlan(across, columns)
        if size // columns <= _COMFORTABLE_ROWS:
            break
    return best


def html(elements: Sequence[TracedElement], chips: Sequence[Chip], layout: GridPlan) -> Markup:
    """Return the table of an array's elements, which are given in row order."""
    return grid_html(
        [element.entry for element in elements],
        [GridAxis([str(position) for position in range(chip.size)], chip.line) for chip in chips],
        across=layout.across,
        per_line=layout.per_line,
        style=GridStyle(table="line-height:normal"),
    )
