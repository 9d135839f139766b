"""A histogram of an array's absolute values, against the range of the type that it is cast to.

The values are counted by their binary exponent, so a bar is one doubling wide if there is room.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from math import ceil, floor, log2, log10
from typing import NamedTuple

import numpy as np

from ndviz.analysis.dtypes.formats import FloatFormat, Format
from ndviz.analysis.dtypes.numerals import binary_exponent
from ndviz.display import theme
from ndviz.display.chart import Canvas, Chart, LogAxis
from ndviz.display.dtypes.bits import short_text
from ndviz.sources.source import HostArray

_HEIGHT = 92
_STRIP_HEIGHT = 7
_MIN_BAR_HEIGHT = 3
_MIN_BAR_WIDTH = 3
_MARGIN = 2
_MAX_DISTANCE_TO_LIMIT = 24  # A limit of the type is drawn if values are within so many doublings.
_DECADES_PER_DOUBLING = log10(2)


class _Limits(NamedTuple):
    """The absolute values that a type holds, apart from 0."""

    smallest: Fraction
    smallest_normal: Fraction
    largest: Fraction


def magnitude_histogram(
    counts: Mapping[tuple[int, int], int],
    form: Format,
    colours: Sequence[str],
    max_width: int,
    *,
    is_scaled: bool,
    is_sampled: bool,
) -> Chart:
    """Draw `counts`, whose keys are a binary exponent and a fate. Each fate has its colour."""
    limits = _limits_of(form)
    smallest, normal, largest = map(_log2, limits)
    low, high = _exponent_range(min(counts)[0], max(counts)[0] + 1, round(smallest), largest)
    doublings_per_bar = ceil(_MIN_BAR_WIDTH * (high - low) / max_width)
    bar_count = ceil((high - low) / doublings_per_bar)
    bar_width = max_width // bar_count
    high = low + bar_count * doublings_per_bar
    canvas = Canvas(bar_count * bar_width, _HEIGHT + _STRIP_HEIGHT)
    axis = LogAxis(low * _DECADES_PER_DOUBLING, high * _DECADES_PER_DOUBLING, canvas.width)

    start, normal_start, end = (
        axis.position(exponent * _DECADES_PER_DOUBLING) for exponent in (smallest, normal, largest)
    )
    canvas.fill(theme.GREY + "16", left=start, right=normal_start, bottom=_HEIGHT)
    canvas.fill(theme.GREY + "70", left=start, right=normal_start, top=_HEIGHT + 2)
    canvas.fill(theme.GREY + "30", left=normal_start, right=end, bottom=_HEIGHT)
    canvas.fill(theme.GREY, left=normal_start, right=end, top=_HEIGHT + 2)

    totals = np.zeros((bar_count, len(colours)))
    is_present = np.zeros(totals.shape, bool)
    for (exponent, fate), count in counts.items():
        bar = (exponent - low) // doublings_per_bar
        totals[bar, fate] += count
        is_present[bar, fate] = True
    for bar, tops in enumerate(_stacked_heights(totals, is_present)):
        left = bar * bar_width
        right = left + bar_width - 1
        for colour, (below, above) in zip(colours, pairwise([0, *tops]), strict=True):
            canvas.fill(colour, left=left, right=right, top=_HEIGHT - above, bottom=_HEIGHT - below)

    held = f"{short_text(limits.smallest, 3, 'about')} to {short_text(limits.largest, 3, 'about')}"
    notes = [f"The shaded area is the range of {form.dtype}: {held}."]
    if smallest < normal and normal_start > 0:
        notes.append("In its paler part, values have fewer digits (they are subnormal).")
    notes.append("The bars count the finite values other than 0, and very low bars are enlarged.")
    if is_sampled:
        notes.append("The counts come from a sample and the extremes.")
    title = "absolute value ÷ scale" if is_scaled else "absolute value"
    return canvas.chart(title, x_ticks=axis.x_ticks(), notes=notes)


def _limits_of(form: Format) -> _Limits:
    if isinstance(form, FloatFormat):
        return _Limits(form.smallest, form.smallest_normal, form.max)
    largest = form.max or -form.min  # int1 has only -1 and 0.
    return _Limits(Fraction(1), Fraction(1), Fraction(largest))


def _log2(number: Fraction) -> float:
    # The limits of a long double are out of range for `log2` alone.
    exponent = binary_exponent(number)
    return exponent + log2(number / Fraction(2) ** exponent)


def _exponent_range(first: int, last: int, smallest: int, largest: float) -> tuple[int, int]:
    """Return exponents that cover the values, each nearby limit, and a part of the type's range."""
    low = first
    if first - _MAX_DISTANCE_TO_LIMIT <= smallest < first:
        low = smallest
    high = last
    if last < largest <= last + _MAX_DISTANCE_TO_LIMIT:
        high = ceil(largest)
    return min(low, floor(largest)) - _MARGIN, max(high, smallest) + _MARGIN


def _stacked_heights(totals: HostArray, is_present: HostArray) -> HostArray:
    """Return the top of each fate in each bar, in pixels. Even one value gets a visible height."""
    room = _HEIGHT - totals.shape[1] * _MIN_BAR_HEIGHT
    heights = totals * room / max(1, totals.sum(axis=1).max())
    heights = np.where(is_present, np.maximum(heights, _MIN_BAR_HEIGHT), 0)
    return np.asarray(heights.cumsum(axis=1).round().astype(int))
