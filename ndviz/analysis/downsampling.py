"""Downsamples an array to pixels, without losing a NaN, an infinity or a masked element.

Each block gives a `Patch`: for each pixel, the sum of its ordinary values, a count of each special
value, and perhaps its min and max. `Downsampling.finish` turns the sum of the patches into means.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from operator import floordiv, mod
from typing import Any

import numpy as np

from ndviz.analysis import compiled
from ndviz.analysis.elements import Elements
from ndviz.analysis.patch import MERGES, Patch
from ndviz.analysis.specials import SPECIALS
from ndviz.sources.source import Array, Block, HostArray, Progress, Source
from ndviz.sources.sparse import SparseSource
from ndviz.sources.windows import Index, Window, shape_of

# A sum of this many values loses nothing in float32 that a colour could show.
_MAX_FLOAT32_RUN = 64


NO_SAMPLE = (0, 1, None)
"""This tells the compiled scan to take no sample."""


@dataclass(frozen=True, slots=True)
class Downsampled:
    """A downsampled array. A pixel that covers only special values has a meaningless `mean`."""

    mean: HostArray
    count: HostArray
    """How many ordinary elements each pixel covers."""
    specials: dict[str, HostArray]
    """Which pixels cover each special value. A special value that does not occur is left out."""
    low: HostArray | None = None
    high: HostArray | None = None

    @property
    def ends(self) -> tuple[HostArray, HostArray]:
        """Each pixel's min and max, or its mean twice if those were not kept."""
        if self.low is None or self.high is None:
            return self.mean, self.mean
        return self.low, self.high

    def rearranged(self, move: Callable[[HostArray], HostArray]) -> Downsampled:
        """Apply one move, such as a transpose, to each of the arrays."""
        specials = {name: move(where) for name, where in self.specials.items()}
        extremes = []
        if self.low is not None:
            extremes = [move(np.asarray(extreme)) for extreme in self.ends]
        return Downsampled(move(np.asarray(self.mean)), move(self.count), specials, *extremes)


@dataclass(frozen=True, slots=True)
class Downsampling:
    """Each pixel covers `factors` elements of `window`; those at its far edges may cover fewer."""

    window: Window
    factors: Index
    extremes: bool = False
    """Whether to keep each pixel's min and max as well as its mean."""

    @property
    def _divisor(self) -> float:
        """Sums are kept divided by this, so that they cannot overflow."""
        return float(2 ** (prod(self.factors) - 1).bit_length())

    @property
    def _count_dtype(self) -> np.dtype[Any]:
        return np.min_scalar_type(prod(self.factors))

    def run(self, source: Source, progress: Progress | None = None) -> Downsampled:
        dtype = source.dtype
        if isinstance(source, SparseSource):
            elements = source.stored.within(self.window)
            return self.scattered(elements.places, Elements(Block(elements.values, (0,)), dtype))
        kernel = compiled.with_fallback(
            self._compiled_patch, lambda block: self.patch(Elements(block, dtype)), dtype
        )
        return self.finish(source.reduce(kernel, window=self.window, progress=progress))

    def _compiled_patch(self, block: Block) -> Patch | None:
        operand = compiled.operand_of(block)
        if operand is None:
            return None
        layers, is_done, _, _ = compiled.loops.scan(operand, 0, self.grid(block), NO_SAMPLE)
        if not is_done:
            return None
        return self.patch_from(layers, block, operand.axis_order)

    def grid(self, block: Block) -> tuple[Index, Index, float, bool]:
        """Return what the compiled loops need to downsample a block."""
        phases = tuple(map(mod, self._starts(block.origin), self.factors))
        return tuple(self.factors), phases, 1 / self._divisor, self.extremes

    def patch_from(self, memory: dict[str, bytearray], block: Block, axis_order: Index) -> Patch:
        """Return the patch that the compiled loops made of a block."""
        starts = self._starts(block.origin)
        spans = zip(starts, block.values.shape, self.factors, strict=True)
        shape = [(start % factor + size - 1) // factor + 1 for start, size, factor in spans]
        layers: dict[str, HostArray] = {}
        for name, pixels in memory.items():
            layer = compiled.as_array(pixels, np.float64, shape, axis_order)
            if name in SPECIALS:
                layers[name] = layer.astype(self._count_dtype)
            else:
                layers[name] = layer
        return Patch.at(self._corner(starts), layers)

    def _starts(self, origin: Index) -> list[int]:
        """Return where a block begins in the window."""
        return [start - part.start for start, part in zip(origin, self.window, strict=True)]

    def _corner(self, starts: list[int]) -> Index:
        return tuple(map(floordiv, starts, self.factors))

    def patch(self, elements: Elements) -> Patch:
        xp = elements.xp
        starts = self._starts(elements.origin)
        add = _sum_runs if xp is np else xp.sum

        def downsample(values: Array, reduction: Callable[..., Array]) -> HostArray:
            return _downsample(elements, values, reduction, starts, self.factors)

        values = elements.summable
        if values.dtype != xp.float32 or max(self.factors, default=1) > _MAX_FLOAT32_RUN:
            values = elements.widen(values)
        share = downsample(values, add)
        share = share.astype(np.promote_types(share.dtype, np.float64))
        if self._divisor > 1:
            share /= self._divisor
            if not np.isfinite(share).all():  # A sum overflowed, so the division must come first.
                share[...] = downsample(elements.widen(values) / self._divisor, add)
        layers = {"share": share}
        for name, where in elements.specials.items():
            if self._divisor > 1:
                where = xp.astype(where, xp.int32)
            layers[name] = downsample(where, add).astype(self._count_dtype)
        if self.extremes:
            layers["low"] = downsample(elements.filled(elements.wide, xp.inf), xp.min)
            layers["high"] = downsample(elements.filled(elements.wide, -xp.inf), xp.max)
        return Patch.at(self._corner(starts), layers)

    @np.errstate(all="ignore")
    def scattered(self, places: HostArray, elements: Elements) -> Downsampled:
        """Downsample a window that is zero except for `elements`, which lie at `places` in it."""
        shape = self._coverage().shape
        pixels = np.zeros(elements.size, np.intp)
        for positions, factor, size in zip(places, self.factors, shape, strict=True):
            pixels = pixels * size + positions // factor

        def gather(name: str, values: HostArray) -> HostArray:
            merge, initial = MERGES[name]
            layer = np.full(prod(shape), initial, values.dtype)
            merge.at(layer, pixels, values)
            return layer.reshape(shape)

        layers = {"share": gather("share", elements.widen(elements.summable) / self._divisor)}
        for name, where in elements.specials.items():
            layers[name] = gather(name, where.astype(self._count_dtype))
        if self.extremes:
            has_zero = gather("share", np.ones(elements.size, np.int64)) < self._coverage()
            for name in ("low", "high"):
                merge, initial = MERGES[name]
                layer = gather(name, elements.filled(elements.wide, initial))
                layers[name] = np.where(has_zero, merge(layer, 0), layer)
        return self.finish(Patch.at((0,) * len(shape), layers))

    def _coverage(self) -> HostArray:
        """Return how many elements each pixel covers."""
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

    def finish(self, patch: Patch) -> Downsampled:
        """Turn the sum of every block's patch into the downsampled array."""
        layers = patch.layers()
        count = self._coverage()
        specials = {name: layers[name] for name in SPECIALS if name in layers}
        for layer in specials.values():
            count -= layer
        mean = layers["share"]
        if self._divisor > 1:
            # Joined pieces are a new array, which may be overwritten. A single piece may not.
            out = mean if len(patch.pieces) > 1 else np.empty_like(mean)
            nonzero_count = count | (count == 0) if specials else count
            mean = np.divide(mean, nonzero_count, out=out)
            mean *= self._divisor
        covered = {name: np.asarray(layer > 0) for name, layer in specials.items()}
        return Downsampled(mean, count, covered, layers.get("low"), layers.get("high"))


def _sum_runs(runs: HostArray, axis: int) -> HostArray:
    """Sum over the third of four axes. NumPy's own `sum` is slow when that axis is short."""
    return np.asarray(np.einsum(runs, [0, 1, axis, 3], [0, 1, 3]))


def _downsample(
    elements: Elements,
    values: Array,
    reduction: Callable[..., Array],
    starts: list[int],
    factors: Index,
) -> HostArray:
    """Reduce flat values along each axis. Slow axes go first, because they reduce whole rows."""
    sizes = [elements.shape[axis] for axis in elements.axis_order]
    for place, axis in enumerate(elements.axis_order):
        if factors[axis] > 1 and sizes[place] > 1:
            values = elements.xp.reshape(values, (prod(sizes[:place]), sizes[place], -1))
            values = _reduce_runs(elements.xp, values, reduction, -starts[axis], factors[axis])
            sizes[place] = values.shape[1]
    stored = elements.to_host(values).reshape(sizes)
    return stored.transpose([elements.axis_order.index(axis) for axis in range(len(sizes))])


def _reduce_runs(
    xp: Any, values: Array, reduction: Callable[..., Array], run_start: int, run_length: int
) -> Array:
    """Reduce the middle of three axes in runs. The first and the last run may be cut short."""
    before, size, after = values.shape
    head = min(size, run_start % run_length)
    tail = size - (size - head) % run_length
    parts = []
    for start, stop, length in (
        (0, head, head),
        (head, tail, run_length),
        (tail, size, size - tail),
    ):
        if stop > start:
            runs = xp.reshape(values[:, start:stop, :], (before, -1, length, after))
            parts.append(reduction(runs, axis=2))
    if len(parts) == 1:
        return parts[0]
    return xp.concat(parts, axis=1)
