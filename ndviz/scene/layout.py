"""Which facets are drawn, where they lie, and how many cells share a pixel. Pure geometry."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil, floor, prod
from typing import NamedTuple

from ndviz.scene.geometry import cell_sides
from ndviz.scene.view import HEIGHT, WIDTH, Spans, View
from ndviz.sources.windows import Index, Window, shape_of, whole

# Lengths in CSS pixels.
DIGIT_WIDTH = 6.7
TEXT_HEIGHT = 13
_MARGIN = 64  # For the ticks on the left.
_WORD_MARGIN = 112
_WORD_PITCH = 11
_THIN_CELL = 24
_LINE_HEIGHT = 200
_MIN_FACET = 32
_LEGIBLE_FACET = 48  # A larger plane is not drawn smaller than this.
_LEGIBLE_PHOTOGRAPH = 72

MAX_FACETS = 256
SAMPLES_PER_POINT = 256
_KERNEL = 7  # Cells along a side.
_MAX_KERNELS = 4096
_MAX_WORDS = 80
_LARGEST_CANVAS = 4096  # iOS draws nothing on a larger one.
TALLER = 1.25  # Than its room, if that saves pooling.
_MAX_TABLE_CELLS = 64  # Along the short side of a table, which may then fill its room.
_THIN = 4  # A plane more times as long as it is wide is a table, and may be stretched.


class Screen(NamedTuple):
    """Where a view is drawn. Lengths are in CSS pixels, each `density` device pixels long."""

    height: float = 512
    width: float = 4000
    density: float = 1
    has_webgl: bool = False
    is_live: bool = False
    grain: int = 1
    """The fewest device pixels along each side of a value."""
    largest_cell: int = 56


@dataclass(frozen=True, slots=True)
class Layout:
    """Lengths are in device pixels, and pairs go down and then across."""

    windows: tuple[Window, ...]
    """The page of facets that is drawn, then single facets from beyond it."""
    factors: Index
    """How many cells along each axis share one value of the raster."""
    pixel: tuple[float, float]
    """The size at which such a value is drawn."""
    facet: tuple[int, int]
    positions: tuple[Index, ...]
    """Where each facet lies on the facet axes."""
    columns: int
    gap: int
    label: int
    """The height of the line of text over each facet, if there is one."""
    is_grid: bool
    """Whether the last facet axis runs across, and the others down."""
    density: float
    offset: tuple[int, int] = (0, 0)
    """Where it lies among the planes of an ortho view."""

    @property
    def window(self) -> Window:
        return self.windows[0]

    @property
    def size(self) -> tuple[int, int]:
        bottom = self.corner(len(self.positions) - 1)[0] + self.facet[0]
        return bottom, self.corner(self.columns - 1)[1] + self.facet[1]

    def corner(self, number: int) -> tuple[int, int]:
        """The top left of a facet."""
        line, column = divmod(number, self.columns)
        top = line * (self.facet[0] + self.label + self.gap) + self.label
        return self.offset[0] + top, self.offset[1] + column * (self.facet[1] + self.gap)

    def cell(self, side: int, axis: int | None) -> float:
        return self.pixel[side] / (1 if axis is None else self.factors[axis])


def room_for(view: View, screen: Screen) -> tuple[float, float]:
    """The height and width for the picture, in CSS pixels. A wider view may be taller."""
    if view.bare:
        return view.height, view.width
    height = min(screen.height, view.height) * max(1, view.width / WIDTH)
    width = min(screen.width, view.width)
    if view.fills and screen.is_live:
        height, width = screen.height, screen.width
    margin = _WORD_MARGIN if view.has_words(view.rows) else _MARGIN
    if view.has_words(view.cols):  # The last words reach past the right edge.
        margin += _WORD_MARGIN - _MARGIN
    return height, max(60, width - margin)


def _cell_counts(view: View) -> list[int]:
    return [len(view.positions(view.rows)), len(view.positions(view.cols))]


def _aspect(view: View, counts: Sequence[int]) -> float:
    """A facet's height over its width."""
    if view.is_line:
        return 0.25
    aspect = counts[0] / counts[1]
    if sides := cell_sides(view):
        return aspect * sides[0] / sides[1]
    return aspect if view.bare else min(_THIN, max(1 / _THIN, aspect))


def facet_pages(view: View) -> dict[int, int]:
    """How many positions of each facet axis are drawn together. Facets are never pooled."""
    pages = {axis: max(1, view.shape[axis]) for axis in view.facets}
    if view.bare or not pages:
        return pages
    counts, room = _cell_counts(view), room_for(view, Screen())
    if len(pages) > 1 and max(counts) <= _KERNEL and prod(pages.values()) <= _MAX_KERNELS:
        # Such as a convolution's weights, which are read as one pattern.
        across = pages[view.facets[-1]]
        sides = zip((prod(pages.values()) // across, across), counts, room, strict=True)
        if all(facets * (2 * cells + 2) - 2 <= length for facets, cells, length in sides):
            return pages
    legible = _LEGIBLE_FACET if view.layer.channel_axis is None else _LEGIBLE_PHOTOGRAPH
    area = max(_MIN_FACET, min(legible, max(counts))) ** 2
    aspect = _aspect(view, [max(1, count) for count in counts])
    lines = room[0] // ((area * aspect) ** 0.5 + TEXT_HEIGHT + 4)
    columns = room[1] // ((area / aspect) ** 0.5 + 4)
    most = min(MAX_FACETS, max(4, int(lines * columns)))
    for axis in sorted(pages, key=lambda axis: -pages[axis]):  # Short axes stay whole.
        others = prod(pages.values()) // pages[axis]
        if pages[axis] > (fitting := max(1, most // others)):
            pages[axis] = fitting - fitting % 10 if fitting > 40 else fitting
    return pages


def page_window(view: View) -> Window:
    """The cells of the page of facets that holds the cursor."""
    if not view.facets:
        return view.window
    window = list(view.window)
    for axis, page in facet_pages(view).items():
        start = view.index[axis] // page * page
        window[axis] = slice(start, min(start + page, view.shape[axis]))
    return tuple(window)


def covers_array(view: View) -> bool:
    """Whether every value is drawn, as it is stored."""
    return not view.collapse and view.depth is None and page_window(view) == whole(view.shape)


def lay_out(
    view: View, screen: Screen, notable: Sequence[Index] = (), text_width: float = 0
) -> Layout:
    """The facets of the `notable` cells are drawn too. `text_width` is what a cell's text needs."""
    window, density = page_window(view), screen.density
    page = list(product(*(range(window[axis].start, window[axis].stop) for axis in view.facets)))
    wanted = {tuple(index[axis] for axis in view.facets) for index in notable}
    beyond = sorted(wanted.difference(page))
    windows = [window]
    for position in beyond:
        at = dict(zip(view.facets, position, strict=True))
        windows.append(
            tuple(slice(at[a], at[a] + 1) if a in at else p for a, p in enumerate(window))
        )

    counts, total = _cell_counts(view), len(page) + len(beyond)
    room = device_room(view, screen)
    gap = 0
    if total > 1:
        gap = round(_gap(view, total) * density)
    inner = shape_of(window)[view.facets[-1]] if len(view.facets) > 1 and not beyond else 0
    columns, label = _arrangement(view, total, inner, room, gap, density)
    space = _facet_room(room, total, columns, gap, label)
    cell = _cell_size(view, counts, space, screen)
    is_to_scale = cell_sides(view) is not None
    if text_width * density * counts[1] <= space[1] and not view.is_line and not is_to_scale:
        cell[1] = max(cell[1], ceil(text_width * density))
    factors, pixel, facet = _pixels(view, cell, screen, not (view.is_line or is_to_scale))
    is_grid = columns == inner and not label
    positions = (*page, *beyond)
    return Layout(
        tuple(windows), factors, pixel, facet, positions, columns, gap, label, is_grid, density
    )


def lay_out_plane(
    view: View, screen: Screen, cell: Sequence[float], offset: tuple[int, int]
) -> Layout:
    """One plane whose cells have a given height and width."""
    factors, pixel, facet = _pixels(view, cell, screen, False)
    return Layout(
        (view.window,), factors, pixel, facet, ((),), 1, 0, 0, False, screen.density, offset
    )


def device_room(view: View, screen: Screen) -> list[float]:
    return [min(_LARGEST_CANVAS, side * screen.density) for side in room_for(view, screen)]


def _pixels(
    view: View, cell: Sequence[float], screen: Screen, may_shrink: bool
) -> tuple[Index, tuple[float, float], tuple[int, int]]:
    """The factors, the pixel and the facet of a `Layout`."""
    factors, pixel, facet = [1] * len(view.shape), [], []
    for axis, count, length in zip((view.rows, view.cols), _cell_counts(view), cell, strict=True):
        factor = min(count, ceil(screen.grain / length - 1e-9))
        if factor > 64 * SAMPLES_PER_POINT:  # So that a sample can take as many for each point.
            factor += -factor % SAMPLES_PER_POINT
        if axis is not None:
            factors[axis] = factor
        size = max(1, length * factor)
        pixel.append(whole_pixels(size) if may_shrink else size)
        facet.append(round(ceil(count / factor) * pixel[-1]))
    return tuple(factors), (pixel[0], pixel[1]), (facet[0], facet[1])


def whole_pixels(length: float) -> float:
    """Whole pixels make every cell alike, and are worth a somewhat smaller picture."""
    whole = floor(length + 1e-9) or 1 / ceil(1 / length - 1e-9)
    return whole if whole >= 0.8 * length else length


def _gap(view: View, facets: int) -> int:
    if view.bare:
        return 1 if facets > 36 else 3
    return 2 if facets > MAX_FACETS + 20 else 4


def _facet_room(
    room: Sequence[float], total: int, columns: int, gap: int, label: int
) -> tuple[float, float]:
    lines = ceil(total / columns)
    return max(1, (room[0] + gap) / lines - gap - label), max(1, (room[1] + gap) / columns - gap)


def _arrangement(
    view: View, total: int, inner: int, room: Sequence[float], gap: int, density: float
) -> tuple[int, int]:
    """The facets in each line, and the height of their labels. A grid has ticks instead."""
    label = round(TEXT_HEIGHT * density) if view.facets and not view.bare else 0
    if total == 1:
        return 1, label
    counts = _cell_counts(view)
    aspect = _aspect(view, counts)

    def breadth(columns: int, label: int) -> float:
        height, width = _facet_room(room, total, columns, gap, label)
        fullness = total / (ceil(total / columns) * columns)  # Worth slightly smaller facets.
        roundness = 1 if columns < 8 or columns % 4 == 0 or columns % 5 == 0 else 0.9
        return float(min(height / aspect, width) * fullness**0.5 * roundness)

    if inner and (view.bare or total > MAX_FACETS):
        return inner, 0
    if view.is_line and total <= 8:
        return 1, label
    if view.has_words(view.cols) and view.has_words(view.rows) and counts[1] <= _MAX_WORDS:
        return max(1, min(total, int(room[1] // (counts[1] * _WORD_PITCH * density + gap)))), label
    fitting = [n for n in range(1, total + 1) if not inner or n % inner == 0 or inner % n == 0]
    columns = max(fitting, key=lambda count: breadth(count, label))
    if inner and breadth(inner, 0) >= 0.8 * breadth(columns, label):
        return inner, 0
    return columns, label


def _cell_size(
    view: View, counts: Sequence[int], space: Sequence[float], screen: Screen
) -> list[float]:
    """Cells are square, unless they have a true shape, the plane is thin, or words need room."""
    density = screen.density
    if view.is_line:
        return [min(space[0], _LINE_HEIGHT * density, space[1] / 2), space[1] / counts[1]]
    sides = cell_sides(view)
    down, across = (n * side for n, side in zip(counts, sides or (1, 1), strict=True))
    square = min(space[0] / down, space[1] / across)
    if not view.viewport.keys() & set(view.plane):
        square = min(square, screen.largest_cell * density)
    if square < 1 and not view.facets and view.height == HEIGHT:  # Fill the width before pooling.
        square = max(square, 1 / ceil(max(down / (TALLER * space[0]), across / space[1]) - 1e-9))
    if sides:
        return [whole_pixels(square) * side for side in sides]
    cell = [square, square]
    is_photograph = view.layer.channel_axis is not None
    if max(counts) > (2 * _THIN if is_photograph else _THIN) * min(counts) and not view.bare:
        cell = [
            max(
                square,
                min(
                    _THIN_CELL * density,
                    side
                    / count
                    / (1 if count <= _MAX_TABLE_CELLS and not is_photograph else _THIN),
                ),
            )
            for count, side in zip(counts, space, strict=True)
        ]
    if view.has_words(view.rows) and counts[0] <= _MAX_WORDS:
        cell[0] = max(cell[0], _WORD_PITCH * density)
    if view.has_words(view.cols) and counts[1] <= _MAX_WORDS:
        cell[1] = max(cell[1], min(_WORD_PITCH * density, space[1] / counts[1]))
    return cell


def window_at_point(view: View, layout: Layout, y: float, x: float) -> Window | None:
    """The cells under a point of the picture. None in a gap."""
    for number, position in enumerate(layout.positions):
        offsets = [at - edge for at, edge in zip((y, x), layout.corner(number), strict=True)]
        if all(0 <= offset < side for offset, side in zip(offsets, layout.facet, strict=True)):
            row, col = (int(at / size) for at, size in zip(offsets, layout.pixel, strict=True))
            return window_of_pixel(view, layout, position, row, col)
    return None


def window_of_pixel(view: View, layout: Layout, position: Index, row: int, col: int) -> Window:
    """The cells behind one value of a facet."""
    window = list(layout.window)
    if view.is_flipped and view.rows is not None:
        row = max(0, ceil(_cell_counts(view)[0] / layout.factors[view.rows]) - 1 - row)
    for outer, at in zip(view.facets, position, strict=True):
        window[outer] = slice(at, at + 1)
    for axis, at in ((view.rows, row), (view.cols, col)):
        if axis is not None:
            factor, part = layout.factors[axis], window[axis]
            start = min(part.start + at * factor, part.stop - 1)
            window[axis] = slice(start, min(start + factor, part.stop))
    return tuple(window)


def boxes_around(view: View, layout: Layout, spans: Spans) -> list[tuple[float, ...]]:
    """The top, left, height and width of some cells, in each facet that passes through them."""
    sides = []
    for side, axis in enumerate((view.rows, view.cols)):
        if axis is None or axis not in spans:
            sides.append((0.0, float(layout.facet[side])))
        else:
            part, cell = layout.window[axis], layout.cell(side, axis)
            start, stop = max(spans[axis][0], part.start), min(spans[axis][1], part.stop)
            sides.append(((start - part.start) * cell, (stop - start) * cell))
    (top, height), (left, width) = sides
    if view.is_flipped:
        top = layout.facet[0] - top - height
    boxes: list[tuple[float, ...]] = []
    for number, position in enumerate(layout.positions):
        at = {a: view.index[a] for a in view.fixed} | dict(zip(view.facets, position, strict=True))
        if min(height, width) > 0 and all(at[a] in range(*spans[a]) for a in at if a in spans):
            y, x = layout.corner(number)
            boxes.append((y + top, x + left, height, width))
    return boxes
