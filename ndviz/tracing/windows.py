"""The cell map of convolution, pooling and interpolation: a window at each position."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.links import grouped

Taps = Array
"""For one axis: the operand positions that each result position reads, and -1 for none."""

_WIDEST_LOOPED = 16
_LARGEST_MATRIX = 2**24


@dataclass(frozen=True, slots=True)
class Windowed:
    """A window is the product of its taps along each axis, so a mask crosses axis by axis.

    For each operand, `shapes` is a form of `actual` with the result's rank, and `taps` has one
    entry per axis: None where positions stay as they are.
    """

    shapes: tuple[Shape, ...]
    actual: tuple[Shape, ...]
    result: Shape
    taps: tuple[tuple[Taps | None, ...], ...]

    @property
    def terms(self) -> int:
        return prod(self.result) * max(map(self.window_size, range(len(self.taps))))

    def window_size(self, operand: int) -> int:
        return prod(taps.shape[1] for taps in self.taps[operand] if taps is not None)

    def backward(self, cells: Array) -> list[Array]:
        fed = []
        for shape, actual, by_axis in zip(self.shapes, self.actual, self.taps, strict=True):
            hit = cells
            for axis, taps in enumerate(by_axis):
                if taps is not None:
                    readers, _ = np.nonzero(taps >= 0)
                    hit = _any_of(hit, grouped(taps[taps >= 0], readers, shape[axis]), axis)
            fed.append(hit.reshape(actual))
        return fed

    def forward(self, operand: int, cells: Array) -> Array:
        hit = cells.reshape(self.shapes[operand])
        for axis, taps in enumerate(self.taps[operand]):
            hit = hit if taps is None else _any_of(hit, taps, axis)
        return hit

    def table(self) -> list[Array]:
        tables, rank = [], len(self.result)
        for shape, by_axis in zip(self.shapes, self.taps, strict=True):
            numbers, is_read = np.zeros((), np.intp), np.ones((), bool)
            for axis, given in enumerate(by_axis):
                taps = np.arange(shape[axis])[:, None] if given is None else given
                others = [i for i in range(2 * rank) if i not in (axis, rank + axis)]
                taps = np.expand_dims(taps, others)
                numbers, is_read = numbers * shape[axis] + taps, is_read & (taps >= 0)
            width = prod(numbers.shape[rank:])
            tables.append(np.where(is_read, numbers, -1).reshape(prod(self.result), width))
        return tables


def _any_of(cells: Array, taps: Taps, axis: int) -> Array:
    """For each row of `taps`, whether any of its positions along `axis` is set."""
    lanes = np.moveaxis(cells, axis, 0)
    lanes = np.concatenate([lanes, np.zeros((1, *lanes.shape[1:]), bool)])  # what -1 picks
    if taps.shape[1] > _WIDEST_LOOPED and len(taps) * len(lanes) <= _LARGEST_MATRIX:
        matrix = np.zeros((len(taps), len(lanes)), np.float32)
        np.put_along_axis(matrix, taps, 1, axis=1)
        hit = np.tensordot(matrix, lanes.astype(np.float32), 1) > 0
    else:
        hit = np.zeros((len(taps), *lanes.shape[1:]), bool)
        for column in taps.T:
            hit |= lanes[column]
    return np.moveaxis(hit, 0, axis)


def sliding(
    size: int,
    count: int,
    kernel: int,
    stride: int = 1,
    padding: int = 0,
    dilation: int = 1,
    spacing: int = 1,
) -> Taps:
    """`count` windows over `size` positions, which lie `spacing` apart with holes between them.

    >>> sliding(4, 2, kernel=3, stride=2, padding=1).tolist()
    [[-1, 0, 1], [1, 2, 3]]
    """
    places = np.arange(count)[:, None] * stride + np.arange(kernel) * dilation - padding
    positions, hole = np.divmod(places, spacing)
    return np.where((hole == 0) & (positions >= 0) & (positions < size), positions, -1)


def adaptive(size: int, count: int) -> Taps:
    """`count` windows that share out `size` positions, and overlap where that is uneven."""
    starts, ends = np.arange(count) * size // count, -(-np.arange(1, count + 1) * size // count)
    positions = starts[:, None] + np.arange((ends - starts).max(initial=0))
    return np.where(positions < ends[:, None], positions, -1)


def taps_of(weights: Array) -> Taps:
    """The taps of a matrix of weights, by result position and operand position."""
    rows, columns = np.nonzero(weights)
    return grouped(rows, columns, len(weights))
