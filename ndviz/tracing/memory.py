"""Arrays that share memory: what one of them holds after writes through the others."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ndviz.tracing.layout import Array, MemoryLayout
from ndviz.tracing.maps import Moved
from ndviz.tracing.step import Effect, Step


def seen_again(old: Step, writes: Sequence[Step]) -> Effect:
    """How an array looks after `writes` to its buffer: each cell is the last one put there."""
    steps = [old, *writes]
    operands = tuple(step.number for step in steps)
    if not all(old.layout.shares_slots_with(write.layout) for write in writes):
        reason = "it was written through a view whose cells have another size"
        return Effect("unknown", old.effect.axes, operands, reason=reason)
    layouts = [step.layout for step in steps]
    low, high = min(lay.span[0] for lay in layouts), max(lay.span[1] for lay in layouts)

    def replay(stand_ins: list[Array]) -> Array:
        slots = np.zeros((high - low) // old.layout.itemsize, stand_ins[0].dtype)
        written = np.zeros(len(slots), bool)
        for layout, cells in zip(layouts[1:], stand_ins[1:], strict=True):
            layout.window(slots, low)[...] = cells
            layout.window(written, low)[...] = True
        seen = layouts[0]
        return np.where(seen.window(written, low), seen.window(slots, low), stand_ins[0])

    cells = Moved(tuple(step.shape for step in steps), old.shape, replay)
    return Effect("refresh", old.effect.axes, operands, cells)


def touches(a: MemoryLayout, b: MemoryLayout) -> bool:
    return max(a.span[0], b.span[0]) < min(a.span[1], b.span[1])
