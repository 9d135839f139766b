"""The histograms whose handles set the limits of a colour scale.

While a handle is dragged, the page repaints the picture by itself. For that it needs each pixel's
"level", which is its place across the histogram in 16 bits. The keys of the messages are those of
`Histogram` and `Levels` in types.js.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from ndviz.display.histogram import bin_counts
from ndviz.scene.channels import Channel, gain_of
from ndviz.scene.kinds.interface import Contents
from ndviz.scene.legend import scale_labeller
from ndviz.scene.paint import paint
from ndviz.scene.palettes import CYCLIC, DIVERGING, LEVELS, SEQUENTIAL, Palette, palette, ramp_name
from ndviz.scene.reading import Reading
from ndviz.scene.scale import Scale
from ndviz.scene.view import View

_BINS = 64
_MAX_HISTOGRAMS = 64
_COUNTED_VALUES = 2**13
_MAX_LEVELS = 2**23
_TOP_LEVEL = 65535
_PLAIN_BAR = "#808080"


def histograms(contents: Contents) -> list[dict[str, Any]]:
    channels = contents.view.kind.colour_channels(contents)[:_MAX_HISTOGRAMS]
    is_coloured = all(one.channels or _has_one_scale(one) for one in contents.readings)
    dtype = contents.view.layer.quantity.dtype
    return [_histogram(channel, dtype, is_coloured) for channel in channels]


def _has_one_scale(reading: Reading) -> bool:
    return reading.colouring.kind.has_one_colour_map and not reading.ranges


def _histogram(channel: Channel, dtype: np.dtype[Any], is_coloured: bool) -> dict[str, Any]:
    """Return bars in the colours that their values get, and the limits of the scale among them."""
    scale = channel.scale
    domain = channel.domain
    fills = palette(scale.cmap).fills
    bar_colours = [_PLAIN_BAR] * _BINS
    if is_coloured:
        indices = scale.colour_indices(domain.value_at((np.arange(_BINS) + 0.5) / _BINS))
        bar_colours = [fills[index] for index in np.minimum(indices, LEVELS - 1).tolist()]
    sample = channel.basis[:: channel.basis.size // _COUNTED_VALUES | 1]
    return {
        "name": channel.name,
        "on": channel.is_on,
        "colour": fills[LEVELS - 1],
        "counts": bin_counts(sample, domain, _BINS).tolist(),
        "fills": bar_colours,
        "log": scale.log,
        "linear_width": float(scale.linear_width),
        "domain": _json_limits(domain),
        "range": _json_limits(scale),
        "domain_texts": list(map(scale_labeller(domain, dtype), (domain.low, domain.high))),
        "range_texts": list(map(scale_labeller(scale, dtype), (scale.low, scale.high))),
    }


def _json_limits(scale: Scale) -> list[float]:
    """Return the limits as finite floats. A long double may be too large for JSON."""
    largest = np.finfo(float).max
    return [min(max(float(limit), -largest), largest) for limit in (scale.low, scale.high)]


@np.errstate(all="ignore")
def levels_of(contents: Contents) -> dict[str, Any]:
    """Return the level of each pixel, or nothing if the page cannot repaint this picture."""
    view = contents.view
    if not contents.readings or contents.readings[0].pooled.mean.size > _MAX_LEVELS:
        return {}
    channels = view.kind.colour_channels(contents)
    ramps = _ramps(view, contents.readings[0], channels)
    if not ramps:
        return {}
    domains = [channel.domain for channel in channels]
    if len(domains) == 1:
        # The three colours of a photograph share one histogram.
        domains *= len(ramps)

    planes = {}
    for number, plane in enumerate(view.kind.planes(view)):
        reading = contents.readings[number]
        by_channel = reading.highlights.shown.reshape(-1, len(ramps)).T
        positions = np.array(list(map(Scale.position, domains, by_channel)))
        levels = np.nan_to_num(positions * _TOP_LEVEL + 0.5).astype("<u2")
        indices = paint(plane, reading).indices
        planes[number] = {"levels": levels.tobytes(), "indices": indices.tobytes()}
    return {
        "planes": planes,
        "ramps": b"".join(ramp.rgba.tobytes() for ramp in ramps),
        "gain": gain_of(channels),
    }


def _ramps(view: View, reading: Reading, channels: Sequence[Channel]) -> list[Palette]:
    """Return the palette of each channel, or none if the limits do not decide the colours."""
    if reading.channels:
        return [palette(channel.scale.cmap) for channel in channels]
    is_rgb = prod(reading.pooled.mean.shape[3:]) == 3
    if is_rgb and not reading.ranges:
        return [palette(ramp_name(name)) for name in ("red", "green", "blue")]
    if not _has_one_scale(reading):
        return []
    cmap = channels[0].scale.cmap
    if cmap in (DIVERGING, CYCLIC) and view.layer.cmap is None:
        # A range that has been dragged is no longer symmetric about 0.
        cmap = SEQUENTIAL
    return [palette(cmap, reading.colouring.palette.common)]
