"""How much difference rounding explains, in a calculation of many steps.

`python -m benchmarks.ports` measures the ports from which these limits were chosen.
"""

from bisect import bisect_left
from functools import lru_cache
from math import hypot, inf, sqrt
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.comparison.checks import Checker
from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.sparse import are_sparse, sparse_pair
from ndviz.analysis.comparison.tolerance import Tolerance, coarser_float
from ndviz.analysis.kinds import kind_of
from ndviz.analysis.norms import Norms
from ndviz.analysis.scan import even_steps
from ndviz.analysis.statistics import compute_statistics
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import strided

# Epsilons, by the least bits of mantissa. Narrow types add up in float32, so they need fewer.
_OVERALL = {52: 4096, 23: 64, 10: 4, 7: 2, 0: 0.5}
_SAMPLE = 2048
_LEAST_FILL = 999
_FILL_JUMP = 100
_DOMINATED = 30  # Times the typical size: an rms above that is the work of a few values.


class Rounding(NamedTuple):
    overall: float
    """The relative error of the whole array."""
    each: float
    """That of one value, against its own size plus the array's typical size."""

    def tolerance(self, scale: float, equal_nan: bool = True) -> Tolerance:
        return Tolerance(self.each, self.each * scale, equal_nan)


@lru_cache(maxsize=256)
def rounding_in(*dtypes: np.dtype[Any]) -> Rounding:
    if (form := coarser_float(*dtypes)) is None:
        return Rounding(0, 0)
    eps = float(form.eps)
    overall = eps * next(n for bits, n in _OVERALL.items() if form.mantissa_bits >= bits)
    return Rounding(overall, min(4 * overall, max(eps, 1 / 16), 0.5))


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


def _typical_size(sample: HostArray) -> float:
    """In plain Python, which is the quicker for the small arrays of a test."""
    if type(sample) is not np.ndarray or sample.dtype.char not in "efd":
        with np.errstate(all="ignore"):
            sample = np.abs(wide(sample))
    sizes = sorted([size for size in map(abs, sample.ravel().tolist()) if 0 < size < inf])
    count = len(sizes)
    # A mask of -1e9 must not excuse errors in the scores beside it.
    large = range(max(1, bisect_left(sizes, _LEAST_FILL)), count)
    count = next((at for at in large if sizes[at] > _FILL_JUMP * sizes[at - 1]), count)
    count -= count // 100
    return min(hypot(*sizes[:count]) / sqrt(count), sizes[count - 1]) if count else 0


def _is_dominated(squares: Any, count: int, scale: float) -> bool:
    reach = _DOMINATED * scale
    return bool(squares > _LEAST_FILL**2 and squares > count * reach * reach)


@np.errstate(all="ignore")
def overall_error(actual: Source, expected: Source, norms: Norms, scale: float) -> float:
    """The relative error; of the ordinary values too, where a few huge ones would hide theirs."""
    if not _is_dominated(norms.expected, expected.size, scale):
        return norms.rel_error
    ours, theirs = map(wide, paired_sample(actual, expected, _SAMPLE))
    kept = np.isfinite(ours) & (np.abs(theirs) <= _DOMINATED * scale)
    error, size = (hypot(*np.abs(x[kept]).tolist()) for x in (ours - theirs, theirs))
    return max(norms.rel_error, error / max(size, scale) if scale else 0)


def is_rounding(
    actual: Source, expected: Source, found: Differences, used: Tolerance, rounding: Rounding
) -> bool:
    """Whether rounding explains what was `found` with the tolerance `used`."""
    if found.unmatched or not (found.gap and found.gap.value):
        return not found.mismatches
    if not rounding.overall or found.norms.rel_error > rounding.overall:
        return False
    if not found.mismatches and not used.atol and used.rtol <= rounding.overall:
        return True
    scale = typical_size(expected)
    if overall_error(actual, expected, found.norms, scale) > rounding.overall:
        return False
    tolerance = rounding.tolerance(scale)
    if found.gap.value <= tolerance.atol:
        return True
    return Checker(tolerance, [found.gap.index]).agree(expected, actual)


def is_plainly_rounding(actual: HostArray, expected: HostArray, equal_nan: bool) -> bool:
    """A short cut for small arrays, in one call of the compiled loops. False decides nothing."""
    if actual.shape != expected.shape or actual.size > _SAMPLE:
        return False
    first, second = compiled.array_operand(actual), compiled.array_operand(expected)
    if first is None or second is None or first.axis_order != second.axis_order:
        return False
    overall, each = rounding_in(actual.dtype, expected.dtype)
    scale = _typical_size(expected) if each else 0
    _, is_done, _, (mismatches, _), *_, (error, squares, _, _) = compiled.loops.compare(
        first, second, (each, each * scale, equal_nan), (0, 0, 0, -1), None, False
    )
    is_small = error <= overall**2 * squares and not _is_dominated(squares, actual.size, scale)
    return bool(is_done) and not mismatches and (is_small or not error)
