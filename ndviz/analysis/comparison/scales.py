"""How large an array's values are and how much they vary, as a whole and slice by slice.

A slice is all the elements at one position of one axis: a row or a column, if there are two axes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import log2

import numpy as np

from ndviz.analysis.comparison.samples import as_doubles, sorted_sizes, typical_size
from ndviz.analysis.fills import smallest_fill
from ndviz.analysis.scan import even_steps
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import shape_of, strided

MIN_VALUES = 16  # Among fewer, noise cannot be told from a mistake.
# The whole array gets a sample of this size, and so does each axis that is not very long.
_SAMPLE_SIZE = 2**14
_MIN_SAMPLE_PER_SLICE = 16  # Along a very long axis, each slice still gets up to this many values.
_MAX_SLICES = 2048  # The spread and the noise are measured on at most this many slices.
_MAX_AXIS_LENGTH = 2**16  # The slices of a longer axis are not measured.
_MAX_READ_WHOLE = 2**20
_MAD_TO_STD = 1.48  # For normal data, the median absolute deviation times this is the std.
_OFFSET = 2  # Values that are this many spreads from zero have an offset.


@dataclass(frozen=True)
class PairSample:
    """The same elements of both arrays as doubles, with a row for each slice."""

    actual: HostArray
    expected: HostArray
    ordinary: HostArray
    """This is `expected`, with NaN for what says nothing of its scale: zeros, masks, infinities."""

    @cached_property
    def counts(self) -> HostArray:
        return _counts(self.ordinary)

    @cached_property
    def spreads(self) -> HostArray:
        """Each slice's standard deviation, estimated so that a few huge values do not change it."""
        centres = self._medians(self.ordinary)
        return _MAD_TO_STD * self._medians(np.abs(self.ordinary - centres[:, None]))

    def _medians(self, values: HostArray) -> HostArray:
        """Return the median of each row. `np.nanmedian` would loop over the rows, which is slow."""
        middles = np.maximum(self.counts - 1, 0) // 2
        return np.asarray(np.sort(values, axis=1)[np.arange(len(values)), middles])


class Scales:
    """Samples of two arrays of one shape that are not empty, and the scale of `expected`."""

    def __init__(self, actual: Source, expected: Source) -> None:
        if actual.size <= _MAX_READ_WHOLE:
            # Each read of a lazy array would compute it again.
            actual = NumpySource(actual.read())
            expected = NumpySource(expected.read())
        self._sources = actual, expected
        window = strided(actual.shape, even_steps(actual.shape, _SAMPLE_SIZE))
        actual_values, expected_values = (
            as_doubles(side.read(window)).reshape(1, -1) for side in self._sources
        )
        self.row_length = 1
        """How many neighbours in the `whole` sample lie along the last axis."""
        if window:
            self.row_length = shape_of(window)[-1]
        self._smallest_fill = smallest_fill(sorted_sizes(expected_values))
        self._mask_value = _mask_value(expected_values)
        self.whole = self._sample(actual_values, expected_values)
        self.slices = dict(self._slices())

    @cached_property
    def magnitude(self) -> float:
        """The median absolute value, of those that are ordinary."""
        sizes = sorted_sizes(self.whole.ordinary)
        if sizes.size:
            return float(sizes[(sizes.size - 1) // 2])
        return typical_size(self._sources[1])

    @cached_property
    def largest(self) -> float:
        """The largest absolute value in the sample, of those that are ordinary."""
        return float(np.fmax.reduce(np.abs(self.whole.ordinary), axis=None, initial=self.magnitude))

    @cached_property
    def spread(self) -> float:
        """How much the values vary. An offset of all of them, or of each slice, is left out."""
        spreads = []
        for sample in (self.whole, *self.slices.values()):
            varied = sample.spreads[_are_enough(sample.counts) & (sample.spreads > 0)]
            if varied.size:
                spreads.append(float(np.median(varied)))
        return min(spreads, default=0)

    @property
    def has_offset(self) -> bool:
        """Whether the values are far from zero, compared with how much they vary."""
        return self.magnitude > _OFFSET * self.spread

    def largest_in_slices(self, axis: int) -> HostArray:
        """Return each slice's largest absolute value, or infinity if too few values are known."""
        length = self._sources[1].shape[axis]
        ordinary = self.slices[axis].ordinary
        if len(ordinary) < length:
            ordinary = self._ordinary(_slices_of(self._sources[1], axis, max_slices=length))
        largest = np.fmax.reduce(np.abs(ordinary), axis=1)
        return np.where(_are_enough(_counts(ordinary)), largest, np.inf)

    def _sample(self, actual_values: HostArray, expected_values: HostArray) -> PairSample:
        return PairSample(actual_values, expected_values, self._ordinary(expected_values))

    def _ordinary(self, values: HostArray) -> HostArray:
        sizes = np.abs(values)
        is_ordinary = (sizes > 0) & (sizes < self._smallest_fill) & (values != self._mask_value)
        return np.where(is_ordinary, values, np.nan)

    def _slices(self) -> Iterator[tuple[int, PairSample]]:
        """Yield each axis whose slices are worth measuring, with a sample of those slices."""
        shape = self._sources[0].shape
        size = self._sources[0].size
        for axis, length in enumerate(shape):
            if 1 < length <= _MAX_AXIS_LENGTH and length < size:
                actual_values, expected_values = (
                    _slices_of(side, axis, _MAX_SLICES) for side in self._sources
                )
                yield axis, self._sample(actual_values, expected_values)


def _slices_of(source: Source, axis: int, max_slices: int) -> HostArray:
    """Return a row of sampled values for each index of an axis, up to `max_slices` of them."""
    shape = source.shape
    others = (*shape[:axis], 1, *shape[axis + 1 :])
    steps = list(even_steps(others, max(_MIN_SAMPLE_PER_SLICE, _SAMPLE_SIZE // shape[axis])))
    (steps[axis],) = even_steps((shape[axis],), max_slices)
    values = np.moveaxis(as_doubles(source.read(strided(shape, steps))), axis, 0)
    return values.reshape(len(values), -1)


def _counts(ordinary: HostArray) -> HostArray:
    """Return how many ordinary values each slice has."""
    return np.asarray(np.count_nonzero(~np.isnan(ordinary), axis=1))


def _are_enough(counts: HostArray) -> HostArray:
    """Return which slices have so many values that none of the slices is small by chance."""
    return counts >= max(2, log2(len(counts)) / 2)


def _mask_value(values: HostArray) -> float:
    """Return the min if it fills a tenth of an array with other values, as -100 may. Else NaN."""
    finite = values[np.isfinite(values)].real
    if not finite.size:
        return np.nan
    lowest = float(finite.min())
    is_common = np.count_nonzero(finite == lowest) > max(1, finite.size / 10)
    if is_common and finite.max() > lowest:
        return lowest
    return np.nan
