"""A small array as numbers on coloured cells, in blocks within blocks."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from html import escape
from itertools import chain, groupby, islice, product, starmap
from math import ceil, prod

import numpy as np
from markupsafe import Markup

from ndviz.analysis.specials import stand_ins
from ndviz.core.formatting import cell_format, exact, exact_texts, index_text, printable
from ndviz.core.kinds import kind_of
from ndviz.display import parts, theme
from ndviz.display.figure import Figure
from ndviz.scene.geometry import flip_notes
from ndviz.scene.palettes import LEVELS, SPECIAL_CODES, Palette
from ndviz.scene.raster import Raster
from ndviz.scene.view import View
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index

_UNCOLOURED = ("text", "record", "object")
_PLAIN = f"background:{theme.WASH}"
_TABLE = (
    f"{theme.TABLE};{theme.MONO};white-space:nowrap;border-collapse:separate;border-spacing:1px"
)
_LABEL = f"padding:0 5px;font-size:10px;font-weight:400;{theme.QUIET};text-align:right"
# In CSS pixels.
_MAX_HEIGHT = 600
_ROW_HEIGHT = 22
_DIGIT_WIDTH = 7.3
_PADDING = 13
_MARGIN = 50


def number_grid(
    view: View, values: HostArray, raster: Raster, in_full: HostArray | None = None
) -> Figure | None:
    """None if they would not fit the page. `in_full` are the exact texts of the view's `values`."""
    values, is_number = view.arranged(values), kind_of(values.dtype) not in _UNCOLOURED
    if raster.codes.shape != values.shape:
        return None
    texts = cell_format(values, view.precision).texts(values, 32)
    down, across = view.positions(view.rows), view.positions(view.cols)
    down = down[::-1] if view.is_flipped else down
    heads = [] if view.cols is None else view.labels_at(view.cols, across, 10)
    widest = max(map(len, (*texts, *(heads if view.cols in view.labels else ()))))
    cell_width = widest * _DIGIT_WIDTH + _PADDING
    run = _cells_per_line(view, len(down), len(across), cell_width, is_number)
    if run is None:
        return None
    if values.dtype.names and len(view.shape) == 1 and view.cols is not None:
        html = _record_table(view, values[0, 0], across, raster.palette)
    else:
        places = _places(view, raster.layout.positions, down, across)
        styles = _styles(raster, is_number)
        for number in _in_region(view, raster.layout.positions, down, across):
            styles[number] += ";outline:1px solid #000;font-weight:700"
        exacts = exact_texts(values) if in_full is None else view.arranged(in_full).flat
        hovers = map(" = ".join, zip(places, exacts, strict=True))
        if not is_number:
            texts, hovers = list(map(escape, texts)), map(escape, hovers)
        cells = _cells_html(texts, hovers, styles)
        labels = [""] if view.rows is None else view.labels_at(view.rows, down)
        table = partial(_table_html, view.rows, view.cols, cell_width if is_number else 0, labels)
        lines = zip(*[iter(cells)] * len(across), strict=True)
        runs = [slice(start, start + run) for start in range(0, len(across), run)]
        facets = []
        for position in raster.layout.positions:
            rows = list(islice(lines, len(down)))
            tables = [table(heads[part], [row[part] for row in rows]) for part in runs]
            facets.append((position, "".join(tables)))
        html = _nested(view, facets)
    notes = (*flip_notes(view), *(raster.colour_notes if is_number else ()))
    legend = raster.legend if is_number else None
    return Figure(Markup(f'<div style="margin:4px 0">{html}</div>'), legend, notes)


def _places(view: View, facets: Sequence[Index], down: range, across: range) -> Iterator[str]:
    """Each cell's index, by facet, row and column."""
    varying = (*view.facets, view.rows, view.cols)
    pattern = index_text(
        [
            f"{{{varying.index(axis)}}}"
            if axis in varying
            else ":"
            if axis in view.collapse
            else at
            for axis, at in enumerate(view.index)
        ]
    )
    return chain.from_iterable(
        starmap(pattern.format, product(*zip(facet), down, across)) for facet in facets
    )


def _in_region(view: View, facets: Sequence[Index], down: range, across: range) -> Iterator[int]:
    """The numbers of its cells, counted by facet, row and column."""
    spans = {axis: range(*span) for axis, span in view.region.items() if axis not in view.collapse}
    for number, (facet, row, col) in enumerate(
        product(facets, down, across) if view.region else ()
    ):
        at = dict(zip((*view.facets, view.rows, view.cols), (*facet, row, col), strict=True))
        if all(at.get(axis, view.index[axis]) in span for axis, span in spans.items()):
            yield number


def _styles(raster: Raster, is_number: bool) -> list[str]:
    if raster.sheets:
        return [_overlaid_style(raster, place) for place in np.ndindex(raster.codes.shape)]
    styles = raster.palette.cell_styles
    if not is_number:
        styles = (_PLAIN,) * LEVELS + styles[LEVELS:]
    return [styles[code] for code in raster.codes.ravel().tolist()]


def _overlaid_style(raster: Raster, place: Index) -> str:
    """A cell under its overlays. A label outlines each of its cells."""
    colour, outline = raster.palette.rgb[raster.codes[place]].astype(float), ""
    for sheet in raster.sheets:
        *over, alpha = sheet.rgba[sheet.codes[place]].tolist()
        colour += (over - colour) * alpha / 255
        if alpha and sheet.outline:
            outline = f";outline:2px solid #{bytes(over).hex()};outline-offset:-2px"
    blend = Palette(colour.round().astype(np.uint8)[None])
    return blend.cell_styles[0] + outline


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
    is_too_tall = lines * (height + (2 if view.facets else 1)) * _ROW_HEIGHT > _MAX_HEIGHT
    is_too_wide = is_number and (run * cell_width > room or length > 6 * run)
    return None if is_too_tall or is_too_wide else run


def _cells_html(texts: Iterable[str], hovers: Iterable[str], styles: Iterable[str]) -> list[str]:
    """Of escaped texts."""
    return [
        f'<td title="{hover}" style="padding:1px 6px;text-align:right;{style}">{text}</td>'
        for text, hover, style in zip(texts, hovers, styles, strict=True)
    ]


def _table_html(
    down: int | None,
    across: int | None,
    cell_width: float,
    labels: Sequence[str],
    heads: Sequence[str],
    rows: Sequence[Sequence[str]],
) -> str:
    """Rows of cells between their labels, which are ruled in the colours of their axes."""
    # Columns of unequal width would distort the pattern that the colours make.
    least = f"box-sizing:border-box;min-width:{int(cell_width)}px;" if cell_width else ""
    rule = theme.LINE if across is None else theme.accent(across)
    top = f'<th style="{least}{_LABEL};border-bottom:2px solid {rule}">'
    lines = list(map("".join, rows))
    head = "".join([f"{top}{text}</th>" for text in _escaped(heads)])
    if down is not None:
        left = f'<th style="{_LABEL};border-right:2px solid {theme.accent(down)}">'
        pairs = zip(_escaped(labels), lines, strict=True)
        lines = [f"{left}{text}</th>{line}" for text, line in pairs]
        head = f'<td style="padding:0"></td>{head}'
    lines = [head, *lines] if heads else lines
    body = "".join([f'<tr style="{theme.ROW}">{line}</tr>' for line in lines])
    return f'<table style="{_TABLE}">{body}</table>'


def _escaped(labels: Sequence[str]) -> Iterable[str]:
    return labels if "".join(labels).isdigit() else map(escape, labels)


def _nested(view: View, facets: Sequence[tuple[Index, str]], depth: int = 0) -> str:
    """A labelled box for each position of a facet axis, around those of the next."""
    if depth == len(view.facets):
        return facets[0][1]
    axis, boxes = view.facets[depth], ""
    style = f"padding:1px 5px 4px;border:1px solid {theme.accent(axis)}88;border-radius:4px"
    for at, inside in groupby(facets, lambda facet: facet[0][depth]):
        label = parts.axis(f"{view.name(axis)} = {view.label(axis, at)}", axis)
        inner = _nested(view, list(inside), depth + 1)
        boxes += f'<div style="{style}"><div style="font-size:11px">{label}</div>{inner}</div>'
    return f'<div style="display:flex;flex-wrap:wrap;gap:6px 12px">{boxes}</div>'


def _record_table(view: View, records: HostArray, positions: range, palette: Palette) -> str:
    """A row for each record and a column for each field."""
    names = records.dtype.names or ()
    formats = {name: cell_format(records[name], view.precision) for name in names}

    def cell(row: int, name: str) -> tuple[str, str, str]:
        value, flags = records[name][row], stand_ins(records[name][row : row + 1])
        tests = {"masked": np.ma.is_masked(flags), "nan": np.isnan(flags).any()}
        tests |= {"posinf": (flags > 0).any(), "neginf": flags.any()}
        code = next((SPECIAL_CODES[special] for special, holds in tests.items() if holds), None)
        hover = f"[{positions[row]}][{name!r}] = {exact(value)}"
        style = palette.cell_styles[code] if code else _PLAIN
        return escape(formats[name](value, 32)), escape(hover), style

    cells = ([cell(row, name) for name in names] for row in range(len(positions)))
    rows = [_cells_html(*zip(*line, strict=True)) for line in cells]
    labels = view.labels_at(0, positions)
    return _table_html(0, None, 0, labels, [printable(name, 24) for name in names], rows)
