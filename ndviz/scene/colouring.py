"""How the values of a view become colours.

The colours depend on the values and never on the pixels. So a value has the same colour at every
size: in `show`, in the explorer, in a saved page and in an export.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ndviz.analysis.photographs import is_photograph_plane
from ndviz.analysis.scan import Scan
from ndviz.analysis.specials import SPECIALS
from ndviz.analysis.statistics import Statistics
from ndviz.scene import thresholds
from ndviz.scene.geometry import is_medical_scan
from ndviz.scene.kinds import plane_kind_for
from ndviz.scene.labels import Labels, find_labels
from ndviz.scene.palettes import GREY, Palette
from ndviz.scene.scale import NO_FENCES, Scale, as_float
from ndviz.scene.view import View
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index

if TYPE_CHECKING:
    from ndviz.scene.kinds.plane import PlaneKind


class Colouring(NamedTuple):
    kind: PlaneKind
    """This kind paints the plane. Unlike `View.plane_kind`, it knows if the values are labels."""
    scan: Scan
    """The colours were fitted to these statistics."""
    scale: Scale
    palette: Palette
    labels: Labels | None
    outliers: dict[str, Index]
    """This says where the "min" and the "max" are, if they are outliers."""


def colouring_for(view: View, scan: Scan, array_scan: Scan | None = None) -> Colouring:
    """Fit colours to a scan. If `array_scan` is given, it decides whether values are labels."""
    labels = find_labels(view, array_scan or scan)
    kind = plane_kind_for(view, has_labels=labels is not None)
    scale, colours = kind.fit_colours(view, scan, common_specials(of_part(view, scan).statistics))
    if view.is_scaled_by_position:
        # Each position has fences of its own.
        scale = replace(scale, fences=NO_FENCES)
    statistics = scan.drawn
    lower_fence, upper_fence = scale.fences
    outliers = {}
    if statistics.argmin is not None and as_float(statistics.min) < lower_fence:
        outliers["min"] = statistics.argmin
    if statistics.argmax is not None and as_float(statistics.max) > upper_fence:
        outliers["max"] = statistics.argmax
    return Colouring(kind, scan, scale, colours, labels, outliers)


def scale_basis(scan: Scan) -> HostArray:
    """Return a sample of the values that includes their min and max."""
    statistics = scan.drawn
    if scan.sample.size == statistics.size - _special_count(statistics):
        return scan.sample
    extremes = [as_float(one) for one in (statistics.min, statistics.max) if one is not None]
    return np.append(scan.sample, extremes)


def of_part(view: View, scan: Scan) -> Scan:
    """Return the scan of the field that was chosen, so that a NaN in another does not count."""
    if view.layer.source.dtype.names and view.layer.part is not None:
        return scan._replace(statistics=scan.drawn, firsts={})
    return scan


def without_places(scan: Scan) -> Scan:
    """Return the scan without its argmin and argmax, for an array that has other indices."""
    return scan._replace(drawn=replace(scan.drawn, argmin=None, argmax=None))


def _special_count(statistics: Statistics) -> int:
    return statistics.nan + statistics.posinf + statistics.neginf + statistics.masked


def common_specials(statistics: Statistics) -> frozenset[str]:
    """Return the special values that fill a good part of an array, but not all of it."""
    size = statistics.size
    in_small_array = min(thresholds.MAX_RINGS + 1, size * thresholds.COMMON_IN_SMALL_ARRAY_SHARE)
    in_large_array = size * thresholds.COMMON_SPECIAL_SHARE
    needed = max(thresholds.MIN_COMMON_SPECIALS, in_small_array, in_large_array)
    if not needed <= _special_count(statistics) < size:
        return frozenset()
    return frozenset(name for name in SPECIALS if getattr(statistics, name) >= needed)


def grey_cmap(view: View) -> str:
    if view.layer.source.min_is_white:
        return f"{GREY}_r"
    return GREY


def grey_reason(view: View, maximum: Any) -> str | None:
    """Return the words that finish "The picture is grey, ...", or None if it is in colour."""
    if view.layer.is_overlay:
        return None
    if view.layer.source.min_is_white:
        return "and the min is white, because the file says so"
    if view.layers[1:]:
        return "so that the overlay stands out"
    if is_medical_scan(view):
        return "because it is a medical scan"
    is_bytes = view.layer.quantity.dtype == np.uint8
    is_bright = is_bytes and (maximum or 0) >= thresholds.MIN_BYTE_BRIGHTNESS
    if is_bright and is_photograph_plane(view.shape):
        return "because it looks like a photograph"
    return None
