"""The largest magnitude of each step, against the limits of the types."""

from collections.abc import Collection, Sequence
from math import floor, log10

import numpy as np

from ndviz.core.formatting import brief, count_text
from ndviz.core.kinds import kind_of
from ndviz.display.chart import Chart, LogBars
from ndviz.scene.palettes import bytes_of
from ndviz.watching.step import Step, is_mask_fill, largest_of

_PITCHES = range(1, 13)
_FORWARD, _BACKWARD, _BROKEN, _LIMIT = "#3d8bdcff", "#e5882aff", "#ff1fc8ff", "#dd5a6eff"
_HALF = np.dtype(np.float16)


def magnitude(step: Step) -> float:
    """The largest absolute value, ignoring the very negative number that a mask is filled with."""
    return max(0, step.max, 0 if is_mask_fill(step.min, step.dtype) else -step.min)


def magnitude_chart(
    steps: Sequence[Step], culprit: Step | None, faults: Collection[Step], room: int
) -> Chart | None:
    """Where steps share a bar, it shows the largest.

    A bar has only finite values, so the `faults`, which made others, are marked even if harmless.
    """
    dtypes = {step.dtype for step in steps}
    types = {dtype for dtype in dtypes if kind_of(dtype) in ("float", "complex")}
    limits = {dtype: largest_of(dtype) for dtype in (*types, _HALF)}
    steps = [step for step in steps if step.dtype in types]
    sizes = np.array([magnitude(step) for step in steps])
    if len(steps) < 2 or not sizes.any():
        return None
    # A wide type's limit is drawn once a value comes near, and float16's is a landmark till then.
    reach = log10(sizes.max())
    shown = {t: top for t, top in limits.items() if log10(top) < max(5, 2 * reach)}
    high = max(reach, *map(log10, shown.values())) * 1.05 + 0.3
    low = min(-1, max(-8, floor(log10(np.quantile(sizes[sizes > 0], 0.02)) - 0.5)))
    bars = LogBars(len(steps), room, low, high, _PITCHES)
    canvas, pitch = bars.canvas, bars.pitch
    bars.rule()

    born = steps.index(culprit) if culprit in steps else None
    is_broken = np.array([not step.figures.is_finite for step in steps])
    is_broken[:born] = False
    is_broken |= np.array([step in faults for step in steps])
    for bar, part in enumerate(bars.parts):
        across = slice(bar * pitch, (bar + 1) * pitch - (pitch > 3))
        colour = _BACKWARD if steps[part.start].backward else _FORWARD
        canvas[bars.top(sizes[part].max()) :, across] = bytes_of(colour)
        if is_broken[part].any():
            canvas[: None if culprit in steps[part] else 5, across] = bytes_of(_BROKEN)
    for limit in shown.values():
        canvas[bars.top(limit), np.arange(canvas.shape[1]) % 6 < 4] = bytes_of(_LIMIT)

    key = [f"{count_text(len(steps))} steps on floats, in order, less masks"]
    key += ["blue: forward; orange: backward"] * any(step.backward for step in steps)
    key += ["magenta: NaN or infinity"] * bool(is_broken.any())
    key += [f"dashed: {t} ends at {brief(limit)}" for t, limit in sorted(shown.items(), key=str)]
    return bars.chart("; ".join(key), born, "born here")
