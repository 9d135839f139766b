"""Values along one axis as the pixels of a line plot."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.pooling import Pooled
from ndviz.core.formatting import count_text
from ndviz.scene.layout import Layout
from ndviz.scene.legend import scale_labeller
from ndviz.scene.maps import clipping, facet_notes, special_pixels
from ndviz.scene.palettes import INK_LEVELS, SPECIAL_CODES, ZERO_LINE, Codes, line_palette
from ndviz.scene.raster import Raster
from ndviz.scene.scale import Scale
from ndviz.scene.ticks import Tick, edge_ticks, facet_labels
from ndviz.scene.view import View
from ndviz.sources.source import HostArray

_LONGEST_TICK = 9  # Characters. The ends of a line's scale go in the caption if they are longer.
_SPREAD_INK = 0.7
# In CSS pixels.
INSET = 6  # A plateau at the top would pass for the axis line.
_HALF_WIDTH = 0.8
_DOT_RADIUS = 2.6
_PIN = 5


def line_plot(
    view: View,
    layout: Layout,
    pooled: Pooled,
    scale: Scale,
    dtype: np.dtype[Any],
    how: str = "least, mean and greatest of",
    common: frozenset[str] = frozenset(),
    foot: int = 0,
    ranges: Sequence[Scale] | None = None,
) -> Raster:
    """`foot` is room for text under each line. `ranges` label the facets, if each has its own."""
    heights = [scale.position(values) for values in (pooled.ends[0], pooled.mean, pooled.ends[1])]
    zero = float(scale.position(0.0)) if scale.low < 0 < scale.high else None
    codes = _line_codes(layout, pooled, heights, zero, foot)
    specials, gap_notes = special_pixels(pooled, layout)
    for lane, (name, where) in enumerate(specials.items()):
        pin = 0 if name in common else round(_PIN * layout.density)
        _draw_special(codes[:, : layout.facet[0] - foot], where, SPECIAL_CODES[name], lane, pin)

    factor, notes = prod(layout.factors), facet_notes(view, layout)
    if factor > 1:
        notes.append(f"each column: {how} {count_text(factor)} values")
    below, above, clipped = clipping(pooled, pooled.ends, scale, "peak" if factor > 1 else "value")

    def ends_of(scale: Scale) -> tuple[str, str]:
        if not scale.low <= scale.high:  # It has no values.
            return "", ""
        high, low = map(scale_labeller(scale, dtype), (scale.high, scale.low))
        return f"≥ {high}" if above else high, f"≤ {low}" if below else low

    left = edge_ticks(view, layout, 0)
    if pooled.count.any():
        ends = [ends_of(one) for one in ranges or [scale] * len(codes)][:: layout.columns]
        is_short = max(len(text) for pair in ends for text in pair) <= _LONGEST_TICK
        has_room = not left and layout.facet[0] >= 36 * layout.density
        if has_room and (layout.columns == 1 if ranges else is_short):
            left = _height_ticks(layout, ends, foot)
        elif not ranges:
            notes.append(f"height: from {ends[0][1]} to {ends[0][0]}")
    return Raster(
        layout,
        codes,
        line_palette(common),
        ticks=(left, edge_ticks(view, layout, 1)),
        facet_labels=facet_labels(view, layout),
        colour_notes=(*notes, *clipped, *gap_notes),
        scale=scale,
        is_line=True,
    )


def _height_ticks(layout: Layout, ends: Sequence[tuple[str, str]], foot: int) -> list[Tick]:
    """The top and the bottom of the scale, for each line of facets."""
    inset = INSET * layout.density
    return [
        Tick(layout.corner(line * layout.columns)[0] + offset, text)
        for line, pair in enumerate(ends)
        for offset, text in zip((inset, layout.facet[0] - foot - inset), pair, strict=True)
    ]


def _line_codes(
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
    return codes


def _coverage(top: HostArray, bottom: HostArray, height: int) -> HostArray:
    """How much of each pixel lies between two levels. Those of a gap are NaN, and cover nothing."""
    top, bottom = (np.nan_to_num(level).astype(np.float32)[:, None] for level in (top, bottom))
    rows = np.arange(height, dtype=np.float32)[:, None]
    return np.asarray((np.minimum(bottom, rows + 1) - np.maximum(top, rows)).clip(0, 1))


def _draw_special(codes: Codes, where: HostArray, code: int, lane: int, pin: int) -> None:
    """A bar behind the line wherever a special value is, under a pinhead in a lane of its own."""
    width, points = codes.shape[2], where.shape[2]
    columns = where[:, 0, ((np.arange(width) + 0.5) * points / width).astype(int)]
    codes[columns[:, None] & (codes == 0)] = code
    for row in reversed(range(lane * pin, min((lane + 1) * pin, codes.shape[1]))):
        codes[:, row][columns] = code
        padded = np.pad(columns, ((0, 0), (1, 1)))
        columns = padded[:, :-2] | columns | padded[:, 2:]
