"""The exact values at the corners of a view, as aligned text."""

from collections.abc import Callable, Iterator
from itertools import chain, product

from ndviz.core.formatting import exact, exact_texts, index_text
from ndviz.scene.view import View
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import Index, Window, origin_of, relative

_EDGE = 3


def edge_values(view: View, source: Source, known: HostArray | None = None) -> str:
    """The corners of the first plane and, if there are more, of the last.

    `known` are the texts of the view's window, if those have been made.
    """
    if not view.plane:
        return exact(source.value_at(origin_of(view.window)))

    def texts_of(window: Window) -> list[str]:
        values = source.read(window) if known is None else known[relative(window, view.window)]
        by_row = values.T if view.plane[0] > view.plane[-1] else values
        return exact_texts(by_row, 40) if known is None else by_row.ravel().tolist()

    return "\n\n".join([_corners(view, texts_of, index) for index in _planes(view)])


def edge_windows(view: View) -> Iterator[Window]:
    """What `edge_values` reads."""
    for index, parts in product(_planes(view), product(*_sides(view))):
        yield _window(view, parts, index)


def _planes(view: View) -> list[Index]:
    window = view.window
    if len(window) == len(view.plane):
        return [origin_of(window)]
    last = tuple(p.start if axis in view.plane else p.stop - 1 for axis, p in enumerate(window))
    return list(dict.fromkeys((origin_of(window), last)))


def _sides(view: View) -> list[list[range]]:
    """The first and the last few rows, and columns."""
    spans = map(view.positions, (view.rows, view.cols))
    return [[span] if len(span) <= 2 * _EDGE else [span[:_EDGE], span[-_EDGE:]] for span in spans]


def _window(view: View, parts: tuple[range, ...], index: Index) -> Window:
    window = [slice(at, at + 1) for at in index]
    for axis, part in zip((view.rows, view.cols), parts, strict=True):
        if axis is not None:
            window[axis] = slice(part.start, part.stop)
    return tuple(window)


def _corners(view: View, texts_of: Callable[[Window], list[str]], index: Index) -> str:
    rows, cols = _sides(view)
    columns = [["", *(map(str, chain(*rows)) if view.rows is not None else [""])]]
    for across in cols:
        texts = list(map(str, across))
        for part in rows:
            texts += texts_of(_window(view, (part, across), index))
        columns += [texts[number :: len(across)] for number in range(len(across))]
    if len(cols) > 1:
        columns.insert(1 + _EDGE, ["…"] * len(columns[0]))
    table = list(zip(*columns, strict=True))
    if len(rows) > 1:
        table.insert(1 + _EDGE, ("…",) * len(columns))
    widths = [max(map(len, column)) for column in columns]
    lines = ["  ".join(map(str.rjust, line, widths)) for line in table]
    if len(index) > len(view.plane):
        whole_axes = (*view.plane, *view.collapse)
        lines.insert(0, index_text([":" if a in whole_axes else at for a, at in enumerate(index)]))
    return "\n".join(lines)
