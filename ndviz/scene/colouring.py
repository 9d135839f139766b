"""How a view's values become colours. It depends on the values and never on the pixels, so it is
the same at every size: still, live, saved and exported."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.scan import Scan
from ndviz.analysis.specials import SPECIALS
from ndviz.analysis.statistics import Statistics
from ndviz.scene.geometry import is_scan
from ndviz.scene.labels import Labels, find_labels
from ndviz.scene.palettes import (
    GREY,
    HEAT,
    SEQUENTIAL,
    Palette,
    channel_cmaps,
    line_palette,
    palette,
)
from ndviz.scene.scale import NO_FENCES, Scale, as_float, fit_exposure, fit_line_scale, fit_scale
from ndviz.scene.view import View
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index

_MIN_PHOTOGRAPH = 24  # Cells along each of two sides.


class Colouring(NamedTuple):
    scan: Scan
    """Of the values that it was fitted to."""
    scale: Scale
    palette: Palette
    labels: Labels | None
    """If the values are labels, each has a colour of its own and the scale gives only fences."""
    outliers: dict[str, Index]
    """Where the "min" and the "max" are, if they lie beyond the fences."""


def colouring_for(view: View, scan: Scan, array_scan: Scan | None = None) -> Colouring:
    """Whether values are labels is judged from the whole array, if its scan is given."""
    layer, values, statistics = view.layer, scale_basis(scan), scan.drawn
    labels, common = find_labels(view, array_scan or scan), common_specials(scan.statistics)
    if view.is_line:
        scale = fit_line_scale(values, vmin=layer.vmin, vmax=layer.vmax, log=layer.log_scale)
        colours = line_palette(common)
    elif layer.is_composite:  # Each channel has a scale of its own.
        scale, colours = Scale(0.0, 1.0), composite_palette(view, common)
    elif layer.channel_axis is not None:
        scale = fit_exposure(values, statistics.dtype, layer.vmin, layer.vmax)
        colours = palette(SEQUENTIAL, common)
    elif view.is_scaled_by_position:
        scale = fit_scale(values, cmap=layer.cmap or SEQUENTIAL, log=bool(layer.log_scale))
        colours = palette(scale.cmap, common)
    else:
        # Nothing could turn an overlay's log scale off, and it makes faint saliency look strong.
        log = False if labels or layer.is_overlay else layer.log_scale
        cmap = layer.cmap or (grey_of(view) if grey_reason(view, statistics.max) else None)
        scale = fit_scale(values, cmap=cmap, vmin=layer.vmin, vmax=layer.vmax, log=log)
        if layer.is_overlay:
            cmap = HEAT if scale.cmap == SEQUENTIAL else scale.cmap
            scale = replace(scale, cmap=cmap, clears_zero=2 * statistics.zeros > statistics.size)
        colours = palette(None if labels else scale.cmap, common)
    if view.is_scaled_by_position:  # Each position has fences of its own.
        scale = replace(scale, fences=NO_FENCES)
    outliers = {}
    if statistics.argmin is not None and as_float(statistics.min) < scale.fences[0]:
        outliers["min"] = statistics.argmin
    if statistics.argmax is not None and as_float(statistics.max) > scale.fences[1]:
        outliers["max"] = statistics.argmax
    return Colouring(scan, scale, colours, labels, outliers)


def composite_palette(view: View, common: frozenset[str]) -> Palette:
    """A NaN avoids the colours that two channels can mix. Three can mix any."""
    count = view.shape[view.layer.channel_axis or 0]
    return palette(channel_cmaps(view.layer.cmap, count) if count == 2 else SEQUENTIAL, common)


def scale_basis(scan: Scan) -> HostArray:
    """A sample of the values that includes their extremes."""
    statistics = scan.drawn
    if scan.sample.size == statistics.size - _special_count(statistics):
        return scan.sample
    ends = [as_float(end) for end in (statistics.min, statistics.max) if end is not None]
    return np.append(scan.sample, ends)


def _special_count(statistics: Statistics) -> int:
    return statistics.nan + statistics.posinf + statistics.neginf + statistics.masked


def common_specials(statistics: Statistics) -> frozenset[str]:
    """Those that fill a fiftieth of an array, or a quarter of a small one, but not all of it."""
    size = statistics.size
    least = max(6, size / 50, min(41, size / 4))
    if not least <= _special_count(statistics) < size:
        return frozenset()
    return frozenset(name for name in SPECIALS if getattr(statistics, name) >= least)


def grey_of(view: View) -> str:
    return f"{GREY}_r" if view.layer.source.least_is_white else GREY


def grey_reason(view: View, greatest: Any) -> str | None:
    """Why a plane is drawn in grey, if it is."""
    if view.layer.is_overlay:
        return None
    if view.layer.source.least_is_white:
        return "with the min white, as the file says"
    if view.layers[1:]:
        return "under the overlay"
    if is_scan(view):
        return "as a scan"
    if view.layer.quantity.dtype != np.uint8 or (greatest or 0) < 32:
        return None
    return "as a photograph" if sum(n >= _MIN_PHOTOGRAPH for n in view.shape) >= 2 else None
