"""Shrinking an array to pixels without losing a NaN, an infinity or a masked cell."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.cells import Cells
from ndviz.analysis.specials import SPECIALS
from ndviz.sources.source import Array, Block, HostArray, Progress, Source
from ndviz.sources.sparse import SparseSource
from ndviz.sources.windows import Index, Window, origin_of, shape_of

_SHORT_RUN = 64  # Sums this short lose nothing in float32 that a colour could show.
# How each layer of a patch merges, and its value where a patch does not reach.
_MERGES: dict[str, tuple[np.ufunc, float]] = {
    "share": (np.add, 0),
    "low": (np.minimum, np.inf),
    "high": (np.maximum, -np.inf),
    **dict.fromkeys(SPECIALS, (np.add, 0)),
}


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

        def moved(layer: Any) -> Any:
            return None if layer is None else move(np.asarray(layer))

        specials = {name: moved(where) for name, where in self.specials.items()}
        return Pooled(
            moved(self.mean), moved(self.count), specials, moved(self.low), moved(self.high)
        )


@dataclass(frozen=True, slots=True)
class Patch:
    """Some blocks' part in the pooled array. Adding two gives the smallest box that holds both."""

    corner: Index
    layers: dict[str, HostArray]

    @property
    def end(self) -> Index:
        shape = self.layers["share"].shape
        return tuple(start + size for start, size in zip(self.corner, shape, strict=True))

    def __add__(self, other: Patch) -> Patch:
        corner = tuple(map(min, self.corner, other.corner))
        ends = map(max, self.end, other.end)
        shape = tuple(end - start for start, end in zip(corner, ends, strict=True))
        layers: dict[str, HostArray] = {}
        for patch in (self, other):
            spans = zip(corner, patch.corner, patch.end, strict=True)
            place = tuple(slice(start - zero, end - zero) for zero, start, end in spans)
            for name, layer in patch.layers.items():
                merge, blank = _MERGES[name]
                if name not in layers:
                    layers[name] = np.full(shape, blank, layer.dtype)
                    layers[name][place] = layer
                else:
                    merge(layers[name][place], layer, out=layers[name][place])
        return Patch(corner, layers)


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
        patch = source.reduce(
            lambda block: self.patch(Cells(block, dtype)), window=self.window, progress=progress
        )
        return self.finish(patch)

    def patch(self, cells: Cells) -> Patch:
        xp = cells.xp
        starts = [a - b for a, b in zip(cells.origin, origin_of(self.window), strict=True)]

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
        corner = tuple(start // factor for start, factor in zip(starts, self.factors, strict=True))
        return Patch(corner, layers)

    @np.errstate(all="ignore")
    def scattered(self, places: HostArray, cells: Cells) -> Pooled:
        """Pool a window that is zero but for `cells`, which lie at `places` in it."""
        shape = self._coverage().shape
        pixels = np.zeros(cells.size, np.intp)
        for positions, factor, size in zip(places, self.factors, shape, strict=True):
            pixels = pixels * size + positions // factor

        def gathered(name: str, values: HostArray) -> HostArray:
            merge, blank = _MERGES[name]
            layer = np.full(prod(shape), blank, values.dtype)
            merge.at(layer, pixels, values)
            return layer.reshape(shape)

        layers = {"share": gathered("share", cells.widen(cells.summable) / self._divisor)}
        for name, where in cells.specials.items():
            layers[name] = gathered(name, where.astype(self._count_dtype))
        if self.extremes:
            has_zero = gathered("share", np.ones(cells.size, np.int64)) < self._coverage()
            for name in ("low", "high"):
                merge, blank = _MERGES[name]
                layer = gathered(name, cells.filled(cells.wide, blank))
                layers[name] = np.where(has_zero, merge(layer, 0), layer)
        return self.finish(Patch((0,) * len(shape), layers))

    def _coverage(self) -> HostArray:
        """How many cells each pixel covers."""
        count = np.ones((), self._count_dtype)
        for size, factor in zip(shape_of(self.window), self.factors, strict=True):
            covered = np.minimum(factor, size - np.arange(0, size, factor))
            count = count[..., None] * covered.astype(count.dtype)
        return count

    def finish(self, patch: Patch) -> Pooled:
        """Finish the sum of every block's patch."""
        layers, count = patch.layers, self._coverage()
        specials = {name: layers[name] for name in SPECIALS if name in layers}
        for layer in specials.values():
            count -= layer
        mean = layers["share"]
        if self._divisor > 1:
            mean = mean * (self._divisor / np.maximum(count, 1))
        found = {name: np.asarray(layer > 0) for name, layer in specials.items()}
        return Pooled(mean, count, found, layers.get("low"), layers.get("high"))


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
