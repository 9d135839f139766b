"""Which positions along each axis hold a NaN or an infinity."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.sources.windows import Index

MOST_BINS = 256


@dataclass(frozen=True, slots=True)
class Places:
    """Each entry is a mark, an axis, and a bin of that axis that holds the mark."""

    found: frozenset[tuple[str, int, int]] = frozenset()

    def __add__(self, other: Places) -> Places:
        return Places(self.found | other.found)


def bin_size(size: int) -> int:
    """How many positions of an axis share a bin: one, unless the axis is long."""
    return max(1, -(-size // MOST_BINS))


def places_in(cells: Cells, shape: Index) -> Places:
    found = set()
    for mark in cells.marks.keys() - {"masked"}:
        where = cells.unflatten(cells.marks[mark])
        for axis, size in enumerate(shape):
            others = tuple(other for other in range(len(shape)) if other != axis)
            held = cells.to_host(cells.xp.any(where, axis=others) if others else where)
            bins = np.unique((np.flatnonzero(held) + cells.origin[axis]) // bin_size(size))
            found |= {(mark, axis, number) for number in bins.tolist()}
    return Places(frozenset(found))
