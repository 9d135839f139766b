"""Reads the cells in view and pools them to the raster's pixels."""

from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.pooling import Pooled, Pooling
from ndviz.analysis.quantities import Quantity
from ndviz.analysis.scan import Scan, scan_array, scan_of_sample
from ndviz.scene.colouring import Colouring, colouring_for
from ndviz.scene.labels import label_codes, pool_labels
from ndviz.scene.layout import SAMPLES_PER_POINT, Layout, covers_array, window_of_pixel
from ndviz.scene.reader import Reader
from ndviz.scene.view import View
from ndviz.sources.adapters import as_source
from ndviz.sources.source import Progress, Source
from ndviz.sources.windows import Index, Window, shape_of, whole

_MOST_NAMED = 3
_RARE_LABEL = 0.005  # Its share of the pixels.


@dataclass(frozen=True, slots=True)
class Reading:
    layout: Layout
    pooled: Pooled
    """By facet, row, column and perhaps channel. Labels are pooled to their colours' codes."""
    colouring: Colouring
    spans_array: bool
    """Whether the colours were fitted to the whole array, or only to the cells in view."""
    is_sampled: bool = False
    is_mixed: bool = False
    """Whether labels were so mixed that a pixel shows one of its cells."""
    rare_labels: dict[int, tuple[Any, Index]] = field(default_factory=dict)
    """By its code, a rare label and one cell that has it."""


def read(
    reader: Reader,
    view: View,
    layout: Layout,
    array_scan: Scan | None,
    progress: Progress | None = None,
    *,
    sample: bool = False,
    hold: bool = True,
    extremes: bool = False,
) -> Reading:
    """With no `array_scan`, the cells in view are scanned as they are pooled.

    `extremes` keeps each pixel's, so that no later choice of colours needs another read.
    """
    steps = _sample_steps(view, layout) if sample else None
    if hold and not sample:
        reader.hold(view, layout.window, progress)
    parts = [_part(reader, view, layout, window, steps, progress) for window in layout.windows]
    if view.collapse:  # The lanes under the pixels report the progress.
        progress = None
    layer, scan, done = view.layer, array_scan, []
    extremes |= view.is_line or layer.pool in ("max", "min") or layer.scale_by is not None
    if scan is None or view.has_own_range:
        source, quantity, pooling = parts[0]
        # A second pass for an outlier's sake would read every chunk again.
        extremes |= bool(source.lazy or source.chunks) and layer.channel_axis is None
        scan = scan_array(source, quantity, _with_extremes(pooling, extremes), progress)
        done = [scan.pooled] if scan.pooled else []
        scan = replace(scan_of_sample(scan, layout.window, steps) if steps else scan, pooled=None)
    colouring = colouring_for(view, scan, array_scan)
    spans_array = scan is array_scan or covers_array(view)
    drawn = [(quantity.of(source), pooling) for source, quantity, pooling in parts]
    if labels := colouring.labels:
        results = [pool_labels(x, labels, layer.pool, pooling, progress) for x, pooling in drawn]
        pooled, is_mixed = joined(view, [one for one, _ in results]), results[0][1]
        rare = {} if sample else _rare_labels(reader, view, layout, pooled)
        return Reading(layout, pooled, colouring, spans_array, sample, is_mixed, rare)
    if colouring.outliers and layer.pool == "auto" and not extremes and prod(layout.factors) > 1:
        extremes, done = True, []
    done += [_with_extremes(one, extremes).run(x, progress) for x, one in drawn[len(done) :]]
    return Reading(layout, joined(view, done), colouring, spans_array, sample)


def _with_extremes(pooling: Pooling, extremes: bool) -> Pooling:
    return replace(pooling, extremes=extremes and prod(pooling.factors) > 1)


def _sample_steps(view: View, layout: Layout) -> Index:
    """One cell for each pixel, or many for each point of a line."""
    return tuple(
        factor // SAMPLES_PER_POINT if view.is_line and not factor % SAMPLES_PER_POINT else factor
        for factor in layout.factors
    )


def _part(
    reader: Reader,
    view: View,
    layout: Layout,
    window: Window,
    steps: Index | None,
    progress: Progress | None,
) -> tuple[Source, Quantity, Pooling]:
    """What to read for one window of the layout, and how to pool it."""
    source, quantity, factors = reader.stored, view.layer.quantity, layout.factors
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


def _rare_labels(
    reader: Reader, view: View, layout: Layout, pooled: Pooled
) -> dict[int, tuple[Any, Index]]:
    """Those with very few pixels, unless that is so of many, as of small objects."""
    codes = np.where(pooled.count, pooled.mean, 255) if pooled.specials else pooled.mean
    counts = np.bincount(codes.reshape(-1))[:255]
    rare = np.flatnonzero((counts > 0) & (counts < _RARE_LABEL * codes.size)).tolist()
    named = {}
    for code in rare if len(rare) <= _MOST_NAMED and np.count_nonzero(counts) <= 32 else ():
        facet, row, col = map(int, np.unravel_index(np.argmax(codes == code), codes.shape))
        window = window_of_pixel(view, layout, layout.positions[facet], row, col)
        if reader.is_quick(view, window):
            cells = reader.drawn(view, window).read(window)
            matches = (label_codes(np.asarray(cells)) == code) & ~np.ma.getmaskarray(cells)
            place = np.unravel_index(np.argmax(matches), shape_of(window))
            index = tuple(part.start + int(at) for part, at in zip(window, place, strict=True))
            named[code] = (cells[place], index)
    return named
