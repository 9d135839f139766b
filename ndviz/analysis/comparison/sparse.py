"""Two sparse arrays as two vectors, which hold the elements that either array stores."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ndviz.analysis.comparison.differences import Differences, count_differences
from ndviz.analysis.comparison.locations import locations_at
from ndviz.analysis.comparison.pair import Pair
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.partial import Extreme
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import Block, HostArray, Source
from ndviz.sources.windows import Index, Window, origin_of, shape_of, whole


@dataclass(frozen=True, slots=True)
class SparsePair:
    """The stored elements of two arrays, in row order.

    The first element that neither array stores is included too. It stands for all the others.
    """

    places: HostArray
    """The indices of the elements in the whole array, with a row for each axis."""
    actual: HostArray
    expected: HostArray

    @property
    def sources(self) -> tuple[Source, Source]:
        return NumpySource(self.actual), NumpySource(self.expected)

    @property
    def blocks(self) -> tuple[Block, Block]:
        return Block(self.actual, (0,)), Block(self.expected, (0,))

    def index_of(self, index: Index) -> Index:
        """Turn an index in the vectors into one in the arrays."""
        return tuple(self.places[:, index[0]].tolist())

    @np.errstate(all="ignore")
    def differences(self, tolerance: Tolerance, shape: Index) -> Differences:
        def in_arrays(extreme: Extreme | None) -> Extreme | None:
            return extreme and Extreme(extreme.value, self.index_of(extreme.index))

        types = (self.actual.dtype, self.expected.dtype)
        pair = Pair(types, *self.blocks)
        is_mismatch = pair.mismatched(tolerance)
        in_vectors = count_differences(pair, is_mismatch, types, self.actual.shape, tolerance)
        locations = None
        if in_vectors.mismatches:
            locations = locations_at(self.places[:, is_mismatch], shape)
        first_unmatched = in_vectors.first_unmatched
        return replace(
            in_vectors,
            first=in_vectors.first and self.index_of(in_vectors.first),
            first_unmatched=first_unmatched and self.index_of(first_unmatched),
            max_error=in_arrays(in_vectors.max_error),
            max_ulps=in_arrays(in_vectors.max_ulps),
            locations=locations,
        )


def are_sparse(*sources: Source) -> bool:
    """Return whether all are sparse, and an int64 can number their elements."""
    return all(source.is_sparse and source.shape and source.size < 2**63 for source in sources)


def sparse_pair(actual: Source, expected: Source, window: Window | None = None) -> SparsePair:
    """Pair two arrays of one shape, for which `are_sparse` is true."""
    window = window or whole(actual.shape)
    shape = shape_of(window)
    sides = [source.stored_elements().within(window) for source in (actual, expected)]
    positions = [np.ravel_multi_index(tuple(side.places), shape) for side in sides]
    # A stable sort is quick here, because it merges the two sorted runs.
    either = np.sort(np.concatenate(positions), kind="stable")
    either = either[np.diff(either, prepend=-1) > 0]
    first_gap = int(np.argmax(np.append(either != np.arange(either.size), True)))
    if first_gap < np.prod(shape):
        either = np.insert(either, first_gap, first_gap)

    vectors = [np.zeros(either.size, side.values.dtype) for side in sides]
    for vector, side, stored in zip(vectors, sides, positions, strict=True):
        vector[np.searchsorted(either, stored)] = side.values
    places = np.array(np.unravel_index(either, shape)) + np.array(origin_of(window))[:, None]
    return SparsePair(places, *vectors)
