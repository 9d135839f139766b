"""The exact values at the corners of a view, as aligned text."""

from collections.abc import Iterator
from itertools import product

from ndviz.scene.text import exact, exact_texts, index_text
from ndviz.scene.view import View
from ndviz.sources.source import Source
from ndviz.sources.windows import Index, Window, cell, origin_of

_EDGE = 3


def edge_values(view: View, source: Source) -> str:
    """The corners of the first plane and, if there are more, of the last."""
    if not view.plane:
        return exact(source.value_at(origin_of(view.window)))
    return "\n\n".join(_corners(view, source, index) for index in _planes(view))


def edge_windows(view: View) -> Iterator[Window]:
    """What `edge_values` reads."""
    for index, parts in product(_planes(view), product(*_sides(view))):
        yield _window(view, parts, index)


def _planes(view: View) -> list[Index]:
    window = view.window
    last = tuple(p.start if axis in view.plane else p.stop - 1 for axis, p in enumerate(window))
    return list(dict.fromkeys((origin_of(window), last)))


def _sides(view: View) -> list[list[range]]:
    """The first and the last few rows, and columns."""
    parts = (slice(0, 1) if axis is None else view.window[axis] for axis in (view.rows, view.cols))
    spans = (range(part.start, part.stop) for part in parts)
    return [[span] if len(span) <= 2 * _EDGE else [span[:_EDGE], span[-_EDGE:]] for span in spans]


def _window(view: View, parts: tuple[range, ...], index: Index) -> Window:
    chosen = dict(zip((view.rows, view.cols), parts, strict=True))
    return tuple(
        slice(chosen[axis].start, chosen[axis].stop) if axis in chosen else part
        for axis, part in enumerate(cell(index))
    )


def _corners(view: View, source: Source, index: Index) -> str:
    rows, cols = _sides(view)
    columns = [col for part in cols for col in part]
    table = [["", *map(str, columns)]]
    for part in rows:
        pieces = [source.read(_window(view, (part, across), index)) for across in cols]
        if view.plane != tuple(sorted(view.plane)):
            pieces = [piece.T for piece in pieces]
        texts = [(exact_texts(piece, 40), piece.size // len(part)) for piece in pieces]
        for number, row in enumerate(part):
            table.append(["" if view.rows is None else str(row)])
            for own, length in texts:
                table[-1] += own[number * length : (number + 1) * length]
    if len(rows) > 1:
        table.insert(1 + _EDGE, ["…"] * len(table[0]))
    if len(cols) > 1:
        for line in table:
            line.insert(1 + _EDGE, "…")
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.rjust, line, widths)) for line in table]
    if len(index) > len(view.plane):
        whole_axes = (*view.plane, *view.collapse)
        lines.insert(0, index_text([":" if a in whole_axes else at for a, at in enumerate(index)]))
    return "\n".join(lines)
