"""An array laid over a larger one: repeated where it has no axis, stretched where it is coarser."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np

from ndviz.sources.source import Block, Source, host_block
from ndviz.sources.windows import Index, Window, shape_of


class Stretched(Source):
    """Each element has the value of the parent's element under its centre."""

    is_matched_by_position = False
    """True if the base array has a place in space, and nothing shows that this has the same."""

    def __init__(self, parent: Source, shape: Index, axes: Sequence[int] | None = None) -> None:
        """`axes` says which axis of `shape` each axis of the parent becomes."""
        if axes is None:
            axes = range(len(shape))
        self.parent = parent
        self._axes = list(axes)
        self.shape = shape
        self.dtype = parent.dtype
        self.lazy = parent.lazy
        self.absent = parent.absent
        self.in_memory = parent.in_memory
        self.device = parent.device
        self.levels = [Stretched(level, shape, axes) for level in parent.levels]
        self.holds_integers = parent.holds_integers
        self.own_shape = self._placed(parent.shape)
        """How many values it really has along each axis."""
        if parent.chunks:
            sizes = zip(self._placed(parent.chunks), shape, self.own_shape, strict=True)
            self.chunks = tuple(ceil(chunk * size / max(1, real)) for chunk, size, real in sizes)

    def _placed(self, sizes: Index) -> Index:
        by_axis = dict(zip(self._axes, sizes, strict=True))
        return tuple(by_axis.get(axis, 1) for axis in range(len(self.shape)))

    def own_window(self, window: Window) -> Window:
        """Return which of the parent's values lie under a window, along this source's axes."""
        parts = []
        for part, parent_size, size in zip(window, self.own_shape, self.shape, strict=True):
            if parent_size == size:
                parts.append(part)
            else:
                first = _parent_position(part.start, parent_size, size)
                last = _parent_position(part.stop - 1, parent_size, size)
                parts.append(slice(first, last + 1))
        return tuple(parts)

    def block(self, window: Window) -> Block:
        under = self.own_window(window)
        values = self.parent.read(tuple(under[axis] for axis in self._axes))
        values = values.transpose(np.argsort(self._axes).tolist()).reshape(shape_of(under))
        for axis, part in enumerate(window):
            if self.own_shape[axis] != self.shape[axis]:
                wanted = np.arange(part.start, part.stop, part.step)
                positions = _parent_position(wanted, self.own_shape[axis], self.shape[axis])
                values = values.take(positions - under[axis].start, axis)
        return host_block(values, window)


def _parent_position(position: Any, parent_size: int, size: int) -> Any:
    """Return the parent's position under the centre of this one, which is at position + 0.5."""
    return (2 * position + 1) * parent_size // (2 * size)
