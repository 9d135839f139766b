"""The element map of convolution, pooling and interpolation, which use a window at each position.

A window is described one axis at a time. The *taps* of an axis are a table with a row for each
position in the result. The row lists the positions in the operand that are used, padded with -1.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.links import grouped

Taps = Array

_MAX_LOOPED_WIDTH = 16
"""For a wider window, a matrix product is quicker than a loop over its positions."""
_MAX_MATRIX_SIZE = 2**24


@dataclass(frozen=True, slots=True)
class Windowed:
    """A window is the product of its taps along each axis, so a mask crosses it axis by axis."""

    shapes: tuple[Shape, ...]
    """These are the shapes in `actual`, with as many axes as the result has."""
    actual: tuple[Shape, ...]
    result: Shape
    taps: tuple[tuple[Taps | None, ...], ...]
    """Each operand has an entry for each axis. It is None where the positions stay as they are."""

    @property
    def table_size(self) -> int:
        return prod(self.result) * max(map(self._window_size, range(len(self.taps))))

    def _window_size(self, operand: int) -> int:
        return prod(taps.shape[1] for taps in self.taps[operand] if taps is not None)

    def backward(self, elements: Array) -> list[Array]:
        sources = []
        for shape, actual, taps_by_axis in zip(self.shapes, self.actual, self.taps, strict=True):
            mask = elements
            for axis, taps in enumerate(taps_by_axis):
                if taps is not None:
                    mask = _any_in_windows(mask, _inverted(taps, shape[axis]), axis)
            sources.append(mask.reshape(actual))
        return sources

    def forward(self, operand: int, elements: Array) -> Array:
        mask = elements.reshape(self.shapes[operand])
        for axis, taps in enumerate(self.taps[operand]):
            if taps is not None:
                mask = _any_in_windows(mask, taps, axis)
        return mask

    def table(self) -> list[Array]:
        return [self._table_of(operand) for operand in range(len(self.taps))]

    def _table_of(self, operand: int) -> Array:
        # The arrays here have the result's axes, and then the window's axes.
        ndim = len(self.result)
        numbers = np.zeros((), np.intp)
        is_used = np.ones((), bool)
        for axis, taps in enumerate(self.taps[operand]):
            size = self.shapes[operand][axis]
            if taps is None:
                taps = np.arange(size)[:, None]
            other_axes = [other for other in range(2 * ndim) if other not in (axis, ndim + axis)]
            positions = np.expand_dims(taps, other_axes)
            numbers = numbers * size + positions
            is_used = is_used & (positions >= 0)
        window_size = prod(numbers.shape[ndim:])
        return np.where(is_used, numbers, -1).reshape(prod(self.result), window_size)


def _inverted(taps: Taps, size: int) -> Taps:
    """Return, for each of the operand's `size` positions, the result's positions that use it."""
    users, _ = np.nonzero(taps >= 0)
    return grouped(taps[taps >= 0], users, size)


def _any_in_windows(mask: Array, taps: Taps, axis: int) -> Array:
    """Return, for each row of `taps`, whether any of its positions along `axis` is set."""
    rows = np.moveaxis(mask, axis, 0)
    # A tap of -1 picks this extra row of False.
    rows = np.concatenate([rows, np.zeros((1, *rows.shape[1:]), bool)])
    if taps.shape[1] > _MAX_LOOPED_WIDTH and len(taps) * len(rows) <= _MAX_MATRIX_SIZE:
        matrix = np.zeros((len(taps), len(rows)), np.float32)
        np.put_along_axis(matrix, taps, 1, axis=1)
        result = np.tensordot(matrix, rows.astype(np.float32), 1) > 0
    else:
        result = np.zeros((len(taps), *rows.shape[1:]), bool)
        for positions in taps.T:
            result |= rows[positions]
    return np.moveaxis(result, 0, axis)


def sliding(
    size: int,
    count: int,
    kernel: int,
    stride: int = 1,
    padding: int = 0,
    dilation: int = 1,
    spacing: int = 1,
) -> Taps:
    """Return the taps of `count` windows over `size` positions.

    The positions lie `spacing` apart, with holes between them, as in a transposed convolution.

    >>> sliding(4, 2, kernel=3, stride=2, padding=1).tolist()
    [[-1, 0, 1], [1, 2, 3]]
    """
    places = np.arange(count)[:, None] * stride + np.arange(kernel) * dilation - padding
    positions, past_position = np.divmod(places, spacing)
    exists = (past_position == 0) & (positions >= 0) & (positions < size)
    return np.where(exists, positions, -1)


def adaptive(size: int, count: int) -> Taps:
    """Return `count` windows that share out `size` positions. They overlap if that is uneven."""
    starts = np.arange(count) * size // count
    stops = (np.arange(1, count + 1) * size + count - 1) // count
    positions = starts[:, None] + np.arange((stops - starts).max(initial=0))
    return np.where(positions < stops[:, None], positions, -1)


def taps_of(weights: Array) -> Taps:
    """Return the taps of a matrix of weights, which has a row for each position in the result."""
    rows, columns = np.nonzero(weights)
    return grouped(rows, columns, len(weights))
