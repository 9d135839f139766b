"""The one grid of numbers: a small array as an HTML table, with labels for every axis.

The caller gives one `Entry` for each element, in row order, and one `GridAxis` for each axis.
Some axes run across the table, and the others run down it. If several axes run the same way,
the outer ones cut the table into blocks with a narrow gap between them. A vector wraps like text.

This is the loop over elements, so it builds its HTML in Python, where a template would be slow.
Every text is escaped here.
"""

from collections.abc import Mapping, Sequence
from html import escape
from math import prod
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from ndviz.display import theme

DIGIT_WIDTH = 7.3
"""The width of one character in a grid, in CSS pixels."""

_TABLE_STYLE = (
    f"{theme.TABLE};{theme.MONO};white-space:nowrap;border-collapse:separate;border-spacing:1px"
)
_LABEL_STYLE = "padding:0 3px;font-size:10px;font-weight:400"
_GAP = '<td style="padding:2px"></td>'


class Entry(NamedTuple):
    """One element of a grid."""

    text: str
    title: str
    """The text that appears when the pointer rests on the element. It may be empty."""
    style: str
    """The CSS of the table cell."""
    data: Mapping[str, object] | None = None
    """The `data-` attributes for a script: `{"cell": 3}` becomes `data-cell="3"`."""
    text_style: str = ""
    """If this is given, the text is bold and has this CSS."""


class GridAxis(NamedTuple):
    """One axis of a grid."""

    labels: Sequence[str]
    """One label for each position."""
    colour: str
    """The colour of the line beside the labels."""


class GridStyle(NamedTuple):
    """CSS that is added to the table and to its labels."""

    table: str = ""
    top_labels: str = "text-align:center;min-width:16px"
    left_labels: str = ""


def grid_html(
    entries: Sequence[Entry],
    axes: Sequence[GridAxis],
    *,
    across: Sequence[int] | None = None,
    per_line: int | None = None,
    style: GridStyle = GridStyle(),  # noqa: B008
) -> Markup:
    """Return the table of an array's elements, which `entries` lists in row order.

    `across` lists the axes that run across the table. It must end with the last axis, which is
    also the default. `per_line` is the number of elements after which a vector wraps.
    """
    cells = [_cell_html(entry) for entry in entries]
    if not axes:
        lines = cells
    elif len(axes) == 1:
        lines = _vector_lines(cells, axes[0], per_line or len(cells), style)
    else:
        lines = _block_lines(cells, axes, list(across or [len(axes) - 1]), style)
    rows = "".join(f'<tr style="{theme.ROW}">{line}</tr>' for line in lines)
    return Markup(f'<table style="{escape(_joined(_TABLE_STYLE, style.table))}">{rows}</table>')


def _cell_html(entry: Entry) -> str:
    attributes = ""
    if entry.data:
        for name, value in entry.data.items():
            attributes += f' data-{name}="{escape(str(value))}"'
    if entry.title:
        attributes += f' title="{escape(entry.title)}"'
    text = escape(entry.text)
    if entry.text_style:
        text = f'<b style="{escape(entry.text_style)}">{text}</b>'
    return f'<td{attributes} style="{escape(entry.style)}">{text}</td>'


def _vector_lines(cells: list[str], axis: GridAxis, per_line: int, style: GridStyle) -> list[str]:
    labels = _top_labels(axis, 1, style)
    lines = []
    for start in range(0, len(cells), per_line):
        lines.append("".join(labels[start : start + per_line]))
        lines.append("".join(cells[start : start + per_line]))
    return lines


def _block_lines(
    cells: list[str], axes: Sequence[GridAxis], across: list[int], style: GridStyle
) -> list[str]:
    shape = [len(axis.labels) for axis in axes]
    down = [axis for axis in range(len(axes)) if axis not in across]
    block_height = shape[down[-1]]
    block_width = shape[across[-1]]
    line_length = prod(shape[axis] for axis in across)

    corner = f'<td colspan="{len(down)}" style="padding:0"></td>'
    lines = []
    for axis, covered in _coverage(shape, across):
        labels = _top_labels(axes[axis], _span(covered, block_width), style)
        labels *= line_length // (covered * shape[axis])
        labels_per_block = max(1, block_width // covered)
        lines.append(corner + _with_gaps(labels, labels_per_block))

    left_labels = [
        (covered, _left_labels(axes[axis], _span(covered, block_height), style))
        for axis, covered in _coverage(shape, down)
    ]
    numbers = np.arange(len(cells)).reshape(shape).transpose(down + across)
    for row, in_row in enumerate(numbers.reshape(-1, line_length).tolist()):
        if row > 0 and row % block_height == 0:
            lines.append(_GAP)
        line = ""
        for covered, labels in left_labels:
            if row % covered == 0:
                line += labels[row // covered % len(labels)]
        lines.append(line + _with_gaps([cells[number] for number in in_row], block_width))
    return lines


def _coverage(shape: Sequence[int], axes: list[int]) -> list[tuple[int, int]]:
    """Return each axis with the number of rows or columns that one of its labels covers."""
    return [
        (axis, prod(shape[inner] for inner in axes[level + 1 :])) for level, axis in enumerate(axes)
    ]


def _span(covered: int, block_size: int) -> int:
    """Return how many rows or columns a label spans. The gaps between its blocks count too."""
    gaps = max(covered // block_size - 1, 0)
    return covered + gaps


def _top_labels(axis: GridAxis, span: int, style: GridStyle) -> list[str]:
    css = _joined(_LABEL_STYLE, style.top_labels, f"border-bottom:2px solid {axis.colour}")
    return _labels_html(axis.labels, css, "colspan", span)


def _left_labels(axis: GridAxis, span: int, style: GridStyle) -> list[str]:
    css = _joined(_LABEL_STYLE, style.left_labels, f"border-right:2px solid {axis.colour}")
    return _labels_html(axis.labels, css, "rowspan", span)


def _labels_html(labels: Sequence[str], css: str, span_attribute: str, span: int) -> list[str]:
    attributes = f'style="{escape(css)}"'
    if span > 1:
        attributes = f'{span_attribute}="{span}" {attributes}'
    return [f"<th {attributes}>{escape(label)}</th>" for label in labels]


def _with_gaps(items: list[str], per_block: int) -> str:
    starts = range(0, len(items), per_block)
    return _GAP.join("".join(items[start : start + per_block]) for start in starts)


def _joined(*styles: str) -> str:
    return ";".join(style for style in styles if style)
