"""Turns a `Plot` into a raster, whose indices are the screen's own pixels.

The palette has a faint background, a colour for grid lines, and then either the colours of a mesh
or a few strengths of ink for each series.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import ceil

import numpy as np
from PIL import Image, ImageDraw

from ndviz.scene.layout import Layout
from ndviz.scene.palettes import (
    LEVELS,
    SPECIAL_INDICES,
    ColourIndices,
    Palette,
    line_palette,
    palette_with,
)
from ndviz.scene.plots import Mesh, Plot, PlotAxis, Series
from ndviz.scene.raster import Raster
from ndviz.scene.round_ticks import ticks_along
from ndviz.scene.scale import Scale
from ndviz.scene.ticks import Tick, text_width
from ndviz.scene.view import View
from ndviz.sources.source import HostArray

Size = tuple[int, int]
"""This is a height and a width in device pixels."""

BACKGROUND = 0
GRID = 1
_FIRST_INK = 2
_INK_LEVELS = 15
_SUPERSAMPLING = 3
_DOT_INK = 0.75
"""One dot is translucent, so that dots on top of each other look stronger."""
# These lengths are in CSS pixels.
_DOT_RADIUS = 2.4
_LINE_WIDTH = 1.6
_MIN_BAR_HEIGHT = 2
_MIN_BAR_WIDTH_FOR_GAP = 5
_MARK_REACH = 2
_ROW_PITCH = 36
_TICK_GAP = 28
_MILLISECONDS_IN_DAY = 86_400_000
_LONE_REACH = 2
"""A rectangle of a mesh is lone if this many on every side of it are empty."""


@np.errstate(all="ignore")
def paint_plot(plot: Plot, view: View, size: Size, density: float) -> Raster:
    """Return the pixels, the ticks and the titles of the axes."""
    height, width = size
    left_ticks = _left_ticks(plot.y, height, density)
    top_ticks = _top_ticks(plot.x, width, density)
    indices = np.full(size, BACKGROUND, np.uint8)
    indices[[min(int(tick.offset), height - 1) for tick in left_ticks]] = GRID
    indices[:, [min(int(tick.offset), width - 1) for tick in top_ticks]] = GRID

    colours = _ink_palette(tuple(series.colour for series in plot.series))
    if plot.mesh:
        colours = _paint_mesh(indices, plot.mesh)
    for number, series in enumerate(plot.series):
        ink = _INKS[series.style](plot, series, size, density)
        levels = np.rint(ink * _INK_LEVELS).astype(np.uint8)
        # The faint edge of a later series must not wipe out an earlier one.
        is_drawn = np.where(indices < _FIRST_INK, levels > 0, levels > _INK_LEVELS // 2)
        indices[is_drawn] = levels[is_drawn] + (_FIRST_INK - 1 + number * _INK_LEVELS)

    if plot.gaps:
        _mark_gaps(indices, plot, colours, density)

    layout = Layout((view.window,), (1,) * len(view.shape), (1, 1), size, density=density)
    return Raster(
        layout,
        indices[None],
        colours,
        ticks=(left_ticks, top_ticks),
        is_plot=True,
        axis_titles=(f"{plot.y.title} ↑", f"{plot.x.title} →"),
    )


def _mark_gaps(indices: ColourIndices, plot: Plot, colours: Palette, density: float) -> None:
    """Draw a bar behind the lines at each special value, and a wider mark above it."""
    index_of = {colours.fills[index]: index for index in SPECIAL_INDICES.values()}
    width = indices.shape[1]
    reach = round(_MARK_REACH * density)
    for x, colour in plot.gaps:
        column = min(int(plot.x.share(x) * width), width - 1)
        bar = indices[:, column]
        bar[bar < _FIRST_INK] = index_of[colour]
        indices[: 2 * reach, max(0, column - reach) : column + reach + 1] = index_of[colour]


def _left_ticks(axis: PlotAxis, height: int, density: float) -> list[Tick]:
    ticks = _ticks(axis, height / density, lambda _: _ROW_PITCH)
    return sorted(Tick((1 - share) * height, text) for share, text in ticks)


def _top_ticks(axis: PlotAxis, width: int, density: float) -> list[Tick]:
    ticks = _ticks(axis, width / density, lambda text: text_width(text) + _TICK_GAP)
    return sorted(Tick(share * width, text) for share, text in ticks)


def _ticks(axis: PlotAxis, length: float, room: Callable[[str], float]) -> list[tuple[float, str]]:
    """Return how far along an axis each tick lies, and its text. Lengths are in CSS pixels."""
    if axis.words:
        words = [(float(axis.share(place)), text) for place, text in axis.words.items()]
        needed = max(room(text) for _, text in words)
        return words[:: ceil(len(words) * needed / length)]
    low, high = sorted((axis.start, axis.stop))
    scale = Scale(low, high, log=axis.log, linear_width=axis.linear_width)
    dtype: np.dtype = np.dtype(int if axis.is_whole else float)
    if axis.is_date:
        scale = Scale(low * _MILLISECONDS_IN_DAY, high * _MILLISECONDS_IN_DAY)
        dtype = np.dtype("datetime64[ms]")
    ticks = ticks_along(scale, dtype, length, room)
    if axis.start > axis.stop:
        return [(1 - share, text) for share, text in ticks]
    return list(ticks)


@lru_cache(maxsize=16)
def _ink_palette(inks: tuple[str, ...]) -> Palette:
    colours = {BACKGROUND: "#80808012", GRID: "#80808038"}
    colours |= {index: line_palette().fills[index] for index in SPECIAL_INDICES.values()}
    for number, ink in enumerate(inks):
        for level in range(_INK_LEVELS):
            alpha = 255 * (level + 1) // _INK_LEVELS
            colours[_FIRST_INK + number * _INK_LEVELS + level] = f"{ink}{alpha:02x}"
    return palette_with(colours)


def _paint_mesh(indices: ColourIndices, mesh: Mesh) -> Palette:
    """Draw a mesh that fills the axes evenly, and return its palette."""
    assert mesh.values is not None
    assert mesh.colours is not None
    values = mesh.values[::-1]
    is_filled = ~np.isnan(values)
    scale = Scale(mesh.low, mesh.high, log=mesh.log)
    levels = scale.levels(np.nan_to_num(values), LEVELS - 1 - _FIRST_INK, _FIRST_INK + 0.5)
    levels[~is_filled] = BACKGROUND
    # One rectangle alone would be too small to notice, so it is drawn larger.
    is_lone = is_filled & (sum(_shifts(is_filled.astype(np.uint8), _LONE_REACH)) == 1)
    levels = np.maximum(levels, np.max(_shifts(levels * is_lone, 1), axis=0))

    height, width = indices.shape
    enlarged = np.asarray(Image.fromarray(levels).resize((width, height), Image.Resampling.NEAREST))
    np.maximum(indices, enlarged, out=indices)
    rgba = _ink_palette(()).rgba.copy()
    chosen = np.linspace(0, len(mesh.colours) - 1, LEVELS - _FIRST_INK).round().astype(int)
    rgba[_FIRST_INK:LEVELS, :3] = mesh.colours[chosen]
    return Palette(rgba)


def _shifts(image: HostArray, reach: int) -> list[HostArray]:
    """Return the image moved by up to `reach` rows and columns, in every direction."""
    height, width = image.shape
    padded = np.pad(image, reach)
    starts = np.ndindex(2 * reach + 1, 2 * reach + 1)
    return [padded[top : top + height, left : left + width] for top, left in starts]


def _pixels_of(plot: Plot, x: HostArray, y: HostArray, size: Sequence[int]) -> HostArray:
    """Return the distances of points from the left and from the top, as two columns."""
    height, width = size
    return np.column_stack([plot.x.share(x) * width, (1 - plot.y.share(y)) * height])


def _dot_ink(plot: Plot, series: Series, size: Size, density: float) -> HostArray:
    height, width = size
    x, y = _pixels_of(plot, series.x, series.y, size).T[:, :, None, None]
    radius = _DOT_RADIUS * density
    offsets = np.arange(-int(radius) - 1, int(radius) + 2)
    rows, cols = np.broadcast_arrays(y.astype(int) + offsets[:, None], x.astype(int) + offsets)
    coverage = (radius + 0.5 - np.hypot(rows + 0.5 - y, cols + 0.5 - x)).clip(0, 1)
    is_inside = (rows >= 0) & (rows < height) & (cols >= 0) & (cols < width)
    # Each dot lets through a share of what is under it, and a sum of logarithms multiplies those.
    darkening = np.log1p(-_DOT_INK * coverage[is_inside])
    total = np.bincount((rows * width + cols)[is_inside], darkening, height * width)
    return np.asarray(1 - np.exp(total)).reshape(size)


def _bar_ink(plot: Plot, series: Series, size: Size, density: float) -> HostArray:
    height, width = size
    ink = np.zeros(size, np.float32)
    edges = np.rint(plot.x.share(series.x) * width).astype(int).clip(0, width)
    for left, right, count in zip(edges[:-1], edges[1:], series.y, strict=True):
        if count == 0:
            continue
        bar_height = max(_MIN_BAR_HEIGHT * density, float(plot.y.share(count)) * height)
        if right - left >= _MIN_BAR_WIDTH_FOR_GAP * density:
            right -= 1
        ink[max(0, height - round(bar_height)) :, left : max(right, left + 1)] = 1
    return ink


def _line_ink(plot: Plot, series: Series, size: Size, density: float) -> HostArray:
    height, width = (side * _SUPERSAMPLING for side in size)
    x = series.x
    y = series.y
    if series.band is not None:
        # The line goes to the min and the max of each point, so that it cuts no peak.
        x = x.repeat(2)
        y = series.band.T.reshape(-1)
    points = _pixels_of(plot, x, y, (height, width))
    # Pillow would walk the whole length of a line that runs far beyond the image.
    points[~np.isfinite(points[:, 0])] = np.nan
    points = points.clip(-10 * width, 11 * width)
    image = Image.new("L", (width, height))
    pen = ImageDraw.Draw(image)
    thickness = round(_LINE_WIDTH * density * _SUPERSAMPLING)
    is_drawn = np.isfinite(points).all(axis=1)
    ends_of_runs = np.flatnonzero(np.diff(is_drawn, prepend=False, append=False))
    for start, stop in ends_of_runs.reshape(-1, 2):
        run = slice(start, stop)
        pen.line(points[run].reshape(-1).tolist(), fill=255, width=thickness)
        if np.ptp(points[run], axis=0).max() < thickness:
            left, top = points[run.start] - thickness
            pen.ellipse((left, top, left + 2 * thickness, top + 2 * thickness), fill=255)
    return np.asarray(np.asarray(image.reduce(_SUPERSAMPLING)) / np.float32(255))


_INKS = {"points": _dot_ink, "bars": _bar_ink, "line": _line_ink}
