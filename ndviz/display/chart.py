"""A small bar chart: an image over a row of ticks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, floor, log10

import numpy as np
from PIL import Image

from ndviz.display import theme
from ndviz.display.png import data_url
from ndviz.scene.layout import DIGIT_WIDTH
from ndviz.scene.palettes import Codes, bytes_of
from ndviz.scene.ticks import round_steps

_LOG_HEIGHT = 130
_LEVEL_ROOM = 20
_HALF_LINE = 7  # Of a label, which is centred on its level.


@dataclass(frozen=True, slots=True)
class Chart:
    url: str
    width: int
    height: int
    ticks: list[tuple[str, int]]
    """Each label, and the pixels from its place to the next one's."""
    key: str
    levels: Sequence[tuple[str, int]] = ()
    """The same down the left side."""


def spans(marks: Sequence[tuple[str, int]], length: int) -> list[tuple[str, int]]:
    """From each label and its place."""
    ends = pairwise([("", 0), *marks, ("", length)])
    return [(text, stop - start) for (text, start), (_, stop) in ends if stop > start]


def chart_of(
    rgba: Codes, ticks: list[tuple[str, int]], key: str, levels: Sequence[tuple[str, int]] = ()
) -> Chart:
    url = data_url(Image.fromarray(rgba.repeat(2, 0).repeat(2, 1)))
    return Chart(url, rgba.shape[1], rgba.shape[0], ticks, key, levels)


def decade_text(exponent: int) -> str:
    return f"1e{exponent}" if abs(exponent) > 2 else f"{10.0**exponent:g}"


class LogBars:
    """A canvas for a row of sizes, from 10**low to 10**high. `merged` of them share a bar."""

    def __init__(self, count: int, room: int, low: float, high: float, pitches: range) -> None:
        self.merged = ceil(count * pitches[0] / room)
        self.parts = [slice(n, n + self.merged) for n in range(0, count, self.merged)]
        self.pitch = min(room // len(self.parts), pitches[-1])
        self.canvas = np.zeros((_LOG_HEIGHT, len(self.parts) * self.pitch, 4), np.uint8)
        self._low, self._high = low, high
        every = next(n for n in round_steps() if n * _LOG_HEIGHT >= _LEVEL_ROOM * (high - low))
        decades = range(floor(high / every) * every, floor(low), -every)
        levels = ((decade_text(d), self._row(d)) for d in decades)
        self._levels = [
            level for level in levels if _HALF_LINE <= level[1] < _LOG_HEIGHT - _HALF_LINE
        ]

    def _row(self, decades: float) -> int:
        share = (self._high - decades) / (self._high - self._low)
        return min(round(min(max(share, 0), 1) * _LOG_HEIGHT), _LOG_HEIGHT - 1)

    def top(self, size: float) -> int:
        return self._row(log10(size) if size else self._low)

    def rule(self) -> None:
        """Draws a line across at each labelled level."""
        self.canvas[[place for _, place in self._levels]] = bytes_of(theme.LINE)

    def chart(self, key: str, marked: int | None, label: str) -> Chart:
        """`label` points at the bar of the `marked` size."""
        marks = [] if marked is None else [(f"↑ {label}", marked // self.merged * self.pitch)]
        ends = (place + round((len(text) + 2) * DIGIT_WIDTH) for text, place in marks)
        key += f"; a bar shows the largest of {self.merged:,}" * (self.merged > 1)
        levels = [(text, place - _HALF_LINE) for text, place in self._levels]
        ticks = spans(marks, max([self.canvas.shape[1], *ends]))
        return chart_of(self.canvas, ticks, key, spans(levels, _LOG_HEIGHT))
