"""A block's statistics, patch and sample, from one pass of the compiled loops."""

from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from math import frexp
from operator import add
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.cells import Cells
from ndviz.analysis.moments import SAFE_SIZES, Moments
from ndviz.analysis.partial import Extreme, PartialStatistics, block_statistics
from ndviz.analysis.patch import Patch
from ndviz.analysis.pooling import Pooling
from ndviz.analysis.specials import SPECIALS
from ndviz.sources.source import Block, HostArray
from ndviz.sources.windows import unravel


class BlockScan(NamedTuple):
    statistics: PartialStatistics
    patch: Patch | None
    sample: HostArray
    """Finite values, in storage order."""


def scan_block(
    block: Block, pooling: Pooling | None = None, sampled: slice | None = None
) -> BlockScan | None:
    """None if the loops cannot do this block. `sampled` picks positions in storage order."""
    if (operand := compiled.operand_of(block)) is None:
        return None
    values = operand.values
    sample = np.empty(values.size // sampled.step + 1 if sampled else 0)
    layers, is_done, (tallies, zeros, *end_places, sums), sample_size = compiled.loops.scan(
        operand,
        1.0,
        pooling.grid(block) if pooling else None,
        (sampled.start, sampled.step, sample) if sampled else (0, 1, None),
    )
    if not is_done:
        return None
    counts, firsts = Counter(zeros=zeros), {}
    for name, (count, place) in zip(SPECIALS, tallies, strict=False):
        if count:
            counts[name], firsts[name] = count, compiled.index_at(block, place)
    if end_places[0] < 0:  # No value is finite.
        statistics = PartialStatistics(counts, firsts)
    else:
        low, high = _extreme(block, end_places[0]), _extreme(block, end_places[1])
        moments = _moments(operand, sums, reach=max(-float(low.value), float(high.value)))
        statistics = PartialStatistics(counts, firsts, (moments,), low, high)
    patch = pooling.patch_from(layers, block, operand.axis_order) if pooling else None
    return BlockScan(statistics, patch, sample[:sample_size])


def _extreme(block: Block, place: int) -> Extreme:
    index = unravel(place, block.values.shape)
    return Extreme(block.values[index], tuple(map(add, block.origin, index)))


def statistics_kernel(dtype: np.dtype[Any]) -> Callable[[Block], PartialStatistics]:
    def fused(block: Block) -> PartialStatistics | None:
        scanned = scan_block(block)
        return scanned.statistics if scanned else None

    return compiled.with_fallback(fused, lambda block: block_statistics(Cells(block, dtype)), dtype)


def _moments(
    operand: compiled.Operand, sums: tuple[int, float, float, float], reach: float
) -> Moments:
    values = operand.values
    if reach and not SAFE_SIZES[0] < reach < SAFE_SIZES[1]:  # Their squares were out of range.
        scale = 2.0 ** max(-1000, min(-frexp(reach)[1], 1000))
        scaled = Moments.about(*compiled.loops.scan(operand, scale, None, (0, 1, None))[2][-1])
        unit = 1 / Fraction(scale)
        return Moments(scaled.count, scaled.total * unit, scaled.squares * unit**2)
    count, origin, total, deviation = sums
    if values.dtype.kind in "iu" and values.itemsize == 8:
        return Moments.about(count, Fraction(origin) + int(values.flat[0]), total, deviation)
    return Moments.about(count, origin, total, deviation)
