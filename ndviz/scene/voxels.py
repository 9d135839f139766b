"""The pooled copy of a volume, of at most 256 voxels a side."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from ndviz.analysis.pooling import Pooled, Pooling
from ndviz.analysis.quantities import Quantity
from ndviz.analysis.scan import Scan, even_steps, scan_sample
from ndviz.scene.labels import Labels, find_labels, pool_labels
from ndviz.scene.layers import stretched_source
from ndviz.scene.pyramid import level_for
from ndviz.scene.reader import Reader
from ndviz.scene.reading import to_pool
from ndviz.scene.view import View
from ndviz.sources.source import HostArray, Progress
from ndviz.sources.windows import Index, Window, shape_of

LONGEST_SIDE = 256
_MAX_VOXELS = 2**25  # Of all channels and overlays together.
_SLAB = 2**20  # Voxels that are pooled at a time.


class Voxels(NamedTuple):
    """The pooled values of one channel."""

    values: HostArray
    has_value: HostArray
    specials: dict[str, HostArray]
    labels: Labels | None
    note: str


def voxel_factors(view: View) -> Index:
    extent, channel = shape_of(view.window), view.layer.channel_axis
    factors = {axis: ceil(extent[axis] / LONGEST_SIDE) for axis in view.spatial}
    bodies = len(view.layers) - 1 + (1 if channel is None else view.shape[channel])
    while bodies * prod(sizes := [ceil(extent[a] / n) for a, n in factors.items()]) > _MAX_VOXELS:
        factors[view.spatial[sizes.index(max(sizes))]] += 1
    return tuple(factors.get(axis, 1) for axis in range(len(extent)))


def is_pooled(reader: Reader, view: View, scan: Scan | None) -> bool:
    """Whether the copy is at hand, so that only its colours are left to work out."""
    return reader.remembers("volume", _key(view, voxel_factors(view), scan))


def _key(view: View, factors: Index, scan: Scan | None) -> Hashable:
    layer, spans = view.layer, tuple((part.start, part.stop) for part in view.window)
    has_labels = bool(scan and find_labels(view, scan))
    roles = (view.spatial, layer.channel_axis, *view.collapse.items())
    return spans, roles, factors, layer.part, layer.pool, has_labels


def voxel_pool(view: View) -> str:
    """A mean would dim the thin bright things that a projection is for."""
    return "max" if view.layer.pool == "auto" else view.layer.pool


def pooled_copies(
    reader: Reader,
    view: View,
    factors: Index,
    scan: Scan | None,
    progress: Progress | None,
    sample: bool,
) -> list[Voxels]:
    sample = sample and not reader.remembers("volume", _key(view, factors, scan))

    def work() -> list[Voxels]:
        window, axis = view.window, view.layer.channel_axis
        level = level_for(view, window, factors) if sample else None
        stored, steps = level.source if level else reader.stored, factors if sample else None
        note = level.note if level else "sampled, so a NaN may be missed" if sample else ""
        labels = None
        if scan or view.layer.is_label_overlay:
            labels = find_labels(view, scan or _label_sample(view))
        slabs = []
        for slab in _slabs(view, factors, stored.chunks):
            source, quantity, pooling = to_pool(
                reader, stored, view, Pooling(slab, factors), steps, progress
            )
            told = None if view.collapse else progress
            if labels:
                pooled, _ = pool_labels(quantity.of(source), labels, "auto", pooling, told)
            else:
                is_extreme = voxel_pool(view) != "mean" and prod(pooling.factors) > 1
                pooled = replace(pooling, extremes=is_extreme).run(quantity.of(source), told)
            slabs.append(_slimmed(view, pooled, quantity))
        along, count = min(view.spatial), 1 if axis is None else view.shape[axis]
        layers = {
            name: _by_channel(
                view,
                np.concatenate([s.get(name, np.zeros_like(s["has_value"])) for s in slabs], along),
            )
            for name in {name for slab in slabs for name in slab}
        }
        values, has_value = layers.pop("values"), layers.pop("has_value")
        return [
            Voxels(
                values[n],
                has_value[n],
                {name: where[n] for name, where in layers.items() if where[n].any()},
                labels,
                note,
            )
            for n in range(count)
        ]

    return reader.remembered("sample" if sample else "volume", _key(view, factors, scan), work)


def _label_sample(over: View) -> Scan:
    source = stretched_source(over.layer).parent
    return scan_sample(source, over.layer.quantity, even_steps(source.shape, 2**18))


def _slabs(view: View, factors: Index, chunks: Index | None) -> Iterator[Window]:
    """Parts that keep pooling's wide sums small. They are no thinner than a chunk."""
    window, axis = view.window, min(view.spatial)
    voxels = [ceil(size / factor) for size, factor in zip(shape_of(window), factors, strict=True)]
    count = max(1, _SLAB * voxels[axis] // prod(voxels))
    step = factors[axis] * max(count, ceil(chunks[axis] / factors[axis]) if chunks else 1)
    for start in range(window[axis].start, window[axis].stop, step):
        part = slice(start, min(start + step, window[axis].stop))
        yield (*window[:axis], part, *window[axis + 1 :])


def _slimmed(view: View, pooled: Pooled, quantity: Quantity) -> dict[str, HostArray]:
    values = pooled.mean if voxel_pool(view) == "mean" else pooled.ends[voxel_pool(view) == "max"]
    if values.dtype != np.uint8 and np.can_cast(quantity.dtype, np.float32):
        values = values.astype(np.float32)
    return {"values": values, "has_value": pooled.count > 0, **pooled.specials}


def _by_channel(view: View, voxels: HostArray) -> HostArray:
    """By channel, depth, row and column."""
    rows, cols, depth = view.spatial
    inner = [depth, rows, cols]
    outer = [axis for axis in range(voxels.ndim) if axis not in inner]
    return voxels.transpose(outer + inner).reshape(-1, *(voxels.shape[axis] for axis in inner))
