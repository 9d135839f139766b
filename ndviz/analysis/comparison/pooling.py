"""Two arrays, their difference and their mismatches, pooled to pixels in one pass."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ndviz.analysis.cells import Cells, cells_like
from ndviz.analysis.comparison.differences import Differences, count_differences
from ndviz.analysis.comparison.pair import Pair, Types
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.comparison.views import difference_block
from ndviz.analysis.kinds import kind_of
from ndviz.analysis.patch import Patch
from ndviz.analysis.pooling import Pooled, Pooling
from ndviz.analysis.quantities import overall_quantity
from ndviz.sources.source import Block, Progress, Source
from ndviz.sources.windows import Index


@dataclass(frozen=True, slots=True)
class _Partial:
    found: Differences
    patches: dict[str, Patch]

    def __add__(self, other: _Partial) -> _Partial:
        patches = {name: patch + other.patches[name] for name, patch in self.patches.items()}
        return _Partial(self.found + other.found, patches)


def pooled_pair(
    actual: Source,
    expected: Source,
    tolerance: Tolerance,
    pooling: Pooling,
    progress: Progress | None = None,
) -> tuple[Differences, dict[str, Pooled]]:
    """Pooled arrays named "mismatches" and of numbers "actual", "expected", "difference"."""
    kernel = partial(_kernel, (actual.dtype, expected.dtype), actual.shape, tolerance, pooling)
    total = actual.reduce(kernel, expected, window=pooling.window, progress=progress)
    return total.found, {name: pooling.finish(patch) for name, patch in total.patches.items()}


def _kernel(
    types: Types, shape: Index, tolerance: Tolerance, pooling: Pooling, *blocks: Block
) -> _Partial:
    pair = Pair(types, *blocks)
    bad = pair.mismatched(tolerance)
    flags = cells_like(pair.cells, pair.xp.astype(bad, pair.xp.float32), np.dtype(np.float32))
    patches = {"mismatches": replace(pooling, extremes=False).patch(flags)}
    if pair.is_numeric:
        for name, block, dtype in zip(("actual", "expected"), blocks, types, strict=True):
            cells = overall_quantity(dtype).cells(block)
            if kind_of(dtype) != "complex" and "complex" in map(kind_of, types):
                cells.flat = cells.xp.abs(cells.widen(cells.flat))  # To share a magnitude's scale.
            patches[name] = pooling.patch(cells)
        # A mean would let differences of both signs cancel, and hide a lone one.
        signed = Cells(difference_block(pair, tolerance.equal_nan), np.dtype(np.longdouble))
        patches["difference"] = replace(pooling, extremes=True).patch(signed)
    return _Partial(count_differences(pair, bad, types, shape, tolerance), patches)
