"""Reads the elements in view, downsamples them to pixels, and fits colours to them.

Each layer is read with as few passes as possible. If the colours need statistics that are not yet
known, one pass gives both the statistics and the pixels. A second pass is made only when the
statistics show that plain means will not do: for labels and angles, or to keep an outlier or an
oscillation visible.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from ndviz.analysis.downsampling import Downsampled, Downsampling
from ndviz.analysis.quantities import Quantity
from ndviz.analysis.scan import Scan, even_steps, scan_array, scan_of_sample, scan_sample
from ndviz.scene.channels import Channel
from ndviz.scene.colouring import Colouring, colouring_for, without_places
from ndviz.scene.highlights import Finder, Highlights
from ndviz.scene.labels import downsample_labels
from ndviz.scene.layers import overlay_views, stretched_source
from ndviz.scene.layout import Layout, covers_array
from ndviz.scene.oscillations import oscillating_axes
from ndviz.scene.placement import resampled
from ndviz.scene.pyramid import has_pyramid, level_for, overview_scan
from ndviz.scene.ranges import Ranges, ranges_by_position
from ndviz.scene.reader import SAMPLE_SIZE, Reader, is_sampled
from ndviz.scene.scale import is_cyclic
from ndviz.scene.view import View
from ndviz.sources.adapters import as_source
from ndviz.sources.source import HostArray, Progress, Source
from ndviz.sources.windows import Index, Window, whole

SAMPLED_NOTE = "The values were sampled, so a NaN may be missed."


class Reading(NamedTuple):
    """One plane, or one page of facets, that is ready to be painted."""

    layout: Layout
    pooled: Downsampled
    """The pixels go by facet, row, column and perhaps channel. Labels are colour indices here."""
    colouring: Colouring
    spans_array: bool
    """This is false if the colours were fitted only to the elements in view."""
    ranges: Ranges | None
    highlights: Highlights
    is_sampled: bool
    is_mixed: bool = False
    """This is true if labels were so mixed that a pixel shows just one of its elements."""
    channels: Sequence[Channel] = ()
    """Only a composite has these."""
    overlays: Sequence["Reading"] = ()
    pyramid_note: str = ""
    """If a level of a pyramid was read in place of the array, this says which."""
    oscillating: tuple[int, ...] = ()
    """The values oscillate along these axes, too fast for the pixels."""
    dot_values: HostArray | None = None
    """On a line, each dot of the keyword `points` lies at one of these heights."""


class Piece(NamedTuple):
    """One window of values, and how to downsample it."""

    source: Source
    quantity: Quantity
    pooling: Downsampling

    @property
    def numbers(self) -> Source:
        return self.quantity.of(self.source)

    def pooling_with(self, extremes: bool) -> Downsampling:
        """Return the pooling, which also keeps each pixel's min and max if they are wanted."""
        return replace(self.pooling, extremes=extremes and prod(self.pooling.factors) > 1)


def read(
    reader: Reader,
    view: View,
    layout: Layout,
    array_scan: Scan | None,
    progress: Progress | None = None,
    *,
    sample: bool = False,
) -> Reading:
    """Read a plane and its overlays. Without `array_scan`, the colours span the elements in view.

    With `sample`, only one element is read for each pixel, from a pyramid if there is one.
    """
    reading = _read_layer(reader, view, layout, array_scan, progress, sample)
    overlays = [
        _read_overlay(overlay_reader(reader, number, overlay), view, overlay, layout, sample)
        for number, overlay in enumerate(overlay_views(view))
    ]
    return reading._replace(overlays=overlays)


def overlay_reader(reader: Reader, number: int, overlay: View) -> Reader:
    return reader.companion(number, overlay.layer.source)


def samples_overlay(reader: Reader, overlay: View, window: Window, may_sample: bool) -> bool:
    """Return whether to sample an overlay. One that is quick to read is always read in full."""
    return has_pyramid(overlay) or (may_sample and not reader.is_quick(overlay, window))


def _read_overlay(
    reader: Reader, view: View, overlay: View, layout: Layout, may_sample: bool
) -> Reading:
    channel = view.layer.channel_axis
    if channel is not None:
        windows = [(*one[:channel], slice(0, 1), *one[channel + 1 :]) for one in layout.windows]
        layout = replace(layout, windows=tuple(windows))
    sample = samples_overlay(reader, overlay, layout.window, may_sample)
    return _read_layer(reader, overlay, layout, _overlay_scan(reader, overlay), None, sample)


def _overlay_scan(reader: Reader, overlay: View) -> Scan | None:
    """Return the statistics that give a heat map one range in all its slices. Labels need none."""
    source = stretched_source(overlay.layer).parent
    quantity = overlay.layer.quantity
    if overlay.layer.is_label_overlay or source.lazy or overlay.has_own_range:
        return None

    def scan_overlay() -> Scan:
        if is_sampled(source):
            scan = scan_sample(source, quantity, even_steps(source.shape, SAMPLE_SIZE))
        else:
            scan = scan_array(source, quantity)
        if source.shape == overlay.shape:
            return scan
        return without_places(scan)

    return reader.remembered("scan", None, scan_overlay)


def _read_layer(
    reader: Reader,
    view: View,
    layout: Layout,
    array_scan: Scan | None,
    progress: Progress | None,
    sample: bool,
) -> Reading:
    """Read one layer, from a level of its pyramid if that may stand in for it."""
    if not (sample and has_pyramid(view)):
        return _LayerRead(reader, view, layout, reader.stored, progress, sample).run(array_scan)
    level = level_for(view, layout.window, layout.read_factors)
    scan = array_scan or overview_scan(reader, view)
    if level is None:
        return _LayerRead(reader, view, layout, reader.stored, progress, False).run(scan)
    reading = _LayerRead(reader, view, layout, level.source, progress, True).run(scan)
    return reading._replace(pyramid_note=level.note)


class _LayerRead:
    """The passes over one layer."""

    def __init__(
        self,
        reader: Reader,
        view: View,
        layout: Layout,
        source: Source,
        progress: Progress | None,
        sample: bool,
    ) -> None:
        self._reader = reader
        self._view = view
        self._layout = layout
        self._steps: Index | None = None
        self._is_sampled = sample
        factors = layout.read_factors
        if sample:
            self._steps = tuple(map(view.plane_kind.sample_step, factors))
        elif not view.is_profile:
            reader.hold(view, layout.window, progress)
        self._pieces = [
            piece_of(reader, source, view, Downsampling(window, factors), self._steps, progress)
            for window in layout.windows
        ]
        # A collapsed source reports its own progress, which must not be counted twice.
        self._progress = None if view.collapse else progress
        self._keeps_extremes = self._needs_extremes_at_once()

    def run(self, array_scan: Scan | None) -> Reading:
        view = self._view
        if array_scan is None or view.has_own_range:
            scan, first_pixels = self._scan_and_downsample()
        else:
            scan = array_scan
            first_pixels = None
        colouring = colouring_for(view, scan, array_scan)
        is_mixed = False
        if colouring.labels:
            parts, is_mixed = self._downsample_labels(colouring)
        else:
            parts = self._downsample_numbers(colouring, first_pixels)
        spans_array = scan is array_scan or covers_array(view)
        oscillating = self._oscillating_axes(colouring, parts[0])
        if oscillating and parts[0].low is None:
            self._keeps_extremes = True
            parts = self._downsample_numbers(colouring, None)
        pooled = joined(view, [self._placed(part, colouring) for part in parts])
        nothing_rare = Highlights(pooled.mean, {}, (), {})
        reading = Reading(
            self._layout,
            pooled,
            colouring,
            spans_array,
            None,
            nothing_rare,
            self._is_sampled,
            is_mixed,
            oscillating=oscillating,
        )
        return _finished(self._reader, view, reading)

    def _placed(self, pooled: Downsampled, colouring: Colouring) -> Downsampled:
        ranking = None
        if colouring.labels:
            ranking = colouring.labels.ranking(self._view.layer.pool)
        fills = not colouring.kind.has_value_axis
        for placement in self._layout.placements.values():
            pooled = resampled(pooled, placement, fills=fills, ranking=ranking)
        return pooled

    def _oscillating_axes(self, colouring: Colouring, pooled: Downsampled) -> tuple[int, ...]:
        layer = self._view.layer
        shows_means = layer.pool == "auto" and not self._is_sampled and not colouring.labels
        if not shows_means or not colouring.kind.has_one_colour_map or layer.is_overlay:
            return ()
        std = colouring.scan.drawn.std
        return oscillating_axes(self._reader, self._view, self._layout, pooled, std)

    def _needs_extremes_at_once(self) -> bool:
        """Return whether each pixel keeps its min and max, before any outlier is known."""
        view = self._view
        layer = view.layer
        is_asked = layer.pool in ("max", "min") or layer.scale_by is not None
        if is_asked or view.plane_kind.needs_extremes:
            return True
        if prod(self._layout.factors) == 1 or self._is_sampled:
            return False
        # An outlier would need them, and a second pass to get them would be slow.
        return not self._reader.is_at_hand(view, self._layout.window)

    def _scan_and_downsample(self) -> tuple[Scan, Downsampled | None]:
        """Measure the first window and downsample it, in one pass."""
        piece = self._pieces[0]
        pooling = piece.pooling_with(self._keeps_extremes)
        scan = scan_array(piece.source, piece.quantity, pooling, self._progress)
        pixels = scan.pooled
        if self._steps:
            scan = scan_of_sample(scan, self._layout.window, self._steps)
        return scan._replace(pooled=None), pixels

    def _downsample_labels(self, colouring: Colouring) -> tuple[list[Downsampled], bool]:
        assert colouring.labels
        pool = self._view.layer.pool
        results = [
            downsample_labels(piece.numbers, colouring.labels, pool, piece.pooling, self._progress)
            for piece in self._pieces
        ]
        _, is_mixed = results[0]
        return [pooled for pooled, _ in results], is_mixed

    def _downsample_numbers(
        self, colouring: Colouring, first: Downsampled | None
    ) -> list[Downsampled]:
        """Downsample each window. `first` is the result for the first one, if it is known."""
        means_mislead = bool(colouring.outliers) or is_cyclic(colouring.scale)
        needs_extremes = means_mislead and self._view.layer.pool == "auto"
        is_downsampled = prod(self._layout.factors) > 1
        first_lacks_extremes = needs_extremes and is_downsampled and not self._keeps_extremes
        parts = []
        if first is not None and not first_lacks_extremes:
            parts.append(first)
        for piece in self._pieces[len(parts) :]:
            pooling = piece.pooling_with(self._keeps_extremes or needs_extremes)
            parts.append(pooling.run(piece.numbers, self._progress))
        return parts


def recoloured(reader: Reader, view: View, old: Reading, array_scan: Scan | None) -> Reading:
    """Return an earlier reading with the view's colours, and with a scan that has ended since."""
    # The pixels of labels are colour indices already.
    if old.colouring.labels:
        return old
    scan = old.colouring.scan
    spans_array = old.spans_array
    if array_scan is not None and not view.has_own_range:
        scan = array_scan
        spans_array = True
    colouring = colouring_for(view, scan, array_scan)
    return _finished(reader, view, old._replace(colouring=colouring, spans_array=spans_array))


@np.errstate(all="ignore")
def _finished(reader: Reader, view: View, reading: Reading) -> Reading:
    """Return the reading with its ranges and its rare values, which depend on the colours."""
    ranges = ranges_by_position(view, reading.layout, reading.pooled)
    nothing_rare = Highlights(reading.pooled.mean, {}, (), {})
    reading = reading._replace(ranges=ranges, highlights=nothing_rare)
    finder = Finder(reader, view, reading.layout, may_read=not reading.is_sampled)
    return reading.colouring.kind.highlighted(reader, view, reading, finder)


def piece_of(
    reader: Reader,
    source: Source,
    view: View,
    pooling: Downsampling,
    steps: Index | None,
    progress: Progress | None,
) -> Piece:
    """Return what to read for one window of `source`. With `steps`, a sample is read at once."""
    quantity = view.layer.quantity
    if view.collapse:
        source = reader.drawn(view, pooling.window, progress)
        quantity = Quantity(quantity.name, source.dtype)
    if steps:
        sample = as_source(source.read(with_steps(pooling.window, steps)))
        pairs = zip(pooling.factors, steps, strict=True)
        factors = tuple(factor // step for factor, step in pairs)
        return Piece(sample, quantity, Downsampling(whole(sample.shape), factors))
    return Piece(source, quantity, pooling)


def with_steps(window: Window, steps: Index) -> Window:
    pairs = zip(window, steps, strict=True)
    return tuple(slice(span.start, span.stop, step) for span, step in pairs)


def joined(view: View, parts: list[Downsampled]) -> Downsampled:
    """Return the downsampled windows of a layout as one array, facet after facet."""
    parts = [part.rearranged(view.arranged) for part in parts]
    if len(parts) == 1:
        return parts[0]
    arrays = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in ("mean", "count", "low", "high")
        if getattr(parts[0], name) is not None
    }
    specials = {}
    for name in sorted({name for part in parts for name in part.specials}):
        masks = [part.specials.get(name, np.zeros(part.mean.shape, bool)) for part in parts]
        specials[name] = np.concatenate(masks)
    return Downsampled(**arrays, specials=specials)
