"""Everything a picture needs, from one pass over the values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import gcd, prod
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.analysis.compiled import with_fallback
from ndviz.analysis.fused import scan_block
from ndviz.analysis.partial import PartialStatistics, block_statistics
from ndviz.analysis.patch import Patch
from ndviz.analysis.pooling import Pooled, Pooling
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
_MIN_PAIRED = 400
_NO_NEIGHBOURS: HostArray = np.zeros((0, 2))

SpecialBins = frozenset[tuple[str, int, int]]
"""Each entry is a special value, an axis, and a bin of that axis that holds it."""


class Scan(NamedTuple):
    statistics: Statistics
    drawn: Statistics
    """The statistics of the quantity that is drawn: the same, for real numbers."""
    sample: HostArray
    """Finite values of that quantity from all over the array, in storage order."""
    firsts: Mapping[str, Index]
    """Where each special value first occurs."""
    pooled: Pooled | None = None
    special_bins: SpecialBins = frozenset()
    neighbours: HostArray = _NO_NEIGHBOURS
    """Of integers, some values each with the next one along an axis."""
    steps: Index | None = None
    """If the array was sampled, the step along each axis. All else describes the sample."""


@dataclass(frozen=True, slots=True)
class _Partial:
    statistics: PartialStatistics
    drawn: PartialStatistics | None
    sample: tuple[HostArray, ...]
    patch: Patch | None = None
    special_bins: SpecialBins = frozenset()
    neighbours: tuple[HostArray, ...] = ()

    def __add__(self, other: _Partial) -> _Partial:
        return _Partial(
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
    pooling: Pooling | None = None,
    progress: Progress | None = None,
    *,
    locate: bool = False,
) -> Scan:
    """Read each value once: of the pooling's window, or else of the whole array.

    `locate` also finds which positions along each axis hold special values.
    """
    window = pooling.window if pooling else whole(source.shape)
    shape, dtype = shape_of(window), source.dtype
    step = coprime_step(prod(shape) // SAMPLE_SIZE, max(1, prod(shape)))
    source_shape = source.shape  # A kernel that held the source would take it to a cluster.

    def fused(block: Block) -> _Partial | None:
        if (scanned := scan_block(block, pooling, sampled_positions(block.origin, step))) is None:
            return None
        bins: SpecialBins = frozenset()
        if locate and scanned.statistics.firsts:
            located = in_small_blocks(
                lambda b: [*_special_bins(Cells(b, dtype), source_shape)], block
            )
            bins = frozenset(located)
        return _Partial(scanned.statistics, None, (scanned.sample,), scanned.patch, bins)

    def twin(block: Block) -> _Partial:
        cells = Cells(block, dtype)
        drawn = quantity.cells(block) if quantity.convert else cells
        return _Partial(
            block_statistics(cells),
            None if drawn is cells else block_statistics(drawn),
            (_sample(drawn, step),),
            pooling.patch(drawn) if pooling else None,
            _special_bins(cells, source_shape) if locate else frozenset(),
        )

    if 0 in shape:
        total, pooled = _Partial(PartialStatistics(), None, (np.zeros(0),)), None
    elif isinstance(source, SparseSource):
        total, pooled = _scan_sparse(source, quantity, window, pooling, step)
    else:
        kernel = twin if quantity.convert else with_fallback(fused, twin, dtype)
        if dtype.kind in "iu":
            kernel = _with_neighbours(kernel, step)
        total = source.reduce(kernel, window=window, progress=progress)
        pooled = pooling.finish(total.patch) if pooling and total.patch else None
    statistics = finish_statistics(total.statistics, shape, dtype)
    drawn = finish_statistics(total.drawn, shape, quantity.dtype) if total.drawn else statistics
    sample, firsts = np.concatenate(total.sample), total.statistics.firsts
    neighbours = np.concatenate(total.neighbours) if total.neighbours else _NO_NEIGHBOURS
    return Scan(statistics, drawn, sample, firsts, pooled, total.special_bins, neighbours)


@np.errstate(all="ignore")
def _scan_sparse(
    source: SparseSource, quantity: Quantity, window: Window, pooling: Pooling | None, step: int
) -> tuple[_Partial, Pooled | None]:
    """Every quantity of a number is zero where the number is."""
    stored, drawn = source.stored, None
    if quantity.convert:
        converted = quantity.cells(Block(stored.values, (0,))).flat
        drawn = sparse_statistics(replace(stored, values=converted), window)
    inside = stored.within(window)
    cells = quantity.cells(Block(inside.values, (0,)))
    sample = (_sample(cells, step), np.zeros((prod(shape_of(window)) - cells.size) // step))
    pooled = pooling.scattered(inside.places, cells) if pooling else None
    return _Partial(sparse_statistics(stored, window), drawn, sample), pooled


def scan_sample(source: Source, quantity: Quantity, steps: Index) -> Scan:
    """Scan every `steps`-th value."""
    sample = as_source(source.read(strided(source.shape, steps)))
    return scan_of_sample(scan_array(sample, quantity), whole(source.shape), steps)


def scan_of_sample(scan: Scan, window: Window, steps: Index) -> Scan:
    """The scan of every `steps`-th value of a window, with the indices of the whole array."""

    def in_array(index: Index) -> Index:
        places = zip(window, index, steps, strict=True)
        return tuple(part.start + position * step for part, position, step in places)

    def placed(statistics: Statistics) -> Statistics:
        indices: dict[str, Any] = {
            name: in_array(index)
            for name in ("argmin", "argmax", "first_nan", "first_inf")
            if (index := getattr(statistics, name))
        }
        return replace(statistics, **indices)

    firsts = {name: in_array(index) for name, index in scan.firsts.items()}
    statistics, drawn = placed(scan.statistics), placed(scan.drawn)
    return scan._replace(statistics=statistics, drawn=drawn, firsts=firsts, steps=steps)


def thinned(scan: Scan) -> Scan:
    """With a sample that is just enough for a small histogram, to be kept by the thousand."""
    sample = scan.sample[:: scan.sample.size // 512 | 1].copy()
    return scan._replace(sample=sample, neighbours=_NO_NEIGHBOURS)


def needs_sampling(source: Source) -> bool:
    """Whether a picture that need not be exact would take too long to read every value."""
    return source.size > EXACT_LIMIT and not (source.in_memory or source.is_sparse)


def even_steps(shape: Index, limit: int) -> Index:
    """Steps that leave at most `limit` values, thinning the longest axes first."""
    steps = [1] * len(shape)
    while prod(kept := shape_of(strided(shape, steps))) > limit:
        steps[kept.index(max(kept))] *= 2
    return tuple(map(coprime_step, steps, shape))


def coprime_step(at_least: int, size: int) -> int:
    """A step that cannot fall in with the array's own rhythm, such as one colour channel."""
    step = max(1, at_least)
    while gcd(step, size) > 1:
        step += 1
    return step


def sampled_positions(origin: Index, step: int) -> slice:
    """Which of a block's values, in storage order, are in the sample."""
    return slice(hash(origin) % step, None, step)


def _sample(cells: Cells, step: int) -> HostArray:
    positions = sampled_positions(cells.origin, step)
    if positions.start >= cells.size:
        return np.zeros(0)
    picked = cells.to_host(cells.flat[positions])
    picked = picked.astype(np.promote_types(picked.dtype, np.float64))
    return picked if cells.valid is None else picked[cells.to_host(cells.valid[positions])]


def _with_neighbours(kernel: Callable[[Block], _Partial], step: int) -> Callable[[Block], _Partial]:
    def paired(block: Block) -> _Partial:
        return replace(kernel(block), neighbours=(_neighbours(block, step),))

    return Streaming(paired) if isinstance(kernel, Streaming) else paired


def _neighbours(block: Block, step: int) -> HostArray:
    """Pairs along the block's longest axis, about a quarter as many as its share of the sample."""
    shape = tuple(block.values.shape)
    if prod(shape) < _MIN_PAIRED:
        return _NO_NEIGHBOURS
    axis, window = (
        shape.index(max(shape)),
        strided(shape, even_steps(shape, max(4, prod(shape) // step // 4))),
    )
    pair = []
    for start in (0, 1):
        along = slice(start, shape[axis] - 1 + start, window[axis].step)
        values = block.to_host(block.values[(*window[:axis], along, *window[axis + 1 :])])
        pair.append(np.asarray(values, float).reshape(-1))
    return np.stack(pair, axis=1)


def bin_size(size: int) -> int:
    """How many positions of an axis share a bin: one, unless the axis is long."""
    return max(1, -(-size // _MAX_BINS))


def _special_bins(cells: Cells, shape: Index) -> SpecialBins:
    entries = set()
    for special in cells.specials.keys() - {"masked"}:
        where = cells.unflatten(cells.specials[special])
        for axis, size in enumerate(shape):
            others = tuple(other for other in range(len(shape)) if other != axis)
            held = cells.to_host(cells.xp.any(where, axis=others) if others else where)
            bins = np.unique((np.flatnonzero(held) + cells.origin[axis]) // bin_size(size))
            entries |= {(special, axis, number) for number in bins.tolist()}
    return frozenset(entries)
