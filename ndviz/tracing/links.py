"""The element map of gathers and scatters, whose indices say which element goes where."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from ndviz.tracing.layout import Array, Shape


@dataclass(frozen=True, slots=True)
class Linked:
    """A map that lists every link between an operand's element and an element of the result."""

    shapes: tuple[Shape, ...]
    result: Shape
    links: tuple[tuple[Array, Array], ...]
    """For each operand, these are the flat numbers of the links' targets and of their sources."""

    @property
    def table_size(self) -> int:
        widths = [np.bincount(targets).max(initial=0) for targets, _ in self.links]
        return prod(self.result) * int(max(widths, default=0))

    def backward(self, elements: Array) -> list[Array]:
        is_wanted = elements.reshape(-1)
        return [
            _mask_of(shape, sources[is_wanted[targets]])
            for shape, (targets, sources) in zip(self.shapes, self.links, strict=True)
        ]

    def forward(self, operand: int, elements: Array) -> Array:
        targets, sources = self.links[operand]
        return _mask_of(self.result, targets[elements.reshape(-1)[sources]])

    def table(self) -> list[Array]:
        return [grouped(targets, sources, prod(self.result)) for targets, sources in self.links]


def _mask_of(shape: Shape, numbers: Array) -> Array:
    mask = np.zeros(prod(shape), bool)
    mask[numbers] = True
    return mask.reshape(shape)


def grouped(keys: Array, values: Array, count: int) -> Array:
    """Return a row for each key below `count`, with its values in order, and padded with -1.

    >>> grouped(np.array([1, 0, 1]), np.array([7, 8, 9]), 2).tolist()
    [[8, -1], [7, 9]]
    """
    order = np.argsort(keys, kind="stable")
    rows = keys[order]
    row_lengths = np.bincount(keys, minlength=count)
    row_starts = row_lengths.cumsum() - row_lengths
    columns = np.arange(len(rows)) - row_starts[rows]
    table = np.full((count, row_lengths.max(initial=1)), -1, np.intp)
    table[rows, columns] = values[order]
    return table


def numbered(shape: Shape) -> Array:
    """Return an array that holds the flat number of each element."""
    return np.arange(prod(shape)).reshape(shape)
