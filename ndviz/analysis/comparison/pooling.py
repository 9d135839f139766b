"""Downsamples two arrays, their difference and their mismatches to pixels, in one pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ndviz.analysis.comparison.differences import Differences, count_differences
from ndviz.analysis.comparison.fused import compare_blocks
from ndviz.analysis.comparison.pair import Pair, Types
from ndviz.analysis.comparison.sparse import SparsePair, are_sparse, sparse_pair
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.comparison.views import difference_block
from ndviz.analysis.compiled import with_fallback
from ndviz.analysis.downsampling import Downsampled, Downsampling
from ndviz.analysis.elements import Elements, elements_like
from ndviz.analysis.patch import Patch
from ndviz.analysis.quantities import overall_quantity
from ndviz.core.kinds import kind_of
from ndviz.sources.source import Array, Block, Progress, Source
from ndviz.sources.windows import Index, origin_of


@dataclass(frozen=True, slots=True)
class _PartialPanels:
    differences: Differences
    patches: dict[str, Patch]

    def __add__(self, other: _PartialPanels) -> _PartialPanels:
        patches = {name: patch + other.patches[name] for name, patch in self.patches.items()}
        return _PartialPanels(self.differences + other.differences, patches)


def pooled_pair(
    actual: Source,
    expected: Source,
    tolerance: Tolerance,
    pooling: Downsampling,
    progress: Progress | None = None,
) -> tuple[Differences, dict[str, Downsampled]]:
    """Return the differences, and the downsampled panels by name.

    There is always the panel "mismatches". Numbers also get "actual", "expected" and "difference".
    """
    types = (actual.dtype, expected.dtype)
    shape = actual.shape
    if are_sparse(actual, expected):
        return _pooled_sparse(
            sparse_pair(actual, expected, pooling.window), shape, tolerance, pooling
        )

    def compiled_kernel(first: Block, second: Block) -> _PartialPanels | None:
        compared = compare_blocks(first, second, tolerance, shape, pooling)
        if compared is None:
            return None
        return _PartialPanels(*compared)

    def array_kernel(*blocks: Block) -> _PartialPanels:
        pair = Pair(types, *blocks)
        is_mismatch = pair.mismatched(tolerance)
        panels = _panels(types, pair, is_mismatch, tolerance, pooling, blocks)
        patches = {name: panel_pooling.patch(elements) for name, panel_pooling, elements in panels}
        return _PartialPanels(
            count_differences(pair, is_mismatch, types, shape, tolerance), patches
        )

    kernel = with_fallback(compiled_kernel, array_kernel, *types, needs_memory=True)
    total = actual.reduce(kernel, expected, window=pooling.window, progress=progress)
    return total.differences, {name: pooling.finish(patch) for name, patch in total.patches.items()}


@np.errstate(all="ignore")
def _pooled_sparse(
    listed: SparsePair, shape: Index, tolerance: Tolerance, pooling: Downsampling
) -> tuple[Differences, dict[str, Downsampled]]:
    types = listed.actual.dtype, listed.expected.dtype
    pair = Pair(types, *listed.blocks)
    panels = _panels(types, pair, pair.mismatched(tolerance), tolerance, pooling, listed.blocks)
    places = listed.places - np.array(origin_of(pooling.window))[:, None]
    pooled = {
        name: panel_pooling.scattered(places, elements) for name, panel_pooling, elements in panels
    }
    return listed.differences(tolerance, shape), pooled


def _panels(
    types: Types,
    pair: Pair,
    is_mismatch: Array,
    tolerance: Tolerance,
    pooling: Downsampling,
    blocks: Sequence[Block],
) -> Iterator[tuple[str, Downsampling, Elements]]:
    """Yield each panel's name, how it is downsampled, and its elements."""
    flags = elements_like(
        pair.elements, pair.xp.astype(is_mismatch, pair.xp.float32), np.dtype(np.float32)
    )
    yield "mismatches", replace(pooling, extremes=False), flags
    if not pair.is_numeric:
        return
    for name, block, dtype in zip(("actual", "expected"), blocks, types, strict=True):
        elements = overall_quantity(dtype).cells(block)
        if kind_of(dtype) != "complex" and "complex" in map(kind_of, types):
            # A real array shows its magnitude too, so that both share one scale.
            elements.flat = elements.xp.abs(elements.widen(elements.flat))
        yield name, pooling, elements
    # A mean would let differences of both signs cancel, and hide a lone one.
    signed = Elements(difference_block(pair, tolerance.equal_nan), np.dtype(np.longdouble))
    yield "difference", replace(pooling, extremes=True), signed
