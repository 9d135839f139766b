"""Integers that name things. An id has one colour everywhere, and is never averaged."""

from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.pooling import Pooled, Pooling
from ndviz.analysis.scan import Scan
from ndviz.analysis.specials import with_mask_of
from ndviz.scene.palettes import LEVELS, Codes
from ndviz.scene.view import View
from ndviz.sources.derived import Derived
from ndviz.sources.source import Block, HostArray, Progress, Source
from ndviz.sources.sparse import SparseSource

_FEW = 9
_OWN_COLOURS = LEVELS - 3  # The last two colours are for 255 and -1, which often mean "ignore".
_RARE = 1e-3  # A share of the values.
_MAX_MIXED = 0.25  # Of the pixels. If more cover several labels, the rarest would swamp them.


@dataclass(frozen=True, slots=True)
class Labels:
    ids: tuple[int, ...]
    """Those that are known to occur, the commonest first. A sample may have missed a rare one."""
    common: int
    """How many of them are not rare."""
    low: int
    high: int

    def ranking(self, pool: str) -> Codes:
        """Every colour's code. Of those under one pixel, the last in this order is drawn."""
        if pool in ("max", "min"):
            order = sorted({*self.ids, *range(-1, _OWN_COLOURS + 1), 255}, reverse=pool == "min")
            order.sort(key=lambda one: self.low <= one <= self.high)
            codes = reversed(dict.fromkeys(reversed(_codes_of(order))))
            return np.array(list(codes), np.uint8)
        return np.array(list(dict.fromkeys([*_codes_of(self.ids), *range(LEVELS)])), np.uint8)

    def by_code(self) -> dict[int, list[int]]:
        """The ids that have each colour: the known ones, or else all that could occur."""
        possible = range(self.low, self.high + 1) if self.high - self.low <= 4096 else ()
        merged: dict[int, list[int]] = {}
        for ids in (possible, sorted(self.ids)):
            sharing: dict[int, list[int]] = {}
            for code, one in zip(_codes_of(ids), ids, strict=True):
                sharing.setdefault(code, []).append(one)
            merged |= sharing
        return merged


def label_codes(ids: HostArray) -> Codes:
    """The colour of each id. Past 245 they repeat."""
    if ids.dtype.kind == "f":
        ids = np.where(np.isfinite(ids), ids, 0).astype(np.int64)
    others = (ids < 0) | (ids > _OWN_COLOURS)
    codes = np.where(others, 0, ids).astype(np.uint8)
    if others.any():
        is_narrow = ids.dtype != object and ids.dtype.itemsize < 8  # A pointer may have 4 bytes.
        rest = ids[others].astype(np.int64 if is_narrow else ids.dtype)
        repeating = (rest % _OWN_COLOURS + _OWN_COLOURS - 1) % _OWN_COLOURS + 1
        ignored = np.where(rest == 255, LEVELS - 2, LEVELS - 1)
        codes[others] = np.where((rest == 255) | (rest == -1), ignored, repeating)
    return codes


def _codes_of(ids: Any) -> list[int]:
    """Python's integers, which may be too large for any one NumPy type."""
    return [int(code) for code in label_codes(np.array(list(ids), object))]


def allows_labels(view: View) -> bool:
    """Whether the view draws whole numbers as they are, on no scale that was asked for."""
    layer, kind = view.layer, view.layer.quantity.dtype.kind
    is_free = (
        layer.has_free_range and not (layer.cmap or layer.log_scale) and layer.scale_by is None
    )
    is_heat_map = layer.channel_axis is None and not view.is_line
    keeps_values = set(view.collapse.values()) <= {"max", "min"}
    is_whole = kind in "iu" or layer.source.holds_integers or (kind == "b" and layer.pool != "mean")
    return is_free and is_heat_map and keeps_values and is_whole


def find_labels(view: View, scan: Scan) -> Labels | None:
    """Bools are labels. So are a few integers that repeat, and any number that form regions."""
    statistics, sample = scan.drawn, scan.sample
    if view.layer.is_label_overlay:
        return _overlay_labels(scan)
    if not allows_labels(view) or statistics.min is None:
        return None
    if statistics.dtype.kind == "f" and not _are_integers(scan):
        return None
    low, high = int(statistics.min), int(statistics.max)
    has_regions = _has_regions(scan.neighbours[np.isfinite(scan.neighbours).all(axis=1)])
    if not has_regions and np.unique(sample[:: sample.size // 256 | 1]).size > _FEW:
        return None
    values, counts = np.unique(sample, return_counts=True)
    commonest_first = values[np.argsort(-counts, kind="stable")]
    exact = (int(value) for value in commonest_first if abs(value) < 2**53)
    ids = tuple(dict.fromkeys((*exact, low, high)))
    is_few = statistics.dtype.kind == "b" or len(ids) <= min(_FEW, statistics.size // 3)
    is_told_apart = len(ids) > _OWN_COLOURS / 8 or len(set(_codes_of(ids))) == len(ids)
    if not (is_few or has_regions) or not (is_told_apart or has_regions):
        return None
    return Labels(ids, int(np.count_nonzero(counts > _RARE * sample.size)), low, high)


def _are_integers(scan: Scan) -> bool:
    """An array may have been changed since its file said that it held integers."""
    values = np.append(scan.sample, [scan.drawn.min, scan.drawn.max])
    return bool((values % 1 == 0).all())


def _overlay_labels(scan: Scan) -> Labels:
    """However many there are. 0 is clear, so it comes first and any other label beats it."""
    low, high = int(scan.drawn.min or 0), int(scan.drawn.max or 0)
    values, counts = np.unique(scan.sample[abs(scan.sample) < 2**53], return_counts=True)
    commonest_first = values[np.argsort(-counts, kind="stable")].astype(np.int64).tolist()
    ids = tuple(dict.fromkeys((0, *commonest_first, low, high)))
    return Labels(ids, max(1, int(np.count_nonzero(counts > _RARE * scan.sample.size))), low, high)


def _has_regions(neighbours: HostArray) -> bool:
    """Whether cells mostly equal the next, even off the background, and borders are not steps.

    A border between levels of a quantity, such as contours, nearly always goes to the next level.
    """
    if len(neighbours) < 100:
        return False
    here, beside = neighbours.T
    values, counts = np.unique(here, return_counts=True)
    inside, border = here != values[counts.argmax()], here != beside
    if np.count_nonzero(inside) < 12 or np.mean(border[inside]) > 0.25:
        return False
    return bool(border.any() and np.mean(abs(here - beside)[border] == 1) < 0.6)


def pool_labels(
    source: Source, labels: Labels, pool: str, pooling: Pooling, progress: Progress | None
) -> tuple[Pooled, bool]:
    """Pool to the code of the winning label in each pixel, which takes the place of the mean.

    Also says whether labels were too mixed for that, so that a pixel shows any one of its cells
    unless it covers a rare label.
    """
    is_float = source.dtype.kind == "f"
    if prod(pooling.factors) == 1 and not (isinstance(source, SparseSource) or is_float):
        ids = source.read(pooling.window)
        masked = np.ma.getmaskarray(ids)
        specials = {"masked": masked} if masked.any() else {}
        return Pooled(label_codes(np.asarray(ids)), (~masked).view(np.uint8), specials), False
    codes, pooling = labels.ranking(pool), replace(pooling, extremes=True)
    ranks = np.argsort(codes).astype(np.uint8)
    if isinstance(source, SparseSource):  # Its cells are never visited one by one.
        pooled = pooling.run(source, progress)
        ends = (np.where(pooled.count, end, 0).astype(np.int64) for end in pooled.ends)
        winners = np.maximum(*(ranks[label_codes(end)] for end in ends))
        return Pooled(codes[winners], pooled.count, pooled.specials), False
    ranked = Derived(source, partial(_ranks_of, ranks), source.dtype if is_float else ranks.dtype)
    pooled = pooling.run(ranked, progress)
    lowest, winners = (np.where(pooled.count, end, 0).astype(np.uint8) for end in pooled.ends)
    is_mixed = pool not in ("max", "min") and bool(np.mean(lowest != winners) > _MAX_MIXED)
    if is_mixed and len(labels.ids) == 2:  # By lot, so that no pattern falls in with the pixels.
        winners = (np.random.default_rng(0).random(winners.shape) < pooled.mean).astype(np.uint8)
    elif is_mixed:
        spans = zip(pooling.window, pooling.factors, strict=True)
        firsts = ranked.read(tuple(slice(part.start, part.stop, step) for part, step in spans))
        keeps = (winners >= labels.common) | np.ma.getmaskarray(firsts) | ~np.isfinite(firsts)
        winners = np.where(keeps, winners, firsts).astype(np.uint8)
    return Pooled(codes[winners], pooled.count, pooled.specials), is_mixed


def _ranks_of(ranks: Codes, block: Block) -> HostArray:
    values = block.to_host(block.values)
    ids = np.asarray(values)
    if ids.dtype.kind == "f":  # A NaN stays one, so that it is drawn as any NaN is.
        return with_mask_of(values, np.where(np.isfinite(ids), ranks.take(label_codes(ids)), ids))
    if ids.itemsize == 1:  # A table of every byte is far quicker.
        every = np.arange(256, dtype=np.uint8).view(np.int8 if ids.dtype.kind == "i" else np.uint8)
        return with_mask_of(values, ranks[label_codes(every)].take(ids.view(np.uint8)))
    return with_mask_of(values, ranks.take(label_codes(ids)))
