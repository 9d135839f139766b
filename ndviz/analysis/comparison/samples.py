"""A few of an array's values as doubles, and how large its values usually are."""

from math import hypot, inf, sqrt

import numpy as np

from ndviz.analysis.comparison.sparse import are_sparse, sparse_pair
from ndviz.analysis.scan import even_steps
from ndviz.analysis.statistics import compute_statistics
from ndviz.core.kinds import kind_of
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import strided

_SAMPLE = 2048
_MIN_FILL = 999
_FILL_JUMP = 100


def sample_of(source: Source, limit: int = _SAMPLE) -> HostArray:
    """Evenly spaced values, the same cells for any array of this shape."""
    is_small = source.size <= limit
    return source.read(None if is_small else strided(source.shape, even_steps(source.shape, limit)))


def paired_sample(actual: Source, expected: Source, limit: int) -> tuple[HostArray, HostArray]:
    if are_sparse(actual, expected):
        actual, expected = sparse_pair(actual, expected).sources
    return sample_of(actual, limit), sample_of(expected, limit)


def wide(values: HostArray) -> HostArray:
    """As doubles, with NaN where they are masked."""
    doubles = values.astype(complex if kind_of(values.dtype) == "complex" else float)
    return doubles.filled(np.nan) if isinstance(doubles, np.ma.MaskedArray) else doubles


def typical_size(source: Source) -> float:
    """The rms of the values other than zero, without the fill values and the largest hundredth."""
    if source.is_sparse:
        source = NumpySource(source.stored_cells().values)
    size = _typical_size(sample_of(source))
    if size or source.size <= _SAMPLE:
        return size
    seen = compute_statistics(source)  # The sample held only zeros.
    count = seen.size - seen.nan - seen.posinf - seen.neginf - seen.masked
    others = count - seen.zeros
    return hypot(abs(seen.mean), seen.std) * sqrt(count / others) if others else 0


@np.errstate(all="ignore")
def _typical_size(sample: HostArray) -> float:
    sizes = sorted_sizes(wide(sample))
    sizes = sizes[sizes < least_fill(sizes)]
    sizes = sizes[: sizes.size - sizes.size // 100]
    if not sizes.size:
        return 0
    # The squares of the sizes themselves could overflow.
    largest = float(sizes[-1])
    return largest * sqrt(np.mean((sizes / largest) ** 2))


def sorted_sizes(values: HostArray) -> HostArray:
    """The absolute values that are finite and not zero, the smallest first."""
    sizes = np.abs(values).ravel()
    return np.sort(sizes[(sizes > 0) & (sizes < inf)])


def least_fill(sizes: HostArray) -> float:
    """Where fill values begin among sorted sizes, such as a mask of -1e9. Infinity if none do."""
    smaller, larger = sizes[:-1], sizes[1:]
    is_jump = (larger >= _MIN_FILL) & (larger / _FILL_JUMP > smaller)
    return float(larger[is_jump.argmax()]) if is_jump.any() else inf
