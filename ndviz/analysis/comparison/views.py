"""Sources that move or combine the cells of others, and copy no more than a block."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from ndviz.analysis.comparison.pair import Pair
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.dtypes.formats import format_of
from ndviz.core.kinds import working_dtype
from ndviz.sources.dask_chunks import map_chunks
from ndviz.sources.source import Array, Block, HostArray, Source, host_block
from ndviz.sources.sparse import Stored
from ndviz.sources.windows import (
    Index,
    Window,
    origin_of,
    ravel,
    relative,
    shape_of,
    unravel,
    whole,
)


class _Moved(Source):
    """Scanned in blocks that suit the parent's device and chunks."""

    def __init__(self, parent: Source) -> None:
        self._parent, self.dtype = parent, parent.dtype
        self.is_sparse, self.gives_views = parent.is_sparse, parent.gives_views

    def block_size(self) -> int:
        return self._parent.block_size()


class Permuted(_Moved):
    def __init__(self, parent: Source, order: Index) -> None:
        super().__init__(parent)
        self._order = order
        self.shape = tuple(parent.shape[axis] for axis in order)
        self.chunks = parent.chunks and tuple(parent.chunks[axis] for axis in order)

    def block(self, window: Window) -> Block:
        places = map(self._order.index, range(len(window)))
        block = self._parent.block(tuple(window[place] for place in places))
        values = block.xp.permute_dims(block.values, self._order)
        return replace(block, values=values, origin=origin_of(window))

    def graph(self) -> Array | None:
        graph = self._parent.graph()
        return None if graph is None else graph.transpose(self._order)

    def stored_cells(self) -> Stored:
        cells = self._parent.stored_cells()
        return cells.at(cells.places[list(self._order)], self.shape)


class Flipped(_Moved):
    """Its windows have no steps."""

    def __init__(self, parent: Source, axes: Index) -> None:
        super().__init__(parent)
        self._axes, self.shape = axes, parent.shape
        self.chunks = parent.chunks

    def block(self, window: Window) -> Block:
        mirrored = tuple(
            slice(size - part.stop, size - part.start) if axis in self._axes else part
            for axis, (part, size) in enumerate(zip(window, self.shape, strict=True))
        )
        block = self._parent.block(mirrored)
        values = block.xp.flip(block.values, axis=self._axes)
        return replace(block, values=values, origin=origin_of(window))

    def graph(self) -> Array | None:
        graph = self._parent.graph()
        return None if graph is None else np.flip(graph, self._axes)

    def stored_cells(self) -> Stored:
        cells = self._parent.stored_cells()
        places = cells.places.astype(np.int64)
        for axis in self._axes:
            places[axis] = self.shape[axis] - 1 - places[axis]
        return cells.at(places, self.shape)


class Taken(_Moved):
    """An array in memory, with the positions of one axis in another order."""

    def __init__(self, parent: Source, axis: int, order: HostArray) -> None:
        super().__init__(parent)
        self._axis, self._order = axis, order
        self.shape, self.gives_views = parent.shape, False

    def block(self, window: Window) -> Block:
        axis = self._axis
        lanes = self._parent.read((*window[:axis], slice(0, self.shape[axis]), *window[axis + 1 :]))
        return host_block(lanes[(slice(None),) * axis + (self._order[window[axis]],)], window)


class Trimmed(_Moved):
    """An array without the first or the last position of one axis."""

    def __init__(self, parent: Source, axis: int, *, first: bool) -> None:
        super().__init__(parent)
        self._axis, self._start = axis, int(first)
        self.shape = tuple(size - (number == axis) for number, size in enumerate(parent.shape))
        self.chunks = parent.chunks

    def _in_parent(self, window: Window) -> Window:
        part, moved = window[self._axis], list(window)
        moved[self._axis] = slice(part.start + self._start, part.stop + self._start, part.step)
        return tuple(moved)

    def block(self, window: Window) -> Block:
        return replace(self._parent.block(self._in_parent(window)), origin=origin_of(window))

    def stored_cells(self) -> Stored:
        return self._parent.stored_cells().within(self._in_parent(whole(self.shape)))

    def graph(self) -> Array | None:
        graph, kept = self._parent.graph(), slice(1, None) if self._start else slice(-1)
        return None if graph is None else graph[(slice(None),) * self._axis + (kept,)]


class Reshaped(_Moved):
    """Its own windows are runs in row order. Any other is cut from the run that holds it."""

    def __init__(self, parent: Source, shape: Index) -> None:
        super().__init__(parent)
        self.shape, self.gives_views = shape, False

    def block(self, window: Window) -> Block:
        first_long = next((a for a, size in enumerate(shape_of(window)) if size > 1), len(window))
        run = window[: first_long + 1] + whole(self.shape[first_long + 1 :])
        start, extent = ravel(origin_of(run), self.shape), shape_of(run)
        parts = _boxes(start, start + prod(extent), self._parent.shape)
        blocks = [self._parent.block(part) for part in parts]
        if any(block.xp is np for block in blocks):
            blocks = [block.on_host() for block in blocks]
        xp = blocks[0].xp
        flats = [xp.reshape(block.values, (-1,)) for block in blocks]
        join = np.ma.concatenate if isinstance(flats[0], np.ma.MaskedArray) else xp.concat
        values = xp.reshape(join(flats), extent)[(*relative(window, run), ...)]
        return replace(blocks[0], values=values, origin=origin_of(window))

    def graph(self) -> Array | None:
        graph = self._parent.graph()
        # Dask can merge axes or split one, but not do both in one step.
        return None if graph is None else graph.reshape(-1).reshape(self.shape)

    def stored_cells(self) -> Stored:
        cells = self._parent.stored_cells()
        numbers = np.ravel_multi_index(tuple(cells.places), self._parent.shape)
        return Stored(np.array(np.unravel_index(numbers, self.shape)), cells.values)


def _boxes(start: int, stop: int, shape: Index) -> Iterator[Window]:
    """A run in row order as a few rectangles, each the largest that starts where the last ended."""
    while start < stop:
        window, cells, whole_rows = [], 1, True
        for place, size in zip(reversed(unravel(start, shape)), reversed(shape), strict=True):
            count = min(size - place, (stop - start) // cells) if whole_rows else 1
            window.append(slice(place, place + count))
            cells, whole_rows = cells * count, whole_rows and count == size
        yield tuple(reversed(window))
        start += cells


class Difference(Source):
    """actual - expected: zero where two NaNs or infinities match, and a magnitude if complex."""

    def __init__(self, actual: Source, expected: Source, tolerance: Tolerance) -> None:
        self._sides, self._equal_nan = (actual, expected), tolerance.equal_nan
        self.shape, self.device = actual.shape, actual.device
        self.names, self.labels = actual.names or expected.names, actual.labels or expected.labels
        self.lazy = actual.lazy or expected.lazy
        self.chunks = actual.chunks or expected.chunks
        parts = (working_dtype(format_of(side.dtype).dtype) for side in self._sides)
        self.dtype = np.result_type(np.float64, *parts)

    def axis_order(self) -> Index:
        return self._sides[0].axis_order()

    def block_size(self) -> int:
        return min(side.block_size() for side in self._sides)

    def block(self, window: Window) -> Block:
        actual, expected = self._sides
        with np.errstate(all="ignore"):
            pair = Pair(
                (actual.dtype, expected.dtype), actual.block(window), expected.block(window)
            )
            return difference_block(pair, self._equal_nan)

    def graph(self) -> Array | None:
        first, second = (side.graph() for side in self._sides)
        if first is None or second is None:
            return None
        types, equal_nan = (self._sides[0].dtype, self._sides[1].dtype), self._equal_nan

        def convert(*blocks: Block) -> Array:
            return difference_block(Pair(types, *blocks), equal_nan).values

        return map_chunks(convert, self.dtype, (), first, second)


def difference_block(pair: Pair, equal_nan: bool) -> Block:
    xp, cells = pair.xp, pair.cells
    values: Array = pair.difference
    values = cells.widen(xp.abs(values) if xp.isdtype(values.dtype, "complex floating") else values)
    if (unmatched := pair.unmatched(equal_nan)) is not None:
        values = xp.where(pair.measured | unmatched, values, 0)
    values = cells.unflatten(values)
    if any(mask is not None for mask in pair.masks):
        values = np.ma.MaskedArray(values, cells.unflatten(pair.masked))
    return Block(values, cells.origin, xp, cells.to_host)
