"""A small array as numbers on coloured cells, in blocks within blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from ndviz.analysis.kinds import kind_of, working_dtype
from ndviz.analysis.pooling import Pooled
from ndviz.analysis.quantities import Quantity
from ndviz.analysis.specials import stand_ins
from ndviz.display import theme
from ndviz.display.look.picture import Picture, categorical, colouring, unmarked
from ndviz.display.markup import render
from ndviz.display.settings import Settings
from ndviz.scene.palettes import LEVELS, SPECIAL_CODES, Palette
from ndviz.scene.text import NumberFormat, axis_name, column_format, exact, index_text, printable
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index

MOST_CELLS = 400
_MOST_HEIGHT, _ROW_HEIGHT, _DIGIT_WIDTH, _PADDING, _MARGIN = 600, 22, 7.3, 13, 50


class Cell(NamedTuple):
    text: str
    hover: str
    style: str


@dataclass(frozen=True, slots=True)
class Table:
    heads: list[str]
    rows: list[tuple[str, list[Cell]]]


@dataclass(frozen=True, slots=True)
class Nest:
    """The positions of an outer axis, each with a label and what lies inside it."""

    axis: int
    parts: list[tuple[str, "Nest | list[Table]"]]


def cell_format(values: HostArray, precision: int | None) -> NumberFormat:
    """One number format for all of these values."""
    if kind_of(values.dtype) not in ("float", "complex"):
        return NumberFormat(precision)
    numbers = values.compressed() if isinstance(values, np.ma.MaskedArray) else values
    wide = numbers.astype(np.promote_types(working_dtype(values.dtype), np.float64))
    if wide.dtype.kind == "c":
        wide = np.append(wide.real, wide.imag)
    return column_format(wide[np.isfinite(wide)], precision)


def grid_picture(
    values: HostArray, tile: Pooled, quantity: Quantity, settings: Settings
) -> Picture | None:
    """None if the numbers would not fit the page. `tile` has a pixel for each value."""
    shape, is_number = values.shape, kind_of(values.dtype) not in ("text", "record", "object")
    rounded = cell_format(values, settings.style.precision)
    texts = {index: rounded(values[index], 32) for index in product(*map(range, shape))}
    rows, cols = settings.plane(range(len(shape)))
    outer = [axis for axis, size in enumerate(shape) if axis not in (rows, cols) and size > 1]

    widest = max(map(len, texts.values()))
    if cols is not None and cols in settings.labels:
        widest = max(widest, *(len(settings.label(cols, i, 10)) for i in range(shape[cols])))
    cell_width = widest * _DIGIT_WIDTH + _PADDING
    room = settings.style.width - _MARGIN - 14 * len(outer)
    height, length = (1 if axis is None else shape[axis] for axis in (rows, cols))
    # A vector wraps like text.
    run = length if rows is not None else max(1, min(length, int(room // cell_width)))
    if run < length and run > 5:
        run -= run % 5
    per_line = max(1, int(room // (run * cell_width + _MARGIN)))
    sizes = [shape[axis] for axis in outer] or [1]
    lines = prod(sizes[:-1]) * ceil(sizes[-1] / per_line) * ceil(length / run)
    too_tall = lines * (height + 1 + bool(outer)) * _ROW_HEIGHT > _MOST_HEIGHT
    if too_tall or (is_number and (run * cell_width > room or length > 6 * run)):
        return None

    finite = unmarked(tile, tile.mean)
    colours = colouring(
        finite, quantity, settings, "value", categorical(finite, quantity, settings)
    )
    codes, palette = colours.scale.codes(tile.mean, tile.specials), colours.scale.palette

    code_at = dict(zip(texts, codes.reshape(-1).tolist(), strict=True))

    def cell(index: Index) -> Cell:
        code = code_at[index]
        style = _style(palette, code if is_number or code >= LEVELS else None)
        return Cell(texts[index], f"{index_text(index)} = {exact(values[index])}", style)

    if values.dtype.names and len(shape) == 1:
        content: Nest | list[Table] = [_record_table(values, palette, settings)]
        rows, cols = 0, None
    else:
        content = _nest(outer, [0] * len(shape), shape, settings, (rows, cols), run, cell)
    html = render("grid.html", content=content, rows=rows, cols=cols, width=cell_width * is_number)
    return colours.picture(html) if is_number else Picture(html, cmap=colours.scale.cmap)


def _style(palette: Palette, code: int | None) -> str:
    if code is None:
        return f"background:{theme.WASH}"
    return f"background:{palette.fills[code]};color:{palette.inks[code]}"


def _nest(
    outer: Sequence[int],
    index: list[int],
    shape: Index,
    settings: Settings,
    plane: tuple[int | None, int | None],
    run: int,
    cell: Callable[[Index], Cell],
) -> Nest | list[Table]:
    if outer:
        axis, parts = outer[0], []
        for position in range(shape[axis]):
            index[axis] = position
            label = f"{axis_name(settings.names, axis)} = {settings.label(axis, position)}"
            parts.append((label, _nest(outer[1:], index, shape, settings, plane, run, cell)))
        return Nest(axis, parts)

    def at(row: int, col: int) -> Cell:
        if rows is not None:
            index[rows] = row
        if cols is not None:
            index[cols] = col
        return cell(tuple(index))

    rows, cols = plane
    height, length = (1 if axis is None else shape[axis] for axis in plane)
    labels = ["" if rows is None else settings.label(rows, row) for row in range(height)]
    runs = [range(start, min(start + run, length)) for start in range(0, length, run)]
    return [
        Table(
            [] if cols is None else [settings.label(cols, col, 10) for col in part],
            [(label, [at(row, col) for col in part]) for row, label in enumerate(labels)],
        )
        for part in runs
    ]


def _record_table(values: HostArray, palette: Palette, settings: Settings) -> Table:
    """A row for each record and a column for each field."""
    names = values.dtype.names or ()
    formats = {name: cell_format(values[name], settings.style.precision) for name in names}

    def cell(row: int, name: str) -> Cell:
        value, marks = values[name][row], stand_ins(values[name][row : row + 1])
        mark = "masked" if np.ma.is_masked(marks) else "nan" if np.isnan(marks).any() else None
        mark = mark or ("posinf" if (marks > 0).any() else "neginf" if marks.any() else None)
        style = _style(palette, SPECIAL_CODES[mark] if mark else None)
        return Cell(formats[name](value, 32), f"[{row}][{name!r}] = {exact(value)}", style)

    return Table(
        [printable(name, 24) for name in names],
        [(settings.label(0, row), [cell(row, n) for n in names]) for row in range(len(values))],
    )
