"""Round ticks for the axes of a `Plot`: numbers, powers of ten, or dates."""

from math import ceil, floor, log10

import numpy as np

from ndviz.core.formatting import NumberFormat
from ndviz.scene.plots import PlotAxis, as_places
from ndviz.scene.ticks import round_steps

Ticks = list[tuple[float, str]]
"""Each tick is a place on the axis, and its text."""

# Each row is a unit of NumPy's, its length in days, and the round multiples of it.
_DATE_UNITS = (
    ("ms", 1 / 86_400_000, (1, 2, 5, 10, 20, 50, 100, 200, 500)),
    ("s", 1 / 86_400, (1, 2, 5, 10, 15, 30)),
    ("m", 1 / 1440, (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)),
    ("D", 1, (1, 2, 7, 14)),
    ("M", 30.4, (1, 2, 3, 6)),
)
_DAYS_IN_YEAR = 365.25


def round_ticks(axis: PlotAxis, count: int) -> Ticks:
    """Return about `count` ticks at most, in rising order."""
    low, high = sorted((axis.start, axis.stop))
    if axis.words:
        words: Ticks = list(axis.words.items())
        return words[:: ceil(len(words) / count)]
    if axis.is_date:
        ticks = _date_ticks(low, high, count)
    elif axis.log and high / 10 >= 3 * low:
        ticks = _decade_ticks(low, high, count)
    else:
        ticks = _number_ticks(low, high, count, axis.is_whole)
    return [(place, text) for place, text in ticks if low <= place <= high]


def round_step(smallest: float) -> float:
    """Return the first of 1, 2 or 5 times a power of ten that is at least `smallest`."""
    power = 10.0 ** floor(log10(max(smallest, 1e-307)))
    return next(digit * power for digit in (1, 2, 5, 10, 20) if digit * power >= smallest)


def _number_ticks(low: float, high: float, count: int, is_whole: bool) -> Ticks:
    step = round_step(high / count - low / count)
    if is_whole:
        step = max(step, 1.0)
    digits = floor(log10(max(abs(low), abs(high), step))) - floor(log10(step)) + 1
    text_of = NumberFormat(digits=min(digits, 17))
    multiples = range(ceil(low / step), floor(high / step) + 1)
    return [(multiple * step, text_of(multiple * step)) for multiple in multiples]


def _decade_ticks(low: float, high: float, count: int) -> Ticks:
    powers = range(ceil(log10(low)), floor(log10(high)) + 1)
    step = next(step for step in round_steps() if len(powers) <= step * count)
    places = [10.0**power for power in powers if power % step == 0]
    if 3 * (len(powers) + 1) <= count + 2:
        decades = [places[0] / 10, *places]
        places = [digit * decade for decade in decades for digit in (1, 2, 5)]
    return [(place, NumberFormat(digits=1)(place)) for place in places]


def _date_ticks(low: float, high: float, count: int) -> Ticks:
    unit, step = _date_step((high - low) / count)
    limits = np.array([round(days * 86_400_000) for days in (low, high)], "datetime64[ms]")
    first, last = limits.astype(f"datetime64[{unit}]").astype(np.int64).tolist()
    # NumPy counts years from 1970, but round years are counted from 0.
    origin = 1970 if unit == "Y" else 0
    first -= (first + origin) % step
    dates = np.arange(first, last + 1, step).astype(f"datetime64[{unit}]")
    texts = [str(date).replace("T", " ") for date in dates]
    return list(zip(as_places(dates.astype("datetime64[ms]")).tolist(), texts, strict=True))


def _date_step(days: float) -> tuple[str, int]:
    """Return the first unit and round multiple of it that last at least this many days."""
    for unit, length, multiples in _DATE_UNITS:
        for multiple in multiples:
            if multiple * length >= days:
                return unit, multiple
    return "Y", next(step for step in round_steps() if step * _DAYS_IN_YEAR >= days)
