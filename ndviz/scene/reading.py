"""Reads the cells in view and pools them to the raster's pixels."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from ndviz.analysis.pooling import Pooled, Pooling
from ndviz.analysis.quantities import Quantity
from ndviz.analysis.scan import (
    Scan,
    even_steps,
    scan_array,
    scan_of_sample,
    scan_sample,
)
from ndviz.scene.channels import Channel, array_channels, channel_fences, view_channels
from ndviz.scene.colouring import Colouring, colouring_for
from ndviz.scene.exceptions import Exceptions, Finder, outliers, rare_labels
from ndviz.scene.labels import pool_labels
from ndviz.scene.layers import overlay_views, stretched_source
from ndviz.scene.layout import SAMPLES_PER_POINT, Layout, covers_array
from ndviz.scene.pyramid import has_pyramid, level_for, overview_scan
from ndviz.scene.ranges import Ranges, own_ranges
from ndviz.scene.reader import Reader, is_sampled
from ndviz.scene.view import View
from ndviz.sources.adapters import as_source
from ndviz.sources.source import HostArray, Progress, Source
from ndviz.sources.windows import Index, whole


class Reading(NamedTuple):
    layout: Layout
    pooled: Pooled
    """By facet, row, column and perhaps channel. Labels are pooled to their colours' codes."""
    colouring: Colouring
    spans_array: bool
    """Whether the colours were fitted to the whole array, or only to the cells in view."""
    ranges: Ranges | None
    exceptions: Exceptions
    is_sampled: bool
    is_mixed: bool
    """Whether labels were so mixed that a pixel shows one of its cells."""
    channels: Sequence[Channel] = ()
    """Of a composite."""
    overlays: Sequence["Reading"] = ()
    level: str = ""
    """Says which level of a pyramid was read in the array's place."""


def read(
    reader: Reader,
    view: View,
    layout: Layout,
    array_scan: Scan | None,
    progress: Progress | None = None,
    *,
    sample: bool = False,
) -> Reading:
    """With no `array_scan`, the cells in view are scanned as they are pooled.

    `sample` reads a cell for each pixel, from a pyramid's level if there is one.
    """
    reading = _read_layer(reader, view, layout, array_scan, progress, sample)
    overlays = []
    for number, over in enumerate(overlay_views(view)):
        own, axis = overlay_reader(reader, number, over), view.layer.channel_axis
        windows = tuple(
            tuple(slice(0, 1) if other == axis else part for other, part in enumerate(window))
            for window in layout.windows
        )
        is_slow = has_pyramid(over) or (sample and not own.is_quick(over, windows[0]))
        scan, placed = overlay_scan(own, over), replace(layout, windows=windows)
        overlays.append(_read_layer(own, over, placed, scan, None, is_slow))
    return reading._replace(overlays=overlays) if overlays else reading


def overlay_reader(reader: Reader, number: int, over: View) -> Reader:
    return reader.other(number, over.layer.source)


def overlay_scan(reader: Reader, over: View) -> Scan | None:
    """A heat map has one range for all its slices. A label needs none."""
    source, quantity = stretched_source(over.layer).parent, over.layer.quantity
    if over.layer.is_label_overlay or source.lazy or over.has_own_range:
        return None

    def work() -> Scan:
        is_large = is_sampled(source)
        steps = even_steps(source.shape, 2**20)
        scan = scan_sample(source, quantity, steps) if is_large else scan_array(source, quantity)
        if source.shape == over.shape:
            return scan
        return scan._replace(drawn=replace(scan.drawn, argmin=None, argmax=None))

    return reader.remembered("scan", None, work)


def _read_layer(
    reader: Reader,
    view: View,
    layout: Layout,
    array_scan: Scan | None,
    progress: Progress | None,
    sample: bool,
) -> Reading:
    layer, level = view.layer, level_for(view, layout.window, layout.factors) if sample else None
    if sample and has_pyramid(view):
        sample, array_scan = bool(level), array_scan or overview_scan(reader, view)
    steps = _sample_steps(view, layout) if sample else None
    if not sample and not view.is_profile:
        reader.hold(view, layout.window, progress)
    stored = level.source if level else reader.stored
    parts = [
        to_pool(reader, stored, view, Pooling(window, layout.factors), steps, progress)
        for window in layout.windows
    ]
    if view.collapse:  # The lanes under the pixels report the progress.
        progress = None
    # An outlier needs each pixel's extremes. They are kept from the start if a second pass is slow.
    is_pooled = prod(layout.factors) > 1
    is_slow = is_pooled and not (sample or reader.is_at_hand(view, layout.window))
    is_asked = view.is_line or layer.pool in ("max", "min") or layer.scale_by is not None
    is_asked = is_asked or layer.is_composite
    scan, done = array_scan, []
    if scan is None or view.has_own_range:
        source, quantity, pooling = parts[0]
        scan = scan_array(source, quantity, _with_extremes(pooling, is_asked or is_slow), progress)
        done = [scan.pooled] if scan.pooled else []
        scan = (scan_of_sample(scan, layout.window, steps) if steps else scan)._replace(pooled=None)
    colouring, is_mixed = colouring_for(view, scan, array_scan), False
    drawn = [(quantity.of(source), pooling) for source, quantity, pooling in parts]
    if labels := colouring.labels:
        results = [pool_labels(x, labels, layer.pool, pooling, progress) for x, pooling in drawn]
        done, is_mixed = [pooled for pooled, _ in results], results[0][1]
    else:
        has_outliers = bool(colouring.outliers) and layer.pool == "auto"
        if has_outliers and is_pooled and not (is_asked or is_slow):
            done = []
        extremes = is_asked or is_slow or has_outliers
        done += [_with_extremes(one, extremes).run(x, progress) for x, one in drawn[len(done) :]]
    spans_array = scan is array_scan or covers_array(view)
    pooled = joined(view, done)
    reading = _reading(reader, view, layout, pooled, colouring, spans_array, sample, is_mixed)
    return reading._replace(level=level.note) if level else reading


def recoloured(reader: Reader, view: View, old: Reading, array_scan: Scan | None) -> Reading:
    """An earlier reading under the view's colours, and under a scan that has ended since."""
    if old.colouring.labels:  # Its pixels are the codes of labels already.
        return old
    has_scan = array_scan is not None and not view.has_own_range
    scan = array_scan if array_scan and has_scan else old.colouring.scan
    colouring, spans_array = colouring_for(view, scan, array_scan), has_scan or old.spans_array
    new = _reading(reader, view, old.layout, old.pooled, colouring, spans_array, old.is_sampled)
    return new._replace(overlays=old.overlays, level=old.level)


@np.errstate(all="ignore")
def _reading(
    reader: Reader,
    view: View,
    layout: Layout,
    pooled: Pooled,
    colouring: Colouring,
    spans_array: bool,
    is_sampled: bool,
    is_mixed: bool = False,
) -> Reading:
    finder, ranges = Finder(reader, view, layout, not is_sampled), own_ranges(view, layout, pooled)
    channels: Sequence[Channel] = ()
    if view.layer.is_composite:
        channels = array_channels(reader, view) or ()
        spans_array = bool(channels) or covers_array(view)
        channels = channels or view_channels(view, _drawn_ends(pooled))
        fences = channel_fences(channels)
        exceptions = outliers(finder, view, pooled, colouring, fences)
    elif view.layer.is_label_overlay:  # Small objects are no exception there.
        exceptions = Exceptions(pooled.mean, {}, (), {})
    elif colouring.labels:
        exceptions = rare_labels(finder, pooled, view.layer.quantity.dtype.kind == "b")
    else:
        exceptions = outliers(finder, view, pooled, colouring, ranges)
    return Reading(
        layout, pooled, colouring, spans_array, ranges, exceptions, is_sampled, is_mixed, channels
    )


def _drawn_ends(pooled: Pooled) -> list[HostArray]:
    """For each channel, the least and the greatest value of each pixel that has any."""
    return [
        np.concatenate([end[..., number][pooled.count[..., number] > 0] for end in pooled.ends])
        for number in range(pooled.mean.shape[-1])
    ]


def _with_extremes(pooling: Pooling, extremes: bool) -> Pooling:
    return Pooling(pooling.window, pooling.factors, extremes and prod(pooling.factors) > 1)


def _sample_steps(view: View, layout: Layout) -> Index:
    """One cell for each pixel, or many for each point of a line."""
    return tuple(
        factor // SAMPLES_PER_POINT if view.is_line and not factor % SAMPLES_PER_POINT else factor
        for factor in layout.factors
    )


def to_pool(
    reader: Reader,
    source: Source,
    view: View,
    pooling: Pooling,
    steps: Index | None,
    progress: Progress | None,
) -> tuple[Source, Quantity, Pooling]:
    """What to read for one window of `source`, and how to pool that."""
    quantity, window, factors = view.layer.quantity, pooling.window, pooling.factors
    if view.collapse:
        source = reader.drawn(view, window, progress)
        quantity = Quantity(quantity.name, source.dtype)
    if steps:
        thinned = tuple(slice(p.start, p.stop, n) for p, n in zip(window, steps, strict=True))
        source = as_source(source.read(thinned))
        window = whole(source.shape)
        factors = tuple(factor // step for factor, step in zip(factors, steps, strict=True))
    return source, quantity, Pooling(window, factors)


def joined(view: View, parts: list[Pooled]) -> Pooled:
    """The pooled windows of a layout as one array, facet after facet."""
    parts = [part.rearranged(view.arranged) for part in parts]
    if len(parts) == 1:
        return parts[0]
    layers = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("mean", "count", "low", "high")
        if getattr(parts[0], name) is not None
    }
    specials = {
        name: np.concatenate([p.specials.get(name, np.zeros(p.mean.shape, bool)) for p in parts])
        for name in sorted({name for part in parts for name in part.specials})
    }
    return Pooled(**layers, specials=specials)
