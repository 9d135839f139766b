"""Which cells a view shows, and where they lie on the canvas. Lengths are in device pixels."""

from dataclasses import dataclass
from math import ceil, floor, prod

from ndviz.sources.windows import Index, Window, shape_of
from ndviz.widgets.slices.state import ViewState

MOST_FACETS = 256
_LARGEST_CANVAS = 4096  # iOS draws nothing on a larger one.
_LARGEST_CELL, _THIN_CELL, _LINE_HEIGHT, _LABEL_HEIGHT = 56, 24, 220, 15
_THIN = 4  # A plane more times as long as it is wide is a table, and may be stretched.


@dataclass(frozen=True, slots=True)
class Room:
    """The space for the canvas in CSS pixels, and the screen's device pixels to each."""

    height: float = 512
    width: float = 4000
    density: float = 1


@dataclass(frozen=True, slots=True)
class Geometry:
    window: Window
    """The cells in view. A collapsed axis has the one position 0."""
    factors: Index
    """How many cells along each axis share one value of the frame."""
    pixel: tuple[float, float]
    """The height and the width at which such a value is drawn."""
    facet: tuple[int, int]
    columns: int
    gap: int
    label: int
    """The height of the line of text over each facet, if there is room for one."""
    size: tuple[int, int]
    density: float

    def cell(self, side: int, axis: int | None) -> float:
        return self.pixel[side] / (1 if axis is None else self.factors[axis])


def facet_pages(state: ViewState) -> dict[int, int]:
    """How many positions of each facet axis are in view together."""
    pages = {axis: max(1, state.subject.shape[axis]) for axis in state.facets}
    while prod(pages.values()) > MOST_FACETS:
        longest = max(pages, key=lambda axis: pages[axis])
        pages[longest] = 2 ** ((pages[longest] - 1).bit_length() - 1)
    return pages


def window_of(state: ViewState) -> Window:
    spans = [(at, at + 1) for at in state.index]
    for axis in state.plane:
        spans[axis] = state.span(axis)
    for axis in state.collapse:
        spans[axis] = (0, 1)
    for axis, page in facet_pages(state).items():
        start = state.index[axis] // page * page
        spans[axis] = (start, min(start + page, state.subject.shape[axis]))
    if state.channel_axis is not None:
        spans[state.channel_axis] = (0, state.subject.shape[state.channel_axis])
    return tuple(slice(*span) for span in spans)


def canvas_room(state: ViewState, room: Room) -> tuple[float, float]:
    """In CSS pixels. The ticks take some of the width, and a wider view may be taller."""
    return room.height * max(1, state.width / 700), max(120, min(room.width, state.width) - 64)


def lay_out(state: ViewState, room: Room, *, line: bool = False, text_width: float = 0) -> Geometry:
    """Cells are square, unless the plane is very thin or `text_width` CSS pixels would fit."""
    window, density = window_of(state), room.density
    extent = shape_of(window)
    counts = [1 if axis is None else extent[axis] for axis in (state.rows, state.cols)]
    space = [min(_LARGEST_CANVAS, side * density) for side in canvas_room(state, room)]
    facets = prod(extent[axis] for axis in state.facets)
    unit = extent[state.facets[-1]] if len(state.facets) > 1 else 1
    aspect = 0.4 if line else min(_THIN, max(1 / _THIN, counts[0] / counts[1]))
    gap = round((2 if facets > 64 else 4) * density) * bool(state.facets)

    def facet_room(columns: int, label: int) -> tuple[float, float]:
        lines = ceil(facets / columns)
        return max(1, space[0] / lines - gap - label), max(1, space[1] / columns - gap)

    def breadth(columns: int, label: int) -> float:
        height, width = facet_room(columns, label)
        return min(height / aspect, width)

    for label in (round(_LABEL_HEIGHT * density) * bool(state.facets), 0):
        columns = max(range(unit, facets + 1, unit), key=lambda count: breadth(count, label))
        if breadth(columns, label) >= 24 * density:
            break
    height, width = facet_room(columns, label)

    if line:
        cell = [min(height, _LINE_HEIGHT * density), width / counts[1]]
    else:
        square = min(height / counts[0], width / counts[1])
        if not state.viewport.keys() & set(state.plane):
            square = min(square, _LARGEST_CELL * density)
        is_thin = max(counts) > _THIN * min(counts)
        cell = [
            max(square, is_thin * min(_THIN_CELL * density, side / _THIN / count))
            for count, side in zip(counts, (height, width), strict=True)
        ]
        if text_width * density * counts[1] <= width:
            cell[1] = max(cell[1], ceil(text_width * density))

    factors, pixel, facet = [1] * len(extent), [], []
    for axis, count, length in zip((state.rows, state.cols), counts, cell, strict=True):
        factor = min(count, ceil(1 / length - 1e-9))
        if axis is not None:
            factors[axis] = factor
        wanted = max(1, length * factor)
        # Whole pixels make every cell alike, and are worth a somewhat smaller picture.
        pixel.append(floor(wanted) if floor(wanted) >= 0.75 * wanted and not line else wanted)
        facet.append(round(ceil(count / factor) * pixel[-1]))
    size = (ceil(facets / columns) * (facet[0] + label + gap), columns * (facet[1] + gap))
    return Geometry(
        window,
        tuple(factors),
        (pixel[0], pixel[1]),
        (facet[0], facet[1]),
        columns,
        gap,
        label,
        (size[0] - gap, size[1] - gap),
        density,
    )


def zoomed(state: ViewState, room: Room, factor: float, at: Index) -> dict[int, tuple[int, int]]:
    """The viewport with cells `factor` times as large, and `at` where it was on the screen."""
    sides = (1.0, 1.0) if state.facets else canvas_room(state, room)
    spans = {axis: state.span(axis) for axis in state.plane}
    space = {axis: sides[axis == state.cols] for axis in spans}
    scale = factor * min(
        (space[a] / (stop - start) for a, (start, stop) in spans.items()), default=1
    )
    viewport = {axis: span for axis, span in state.viewport.items() if axis not in spans}
    for axis, (start, stop) in spans.items():
        size = state.subject.shape[axis]
        count = max(2, round(space[axis] / scale))
        if count < size:
            inside = start <= at[axis] < stop
            centre = at[axis] + 0.5 if inside else (start + stop) / 2
            first = round(centre - count * (centre - start) / (stop - start))
            first = min(max(first, 0), size - count)
            viewport[axis] = (first, first + count)
    return viewport
