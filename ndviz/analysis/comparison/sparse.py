"""Two sparse arrays as two vectors: the cells that either one stores."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ndviz.analysis.comparison.differences import Differences, count_differences
from ndviz.analysis.comparison.pair import Pair
from ndviz.analysis.comparison.spread import spread_at
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.partial import Extreme
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import Block, HostArray, Source
from ndviz.sources.windows import Index, Window, origin_of, shape_of, whole


@dataclass(frozen=True, slots=True)
class SparsePair:
    """The cells are in row order. The first that neither array stores stands for all of those."""

    places: HostArray
    """A row of positions for each axis, in the whole array."""
    actual: HostArray
    expected: HostArray

    @property
    def sources(self) -> tuple[Source, Source]:
        return NumpySource(self.actual), NumpySource(self.expected)

    @property
    def blocks(self) -> tuple[Block, Block]:
        return Block(self.actual, (0,)), Block(self.expected, (0,))

    def index_of(self, index: Index) -> Index:
        """From an index in the vectors to one in the arrays."""
        return tuple(self.places[:, index[0]].tolist())

    @np.errstate(all="ignore")
    def differences(self, tolerance: Tolerance, shape: Index) -> Differences:
        def placed(peak: Extreme | None) -> Extreme | None:
            return peak and Extreme(peak.value, self.index_of(peak.index))

        types = self.actual.dtype, self.expected.dtype
        pair = Pair(types, *self.blocks)
        bad = pair.mismatched(tolerance)
        listed = count_differences(pair, bad, types, self.actual.shape, tolerance)
        return replace(
            listed,
            first=listed.first and self.index_of(listed.first),
            first_unmatched=listed.first_unmatched and self.index_of(listed.first_unmatched),
            gap=placed(listed.gap),
            ulps=placed(listed.ulps),
            spread=spread_at(self.places[:, bad], shape) if listed.mismatches else None,
        )


def are_sparse(*sources: Source) -> bool:
    """Whether all are sparse, and an int64 can number their cells."""
    return all(source.is_sparse and source.shape and source.size < 2**63 for source in sources)


def sparse_pair(actual: Source, expected: Source, window: Window | None = None) -> SparsePair:
    """Of two arrays of one shape that `are_sparse`."""
    window = window or whole(actual.shape)
    shape = shape_of(window)
    sides = [source.stored_cells().within(window) for source in (actual, expected)]
    numbers = [np.ravel_multi_index(tuple(side.places), shape) for side in sides]
    either = np.sort(np.concatenate(numbers), kind="stable")  # It merges the two sorted runs.
    either = either[np.diff(either, prepend=-1) > 0]
    first_gap = int(np.argmax(np.append(either != np.arange(either.size), True)))
    if first_gap < np.prod(shape):
        either = np.insert(either, first_gap, first_gap)

    vectors = [np.zeros(either.size, side.values.dtype) for side in sides]
    for vector, side, stored in zip(vectors, sides, numbers, strict=True):
        vector[np.searchsorted(either, stored)] = side.values
    places = np.array(np.unravel_index(either, shape)) + np.array(origin_of(window))[:, None]
    return SparsePair(places, *vectors)
