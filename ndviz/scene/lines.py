"""Values along one axis as the pixels of a line plot."""

import numpy as np

from ndviz.analysis.pooling import Pooled
from ndviz.scene.layout import Layout
from ndviz.scene.palettes import INK_LEVELS, SPECIAL_CODES, ZERO_LINE, Codes
from ndviz.sources.source import HostArray

# In CSS pixels.
INSET = 6  # A plateau at the top would pass for the axis line.
_HALF_WIDTH = 0.8
_DOT_RADIUS = 2.6
_PIN = 5
_SPREAD_INK = 0.6


def line_codes(
    layout: Layout, pooled: Pooled, heights: list[HostArray], zero: float | None, foot: int
) -> Codes:
    """`heights` are each point's least, mean and greatest value, and `zero` that of 0, from 0 to 1.

    The lowest `foot` pixels stay empty.
    """
    (height, width), density = layout.facet, layout.density
    inset, points = INSET * density, pooled.mean.shape[2]
    depth = height - foot - 2 * inset
    present = pooled.count[:, 0] > 0
    low, mean, high = (np.where(present, inset + (1 - h[:, 0]) * depth, np.nan) for h in heights)
    places = (np.arange(width) + 0.5) * points / width - 0.5  # Of each column, in points.
    nearest = np.rint(places).astype(int).clip(0, points - 1)

    def level_at(places: HostArray) -> HostArray:
        """Between two points, or beside a gap the level of the nearest."""
        before = np.floor(places).astype(int)
        left, right = (mean[:, at.clip(0, points - 1)] for at in (before, before + 1))
        between = left + (right - left) * (places - before)
        return np.where(np.isnan(between), mean[:, nearest], between)

    reach = _HALF_WIDTH * density * points / width
    levels = np.stack([level_at(places + shift) for shift in (-reach, 0, reach)])
    # A point narrower than the stroke may lie between those three places.
    levels[1] = mean[:, nearest] if reach > 0.25 else levels[1]
    top, bottom = levels.min(axis=0), levels.max(axis=0)
    top, bottom = top - _HALF_WIDTH * density, bottom + _HALF_WIDTH * density
    if width > 7 * density * points:
        dot = np.sqrt((_DOT_RADIUS * density) ** 2 - ((places - nearest) * width / points) ** 2)
        top, bottom = np.fmin(top, mean[:, nearest] - dot), np.fmax(bottom, mean[:, nearest] + dot)
    spread = _coverage(high[:, nearest] - 0.5, low[:, nearest] + 0.5, height)
    spread *= np.float32(_SPREAD_INK if points > width / 2 else 0)
    ink = np.maximum(_coverage(top, bottom, height), spread)
    codes: Codes = (ink * (INK_LEVELS - 1) + 0.5).astype(np.uint8)
    if zero is not None:
        dots = codes[:, int(inset + (1 - zero) * depth), :: round(3 * density)]
        dots[dots == 0] = ZERO_LINE
    _draw_specials(codes[:, : height - foot], pooled, nearest, round(_PIN * density))
    return codes


def _coverage(top: HostArray, bottom: HostArray, height: int) -> HostArray:
    """How much of each pixel lies between two levels. Those of a gap are NaN, and cover nothing."""
    top, bottom = (np.nan_to_num(level).astype(np.float32)[:, None] for level in (top, bottom))
    rows = np.arange(height, dtype=np.float32)[:, None]
    return np.asarray((np.minimum(bottom, rows + 1) - np.maximum(top, rows)).clip(0, 1))


def _draw_specials(codes: Codes, pooled: Pooled, nearest: HostArray, pin: int) -> None:
    """A bar behind the line for each special value, under a pinhead in a lane of its own."""
    for lane, (name, where) in enumerate(pooled.specials.items()):
        columns = where[:, 0, nearest]
        codes[columns[:, None] & (codes == 0)] = SPECIAL_CODES[name]
        for row in reversed(range(lane * pin, min((lane + 1) * pin, codes.shape[1]))):
            codes[:, row][columns] = SPECIAL_CODES[name]
            padded = np.pad(columns, ((0, 0), (1, 1)))
            columns = padded[:, :-2] | columns | padded[:, 2:]
