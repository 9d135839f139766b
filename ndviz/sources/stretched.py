"""An array laid over a larger one: repeated where it has no axis, stretched where it is coarser."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np

from ndviz.sources.source import Block, Source, host_block
from ndviz.sources.windows import Index, Window, shape_of


class Stretched(Source):
    """Each cell has the parent's value under its middle. The parent's axes become `axes`."""

    is_matched_by_position = False
    """The array under it says where it lies, and nothing shows that this lies there too."""

    def __init__(self, parent: Source, shape: Index, axes: Sequence[int] | None = None) -> None:
        self.parent, self.shape, self.dtype = parent, shape, parent.dtype
        self._axes = list(range(len(shape)) if axes is None else axes)
        self.lazy, self.absent, self.in_memory = parent.lazy, parent.absent, parent.in_memory
        self.device, self.levels = (
            parent.device,
            [Stretched(one, shape, axes) for one in parent.levels],
        )
        self.holds_integers = parent.holds_integers
        self.own_shape = self._placed(parent.shape)
        """How many values it really has along each axis."""
        if parent.chunks:
            sizes = zip(self._placed(parent.chunks), shape, self.own_shape, strict=True)
            self.chunks = tuple(ceil(chunk * size / max(1, own)) for chunk, size, own in sizes)

    def _placed(self, sizes: Index) -> Index:
        by_axis = dict(zip(self._axes, sizes, strict=True))
        return tuple(by_axis.get(axis, 1) for axis in range(len(self.shape)))

    def own_window(self, window: Window) -> Window:
        """The values under a window that is not empty, along each of this source's axes."""
        return tuple(
            part
            if own == size
            else slice(_under(part.start, own, size), _under(part.stop - 1, own, size) + 1)
            for part, own, size in zip(window, self.own_shape, self.shape, strict=True)
        )

    def block(self, window: Window) -> Block:
        own = self.own_window(window)
        values = self.parent.read(tuple(own[axis] for axis in self._axes))
        values = values.transpose(np.argsort(self._axes).tolist()).reshape(shape_of(own))
        for axis, part in enumerate(window):
            if self.own_shape[axis] != self.shape[axis]:
                cells = np.arange(part.start, part.stop, part.step)
                places = _under(cells, self.own_shape[axis], self.shape[axis]) - own[axis].start
                values = values.take(places, axis)
        return host_block(values, window)


def _under(cell: Any, own: int, size: int) -> Any:
    return (2 * cell + 1) * own // (2 * size)
