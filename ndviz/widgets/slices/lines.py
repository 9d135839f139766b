"""Values along one axis as a line plot: a vector's picture, and the profile through the cursor."""

from math import ceil
from typing import Any

import numpy as np

from ndviz.analysis.pooling import Pooled, Pooling
from ndviz.display.legend import scale_labeller
from ndviz.display.look.picture import ends_of
from ndviz.scene.scale import Scale, paint_specials, pinned
from ndviz.sources.source import HostArray, Progress, Source
from ndviz.sources.windows import Window, shape_of
from ndviz.widgets.slices.state import ViewState

GAP = 65535
"""The height of a point that stands for marked cells only. Others run from 0 to one less."""
_PROFILE_POINTS = 600


def line_scale(ends: HostArray, state: ViewState | None = None) -> Scale:
    """From the least to the greatest of some values: a line has room for outliers."""
    log = bool(state and state.log_scale)
    vmin, vmax = (state.vmin, state.vmax) if state else (None, None)
    if log:
        ends = ends[ends > 0]
        vmin, vmax = (end if end and end > 0 else None for end in (vmin, vmax))
    low, high = (ends.min(), ends.max()) if ends.size else (np.float64(1), np.float64(1))
    low, high = pinned(low, high, vmin, vmax)
    return Scale(low, high, log=log)


def line_of(tile: Pooled, scale: Scale, dtype: np.dtype[Any]) -> dict[str, Any]:
    """Each point's least and greatest height and its mark, and the labels of the scale's ends."""
    heights = [
        np.where(tile.count > 0, np.rint(scale.position(ends) * (GAP - 1)), GAP).astype("<u2")
        for ends in (tile.low, tile.high)
    ]
    label = scale_labeller(scale, dtype)
    return {
        "low": heights[0].tobytes(),
        "high": heights[1].tobytes(),
        "marks": paint_specials(np.zeros(tile.mean.shape, np.uint8), tile.specials).tobytes(),
        "ends": [label(scale.low), label(scale.high)] if tile.count.any() else ["", ""],
    }


def profile_of(
    source: Source, lane: Window, axis: int, progress: Progress | None
) -> dict[str, Any]:
    """A line along `axis`. If the lane is wider than one cell, one for each, on the same scale."""
    factor = ceil(shape_of(lane)[axis] / _PROFILE_POINTS)
    factors = tuple(factor if a == axis else 1 for a in range(len(lane)))
    tile = Pooling(lane, factors, extremes=True).run(source, progress)
    tile = tile.rearranged(lambda layer: np.moveaxis(layer, axis, -1))
    with np.errstate(all="ignore"):
        line = line_of(tile, line_scale(ends_of(tile)), source.dtype)
    return line | {"factor": factor, "points": tile.mean.shape[-1]}
