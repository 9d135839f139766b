"""The histograms whose handles set a range, and what the page needs to repaint as one is dragged.

The keys are those of `Histogram` and `Levels` in types.js.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from ndviz.display.histogram import bin_counts
from ndviz.scene.channels import Channel, gain_of
from ndviz.scene.colouring import scale_basis
from ndviz.scene.legend import scale_labeller
from ndviz.scene.paint import paint
from ndviz.scene.palettes import DIVERGING, LEVELS, SEQUENTIAL, palette, ramp_name
from ndviz.scene.raster import Raster
from ndviz.scene.reading import Reading
from ndviz.scene.scale import fit_scale
from ndviz.scene.view import View
from ndviz.scene.volume import Volume

_BINS = 64
_MAX_HISTOGRAMS = 64
_MAX_LEVELS = 2**23


def _channels(view: View, reading: Reading) -> Sequence[Channel]:
    if reading.channels:
        return reading.channels
    scale, basis = reading.colouring.scale, scale_basis(reading.colouring.scan)
    return [Channel(view.layer.name, scale, fit_scale(basis, log=scale.log), basis)]


def histograms(view: View, readings: Sequence[Reading], volume: Volume | None) -> list[Any]:
    channels = volume.channels if volume else _channels(view, readings[0])
    is_coloured = bool(volume or readings[0].channels or _has_one_map(view, readings[0]))
    return [_histogram(view, one, is_coloured) for one in channels[:_MAX_HISTOGRAMS]]


def _has_one_map(view: View, reading: Reading) -> bool:
    is_plain = view.layer.channel_axis is None and not view.is_line
    return is_plain and not reading.colouring.labels and not reading.ranges


def _histogram(view: View, channel: Channel, is_coloured: bool) -> dict[str, Any]:
    """Bars in the colours that their values get, and where the scale's ends lie among them."""
    scale, domain, basis, dtype = (
        channel.scale,
        channel.domain,
        channel.basis,
        view.layer.quantity.dtype,
    )
    middles = (np.arange(_BINS) + 0.5) / _BINS
    warp, unwarp = (np.log, np.exp) if scale.log else (np.asarray, np.asarray)
    values = unwarp(warp(domain.low) * (1 - middles) + warp(domain.high) * middles)
    fills, limit = palette(scale.cmap).fills, np.finfo(float).max
    codes = np.minimum(scale.codes(values), LEVELS - 1).tolist()
    return {
        "name": channel.name,
        "on": channel.is_on,
        "colour": fills[LEVELS - 1],
        "counts": bin_counts(basis[:: basis.size // 2**13 | 1], domain, _BINS).tolist(),
        "fills": [fills[code] if is_coloured else "#808080" for code in codes],
        "log": scale.log,
        "domain": [min(max(float(end), -limit), limit) for end in (domain.low, domain.high)],
        "range": [min(max(float(end), -limit), limit) for end in (scale.low, scale.high)],
        "labels": list(map(scale_labeller(domain, dtype), (domain.low, domain.high))),
        "ends": list(map(scale_labeller(scale, dtype), (scale.low, scale.high))),
    }


@np.errstate(all="ignore")
def levels_of(view: View, planes: Sequence[View], readings: Sequence[Reading]) -> dict[str, Any]:
    """Each pixel's place in its histogram, in 16 bits. Nothing, if a range does not colour it."""
    first = readings[0]
    channels, count = _channels(view, first), prod(first.pooled.mean.shape[3:])
    is_rgb = count == 3 and not first.channels and not first.ranges
    if first.pooled.mean.size > _MAX_LEVELS:
        return {}
    if is_rgb:
        ramps = [palette(ramp_name(name)) for name in ("red", "green", "blue")]
    elif first.channels:
        ramps = [palette(channel.scale.cmap) for channel in channels]
    elif _has_one_map(view, first):  # A range that is dragged is no longer even about 0.
        cmap = channels[0].scale.cmap
        cmap = SEQUENTIAL if cmap == DIVERGING and view.layer.cmap is None else cmap
        ramps = [palette(cmap, first.colouring.palette.common)]
    else:
        return {}

    def of_plane(reading: Reading, raster: Raster) -> dict[str, bytes]:
        values = np.moveaxis(reading.exceptions.shown.reshape(-1, count), 1, 0)
        places = [channels[0 if is_rgb else n].domain.position(one) for n, one in enumerate(values)]
        levels = np.nan_to_num(np.array(places) * 65535 + 0.5).astype("<u2")
        return {"levels": levels.tobytes(), "codes": raster.codes.tobytes()}

    return {
        "planes": dict(enumerate(map(of_plane, readings, map(paint, planes, readings)))),
        "ramps": b"".join(ramp.rgba.tobytes() for ramp in ramps),
        "gain": gain_of(channels),
    }
