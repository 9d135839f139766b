"""An array's magnitudes, on a log scale, against the range of the type it is cast to."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from math import ceil, floor, log2

import numpy as np

from ndviz.analysis.dtypes.formats import FloatFormat, Format
from ndviz.analysis.dtypes.numerals import binary_exponent
from ndviz.display import theme
from ndviz.display.chart import Chart, chart_of, decade_text, spans
from ndviz.display.dtypes.bits import short
from ndviz.scene.palettes import bytes_of
from ndviz.scene.ticks import round_steps

_HEIGHT = 92
_RAIL = 7
_MIN_BAR = 3
_TICK_ROOM = 42
_REACH = 24  # An end of the range is drawn if the values come within this many doublings.
_DECADE = log2(10)


def magnitude_chart(
    counts: Mapping[tuple[int, int], int], form: Format, colours: Sequence[str], room: int
) -> Chart:
    """`counts` are by binary exponent and fate. A bar is one doubling wide, where there is room."""
    ends = (form.smallest, form.smallest_normal) if isinstance(form, FloatFormat) else (1, 1)
    least, normal = (binary_exponent(Fraction(end)) for end in ends)
    most = Fraction(form.max or -form.min)  # int1 has only -1 and 0.
    top = binary_exponent(most) + log2(most / Fraction(2) ** binary_exponent(most))
    first, last = min(counts)[0], max(counts)[0] + 1
    low = (least if first - _REACH <= least < first else first) - 2
    high = (ceil(top) if last < top <= last + _REACH else last) + 2
    low, high = min(low, floor(top) - 2), max(high, least + 2)
    merged = ceil(3 * (high - low) / room)
    bars = ceil((high - low) / merged)
    pitch = room // bars
    width = bars * pitch

    def place(exponent: float) -> int:
        return min(max(round((exponent - low) * pitch / merged), 0), width)

    canvas = np.zeros((_HEIGHT + _RAIL, width, 4), np.uint8)
    for start, stop, shade, rail in ((least, normal, "16", "70"), (normal, top, "30", "ff")):
        canvas[:_HEIGHT, place(start) : place(stop)] = bytes_of(theme.GREY + shade)
        canvas[_HEIGHT + 2 :, place(start) : place(stop)] = bytes_of(theme.GREY + rail)
    stacks, seen = np.zeros((bars, len(colours))), np.zeros((bars, len(colours)), bool)
    for (exponent, fate), number in counts.items():
        stacks[(exponent - low) // merged, fate] += number
        seen[(exponent - low) // merged, fate] = True
    heights = stacks * (_HEIGHT - 5 * _MIN_BAR) / max(1, stacks.sum(axis=1).max())
    heights = np.where(seen, np.maximum(heights, _MIN_BAR), 0).cumsum(axis=1).round().astype(int)
    for bar, tops in enumerate(heights):
        for colour, (below, above) in zip(colours, pairwise([0, *tops]), strict=True):
            across = slice(bar * pitch, (bar + 1) * pitch - 1)
            canvas[_HEIGHT - above : _HEIGHT - below, across] = bytes_of(colour + "ff")

    step = next(step for step in round_steps() if step * _DECADE * pitch / merged >= _TICK_ROOM)
    decades = range(ceil(low / _DECADE / step) * step, ceil(high / _DECADE), step)
    marks = [(decade_text(d), place(d * _DECADE)) for d in decades]
    ticks = spans([mark for mark in marks if mark[1] < width - 30], width)
    key = f"shaded: {form.dtype} holds sizes {short(Fraction(ends[0]), 3)} to {short(most, 3)}"
    if least < normal and place(normal) > 0:
        key += ", fainter where subnormal"
    return chart_of(canvas, ticks, key)
