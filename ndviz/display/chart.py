"""The one bar chart, which `compare`, `watch` and `cast_report` all draw.

A report paints its bars on a `Canvas`, and places them with a `LogAxis`, which also chooses the
ticks. `Canvas.chart` then gives a `Chart`, which the macro `chart` of report_parts.html lays out.
Only the bars are an image. The labels are text, so they follow the page's theme.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np
from PIL import Image

from ndviz.display import theme
from ndviz.display.png import data_url
from ndviz.scene.layout import DIGIT_WIDTH
from ndviz.scene.legend import Swatch
from ndviz.scene.palettes import bytes_of
from ndviz.scene.round_ticks import power_text, round_steps, ticks_along
from ndviz.scene.scale import Scale

_SERIES_HEIGHT = 130
_MIN_X_SPACING = 40
_MIN_Y_SPACING = 20
_X_LABEL_WIDTH = 30
_HALF_LABEL_HEIGHT = 7
_MAX_EXPONENT = 300
_PIXEL_RATIO = 2  # The image has twice the pixels that it takes, so it is sharp on dense screens.


class Tick(NamedTuple):
    text: str
    position: int
    """The distance in pixels from the left edge of the canvas, or from its top."""


class Label(NamedTuple):
    text: str
    length: int
    """The distance in pixels to the next label. Labels are stacked, so they need no positions."""


@dataclass(frozen=True, slots=True)
class Chart:
    url: str
    width: int
    height: int
    title: str
    """The name of the quantity on the log axis, such as "largest absolute value"."""
    x_labels: Sequence[Label]
    y_labels: Sequence[Label]
    legend: Sequence[Swatch]
    notes: Sequence[str]


@dataclass(frozen=True, slots=True)
class LogAxis:
    """An axis from 10**low to 10**high that is `length` pixels long."""

    low: float
    high: float
    length: int

    def position(self, exponent: float) -> int:
        """Return the pixels from the low end to 10**exponent, clipped to the axis."""
        share = (exponent - self.low) / (self.high - self.low)
        return round(min(max(share, 0), 1) * self.length)

    def x_ticks(self) -> list[Tick]:
        """Return the ticks of a horizontal axis, where each label is to the right of its tick."""
        ticks = self._ticks(_MIN_X_SPACING)
        return [tick for tick in ticks if tick.position < self.length - _X_LABEL_WIDTH]

    def y_ticks(self) -> list[Tick]:
        """Return the ticks of a vertical axis from the top down. Each label is centred."""
        upwards = self._ticks(_MIN_Y_SPACING)
        ticks = [Tick(text, self.length - position) for text, position in reversed(upwards)]
        rows_that_fit = range(_HALF_LABEL_HEIGHT, self.length - _HALF_LABEL_HEIGHT)
        return [tick for tick in ticks if tick.position in rows_that_fit]

    def _ticks(self, min_spacing: int) -> list[Tick]:
        """Return the ticks that a picture's log axis has, or else plain decades."""
        is_within_floats = max(-self.low, self.high) < _MAX_EXPONENT
        if is_within_floats and self.high - self.low >= 1:
            scale = Scale(10.0**self.low, 10.0**self.high, log=True)
            ticks = ticks_along(scale, np.dtype(float), self.length, lambda text: min_spacing)
            return [Tick(text, round(share * self.length)) for share, text in ticks]
        decade_length = self.length / (self.high - self.low)
        step = next(step for step in round_steps() if step * decade_length >= min_spacing)
        exponents = range(ceil(self.low / step) * step, floor(self.high) + 1, step)
        return [Tick(power_text(exponent), self.position(exponent)) for exponent in exponents]


class Canvas:
    """A transparent image to paint rectangles on. Row 0 is at the top."""

    def __init__(self, width: int, height: int) -> None:
        self.width = width
        self.height = height
        self._rgba = np.zeros((height, width, 4), np.uint8)

    def fill(
        self,
        colour: str,
        *,
        left: int = 0,
        right: int | None = None,
        top: int = 0,
        bottom: int | None = None,
    ) -> None:
        """Paint a rectangle in "#rrggbb" or "#rrggbbaa". A side that is not given is the edge."""
        self._rgba[top:bottom, left:right] = bytes_of(colour.ljust(len("#rrggbbaa"), "f"))

    def line(self, colour: str, row: int) -> None:
        self.fill(colour, top=row, bottom=row + 1)

    def dashed_line(self, colour: str, row: int) -> None:
        for left in range(0, self.width, 6):
            self.fill(colour, left=left, right=left + 4, top=row, bottom=row + 1)

    def chart(
        self,
        title: str,
        *,
        x_ticks: Sequence[Tick] = (),
        y_ticks: Sequence[Tick] = (),
        legend: Sequence[Swatch] = (),
        notes: Sequence[str] = (),
    ) -> Chart:
        image = Image.fromarray(self._rgba.repeat(_PIXEL_RATIO, 0).repeat(_PIXEL_RATIO, 1))
        # A long label, such as the name of a layer, may reach beyond the right edge.
        label_ends = [position + round((len(text) + 2) * DIGIT_WIDTH) for text, position in x_ticks]
        x_labels = _stacked(x_ticks, max([self.width, *label_ends]))
        y_labels = []
        if y_ticks:
            centred = [Tick(text, row - _HALF_LABEL_HEIGHT) for text, row in y_ticks]
            y_labels = _stacked(centred, self.height)
        url = data_url(image)
        return Chart(url, self.width, self.height, title, x_labels, y_labels, legend, notes)


def _stacked(ticks: Sequence[Tick], length: int) -> list[Label]:
    labels = []
    for tick, following in pairwise([Tick("", 0), *ticks, Tick("", length)]):
        if following.position > tick.position:
            labels.append(Label(tick.text, following.position - tick.position))
    return labels


class Bar(NamedTuple):
    items: slice
    """The items of the series that share this bar."""
    left: int
    right: int


class SeriesCanvas(Canvas):
    """A canvas for one bar for each item of a series, on a vertical log axis.

    If there are too many items for `max_width`, neighbours share a bar.
    """

    def __init__(
        self, count: int, max_width: int, low: float, high: float, bar_widths: range
    ) -> None:
        self._items_per_bar = ceil(count * bar_widths[0] / max_width)
        starts = range(0, count, self._items_per_bar)
        self.bar_width = min(max_width // len(starts), bar_widths[-1])
        super().__init__(len(starts) * self.bar_width, _SERIES_HEIGHT)
        self._axis = LogAxis(low, high, self.height)
        self.bars = []
        for number, start in enumerate(starts):
            left = number * self.bar_width
            items = slice(start, start + self._items_per_bar)
            self.bars.append(Bar(items, left, left + self.bar_width))

    def row_of(self, value: float) -> int:
        """Return the top row of a bar for this value. Even a zero gets one row of pixels."""
        bottom_row = self.height - 1
        if not value:
            return bottom_row
        return min(self.height - self._axis.position(log10(value)), bottom_row)

    def draw_grid(self) -> None:
        for tick in self._axis.y_ticks():
            self.line(theme.LINE, tick.position)

    def arrow_at(self, item: int, text: str) -> Tick:
        return Tick(f"↑ {text}", self.bars[item // self._items_per_bar].left)

    def series_chart(
        self, title: str, arrows: Sequence[Tick], legend: Sequence[Swatch], notes: Sequence[str]
    ) -> Chart:
        if self._items_per_bar > 1:
            notes = [*notes, f"Each bar shows the largest of {self._items_per_bar:,} neighbours."]
        y_ticks = self._axis.y_ticks()
        return self.chart(title, x_ticks=arrows, y_ticks=y_ticks, legend=legend, notes=notes)
