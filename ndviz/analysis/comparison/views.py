"""Sources that move or combine the elements of other sources, and copy no more than a block."""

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
    """A view of a parent, which is scanned in blocks that suit the parent's device and chunks."""

    def __init__(self, parent: Source) -> None:
        self._parent = parent
        self.dtype = parent.dtype
        self.is_sparse = parent.is_sparse
        self.gives_views = parent.gives_views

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
        if graph is None:
            return None
        return graph.transpose(self._order)

    def stored_elements(self) -> Stored:
        elements = self._parent.stored_elements()
        return elements.at(elements.places[list(self._order)], self.shape)


class Flipped(_Moved):
    """An array with some axes reversed. It can only be read in windows without a step."""

    def __init__(self, parent: Source, axes: Index) -> None:
        super().__init__(parent)
        self._axes = axes
        self.shape = parent.shape
        self.chunks = parent.chunks

    def block(self, window: Window) -> Block:
        mirrored = list(window)
        for axis in self._axes:
            size = self.shape[axis]
            mirrored[axis] = slice(size - window[axis].stop, size - window[axis].start)
        block = self._parent.block(tuple(mirrored))
        values = block.xp.flip(block.values, axis=self._axes)
        return replace(block, values=values, origin=origin_of(window))

    def graph(self) -> Array | None:
        graph = self._parent.graph()
        if graph is None:
            return None
        return np.flip(graph, self._axes)

    def stored_elements(self) -> Stored:
        elements = self._parent.stored_elements()
        places = elements.places.astype(np.int64)
        for axis in self._axes:
            places[axis] = self.shape[axis] - 1 - places[axis]
        return elements.at(places, self.shape)


class Taken(_Moved):
    """An array in memory, with the positions of one axis in another order."""

    def __init__(self, parent: Source, axis: int, order: HostArray) -> None:
        super().__init__(parent)
        self._axis = axis
        self._order = order
        self.shape = parent.shape
        self.gives_views = False

    def block(self, window: Window) -> Block:
        axis = self._axis
        whole_axis = self._parent.read(
            (*window[:axis], slice(0, self.shape[axis]), *window[axis + 1 :])
        )
        return host_block(whole_axis[(slice(None),) * axis + (self._order[window[axis]],)], window)


class Trimmed(_Moved):
    """An array without the first or the last position of one axis."""

    def __init__(self, parent: Source, axis: int, *, first: bool) -> None:
        super().__init__(parent)
        self._axis = axis
        self._start = int(first)
        self.shape = tuple(size - (number == axis) for number, size in enumerate(parent.shape))
        self.chunks = parent.chunks

    def _in_parent(self, window: Window) -> Window:
        part = window[self._axis]
        moved = list(window)
        moved[self._axis] = slice(part.start + self._start, part.stop + self._start, part.step)
        return tuple(moved)

    def block(self, window: Window) -> Block:
        return replace(self._parent.block(self._in_parent(window)), origin=origin_of(window))

    def stored_elements(self) -> Stored:
        return self._parent.stored_elements().within(self._in_parent(whole(self.shape)))

    def graph(self) -> Array | None:
        graph = self._parent.graph()
        if graph is None:
            return None
        return graph[self._in_parent(whole(self.shape))]


class Reshaped(_Moved):
    """An array in another shape. A window is cut from the run in row order that holds it."""

    def __init__(self, parent: Source, shape: Index) -> None:
        super().__init__(parent)
        self.shape = shape
        self.gives_views = False

    def block(self, window: Window) -> Block:
        first_long = next((a for a, size in enumerate(shape_of(window)) if size > 1), len(window))
        run = window[: first_long + 1] + whole(self.shape[first_long + 1 :])
        start = ravel(origin_of(run), self.shape)
        extent = shape_of(run)
        parts = _boxes(start, start + prod(extent), self._parent.shape)
        blocks = [self._parent.block(part) for part in parts]
        if any(block.xp is np for block in blocks):
            blocks = [block.on_host() for block in blocks]
        xp = blocks[0].xp
        flats = [xp.reshape(block.values, (-1,)) for block in blocks]
        join = xp.concat
        if isinstance(flats[0], np.ma.MaskedArray):
            join = np.ma.concatenate
        values = xp.reshape(join(flats), extent)[(*relative(window, run), ...)]
        return replace(blocks[0], values=values, origin=origin_of(window))

    def graph(self) -> Array | None:
        graph = self._parent.graph()
        if graph is None:
            return None
        # Dask can merge axes or split one, but not do both in one step.
        return graph.reshape(-1).reshape(self.shape)

    def stored_elements(self) -> Stored:
        elements = self._parent.stored_elements()
        positions = np.ravel_multi_index(tuple(elements.places), self._parent.shape)
        return Stored(np.array(np.unravel_index(positions, self.shape)), elements.values)


def _boxes(start: int, stop: int, shape: Index) -> Iterator[Window]:
    """Yield a run in row order as a few boxes. Each is the largest that starts after the last."""
    while start < stop:
        corner = unravel(start, shape)
        window = [slice(at, at + 1) for at in corner]
        box_size = 1
        for axis in reversed(range(len(shape))):
            count = min(shape[axis] - corner[axis], (stop - start) // box_size)
            window[axis] = slice(corner[axis], corner[axis] + count)
            box_size *= count
            if count < shape[axis]:
                break
        yield tuple(window)
        start += box_size


class Difference(Source):
    """actual - expected. It is 0 where two NaNs or infinities match, and a magnitude if complex."""

    def __init__(self, actual: Source, expected: Source, tolerance: Tolerance) -> None:
        self._sides = (actual, expected)
        self._equal_nan = tolerance.equal_nan
        self.shape = actual.shape
        self.device = actual.device
        self.names = actual.names or expected.names
        self.labels = actual.labels or expected.labels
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
        types = (self._sides[0].dtype, self._sides[1].dtype)
        equal_nan = self._equal_nan

        def convert(*blocks: Block) -> Array:
            return difference_block(Pair(types, *blocks), equal_nan).values

        return map_chunks(convert, self.dtype, (), first, second)


def difference_block(pair: Pair, equal_nan: bool) -> Block:
    xp = pair.xp
    elements = pair.elements
    values: Array = pair.difference
    if xp.isdtype(values.dtype, "complex floating"):
        values = xp.abs(values)
    values = elements.widen(values)
    is_unmatched = pair.unmatched(equal_nan)
    if is_unmatched is not None:
        values = xp.where(pair.measurable | is_unmatched, values, 0)
    values = elements.unflatten(values)
    if any(mask is not None for mask in pair.masks):
        values = np.ma.MaskedArray(values, elements.unflatten(pair.masked))
    return Block(values, elements.origin, xp, elements.to_host)
