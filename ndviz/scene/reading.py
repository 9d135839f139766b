"""Reads the cells in view and pools them to the raster's pixels."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ndviz.analysis.pooling import Pooled, Pooling
from ndviz.analysis.quantities import Quantity
from ndviz.analysis.scan import Scan, scan_array, scan_of_sample
from ndviz.scene.labels import Labels, find_labels, pool_labels
from ndviz.scene.layout import SAMPLES_PER_POINT, Layout
from ndviz.scene.reader import Reader
from ndviz.scene.view import View
from ndviz.sources.adapters import as_source
from ndviz.sources.source import Progress, Source
from ndviz.sources.windows import Index, Window, whole


@dataclass(frozen=True, slots=True)
class Reading:
    layout: Layout
    pooled: Pooled
    """By facet, row, column and perhaps channel. Labels are pooled to their colours' codes."""
    scan: Scan
    """Of the whole array, or of the cells in view if the colours span those."""
    labels: Labels | None = None
    steps: Index | None = None
    """If only a sample was read, the step along each axis."""


def read(
    reader: Reader,
    view: View,
    layout: Layout,
    array_scan: Scan | None,
    progress: Progress | None = None,
    *,
    sample: bool = False,
    hold: bool = True,
) -> Reading:
    """With no `array_scan`, the cells in view are scanned as they are pooled."""
    steps = sample_steps(view, layout) if sample else None
    if hold and not sample:
        reader.hold(view, layout.window, progress)
    parts = [_part(reader, view, layout, window, steps, progress) for window in layout.windows]
    if view.collapse:  # The lanes under the pixels have reported the progress.
        progress = None
    scan, done = array_scan, []
    if scan is None or view.has_own_range:
        scan = scan_array(*parts[0], progress)
        scan = scan_of_sample(scan, layout.window, steps) if steps else scan
        done = [scan.pooled] if scan.pooled else []
    labels = find_labels(view, array_scan or scan)
    if labels:
        done = [
            pool_labels(q.of(source), labels, pooling, progress) for source, q, pooling in parts
        ]
    done += [pooling.run(q.of(source), progress) for source, q, pooling in parts[len(done) :]]
    return Reading(layout, joined(view, done), replace(scan, pooled=None), labels, steps)


def notable_cells(view: View, scan: Scan | None) -> list[Index]:
    """Cells whose facets are drawn, on whatever page they lie."""
    firsts = scan.firsts.values() if scan else ()
    return [at for at in firsts if all(at[axis] == view.index[axis] for axis in view.fixed)]


def sample_steps(view: View, layout: Layout) -> Index:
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
    return source, quantity, Pooling(window, factors, view.is_line and prod(factors) > 1)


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
