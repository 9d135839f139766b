"""A source with its axes in another order, or with some of them reversed."""

from collections.abc import Sequence

import numpy as np

from ndviz.sources.source import Block, Source, host_block
from ndviz.sources.windows import Index, Window


class Transposed(Source):
    """A source with its axes reordered, as by `np.transpose`."""

    def __init__(self, parent: Source, axes: Sequence[int]) -> None:
        self._parent = parent
        self._axes = list(axes)
        self.shape = tuple(parent.shape[axis] for axis in axes)
        self.dtype = parent.dtype
        if parent.chunks:
            self.chunks = tuple(parent.chunks[axis] for axis in axes)
        self.read_as(parent)

    def axis_order(self) -> Index:
        return tuple(map(self._axes.index, self._parent.axis_order()))

    def block(self, window: Window) -> Block:
        parent_window = tuple(window[self._axes.index(axis)] for axis in range(len(window)))
        return host_block(self._parent.read(parent_window).transpose(self._axes), window)


class Flipped(Source):
    """A source with some axes reversed, as by `np.flip`."""

    def __init__(self, parent: Source, axes: Index) -> None:
        self._parent = parent
        self._axes = axes
        self.shape = parent.shape
        self.dtype = parent.dtype
        self.chunks = parent.chunks
        self.read_as(parent)

    def axis_order(self) -> Index:
        return self._parent.axis_order()

    def block(self, window: Window) -> Block:
        parent_window = list(window)
        for axis in self._axes:
            if positions := range(self.shape[axis])[::-1][window[axis]]:
                parent_window[axis] = slice(positions[-1], positions[0] + 1, -positions.step)
        return host_block(np.flip(self._parent.read(tuple(parent_window)), self._axes), window)
