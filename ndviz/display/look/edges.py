"""The exact values at an array's corners, as aligned text."""

from itertools import product

from ndviz.scene.text import exact, index_text
from ndviz.sources.source import Source
from ndviz.sources.windows import Index, Window, cell

_EDGE = 3
Plane = tuple[int | None, int | None]


def edge_values(source: Source, plane: Plane) -> str:
    """The corners of the first plane and, if there are more, of the last."""
    shape = source.shape
    if not shape:
        return exact(source.read()[()])
    return "\n\n".join(_corners(source, plane, index) for index in _planes(shape, plane))


def edge_windows(shape: Index, plane: Plane) -> list[Window]:
    """What `edge_values` reads."""
    corners = product(_planes(shape, plane), product(*_sides(shape, plane)))
    return [_window(plane, parts, index) for index, parts in corners]


def _planes(shape: Index, plane: Plane) -> list[Index]:
    last = tuple(0 if axis in plane else size - 1 for axis, size in enumerate(shape))
    return list(dict.fromkeys(((0,) * len(shape), last)))


def _sides(shape: Index, plane: Plane) -> list[list[range]]:
    return [_ends(1 if axis is None else shape[axis]) for axis in plane]


def _window(plane: Plane, parts: tuple[range, ...], index: Index) -> Window:
    chosen = dict(zip(plane, parts, strict=True))
    return tuple(
        slice(chosen[axis].start, chosen[axis].stop) if axis in chosen else own
        for axis, own in enumerate(cell(index))
    )


def _corners(source: Source, plane: Plane, index: Index) -> str:
    rows, cols = _sides(source.shape, plane)
    texts: dict[tuple[int | None, ...], str] = {}
    for parts in product(rows, cols):
        values = source.read(_window(plane, parts, index))
        if (plane[0] or 0) > (plane[1] or 0):
            values = values.T
        for place, value in zip(product(*parts), values.reshape(-1), strict=True):
            texts[place] = exact(value, 40)

    down, across = (_with_gap(ends) for ends in (rows, cols))
    table = [["", *("…" if col is None else str(col) for col in across)]]
    for row in down:
        label = "" if plane[0] is None else "…" if row is None else str(row)
        table.append([label, *(texts.get((row, col), "…") for col in across)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.rjust, line, widths)) for line in table]
    if len(index) > 2:
        lines.insert(0, index_text([":" if axis in plane else i for axis, i in enumerate(index)]))
    return "\n".join(lines)


def _ends(size: int) -> list[range]:
    return [range(size)] if size <= 2 * _EDGE else [range(_EDGE), range(size - _EDGE, size)]


def _with_gap(ends: list[range]) -> list[int | None]:
    return [*ends[0], None, *ends[1]] if len(ends) > 1 else [*ends[0]]
