"""A chart of the largest absolute value of each operation, against the limits of the types."""

from collections.abc import Collection, Sequence
from math import floor, log10
from typing import Any

import numpy as np

from ndviz.analysis.fills import is_usual_fill
from ndviz.core.formatting import brief, count_text
from ndviz.core.kinds import kind_of
from ndviz.display.chart import Chart, SeriesCanvas
from ndviz.scene.legend import Swatch
from ndviz.watching.step import Step, largest_of

_BAR_WIDTHS = range(1, 13)
_FORWARD = "#3d8bdc"
_BACKWARD = "#e5882a"
_NON_FINITE = "#ff1fc8"
_LIMIT = "#dd5a6e"
_MARK_HEIGHT = 5


def magnitude(step: Step) -> float:
    """Return the largest absolute value, ignoring the very negative number that fills a mask."""
    if is_usual_fill(step.min, step.dtype):
        return max(0, step.max)
    return max(0, step.max, -step.min)


def magnitude_chart(
    steps: Sequence[Step], culprit: Step | None, faults: Collection[Step], max_width: int
) -> Chart | None:
    """Draw a bar for each step that gave floats.

    A bar shows only finite values, so each of the `faults` is marked, even if it was harmless.
    """
    steps = [step for step in steps if kind_of(step.dtype) in ("float", "complex")]
    sizes = np.array([magnitude(step) for step in steps])
    if len(steps) < 2 or not sizes.any():
        return None
    limits = _limits_to_draw({step.dtype for step in steps}, sizes.max())
    high = log10(max(sizes.max(), *limits.values())) * 1.05 + 0.3
    low = min(-1, max(-8, floor(log10(np.quantile(sizes[sizes > 0], 0.02)) - 0.5)))
    canvas = SeriesCanvas(len(steps), max_width, low, high, _BAR_WIDTHS)
    canvas.draw_grid()

    culprit_number = 0
    arrows = []
    if culprit is not None and culprit in steps:
        culprit_number = steps.index(culprit)
        arrows.append(canvas.arrow_at(culprit_number, "it starts here"))
    is_marked = [
        step in faults or (number >= culprit_number and not step.statistics.is_finite)
        for number, step in enumerate(steps)
    ]
    gap = 1 if canvas.bar_width > 3 else 0
    for items, left, right in canvas.bars:
        colour = _BACKWARD if steps[items.start].backward else _FORWARD
        canvas.fill(colour, left=left, right=right - gap, top=canvas.row_of(sizes[items].max()))
        if any(is_marked[items]):
            if culprit in steps[items]:
                bottom = canvas.height
            else:
                bottom = _MARK_HEIGHT
            canvas.fill(_NON_FINITE, left=left, right=right - gap, bottom=bottom)

    legend = []
    if any(step.backward for step in steps):
        legend += [Swatch(_FORWARD, "forward pass"), Swatch(_BACKWARD, "backward pass")]
    if any(is_marked):
        legend.append(Swatch(_NON_FINITE, "has a NaN or an infinity"))
    notes = [f"The bars are the {count_text(len(steps))} operations that gave floats, in order."]
    if any(is_usual_fill(step.min, step.dtype) for step in steps):
        notes.append("The huge negative number that fills a mask is left out.")
    used_types = {step.dtype.name for step in steps}
    for name, limit in sorted(limits.items()):
        canvas.dashed_line(_LIMIT, canvas.row_of(limit))
        if name in used_types:
            notes.append(f"A dashed line marks {brief(limit)}, the max of {name}.")
        else:
            notes.append(f"For scale, a dashed line marks {brief(limit)}, the max of {name}.")
    return canvas.series_chart("largest absolute value", arrows, legend, notes)


def _limits_to_draw(dtypes: set[np.dtype[Any]], largest_value: float) -> dict[str, float]:
    """Return the max of each type that a value comes near. That of float16 is always a landmark."""
    limits = {dtype.name: largest_of(dtype) for dtype in (*dtypes, np.dtype(np.float16))}
    max_exponent = max(5, 2 * log10(largest_value))
    return {name: limit for name, limit in limits.items() if log10(limit) < max_exponent}
