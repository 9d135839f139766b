"""The exact values at the corners of a view, as aligned text."""

from collections.abc import Iterator
from itertools import chain, product

from ndviz.core.formatting import exact, exact_texts
from ndviz.scene.view import View
from ndviz.sources.source import Source
from ndviz.sources.windows import Index, Window, origin_of

_CORNER_SIZE = 3
_MAX_TEXT_LENGTH = 40


def corner_values(view: View, source: Source) -> str:
    """Return the corners of the first plane and, if there are more planes, of the last."""
    if not view.plane:
        return exact(source.value_at(origin_of(view.window)))
    return "\n\n".join(_plane_text(view, source, index) for index in _first_and_last_plane(view))


def corner_windows(view: View) -> Iterator[Window]:
    """Yield the windows that `corner_values` will read."""
    row_ranges = _ranges(view, view.rows)
    column_ranges = _ranges(view, view.cols)
    for index, rows, cols in product(_first_and_last_plane(view), row_ranges, column_ranges):
        yield _window(view, index, rows, cols)


def _first_and_last_plane(view: View) -> list[Index]:
    first = origin_of(view.window)
    last = [span.stop - 1 for span in view.window]
    for axis in view.plane:
        last[axis] = first[axis]
    return list(dict.fromkeys((first, tuple(last))))


def _ranges(view: View, axis: int | None) -> list[range]:
    """Return the first and the last few positions along an axis, or all of a short axis."""
    positions = view.positions(axis)
    if len(positions) <= 2 * _CORNER_SIZE:
        return [positions]
    return [positions[:_CORNER_SIZE], positions[-_CORNER_SIZE:]]


def _window(view: View, index: Index, rows: range, cols: range) -> Window:
    window = [slice(at, at + 1) for at in index]
    for axis, positions in ((view.rows, rows), (view.cols, cols)):
        if axis is not None:
            window[axis] = slice(positions.start, positions.stop)
    return tuple(window)


def _plane_text(view: View, source: Source, index: Index) -> str:
    row_ranges = _ranges(view, view.rows)
    column_ranges = _ranges(view, view.cols)
    table = [["", *(str(col) for col in chain(*column_ranges))]]
    for rows in row_ranges:
        lines = [[""]]
        if view.rows is not None:
            lines = [[str(row)] for row in rows]
        for cols in column_ranges:
            texts = _texts(view, source, _window(view, index, rows, cols))
            for number, line in enumerate(lines):
                line += texts[number * len(cols) : (number + 1) * len(cols)]
        table += lines

    if len(column_ranges) > 1:
        for line in table:
            line.insert(1 + _CORNER_SIZE, "…")
    if len(row_ranges) > 1:
        table.insert(1 + _CORNER_SIZE, ["…"] * len(table[0]))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    text = "\n".join("  ".join(map(str.rjust, line, widths)) for line in table)
    if len(index) == len(view.plane):
        return text
    return f"{view.index_text(index, (*view.plane, *view.collapse))}\n{text}"


def _texts(view: View, source: Source, window: Window) -> list[str]:
    """Return the exact values of a window, row by row."""
    values = source.read(window)
    if view.plane[0] > view.plane[-1]:
        values = values.T
    return exact_texts(values, _MAX_TEXT_LENGTH)
