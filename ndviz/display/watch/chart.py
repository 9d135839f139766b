"""The largest magnitude of each step, against the limits of the types."""

from collections.abc import Sequence
from math import ceil, floor, log10

import ml_dtypes
import numpy as np

from ndviz.analysis.kinds import kind_of
from ndviz.display import theme
from ndviz.display.chart import Chart, chart_of, decade_text, spans
from ndviz.scene.palettes import bytes_of
from ndviz.scene.text import brief, count_text
from ndviz.scene.ticks import round_steps
from ndviz.watching.step import Step

_HEIGHT = 130
_LEVEL_ROOM = 20
_HALF_LINE = 7
_WIDEST_BAR = 12
_FORWARD, _BACKWARD, _BROKEN, _LIMIT = "#3d8bdcff", "#e5882aff", "#ff1fc8ff", "#dd5a6eff"
_USUAL_FILL = -1e9
_HALF = np.dtype(np.float16)


def magnitude(step: Step, limit: float) -> float:
    """Less a mask's fill, which is the type's least value or -1e9."""
    is_fill = step.min < -0.99 * limit or abs(step.min / _USUAL_FILL - 1) < 1e-3
    return max(0, step.max, 0 if is_fill else -step.min)


def magnitude_chart(steps: Sequence[Step], culprit: Step | None, room: int) -> Chart | None:
    """Where steps share a bar, it shows the largest."""
    types = {dtype for dtype in {step.dtype for step in steps} if kind_of(dtype) == "float"}
    limits = {dtype: float(ml_dtypes.finfo(dtype).max) for dtype in (*types, _HALF)}
    steps = [step for step in steps if step.dtype in types]
    sizes = np.array([magnitude(step, limits[step.dtype]) for step in steps])
    if len(steps) < 2 or not sizes.any():
        return None
    # A wide type's limit is drawn once a value comes near, and float16's is a landmark till then.
    reach = log10(sizes.max())
    shown = {t: top for t, top in limits.items() if log10(top) < max(5, 2 * reach)}
    high = max(reach, *map(log10, shown.values())) * 1.05 + 0.3
    low = min(-1, max(-8, floor(log10(np.quantile(sizes[sizes > 0], 0.02)) - 0.5)))
    merged = ceil(len(steps) / room)
    bars = ceil(len(steps) / merged)
    pitch, starts = min(room // bars, _WIDEST_BAR), np.arange(0, len(steps), merged)

    def top(decades: float) -> int:
        return min(round((high - decades) / (high - low) * _HEIGHT), _HEIGHT - 1)

    canvas = np.zeros((_HEIGHT, bars * pitch, 4), np.uint8)
    every = next(n for n in round_steps() if n * _HEIGHT >= _LEVEL_ROOM * (high - low))
    decades = range(floor(high / every) * every, floor(low), -every)
    levels = [
        (decade_text(d), top(d)) for d in decades if _HALF_LINE <= top(d) < _HEIGHT - _HALF_LINE
    ]
    canvas[[place for _, place in levels]] = bytes_of(theme.LINE)
    first = steps.index(culprit) if culprit in steps else len(steps)
    is_broken = np.array([not step.figures.is_finite for step in steps])
    is_broken[:first] = False
    flags = np.logical_or.reduceat(is_broken, starts)
    for bar, size in enumerate(np.maximum.reduceat(sizes, starts)):
        across = slice(bar * pitch, (bar + 1) * pitch - (pitch > 3))
        colour = _BACKWARD if steps[starts[bar]].backward else _FORWARD
        canvas[top(log10(size) if size else low) :, across] = bytes_of(colour)
        if flags[bar]:
            canvas[: None if bar == first // merged else 5, across] = bytes_of(_BROKEN)
    for limit in shown.values():
        canvas[top(log10(limit)), np.arange(bars * pitch) % 6 < 4] = bytes_of(_LIMIT)

    key = [f"{count_text(len(steps))} steps on floats, in order, less masks"]
    key += ["blue: forward; orange: backward"] * any(step.backward for step in steps)
    key += ["magenta: NaN or infinity"] * bool(flags.any())
    key += [f"dashed: {t} ends at {brief(limit)}" for t, limit in sorted(shown.items(), key=str)]
    key += [f"a bar shows the largest of {count_text(merged)}"] * (merged > 1)
    marks = [("↑ born here", first // merged * pitch)] if first < len(steps) else []
    width = max([bars * pitch, *(place + 90 for _, place in marks)])
    levels = [(text, place - _HALF_LINE) for text, place in levels]
    return chart_of(canvas, spans(marks, width), "; ".join(key), spans(levels, _HEIGHT))
