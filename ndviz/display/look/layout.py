"""Where each facet of a large array goes, and how many cells a pixel covers. Pure geometry."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, prod, sqrt

import numpy as np
from numpy.typing import NDArray

from ndviz.sources.windows import Index

GAP = -1
_MOST_ZOOM = 28
_LEAST_FACET = 24  # Rather than draw facets smaller than this, pool neighbouring ones.


@dataclass(frozen=True, slots=True)
class Side:
    """The height or the width of a mosaic: facets within facets, then the cells of one."""

    outer: tuple[int, ...]
    """The axes laid out as facets, outermost first."""
    counts: tuple[int, ...]
    axis: int | None
    cells: int
    zoom: int
    gap: int

    def strip(self) -> NDArray[np.intp]:
        """For each pixel along this side, which pooled cell it shows, or `GAP`."""
        strip, span = np.repeat(np.arange(self.cells), self.zoom), self.cells
        for level, count in enumerate(reversed(self.counts), start=1):
            one = np.append(strip, [GAP] * self.gap * level)
            every = np.where(one == GAP, GAP, one + span * np.arange(count)[:, None])
            strip, span = every.reshape(-1)[: -self.gap * level], span * count
        return strip


@dataclass(frozen=True, slots=True)
class Layout:
    factors: Index
    down: Side
    across: Side

    @property
    def wraps(self) -> bool:
        """Whether one axis runs across and goes on in the next row, like text."""
        return bool(self.down.outer) and self.down.outer == self.across.outer


Split = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...], tuple[int, ...]]
"""The outer axes that go down and their counts, then those that go across and theirs."""


def lay_out(
    shape: Index,
    plane: tuple[int | None, int | None],
    outer: Sequence[int],
    room: tuple[int, int],
    budget: int,
    stretch: float,
) -> Layout:
    """Fit every facet in `room` (height, width) and in `budget` pooled cells.

    A facet more than `stretch` times as long as it is wide is drawn with cells that are not square.
    """
    height, width = (1 if axis is None else shape[axis] for axis in plane)
    tall, wide = max(height, width / (2 * stretch)), max(width, height / stretch)
    factors = [1] * len(shape)
    while True:
        counts = {axis: ceil(shape[axis] / factors[axis]) for axis in outer}
        facets = prod(counts.values())
        gap = 1 if facets > 200 else 2 if facets > 24 else 4
        splits = _splits(counts, tall / wide, room)
        zooms = ((_zoom(option, tall, wide, room, gap), option) for option in splits)
        _, zoom, split = max((z * _fullness(option, facets), z, option) for z, option in zooms)
        affordable = sqrt(budget / (facets * tall * wide))
        least = min(1, _LEAST_FACET / max(tall, wide))
        if facets == 1 or (
            zoom >= least and (affordable >= least or facets * height * width <= budget)
        ):
            break
        longest = max(counts, key=lambda axis: counts[axis])
        factors[longest] = max(factors[longest] + 1, int(factors[longest] * 1.2))

    while True:
        sides = []
        for axis, size, extent, part in zip(
            plane, (height, width), (tall, wide), (split[:2], split[2:]), strict=True
        ):
            per_cell = zoom * extent / size
            factor = min(size, ceil(1 / per_cell))
            if axis is not None:
                factors[axis] = factor
            enlarged = max(1, min(_MOST_ZOOM, int(per_cell)))
            sides.append(Side(*part, axis, ceil(size / factor), enlarged, gap))
        if facets * sides[0].cells * sides[1].cells <= budget:
            return Layout(tuple(factors), *sides)
        zoom *= 0.97


def _fullness(split: Split, facets: int) -> float:
    """1 if no place is left blank. A full sheet is worth slightly smaller facets."""
    return facets / prod(split[1] + split[3])


def _splits(counts: dict[int, int], aspect: float, room: tuple[int, int]) -> Iterator[Split]:
    axes, sizes = tuple(counts), tuple(counts.values())
    if len(axes) == 1:
        ideal = int(sqrt(sizes[0] * aspect * room[1] / room[0]))
        for columns in range(max(1, ideal // 2), 2 * ideal + 2):
            lines = ceil(sizes[0] / columns)
            # Round numbers make a facet's index easy to read from its row and column.
            if lines > 1 and (columns <= 10 or columns % 4 == 0 or columns % 5 == 0):
                yield axes, (lines,), axes, (columns,)
        yield (), (), axes, sizes
        return
    for cut in range(1, max(2, len(axes))):
        yield axes[:cut], sizes[:cut], axes[cut:], sizes[cut:]
        yield axes[cut:], sizes[cut:], axes[:cut], sizes[:cut]


def _zoom(split: Split, tall: float, wide: float, room: tuple[int, int], gap: int) -> float:
    """Pixels per cell. Of two splits that are nearly as good, the one in reading order wins."""
    zooms = []
    for counts, extent, space in ((split[1], tall, room[0]), (split[3], wide, room[1])):
        gaps = 0
        for level, count in enumerate(reversed(counts), start=1):
            gaps = gaps * count + (count - 1) * gap * level
        zooms.append((space - gaps) / (prod(counts) * extent))
    swapped = split[0] > split[2]
    return min(*zooms, _MOST_ZOOM) * (0.9 if swapped else 1)
