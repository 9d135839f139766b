"""A small array as numbers on coloured cells, in blocks within blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby
from math import ceil, prod

import numpy as np
from markupsafe import Markup

from ndviz.analysis.kinds import kind_of
from ndviz.analysis.specials import stand_ins
from ndviz.display import theme
from ndviz.display.figure import Figure
from ndviz.display.markup import render
from ndviz.scene.geometry import flip_notes
from ndviz.scene.palettes import LEVELS, SPECIAL_CODES, Palette
from ndviz.scene.raster import Raster
from ndviz.scene.text import cell_format, exact, index_text, printable
from ndviz.scene.view import View
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index

_UNCOLOURED = ("text", "record", "object")
_PLAIN = f"background:{theme.WASH}"
# In CSS pixels.
_MOST_HEIGHT = 600
_ROW_HEIGHT = 22
_DIGIT_WIDTH = 7.3
_PADDING = 13
_MARGIN = 50


@dataclass(frozen=True, slots=True)
class Table:
    heads: list[str]
    rows: list[tuple[str, Markup]]
    """Each label, and the cells of its row."""


@dataclass(frozen=True, slots=True)
class Nest:
    """The positions of a facet axis, each with a label and what lies inside it."""

    axis: int
    parts: list[tuple[str, "Nest | list[Table]"]]


def number_grid(view: View, values: HostArray, raster: Raster) -> Figure | None:
    """None if the numbers would not fit the page. `values` are those of the view's window."""
    layout, window = raster.layout, view.window
    values, is_number = view.arranged(values), kind_of(values.dtype) not in _UNCOLOURED
    if raster.codes.shape != values.shape:
        return None
    rounded = cell_format(values, view.precision)
    texts = {place: rounded(values[place], 32) for place in np.ndindex(values.shape)}
    down, across = (
        range(1) if axis is None else range(window[axis].start, window[axis].stop)
        for axis in (view.rows, view.cols)
    )
    down = down[::-1] if view.is_flipped else down
    heads = [] if view.cols is None else [view.label(view.cols, col, 10) for col in across]
    widest = max(map(len, (*texts.values(), *(heads if view.cols in view.labels else ()))))
    cell_width = widest * _DIGIT_WIDTH + _PADDING
    run = _cells_per_line(view, len(down), len(across), cell_width, is_number)
    if run is None:
        return None
    codes = raster.codes.tolist()

    fills, inks, region = raster.palette.fills, raster.palette.inks, view.region
    quote = str if is_number else escape

    def cell(index: list[int | str], facet: int, row: int, col: int) -> str:
        """`index` is the facet's, and gets the cell's row and column."""
        if view.rows is not None:
            index[view.rows] = down[row]
        if view.cols is not None:
            index[view.cols] = across[col]
        code, style = codes[facet][row][col], _PLAIN
        if is_number or code >= LEVELS:
            style = f"background:{fills[code]};color:{inks[code]}"
        if raster.sheets:
            style = _overlaid_style(raster, (facet, row, col))
        if region and all(a in view.collapse or index[a] in range(*region[a]) for a in region):
            style += ";outline:1px solid #000;font-weight:700"
        hover = f"{index_text(index)} = {exact(values[facet, row, col])}"
        return _cell_html(quote(texts[facet, row, col]), quote(hover), style)

    def tables(facet: int) -> list[Table]:
        at = dict(zip(view.facets, layout.positions[facet], strict=True))
        at_start = enumerate(view.index)
        index: list[int | str] = [":" if a in view.collapse else at.get(a, i) for a, i in at_start]
        labels = ["" if view.rows is None else view.label(view.rows, row) for row in down]
        runs = [range(start, min(start + run, len(across))) for start in range(0, len(across), run)]
        return [
            Table(
                heads[part.start : part.stop],
                [
                    (text, Markup("".join([cell(index, facet, row, col) for col in part])))
                    for row, text in enumerate(labels)
                ],
            )
            for part in runs
        ]

    rows, cols = view.rows, view.cols
    if values.dtype.names and len(window) == 1 and cols is not None:
        content: Nest | list[Table] = [_record_table(view, values[0, 0], across, raster.palette)]
        rows, cols = 0, None
    else:
        content = _nest(view, [(at, tables(n)) for n, at in enumerate(layout.positions)])
    html = render(
        "grid.html", content=content, rows=rows, cols=cols, width=is_number and cell_width
    )
    notes = (*flip_notes(view), *(raster.colour_notes if is_number else ()))
    return Figure(html, raster.legend if is_number else None, notes)


def _overlaid_style(raster: Raster, place: Index) -> str:
    """A cell under its overlays. A label outlines each of its cells."""
    colour, outline = raster.palette.rgb[raster.codes[place]].astype(float), ""
    for sheet in raster.sheets:
        *over, alpha = sheet.rgba[sheet.codes[place]].tolist()
        colour += (over - colour) * alpha / 255
        if alpha and sheet.outline:
            outline = f";outline:2px solid #{bytes(over).hex()};outline-offset:-2px"
    blend = Palette(colour.round().astype(np.uint8)[None])
    return f"background:{blend.fills[0]};color:{blend.inks[0]}{outline}"


def _cells_per_line(
    view: View, height: int, length: int, cell_width: float, is_number: bool
) -> int | None:
    """A vector wraps like text. None if the tables would be too large for the page."""
    room = view.width - _MARGIN - 14 * len(view.facets)
    run = length if view.rows is not None else max(1, min(length, int(room // cell_width)))
    if 5 < run < length:
        run -= run % 5
    per_line = max(1, int(room // (run * cell_width + _MARGIN)))
    sizes = [view.shape[axis] for axis in view.facets] or [1]
    lines = prod(sizes[:-1]) * ceil(sizes[-1] / per_line) * ceil(length / run)
    is_too_tall = lines * (height + (2 if view.facets else 1)) * _ROW_HEIGHT > _MOST_HEIGHT
    is_too_wide = is_number and (run * cell_width > room or length > 6 * run)
    return None if is_too_tall or is_too_wide else run


def _cell_html(text: str, hover: str, style: str) -> str:
    """Of escaped texts. In the template, this would take a tenth of a small picture's time."""
    return f'<td title="{hover}" style="padding:1px 6px;text-align:right;{style}">{text}</td>'


def _nest(
    view: View, facets: Sequence[tuple[Index, list[Table]]], depth: int = 0
) -> Nest | list[Table]:
    if depth == len(view.facets):
        return facets[0][1]
    axis = view.facets[depth]
    parts = [
        (f"{view.name(axis)} = {view.label(axis, at)}", _nest(view, list(inside), depth + 1))
        for at, inside in groupby(facets, lambda facet: facet[0][depth])
    ]
    return Nest(axis, parts)


def _record_table(view: View, records: HostArray, positions: range, palette: Palette) -> Table:
    """A row for each record and a column for each field."""
    names = records.dtype.names or ()
    formats = {name: cell_format(records[name], view.precision) for name in names}

    def cell(row: int, name: str) -> str:
        value, flags = records[name][row], stand_ins(records[name][row : row + 1])
        tests = {"masked": np.ma.is_masked(flags), "nan": np.isnan(flags).any()}
        tests |= {"posinf": (flags > 0).any(), "neginf": flags.any()}
        code = next((SPECIAL_CODES[special] for special, holds in tests.items() if holds), None)
        hover = f"[{positions[row]}][{name!r}] = {exact(value)}"
        style = f"background:{palette.fills[code]};color:{palette.inks[code]}" if code else _PLAIN
        return _cell_html(escape(formats[name](value, 32)), escape(hover), style)

    rows = (Markup("".join(cell(row, name) for name in names)) for row in range(len(positions)))
    labels = (view.label(0, position) for position in positions)
    return Table([printable(name, 24) for name in names], list(zip(labels, rows, strict=True)))
