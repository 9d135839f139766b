"""Integers that name things. An id has one colour everywhere, and is never averaged."""

from dataclasses import dataclass, replace
from functools import partial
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


@dataclass(frozen=True, slots=True)
class Labels:
    ids: tuple[int, ...]
    """Those that are known to occur, the commonest first. A sample may have missed a rare one."""
    low: int
    high: int

    @property
    def by_rarity(self) -> Codes:
        """Every colour's code, the commonest first. Those not known to occur are the rarest."""
        known = label_codes(np.array(self.ids, object)).tolist()
        return np.array(list(dict.fromkeys([*known, *range(LEVELS)])), np.uint8)

    def with_code(self, code: int) -> list[int]:
        """The ids that have a colour, as far as they are known."""
        ids: Any = self.ids if self.high - self.low > 4096 else range(self.low, self.high + 1)
        sharing = np.array(ids, object)[label_codes(np.array(ids, object)) == code].tolist()
        return [one for one in sharing if one in self.ids] or sharing


def label_codes(ids: HostArray) -> Codes:
    """The colour of each id. Past 245 they repeat."""
    others = (ids < 0) | (ids > _OWN_COLOURS)
    codes = np.where(others, 0, ids).astype(np.uint8)
    if others.any():
        rest = ids[others].astype(np.int64 if ids.dtype.itemsize < 8 else ids.dtype)
        repeating = (rest % _OWN_COLOURS + _OWN_COLOURS - 1) % _OWN_COLOURS + 1
        codes[others] = np.where(
            rest == 255, LEVELS - 2, np.where(rest == -1, LEVELS - 1, repeating)
        )
    return codes


def allows_labels(view: View) -> bool:
    """Whether the view draws whole numbers as they are, on no scale that was asked for."""
    layer = view.layer
    is_free = layer.has_free_range and not layer.cmap and not layer.log_scale
    is_heat_map = layer.channel_axis is None and not view.is_line
    keeps_values = set(view.collapse.values()) <= {"max", "min"}
    return is_free and is_heat_map and keeps_values and layer.quantity.dtype.kind in "biu"


def find_labels(view: View, scan: Scan) -> Labels | None:
    """Bools are labels, and so are a few integers that repeat."""
    layer, statistics = view.layer, scan.drawn
    if not allows_labels(view) or statistics.min is None:
        return None
    low, high = int(statistics.min), int(statistics.max)
    if np.unique(scan.sample[:: scan.sample.size // 256 | 1]).size > _FEW:
        return None
    values, counts = np.unique(scan.sample, return_counts=True)
    commonest_first = values[np.argsort(-counts, kind="stable")]
    exact = (int(value) for value in commonest_first if abs(value) < 2**53)
    ids = tuple(dict.fromkeys((*exact, low, high)))
    if layer.quantity.dtype.kind != "b" and len(ids) > min(_FEW, statistics.size // 3):
        return None
    return Labels(ids, low, high)


def pool_labels(
    source: Source, labels: Labels, pooling: Pooling, progress: Progress | None
) -> Pooled:
    """Pool to the code of the rarest label in each pixel, which takes the place of the mean."""
    codes, pooling = labels.by_rarity, replace(pooling, extremes=True)
    rarity = np.argsort(codes).astype(np.uint8)
    if isinstance(source, SparseSource):  # Its cells are never visited one by one.
        pooled = pooling.run(source, progress)
        ends = (np.where(pooled.count, end, 0).astype(np.int64) for end in pooled.ends)
        rarest = np.maximum(*(rarity[label_codes(end)] for end in ends))
    else:
        ranked = Derived(source, partial(_rarities, rarity), rarity.dtype)
        pooled = pooling.run(ranked, progress)
        rarest = np.where(pooled.count, pooled.ends[1], 0).astype(np.uint8)
    return Pooled(codes[rarest], pooled.count, pooled.specials)


def _rarities(rarity: Codes, block: Block) -> HostArray:
    values = block.to_host(block.values)
    return with_mask_of(values, rarity[label_codes(np.asarray(values))])
