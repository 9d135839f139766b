"""The exact values at the corners of a view, as aligned text."""

from itertools import product

from ndviz.scene.text import exact, index_text
from ndviz.scene.view import View
from ndviz.sources.source import Source
from ndviz.sources.windows import Index, Window, cell, origin_of

_EDGE = 3


def edge_values(view: View, source: Source) -> str:
    """The corners of the first plane and, if there are more, of the last."""
    if not view.plane:
        return exact(source.value_at(origin_of(view.window)))
    return "\n\n".join(_corners(view, source, index) for index in _planes(view))


def edge_windows(view: View) -> list[Window]:
    """What `edge_values` reads."""
    corners = product(_planes(view), product(*_sides(view)))
    return [_window(view, parts, index) for index, parts in corners]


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
    texts: dict[tuple[int | None, ...], str] = {}
    for parts in product(rows, cols):
        values = source.read(_window(view, parts, index))
        if view.plane != tuple(sorted(view.plane)):
            values = values.T
        for place, value in zip(product(*parts), values.reshape(-1), strict=True):
            texts[place] = exact(value, 40)

    down, across = (_with_gap(ends) for ends in (rows, cols))
    table = [["", *("…" if col is None else str(col) for col in across)]]
    for row in down:
        label = "" if view.rows is None else "…" if row is None else str(row)
        table.append([label, *(texts.get((row, col), "…") for col in across)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.rjust, line, widths)) for line in table]
    if len(index) > len(view.plane):
        whole_axes = (*view.plane, *view.collapse)
        lines.insert(0, index_text([":" if a in whole_axes else at for a, at in enumerate(index)]))
    return "\n".join(lines)


def _with_gap(ends: list[range]) -> list[int | None]:
    return [*ends[0], None, *ends[1]] if len(ends) > 1 else [*ends[0]]
