"""Gives each position along the `scale_by` axis a range of its own."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ndviz.analysis.downsampling import Downsampled
from ndviz.scene import thresholds
from ndviz.scene.layout import Layout
from ndviz.scene.scale import Fences, Limit, limit_value
from ndviz.scene.view import View
from ndviz.sources.source import HostArray


@dataclass(frozen=True, slots=True)
class Ranges:
    """Several ranges at once. Each of these arrays broadcasts against the pixels."""

    low: HostArray
    high: HostArray
    fences: Fences
    log: bool

    def position(self, values: HostArray) -> HostArray:
        """Return where values lie in their own ranges, from 0 to 1."""
        parts = [self.low, self.high, values]
        if self.log:
            parts = [np.log(part) for part in parts]
        # The differences of halves cannot overflow.
        low, high, values = (np.asarray(part) / 2 for part in parts)
        positions = np.nan_to_num((values - low) / (high - low)).clip(0, 1)
        return np.where(high > low, positions, 0.5)


class _Range(NamedTuple):
    low: float
    high: float
    lower_fence: float = -np.inf
    upper_fence: float = np.inf


@np.errstate(all="ignore")
def ranges_by_position(view: View, layout: Layout, pooled: Downsampled) -> Ranges | None:
    """Return ranges from the min to the max in view. Outliers are left out, except from lines."""
    if not view.is_scaled_by_position:
        return None
    layer = view.layer
    pixel_axis, positions = _positions(view, layout, pooled)
    has_value = pooled.count > 0
    if layer.log_scale:
        has_value &= pooled.ends[0] > 0
    lows, highs = (
        np.moveaxis(np.where(has_value, extreme, np.nan), pixel_axis, 0) for extreme in pooled.ends
    )
    has_fences = not view.plane_kind.has_value_axis and not layer.log_scale
    fitted = {
        at: _fit_range(lows[positions == at], highs[positions == at], has_fences)
        for at in set(positions.tolist())
    }

    shape = [1] * pooled.mean.ndim
    shape[pixel_axis] = -1
    table = np.array([fitted[at] for at in positions.tolist()])
    low, high, lower_fence, upper_fence = table.T.reshape(4, *shape)
    means = np.moveaxis(np.where(has_value, pooled.mean, np.nan), pixel_axis, 0)
    if layer.vmin is not None:
        low = _given_limits(layer.vmin, means, positions).reshape(shape)
    if layer.vmax is not None:
        high = _given_limits(layer.vmax, means, positions).reshape(shape)
    return Ranges(low, high, (lower_fence, upper_fence), bool(layer.log_scale))


def _given_limits(limit: Limit, means: HostArray, positions: HostArray) -> HostArray:
    """Return vmin or vmax for each entry. Each position has its own percentiles."""
    limits = np.empty(len(positions))
    for at in set(positions.tolist()):
        values = means[positions == at]
        limits[positions == at] = limit_value(limit, values[~np.isnan(values)])
    return limits


def _positions(view: View, layout: Layout, pooled: Downsampled) -> tuple[int, HostArray]:
    """Return the axis of the pixels that `scale_by` runs along, and the position of each entry."""
    axis = view.layer.scale_by
    if axis is not None and axis in view.facets:
        # Several facets may share a position along one of the facet axes.
        return 0, np.array(layout.positions)[:, view.facets.index(axis)]
    pixel_axis = 1 + (view.rows, view.cols, view.layer.channel_axis).index(axis)
    return pixel_axis, np.arange(pooled.mean.shape[pixel_axis])


def _fit_range(lows: HostArray, highs: HostArray, has_fences: bool) -> _Range:
    """Return the range of some pixels, from the min and the max of each."""
    lows = np.sort(lows[~np.isnan(lows)])
    highs = np.sort(highs[~np.isnan(highs)])
    if not lows.size:
        return _Range(np.inf, -np.inf)
    trimmed = lows.size // 50
    first = lows[trimmed]
    last = highs[-1 - trimmed]
    if not has_fences or lows.size < thresholds.MIN_PIXELS_FOR_FENCES or first == last:
        return _Range(lows[0], highs[-1])
    lower_fence = first - thresholds.FENCE * (last - first)
    upper_fence = last + thresholds.FENCE * (last - first)
    low = lows[lows >= lower_fence][0]
    high = highs[highs <= upper_fence][-1]
    return _Range(low, high, lower_fence, upper_fence)
