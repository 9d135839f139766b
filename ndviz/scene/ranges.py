"""A range of its own for each position along the `scale_by` axis."""

from dataclasses import dataclass

import numpy as np

from ndviz.analysis.pooling import Pooled
from ndviz.scene.layout import Layout
from ndviz.scene.scale import FENCE, Fences
from ndviz.scene.view import View
from ndviz.sources.source import HostArray

_MIN_FENCED = 100  # Pixels at one position. Among fewer, none is called an outlier.


@dataclass(frozen=True, slots=True)
class Ranges:
    """Each array broadcasts against the pixels."""

    low: HostArray
    high: HostArray
    fences: Fences
    log: bool

    def position(self, values: HostArray) -> HostArray:
        """Where values lie in their own ranges, from 0 to 1."""
        warp = np.log if self.log else np.asarray
        low, high = warp(self.low) / 2, warp(self.high) / 2  # Halves cannot overflow.
        places = np.nan_to_num((warp(values) / 2 - low) / (high - low)).clip(0, 1)
        return np.where(high > low, places, 0.5)


@np.errstate(all="ignore")
def own_ranges(view: View, layout: Layout, pooled: Pooled) -> Ranges | None:
    """From the least to the greatest value in view, leaving out outliers unless it is a line."""
    layer, inner = view.layer, (view.rows, view.cols, view.layer.channel_axis)
    if not view.is_scaled_by_position:
        return None
    assert layer.scale_by is not None
    kept = inner.index(layer.scale_by) + 1 if layer.scale_by in inner else 0
    positions = np.arange(pooled.mean.shape[kept])
    if not kept:  # Several facets may share a position along one of their axes.
        positions = np.array(layout.positions)[:, view.facets.index(layer.scale_by)]
    is_placed = (pooled.count > 0) & ((pooled.ends[0] > 0) | (not layer.log_scale))
    lows, highs = (np.moveaxis(np.where(is_placed, end, np.nan), kept, 0) for end in pooled.ends)
    is_fenced = not (view.is_line or layer.log_scale)
    fitted = {
        at: _range(lows[positions == at], highs[positions == at], is_fenced)
        for at in set(positions.tolist())
    }
    shape = [-1 if axis == kept else 1 for axis in range(pooled.mean.ndim)]
    low, high, below, above = np.array([fitted[at] for at in positions.tolist()]).T.reshape(
        4, *shape
    )
    if layer.vmin is not None:
        low = np.full_like(low, layer.vmin)
    if layer.vmax is not None:
        high = np.full_like(high, layer.vmax)
    return Ranges(low, high, (below, above), bool(layer.log_scale))


def _range(lows: HostArray, highs: HostArray, is_fenced: bool) -> tuple[float, ...]:
    """The two ends and the two fences, from the extremes of some pixels."""
    lows, highs = (np.sort(ends[~np.isnan(ends)]) for ends in (lows, highs))
    if not lows.size:
        return np.inf, -np.inf, -np.inf, np.inf
    trim = lows.size // 50
    first, last = lows[trim], highs[-1 - trim]
    if not is_fenced or lows.size < _MIN_FENCED or first == last:
        return lows[0], highs[-1], -np.inf, np.inf
    below, above = first - FENCE * (last - first), last + FENCE * (last - first)
    return lows[lows >= below][0], highs[highs <= above][-1], below, above
