"""Makes the small copy of a volume that rays are cast through."""

from collections.abc import Hashable, Iterator
from math import ceil, prod
from typing import NamedTuple

import numpy as np

from ndviz.analysis.downsampling import Downsampling
from ndviz.analysis.scan import Scan, even_steps, scan_sample
from ndviz.scene.labels import Labels, downsample_labels, find_labels
from ndviz.scene.layers import stretched_source
from ndviz.scene.pyramid import level_for
from ndviz.scene.reader import Reader
from ndviz.scene.reading import SAMPLED_NOTE, Piece, piece_of
from ndviz.scene.view import View
from ndviz.sources.source import HostArray, Progress
from ndviz.sources.windows import Index, Window, shape_of

_MAX_SIDE = 256
_MAX_VOXELS = 2**25
"""All channels and overlays together have at most this many voxels."""
_SLAB_SIZE = 2**20
"""About this many voxels are made at a time, so that their float64 sums take little memory."""
_LABEL_SAMPLE_SIZE = 2**18


class Voxels(NamedTuple):
    """The copy of one channel. Its arrays go by depth, row and column."""

    values: HostArray
    has_value: HostArray
    specials: dict[str, HostArray]
    labels: Labels | None
    note: str
    """If only a sample or a coarser level was read, this sentence says so."""


def voxel_factors(view: View) -> Index:
    """Return how many elements along each axis share one voxel."""
    shape = shape_of(view.window)
    factors = [1] * len(shape)
    for axis in view.spatial:
        factors[axis] = ceil(shape[axis] / _MAX_SIDE)
    copy_count = _channel_count(view) + len(view.layers[1:])

    def side(axis: int) -> int:
        return ceil(shape[axis] / factors[axis])

    while copy_count * prod(side(axis) for axis in view.spatial) > _MAX_VOXELS:
        factors[max(view.spatial, key=side)] += 1
    return tuple(factors)


def voxel_pool(view: View) -> str:
    """Return what a voxel shows. A mean would dim the thin bright things that one looks for."""
    if view.layer.pool == "auto":
        return "max"
    return view.layer.pool


def has_voxels(reader: Reader, view: View, scan: Scan | None) -> bool:
    """Return whether the copy has been made, so that only its colours are left to work out."""
    return reader.remembers("volume", _cache_key(view, voxel_factors(view), scan))


def read_voxels(
    reader: Reader,
    view: View,
    factors: Index,
    scan: Scan | None,
    progress: Progress | None,
    sample: bool,
) -> list[Voxels]:
    """Return a copy of each channel. A full copy is used if there is one, even with `sample`."""
    key = _cache_key(view, factors, scan)
    if sample and not reader.remembers("volume", key):
        return reader.remembered(
            "sample", key, lambda: _make_voxels(reader, view, factors, scan, progress, factors)
        )
    return reader.remembered(
        "volume", key, lambda: _make_voxels(reader, view, factors, scan, progress, None)
    )


def _channel_count(view: View) -> int:
    if view.layer.channel_axis is None:
        return 1
    return view.shape[view.layer.channel_axis]


def _cache_key(view: View, factors: Index, scan: Scan | None) -> Hashable:
    layer = view.layer
    spans = tuple((span.start, span.stop) for span in view.window)
    has_labels = bool(scan and find_labels(view, scan))
    roles = (view.spatial, layer.channel_axis, *view.collapse.items())
    return spans, roles, factors, layer.part, layer.pool, has_labels


def _make_voxels(
    reader: Reader,
    view: View,
    factors: Index,
    scan: Scan | None,
    progress: Progress | None,
    sample_steps: Index | None,
) -> list[Voxels]:
    source = reader.stored
    note = ""
    if sample_steps:
        note = SAMPLED_NOTE
        if level := level_for(view, view.window, factors):
            source, note = level
    labels = None
    if scan or view.layer.is_label_overlay:
        labels = find_labels(view, scan or _label_sample(view))

    slabs = []
    for window in _slab_windows(view, factors, source.chunks):
        piece = piece_of(
            reader, source, view, Downsampling(window, factors), sample_steps, progress
        )
        slabs.append(_downsample_slab(view, piece, labels, progress))
    arrays = {name: _stacked(view, slabs, name) for name in set().union(*slabs)}
    values = arrays.pop("values")
    has_value = arrays.pop("has_value")

    copies = []
    for channel in range(_channel_count(view)):
        specials = {name: where[channel] for name, where in arrays.items() if where[channel].any()}
        copies.append(Voxels(values[channel], has_value[channel], specials, labels, note))
    return copies


def _label_sample(overlay: View) -> Scan:
    source = stretched_source(overlay.layer).parent
    return scan_sample(source, overlay.layer.quantity, even_steps(source.shape, _LABEL_SAMPLE_SIZE))


def _slab_windows(view: View, factors: Index, chunks: Index | None) -> Iterator[Window]:
    """Cut the view along its first spatial axis. No slab is thinner than a chunk."""
    window = view.window
    axis = min(view.spatial)
    counts = [ceil(size / factor) for size, factor in zip(shape_of(window), factors, strict=True)]
    thickness = max(1, _SLAB_SIZE * counts[axis] // prod(counts))
    if chunks:
        thickness = max(thickness, ceil(chunks[axis] / factors[axis]))
    step = factors[axis] * thickness
    for start in range(window[axis].start, window[axis].stop, step):
        span = slice(start, min(start + step, window[axis].stop))
        yield (*window[:axis], span, *window[axis + 1 :])


def _downsample_slab(
    view: View, piece: Piece, labels: Labels | None, progress: Progress | None
) -> dict[str, HostArray]:
    """Return the "values" of a slab, where it "has_value", and where each special value is."""
    if view.collapse:
        # A collapsed source reports its own progress, which must not be counted twice.
        progress = None
    pool = voxel_pool(view)
    if labels:
        pooled, _ = downsample_labels(piece.numbers, labels, "auto", piece.pooling, progress)
    else:
        pooled = piece.pooling_with(extremes=pool != "mean").run(piece.numbers, progress)
    low, high = pooled.ends
    values = {"min": low, "max": high, "mean": pooled.mean}[pool]
    if values.dtype != np.uint8 and np.can_cast(piece.quantity.dtype, np.float32):
        values = values.astype(np.float32)
    return {"values": values, "has_value": pooled.count > 0, **pooled.specials}


def _stacked(view: View, slabs: list[dict[str, HostArray]], name: str) -> HostArray:
    """Join one array of all slabs, and order it by channel, depth, row and column."""
    parts = [slab.get(name, np.zeros_like(slab["has_value"])) for slab in slabs]
    voxels = np.concatenate(parts, min(view.spatial))
    rows, cols, depth = view.spatial
    inner = [depth, rows, cols]
    outer = [axis for axis in range(voxels.ndim) if axis not in inner]
    return voxels.transpose(outer + inner).reshape(-1, *(voxels.shape[axis] for axis in inner))
