"""A few of an array's values as doubles, and how large its values usually are."""

from math import hypot, inf, sqrt

import numpy as np

from ndviz.analysis.comparison.sparse import are_sparse, sparse_pair
from ndviz.analysis.fills import smallest_fill
from ndviz.analysis.scan import even_steps
from ndviz.analysis.statistics import compute_statistics
from ndviz.core.kinds import kind_of
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import strided

_SAMPLE_SIZE = 2048


def sample_of(source: Source, limit: int = _SAMPLE_SIZE) -> HostArray:
    """Return evenly spaced values. Any array of this shape gives the same elements."""
    if source.size <= limit:
        return source.read()
    return source.read(strided(source.shape, even_steps(source.shape, limit)))


def paired_sample(actual: Source, expected: Source, limit: int) -> tuple[HostArray, HostArray]:
    if are_sparse(actual, expected):
        actual, expected = sparse_pair(actual, expected).sources
    return sample_of(actual, limit), sample_of(expected, limit)


def as_doubles(values: HostArray) -> HostArray:
    """Return a copy in float64 or complex128, with NaN where the values are masked."""
    doubles = values.astype(complex if kind_of(values.dtype) == "complex" else float)
    if isinstance(doubles, np.ma.MaskedArray):
        return np.asarray(doubles.filled(np.nan))
    return doubles


def typical_size(source: Source) -> float:
    """Return the rms of the nonzero values, without fill values and without the largest 1%."""
    if source.is_sparse:
        source = NumpySource(source.stored_elements().values)
    size = _typical_size(sample_of(source))
    if size or source.size <= _SAMPLE_SIZE:
        return size
    statistics = compute_statistics(source)  # The sample held only zeros.
    count = (
        statistics.size - statistics.nan - statistics.posinf - statistics.neginf - statistics.masked
    )
    nonzero = count - statistics.zeros
    if nonzero:
        return hypot(abs(statistics.mean), statistics.std) * sqrt(count / nonzero)
    return 0


@np.errstate(all="ignore")
def _typical_size(sample: HostArray) -> float:
    sizes = sorted_sizes(as_doubles(sample))
    sizes = sizes[sizes < smallest_fill(sizes)]
    sizes = sizes[: sizes.size - sizes.size // 100]
    if not sizes.size:
        return 0
    # The squares of the sizes themselves could overflow.
    largest = float(sizes[-1])
    return largest * sqrt(np.mean((sizes / largest) ** 2))


def sorted_sizes(values: HostArray) -> HostArray:
    """Return the absolute values that are finite and not zero, the smallest first."""
    sizes = np.abs(values).ravel()
    return np.sort(sizes[(sizes > 0) & (sizes < inf)])
