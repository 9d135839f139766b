"""Shrinking an array to pixels without losing a NaN, an infinity or a masked cell."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from operator import floordiv, mod
from typing import Any

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.cells import Cells
from ndviz.analysis.patch import MERGES, Patch
from ndviz.analysis.specials import SPECIALS
from ndviz.sources.source import Array, Block, HostArray, Progress, Source
from ndviz.sources.sparse import SparseSource
from ndviz.sources.windows import Index, Window, shape_of

_SHORT_RUN = 64  # Sums this short lose nothing in float32 that a colour could show.


@dataclass(frozen=True, slots=True)
class Pooled:
    """Pooled values. The value of a pixel that covers only special cells is meaningless."""

    mean: HostArray
    count: HostArray
    """How many ordinary cells each pixel covers."""
    specials: dict[str, HostArray]
    """Which pixels cover each special value. A special value that does not occur is left out."""
    low: HostArray | None = None
    high: HostArray | None = None

    @property
    def ends(self) -> tuple[HostArray, HostArray]:
        """Each pixel's least and greatest value, or its mean if those were not kept."""
        return (
            (self.mean, self.mean)
            if self.low is None or self.high is None
            else (self.low, self.high)
        )

    def rearranged(self, move: Callable[[HostArray], HostArray]) -> Pooled:
        """The pooled array with the same move made on each of its layers."""
        specials = {name: move(where) for name, where in self.specials.items()}
        ends = () if self.low is None else [move(np.asarray(end)) for end in self.ends]
        return Pooled(move(np.asarray(self.mean)), move(self.count), specials, *ends)


@dataclass(frozen=True, slots=True)
class Pooling:
    """Each pixel covers `factors` cells of `window`; those at its far edges may cover fewer."""

    window: Window
    factors: Index
    extremes: bool = False
    """Whether to keep each pixel's least and greatest value as well as its mean."""

    @property
    def _divisor(self) -> float:
        """Sums are kept divided by this, so that they cannot overflow."""
        return float(2 ** (prod(self.factors) - 1).bit_length())

    @property
    def _count_dtype(self) -> np.dtype[Any]:
        return np.min_scalar_type(prod(self.factors))

    def run(self, source: Source, progress: Progress | None = None) -> Pooled:
        dtype = source.dtype
        if isinstance(source, SparseSource):
            cells = source.stored.within(self.window)
            return self.scattered(cells.places, Cells(Block(cells.values, (0,)), dtype))
        kernel = compiled.with_fallback(
            self._fused_patch, lambda block: self.patch(Cells(block, dtype)), dtype
        )
        return self.finish(source.reduce(kernel, window=self.window, progress=progress))

    def _fused_patch(self, block: Block) -> Patch | None:
        if (operand := compiled.operand_of(block)) is None:
            return None
        layers, is_done, _, _ = compiled.loops.scan(operand, 0, self.grid(block), (0, 1, None))
        return self.patch_from(layers, block, operand.axis_order) if is_done else None

    def grid(self, block: Block) -> tuple[Index, Index, float, bool]:
        """What the compiled loops need to pool a block."""
        phases = tuple(map(mod, self._starts(block.origin), self.factors))
        return tuple(self.factors), phases, 1 / self._divisor, self.extremes

    def patch_from(self, memory: dict[str, bytearray], block: Block, axis_order: Index) -> Patch:
        """The patch that the compiled loops made of a block."""
        starts = self._starts(block.origin)
        spans = zip(starts, block.values.shape, self.factors, strict=True)
        shape = [(start % factor + size - 1) // factor + 1 for start, size, factor in spans]
        layers: dict[str, HostArray] = {}
        for name, pixels in memory.items():
            layer = compiled.laid_out(pixels, np.float64, shape, axis_order)
            layers[name] = layer.astype(self._count_dtype) if name in SPECIALS else layer
        return Patch.at(self._corner(starts), layers)

    def _starts(self, origin: Index) -> list[int]:
        """Where a block begins in the window."""
        return [start - part.start for start, part in zip(origin, self.window, strict=True)]

    def _corner(self, starts: list[int]) -> Index:
        return tuple(map(floordiv, starts, self.factors))

    def patch(self, cells: Cells) -> Patch:
        xp, starts = cells.xp, self._starts(cells.origin)

        def pooled(values: Array, fold: Callable[..., Array]) -> HostArray:
            return _pool(cells, values, fold, starts, self.factors)

        values = cells.summable
        if values.dtype != xp.float32 or max(self.factors, default=1) > _SHORT_RUN:
            values = cells.widen(values)
        add = _add_runs if xp is np else xp.sum
        share = pooled(values, add)
        share = share.astype(np.promote_types(share.dtype, np.float64))
        if self._divisor > 1:
            share /= self._divisor
            if not np.isfinite(share).all():
                share[...] = pooled(cells.widen(values) / self._divisor, add)
        layers = {"share": share}
        for name, where in cells.specials.items():
            counts = pooled(xp.astype(where, xp.int32) if self._divisor > 1 else where, add)
            layers[name] = counts.astype(self._count_dtype)
        if self.extremes:
            layers["low"] = pooled(cells.filled(cells.wide, xp.inf), xp.min)
            layers["high"] = pooled(cells.filled(cells.wide, -xp.inf), xp.max)
        return Patch.at(self._corner(starts), layers)

    @np.errstate(all="ignore")
    def scattered(self, places: HostArray, cells: Cells) -> Pooled:
        """Pool a window that is zero but for `cells`, which lie at `places` in it."""
        shape = self._coverage().shape
        pixels = np.zeros(cells.size, np.intp)
        for positions, factor, size in zip(places, self.factors, shape, strict=True):
            pixels = pixels * size + positions // factor

        def gathered(name: str, values: HostArray) -> HostArray:
            merge, blank = MERGES[name]
            layer = np.full(prod(shape), blank, values.dtype)
            merge.at(layer, pixels, values)
            return layer.reshape(shape)

        layers = {"share": gathered("share", cells.widen(cells.summable) / self._divisor)}
        for name, where in cells.specials.items():
            layers[name] = gathered(name, where.astype(self._count_dtype))
        if self.extremes:
            has_zero = gathered("share", np.ones(cells.size, np.int64)) < self._coverage()
            for name in ("low", "high"):
                merge, blank = MERGES[name]
                layer = gathered(name, cells.filled(cells.wide, blank))
                layers[name] = np.where(has_zero, merge(layer, 0), layer)
        return self.finish(Patch.at((0,) * len(shape), layers))

    def _coverage(self) -> HostArray:
        """How many cells each pixel covers."""
        if prod(self.factors) == 1:
            return np.ones(shape_of(self.window), np.uint8)
        sides = list(zip(shape_of(self.window), self.factors, strict=True))
        shape = [-(-size // factor) for size, factor in sides]
        count = np.full(shape, prod(self.factors), self._count_dtype)
        for axis, (size, factor) in enumerate(sides):
            if rest := size % factor:
                last = count.swapaxes(0, axis)[-1:]
                last[...] = last // factor * rest
        return count

    def finish(self, patch: Patch) -> Pooled:
        """Finish the sum of every block's patch."""
        layers, count = patch.layers(), self._coverage()
        specials = {name: layers[name] for name in SPECIALS if name in layers}
        for layer in specials.values():
            count -= layer
        mean = layers["share"]
        if self._divisor > 1:
            spare = mean if len(patch.pieces) > 1 else np.empty_like(mean)
            mean = np.divide(mean, count | (count == 0) if specials else count, out=spare)
            mean *= self._divisor
        covered = {name: np.asarray(layer > 0) for name, layer in specials.items()}
        return Pooled(mean, count, covered, layers.get("low"), layers.get("high"))


def _add_runs(runs: HostArray, axis: int) -> HostArray:
    """`sum` over the third of four axes. NumPy's own is slow when they are short."""
    return np.asarray(np.einsum(runs, [0, 1, axis, 3], [0, 1, 3]))


def _pool(
    cells: Cells, values: Array, fold: Callable[..., Array], starts: list[int], factors: Index
) -> HostArray:
    """Fold flat values along each axis in turn. Slow axes go first: they fold whole rows."""
    sizes = [cells.shape[axis] for axis in cells.axis_order]
    for place, axis in enumerate(cells.axis_order):
        if factors[axis] > 1 and sizes[place] > 1:
            lanes = cells.xp.reshape(values, (prod(sizes[:place]), sizes[place], -1))
            values = _fold_runs(cells.xp, lanes, fold, -starts[axis], factors[axis])
            sizes[place] = values.shape[1]
    stored = cells.to_host(values).reshape(sizes)
    return stored.transpose([cells.axis_order.index(axis) for axis in range(len(sizes))])


def _fold_runs(xp: Any, lanes: Array, fold: Callable[..., Array], edge: int, run: int) -> Array:
    """Fold the middle of three axes in runs, one of which starts at `edge`."""
    before, size, after = lanes.shape
    head = min(size, edge % run)
    tail = size - (size - head) % run
    folded = [
        fold(xp.reshape(lanes[:, start:stop, :], (before, -1, length, after)), axis=2)
        for start, stop, length in ((0, head, head), (head, tail, run), (tail, size, size - tail))
        if stop > start
    ]
    return folded[0] if len(folded) == 1 else xp.concat(folded, axis=1)
