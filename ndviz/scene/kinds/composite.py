"""A composite: each channel has its own colour and range, and they are added as light is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ndviz.analysis.downsampling import Downsampled
from ndviz.analysis.scan import Scan
from ndviz.scene.channels import (
    Channel,
    add_channels,
    channel_fences,
    channel_legend,
    channel_notes,
    channels_of_array,
    channels_of_view,
    composite_palette,
)
from ndviz.scene.highlights import Finder, find_outliers
from ndviz.scene.kinds.interface import Contents
from ndviz.scene.kinds.photograph import channel_guess_notes, colour_image
from ndviz.scene.kinds.plane import PlaneKind
from ndviz.scene.layout import covers_array
from ndviz.scene.palettes import Palette
from ndviz.scene.raster import Raster
from ndviz.scene.reader import Reader
from ndviz.scene.reading import Reading
from ndviz.scene.scale import Scale
from ndviz.scene.view import View
from ndviz.sources.source import HostArray


class Composite(PlaneKind):
    needs_extremes = True

    def suits(self, view: View, has_labels: bool) -> bool:
        return view.layer.is_composite

    def fit_colours(self, view: View, scan: Scan, common: frozenset[str]) -> tuple[Scale, Palette]:
        """Return a placeholder for the scale, because each channel gets one of its own."""
        return Scale(0.0, 1.0), composite_palette(view, common)

    def highlighted(self, reader: Reader, view: View, reading: Reading, finder: Finder) -> Reading:
        channels = channels_of_array(reader, view)
        spans_array = channels is not None or covers_array(view)
        if channels is None:
            channels = channels_of_view(view, _extremes_by_channel(reading.pooled))
        fences = channel_fences(channels)
        found = find_outliers(finder, view, reading.pooled, reading.colouring, fences)
        return reading._replace(channels=channels, spans_array=spans_array, highlights=found)

    def paint_layer(self, view: View, reading: Reading, text_room: int) -> Raster:
        rgb = add_channels(reading.channels, reading.highlights.shown, reading.pooled.count > 0)
        first_note, *other_notes = channel_notes(view, reading.channels)
        notes = [first_note, *channel_guess_notes(view), *other_notes]
        raster = colour_image(view, reading, rgb, notes)
        return replace(raster, legend=channel_legend(view, reading.channels))

    def colour_channels(self, contents: Contents) -> Sequence[Channel]:
        return contents.readings[0].channels


def _extremes_by_channel(pooled: Downsampled) -> list[HostArray]:
    """Return, for each channel, the min and the max of every pixel that has a value."""
    by_channel = []
    for channel in range(pooled.mean.shape[-1]):
        has_value = pooled.count[..., channel] > 0
        extremes = [extreme[..., channel][has_value] for extreme in pooled.ends]
        by_channel.append(np.concatenate(extremes))
    return by_channel
