"""A block's statistics, downsampled patch and sample, from one pass of the compiled loops."""

from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from math import frexp
from operator import add
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.downsampling import NO_SAMPLE, Downsampling
from ndviz.analysis.elements import Elements
from ndviz.analysis.moments import MAX_SAFE_SIZE, MIN_SAFE_SIZE, Moments
from ndviz.analysis.partial import Extreme, PartialStatistics, block_statistics
from ndviz.analysis.patch import Patch
from ndviz.analysis.specials import SPECIALS
from ndviz.sources.source import Block, HostArray
from ndviz.sources.windows import unravel


class BlockScan(NamedTuple):
    statistics: PartialStatistics
    patch: Patch | None
    sample: HostArray
    """Some of the finite values, in memory order."""


def scan_block(
    block: Block, pooling: Downsampling | None = None, sampled: slice | None = None
) -> BlockScan | None:
    """Return None if the loops cannot do this block. `sampled` has positions in memory order."""
    operand = compiled.operand_of(block)
    if operand is None:
        return None
    sample = np.empty(0)
    sampling: tuple[int, int, HostArray | None] = NO_SAMPLE
    if sampled:
        sample = np.empty(operand.values.size // sampled.step + 1)
        sampling = (sampled.start, sampled.step, sample)
    grid = pooling.grid(block) if pooling else None
    layers, is_done, measured, sample_size = compiled.loops.scan(operand, 1.0, grid, sampling)
    if not is_done:
        return None

    tallies, zeros, min_position, max_position, sums = measured
    counts = Counter(zeros=zeros)
    firsts = {}
    for name, (count, position) in zip(SPECIALS, tallies, strict=False):
        if count:
            counts[name] = count
            firsts[name] = compiled.index_at(block, position)
    if min_position < 0:  # No value is finite.
        statistics = PartialStatistics(counts, firsts)
    else:
        low = _extreme_at(block, min_position)
        high = _extreme_at(block, max_position)
        moments = _moments(operand, sums, max_size=max(-float(low.value), float(high.value)))
        statistics = PartialStatistics(counts, firsts, (moments,), low, high)
    patch = None
    if pooling:
        patch = pooling.patch_from(layers, block, operand.axis_order)
    return BlockScan(statistics, patch, sample[:sample_size])


def _extreme_at(block: Block, position: int) -> Extreme:
    index = unravel(position, block.values.shape)
    return Extreme(block.values[index], tuple(map(add, block.origin, index)))


def statistics_kernel(dtype: np.dtype[Any]) -> Callable[[Block], PartialStatistics]:
    def compiled_kernel(block: Block) -> PartialStatistics | None:
        scanned = scan_block(block)
        if scanned:
            return scanned.statistics
        return None

    def array_kernel(block: Block) -> PartialStatistics:
        return block_statistics(Elements(block, dtype))

    return compiled.with_fallback(compiled_kernel, array_kernel, dtype)


def _moments(
    operand: compiled.Operand, sums: tuple[int, float, float, float], max_size: float
) -> Moments:
    if max_size and not MIN_SAFE_SIZE < max_size < MAX_SAFE_SIZE:
        return _rescaled_moments(operand, max_size)
    count, origin, total, deviation = sums
    values = operand.values
    if values.dtype.kind in "iu" and values.itemsize == 8:
        # The loops measure 64-bit integers from the block's first value, so that no digit is lost.
        return Moments.about(count, Fraction(origin) + int(values.flat[0]), total, deviation)
    return Moments.about(count, origin, total, deviation)


def _rescaled_moments(operand: compiled.Operand, max_size: float) -> Moments:
    """Scan a block again with its values scaled to about 1, as their squares were out of range."""
    _, exponent = frexp(max_size)
    scale = 2.0 ** max(-1000, min(-exponent, 1000))
    _, _, (*_, sums), _ = compiled.loops.scan(operand, scale, None, NO_SAMPLE)
    scaled = Moments.about(*sums)
    unit = 1 / Fraction(scale)
    return Moments(scaled.count, scaled.total * unit, scaled.squares * unit**2)
