"""Everything that a picture needs, from one pass over the values.

That is the statistics, a sample for the histogram and the colour scale, and the downsampled array.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import gcd, prod
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.compiled import with_fallback
from ndviz.analysis.downsampling import Downsampled, Downsampling
from ndviz.analysis.elements import Elements
from ndviz.analysis.fused import scan_block
from ndviz.analysis.partial import PartialStatistics, block_statistics
from ndviz.analysis.patch import Patch
from ndviz.analysis.quantities import Quantity
from ndviz.analysis.sparse import sparse_statistics
from ndviz.analysis.statistics import Statistics, finish_statistics
from ndviz.sources.adapters import as_source
from ndviz.sources.numpy_source import in_small_blocks
from ndviz.sources.source import EXACT_LIMIT, Block, HostArray, Progress, Source, Streaming
from ndviz.sources.sparse import SparseSource
from ndviz.sources.windows import Index, Window, shape_of, strided, whole

SAMPLE_SIZE = 2**14
_MAX_BINS = 256
_MIN_SIZE_FOR_NEIGHBOURS = 400
_NO_NEIGHBOURS: HostArray = np.zeros((0, 2))

SpecialBins = frozenset[tuple[str, int, int]]
"""Each entry names a special value, an axis, and a bin of that axis in which the value occurs."""


class Scan(NamedTuple):
    statistics: Statistics
    drawn: Statistics
    """The statistics of the quantity that is drawn. For real numbers they are the same."""
    sample: HostArray
    """Finite values of that quantity from all over the array, in memory order."""
    firsts: Mapping[str, Index]
    """Where each special value first occurs."""
    pooled: Downsampled | None = None
    special_bins: SpecialBins = frozenset()
    neighbours: HostArray = _NO_NEIGHBOURS
    """For integers, some pairs of a value and the next one along an axis."""
    steps: Index | None = None
    """If only a sample was scanned, this is its step along each axis."""


@dataclass(frozen=True, slots=True)
class _PartialScan:
    statistics: PartialStatistics
    drawn: PartialStatistics | None
    sample: tuple[HostArray, ...]
    patch: Patch | None = None
    special_bins: SpecialBins = frozenset()
    neighbours: tuple[HostArray, ...] = ()

    def __add__(self, other: _PartialScan) -> _PartialScan:
        return _PartialScan(
            self.statistics + other.statistics,
            self.drawn and other.drawn and self.drawn + other.drawn,
            self.sample + other.sample,
            self.patch and other.patch and self.patch + other.patch,
            self.special_bins | other.special_bins,
            self.neighbours + other.neighbours,
        )


def scan_array(
    source: Source,
    quantity: Quantity,
    pooling: Downsampling | None = None,
    progress: Progress | None = None,
    *,
    locate: bool = False,
) -> Scan:
    """Read each value once, in the window of `pooling` or else in the whole array.

    With `locate`, also find which parts of each axis hold special values.
    """
    window = pooling.window if pooling else whole(source.shape)
    shape = shape_of(window)
    # The step must not fall in with the rows, nor with the diagonal of a square matrix.
    period = max(1, prod(shape))
    if len(shape) > 1 and shape[-1] == shape[-2]:
        period *= shape[-1] + 1
    step = coprime_step(prod(shape) // SAMPLE_SIZE, period)
    pooled = None
    if 0 in shape:
        total = _PartialScan(PartialStatistics(), None, (np.zeros(0),))
    elif isinstance(source, SparseSource):
        total, pooled = _scan_sparse(source, quantity, window, pooling, step)
    else:
        kernel = _ScanKernel(source.dtype, source.shape, quantity, pooling, step, locate).choose()
        total = source.reduce(kernel, window=window, progress=progress)
        if pooling and total.patch:
            pooled = pooling.finish(total.patch)

    statistics = drawn = finish_statistics(total.statistics, shape, source.dtype)
    if total.drawn:
        drawn = finish_statistics(total.drawn, shape, quantity.dtype)
    neighbours = _NO_NEIGHBOURS
    if total.neighbours:
        neighbours = np.concatenate(total.neighbours)
    sample = np.concatenate(total.sample)
    firsts = total.statistics.firsts
    return Scan(statistics, drawn, sample, firsts, pooled, total.special_bins, neighbours)


@dataclass(frozen=True, slots=True)
class _ScanKernel:
    """Scans one block. It does not hold the source, which would be sent to a cluster with it."""

    dtype: np.dtype[Any]
    array_shape: Index
    quantity: Quantity
    pooling: Downsampling | None
    sample_step: int
    locates_specials: bool

    def choose(self) -> Callable[[Block], _PartialScan]:
        kernel: Callable[[Block], _PartialScan] = self._scan_with_arrays
        if not self.quantity.convert:
            kernel = with_fallback(self._scan_compiled, kernel, self.dtype)
        if self.dtype.kind in "iu":
            kernel = _with_neighbours(kernel, self.sample_step)
        return kernel

    def _scan_compiled(self, block: Block) -> _PartialScan | None:
        scanned = scan_block(block, self.pooling, sampled_positions(block.origin, self.sample_step))
        if scanned is None:
            return None
        bins: SpecialBins = frozenset()
        if self.locates_specials and scanned.statistics.firsts:
            bins = frozenset(in_small_blocks(self._list_special_bins, block))
        return _PartialScan(scanned.statistics, None, (scanned.sample,), scanned.patch, bins)

    def _list_special_bins(self, block: Block) -> list[tuple[str, int, int]]:
        return list(_special_bins(Elements(block, self.dtype), self.array_shape))

    def _scan_with_arrays(self, block: Block) -> _PartialScan:
        elements = drawn = Elements(block, self.dtype)
        drawn_statistics = None
        if self.quantity.convert:
            drawn = self.quantity.cells(block)
            drawn_statistics = block_statistics(drawn)
        bins: SpecialBins = frozenset()
        if self.locates_specials:
            bins = _special_bins(elements, self.array_shape)
        sample = (_sample(drawn, self.sample_step),)
        patch = self.pooling.patch(drawn) if self.pooling else None
        return _PartialScan(block_statistics(elements), drawn_statistics, sample, patch, bins)


@np.errstate(all="ignore")
def _scan_sparse(
    source: SparseSource,
    quantity: Quantity,
    window: Window,
    pooling: Downsampling | None,
    step: int,
) -> tuple[_PartialScan, Downsampled | None]:
    """Scan only the stored elements. That works because every quantity of a zero is zero."""
    stored = source.stored
    drawn = None
    if quantity.convert:
        converted = quantity.cells(Block(stored.values, (0,))).flat
        drawn = sparse_statistics(replace(stored, values=converted), window)
    inside = stored.within(window)
    elements = quantity.cells(Block(inside.values, (0,)))
    sample = (_sample(elements, step), np.zeros((prod(shape_of(window)) - elements.size) // step))
    pooled = None
    if pooling:
        pooled = pooling.scattered(inside.places, elements)
    return _PartialScan(sparse_statistics(stored, window), drawn, sample), pooled


def scan_sample(source: Source, quantity: Quantity, steps: Index) -> Scan:
    """Scan every `steps`-th value."""
    sample = as_source(source.read(strided(source.shape, steps)))
    return scan_of_sample(scan_array(sample, quantity), whole(source.shape), steps)


def scan_of_sample(scan: Scan, window: Window, steps: Index) -> Scan:
    """Give the scan of every `steps`-th value of a window the indices of the whole array."""

    def in_array(index: Index) -> Index:
        places = zip(window, index, steps, strict=True)
        return tuple(part.start + position * step for part, position, step in places)

    def with_array_indices(statistics: Statistics) -> Statistics:
        indices: dict[str, Any] = {}
        for name in ("argmin", "argmax", "first_nan", "first_inf"):
            if index := getattr(statistics, name):
                indices[name] = in_array(index)
        return replace(statistics, **indices)

    firsts = {name: in_array(index) for name, index in scan.firsts.items()}
    statistics = with_array_indices(scan.statistics)
    drawn = with_array_indices(scan.drawn)
    return scan._replace(statistics=statistics, drawn=drawn, firsts=firsts, steps=steps)


def thinned(scan: Scan) -> Scan:
    """Cut the sample to what a small histogram needs, so that thousands of scans can be kept."""
    odd_step = scan.sample.size // 512 | 1
    return scan._replace(sample=scan.sample[::odd_step].copy(), neighbours=_NO_NEIGHBOURS)


def needs_sampling(source: Source) -> bool:
    """Return whether reading every value would take too long for a picture."""
    return source.size > EXACT_LIMIT and not (source.in_memory or source.is_sparse)


def even_steps(shape: Index, limit: int) -> Index:
    """Return steps that leave at most `limit` values. Long axes are thinned first."""
    steps = [1] * len(shape)
    kept = shape
    while prod(kept) > limit:
        steps[kept.index(max(kept))] *= 2
        kept = shape_of(strided(shape, steps))
    return tuple(map(coprime_step, steps, shape))


def coprime_step(at_least: int, size: int) -> int:
    """Return a step that cannot follow a pattern of the array, such as one colour channel."""
    step = max(1, at_least)
    while gcd(step, size) > 1:
        step += 1
    return step


def sampled_positions(origin: Index, step: int) -> slice:
    """Return the positions of a block, in memory order, that are in the sample."""
    return slice(hash(origin) % step, None, step)


def _sample(elements: Elements, step: int) -> HostArray:
    positions = sampled_positions(elements.origin, step)
    if positions.start >= elements.size:
        return np.zeros(0)
    sample = elements.to_host(elements.flat[positions])
    sample = sample.astype(np.promote_types(sample.dtype, np.float64))
    if elements.valid is None:
        return sample
    return np.asarray(sample[elements.to_host(elements.valid[positions])])


def _with_neighbours(
    kernel: Callable[[Block], _PartialScan], step: int
) -> Callable[[Block], _PartialScan]:
    def paired(block: Block) -> _PartialScan:
        return replace(kernel(block), neighbours=(_neighbours(block, step),))

    if isinstance(kernel, Streaming):
        return Streaming(paired)
    return paired


def _neighbours(block: Block, step: int) -> HostArray:
    """Return pairs along the block's longest axis, a quarter as many as its sampled values."""
    shape = tuple(block.values.shape)
    if prod(shape) < _MIN_SIZE_FOR_NEIGHBOURS:
        return _NO_NEIGHBOURS
    axis = shape.index(max(shape))
    window = strided(shape, even_steps(shape, max(4, prod(shape) // step // 4)))
    pair = []
    for start in (0, 1):
        along = slice(start, shape[axis] - 1 + start, window[axis].step)
        values = block.to_host(block.values[(*window[:axis], along, *window[axis + 1 :])])
        pair.append(np.asarray(values, float).reshape(-1))
    return np.stack(pair, axis=1)


def bin_size(size: int) -> int:
    """Return how many indices of an axis share a bin. That is one, unless the axis is long."""
    return max(1, -(-size // _MAX_BINS))


def _special_bins(elements: Elements, shape: Index) -> SpecialBins:
    entries = set()
    for special in elements.specials.keys() - {"masked"}:
        where = elements.unflatten(elements.specials[special])
        for axis, size in enumerate(shape):
            other_axes = tuple(other for other in range(len(shape)) if other != axis)
            if other_axes:
                along_axis = elements.xp.any(where, axis=other_axes)
            else:
                along_axis = where
            indices = np.flatnonzero(elements.to_host(along_axis)) + elements.origin[axis]
            bins = np.unique(indices // bin_size(size))
            entries |= {(special, axis, number) for number in bins.tolist()}
    return frozenset(entries)
