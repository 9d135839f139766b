"""A long vector as a band from the least to the greatest value under each column of pixels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from ndviz.analysis.pooling import Pooled
from ndviz.analysis.quantities import Quantity
from ndviz.analysis.scan import Scan
from ndviz.display import theme
from ndviz.display.legend import scale_labeller
from ndviz.display.look.layout import Side
from ndviz.display.look.picture import Picture, asked_scale, colouring, ends_of, unmarked
from ndviz.display.look.ticks import Ruler, ruler
from ndviz.display.markup import render
from ndviz.display.png import palette_png
from ndviz.display.settings import Settings, Style
from ndviz.scene.palettes import CLEAR, SEQUENTIAL, SPECIAL_CODES, bytes_of, palette
from ndviz.scene.scale import Codes, Scale
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index

_HEIGHT, _MARGIN, _MOST_ZOOM, _PIN = 120, 90, 12, 5
_INSET = 5  # A plateau at the top would pass for the axis line.
_BLOW_UP = 1e3
_SPREAD, _MEAN, _ZERO = range(3)
_INKS = ("#7fb0e3", "#2a72c0", theme.GREY)


@dataclass(frozen=True, slots=True)
class Band:
    shape: Index
    axis: int
    factors: Index
    zoom: int
    settings: Settings

    def pictures(self, found: Scan, tile: Pooled, quantity: Quantity) -> Iterator[Picture]:
        settings, factor = self.settings, self.factors[self.axis]
        ends = ends_of(tile) if factor > 1 else unmarked(tile, tile.mean)
        scale = _height_scale(ends, replace(settings, style=Style(SEQUENTIAL)))
        canvas = _drawn(tile, scale, self.zoom)
        rgb = palette(SEQUENTIAL).rgb.copy()
        rgb[: len(_INKS)] = [bytes_of(ink) for ink in _INKS]

        label = scale_labeller(scale, quantity.dtype) if ends.size else lambda _: ""
        high = "≥ " * bool((ends > scale.high).any()) + label(scale.high)
        low = "≤ " * bool((ends < scale.low).any()) + label(scale.low)
        left = Ruler([], [(high, _HEIGHT - 11), (low, 11)])
        side = Side((), (), self.axis, tile.mean.size, self.zoom, 0)
        top = ruler(side, canvas.shape[1], self.shape, self.factors, settings, upright=False)
        url = palette_png(canvas, rgb)
        html = render("mosaic.html", url=url, size=canvas.shape, left=left, top=top, backed=False)
        sampled = "a sample of " * bool(found.steps)
        notes = [f"each column: least, mean and greatest of {sampled}{factor:,} values"]
        colours = colouring(ends, quantity, settings, "peak" if factor > 1 else "value", scale)
        yield replace(colours.picture(html, *notes * (factor > 1)), legend=None)


def band_for(shape: Index, axis: int, settings: Settings) -> Band:
    room = settings.style.width - _MARGIN
    factors = tuple(ceil(size / room) for size in shape)
    return Band(shape, axis, factors, max(1, min(_MOST_ZOOM, room // shape[axis])), settings)


def _height_scale(ends: HostArray, settings: Settings) -> Scale:
    """A log scale if a blow-up, as of a diverging loss, would press all before it flat."""
    scale = asked_scale(ends, settings)
    is_free = (settings.vmin, settings.vmax, settings.log) == (None, None, None)
    if is_free and ends.size and ends.min() > 0 and scale.high / _BLOW_UP > np.median(ends):
        return asked_scale(ends, replace(settings, log=True))
    return scale


def _drawn(tile: Pooled, scale: Scale, zoom: int) -> Codes:
    def rows_of(values: object) -> np.typing.NDArray[np.float64]:
        depth = (1 - scale.position(values)) * (_HEIGHT - 2 - 2 * _INSET)
        return np.repeat(np.round(depth) + _INSET, zoom)

    present = np.repeat(tile.count > 0, zoom)
    top, bottom, middle = rows_of(tile.high), rows_of(tile.low), rows_of(tile.mean)
    # Join each column to the one before, so that a steep curve stays one line.
    before = np.where(np.roll(present, 1), np.roll(middle, 1), middle)
    before[0] = middle[0]
    rows = np.arange(_HEIGHT)[:, None]
    canvas = np.full((_HEIGHT, present.size), CLEAR, np.uint8)
    if scale.low < 0 < scale.high:
        canvas[int(rows_of(0.0)[0]), ::3] = _ZERO
    canvas[present & (top <= rows) & (rows <= bottom + 1)] = _SPREAD
    first, last = np.minimum(before, middle), np.maximum(before, middle)
    canvas[present & (first <= rows) & (rows <= last + 1)] = _MEAN
    _draw_marks(canvas, tile, zoom)
    return canvas


def _draw_marks(canvas: Codes, tile: Pooled, zoom: int) -> None:
    """A line behind the data for each mark, under a pinhead in a lane that is the mark's own."""
    columns = {SPECIAL_CODES[name]: np.repeat(where, zoom) for name, where in tile.specials.items()}
    for code, where in columns.items():
        canvas[where & (canvas == CLEAR)] = code
    for lane, (code, where) in enumerate(columns.items()):
        for step in range(_PIN):
            reach = _PIN - 1 - step
            head = np.convolve(where, np.ones(2 * reach + 1))[reach : reach + where.size]
            canvas[lane * _PIN + step, head > 0] = code
