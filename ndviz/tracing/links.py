"""The cell map of gathers and scatters, whose indices say which cell goes where."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from ndviz.tracing.layout import Array, Shape


@dataclass(frozen=True, slots=True)
class Linked:
    """For each operand, flat numbers of result cells, and of the operand cells that feed them."""

    shapes: tuple[Shape, ...]
    result: Shape
    links: tuple[tuple[Array, Array], ...]

    @property
    def terms(self) -> int:
        most = (np.bincount(to).max(initial=0) for to, _ in self.links)
        return prod(self.result) * int(max(most, default=0))

    def backward(self, cells: Array) -> list[Array]:
        wanted = cells.reshape(-1)
        return [
            _marked(shape, sources[wanted[to]])
            for shape, (to, sources) in zip(self.shapes, self.links, strict=True)
        ]

    def forward(self, operand: int, cells: Array) -> Array:
        to, sources = self.links[operand]
        return _marked(self.result, to[cells.reshape(-1)[sources]])

    def table(self) -> list[Array]:
        return [grouped(to, sources, prod(self.result)) for to, sources in self.links]


def _marked(shape: Shape, numbers: Array) -> Array:
    mask = np.zeros(prod(shape), bool)
    mask[numbers] = True
    return mask.reshape(shape)


def grouped(keys: Array, values: Array, count: int) -> Array:
    """A row for each key below `count`, with its values in order and filled up with -1."""
    order = np.argsort(keys, kind="stable")
    keys, sizes = keys[order], np.bincount(keys, minlength=count)
    table = np.full((count, max(sizes.max(initial=0), 1)), -1, np.intp)
    table[keys, np.arange(len(keys)) - (sizes.cumsum() - sizes)[keys]] = values[order]
    return table


def numbered(shape: Shape) -> Array:
    """The flat number of each cell."""
    return np.arange(prod(shape)).reshape(shape)
