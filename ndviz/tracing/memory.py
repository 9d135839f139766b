"""Arrays that share memory, and what one of them holds after writes through the others.

The NumPy and PyTorch recorders both work in this way. A write is a step, which is added to the
list of its `SharedMemory`. The other views of that memory are left alone until they are used. Then
each gets a step of the kind "refresh" for the writes that it has not seen yet.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from ndviz.tracing.layout import Array, MemoryLayout
from ndviz.tracing.maps import Moved
from ndviz.tracing.step import Effect, Step


@dataclass(slots=True, eq=False)
class SharedMemory:
    """One block of memory, which all its views share."""

    number: int
    """This is the number of the step that first had the memory."""
    is_outside: bool = False
    """This is true if the memory is not the function's own, and is not that of an input."""
    writes: list[Step] = field(default_factory=list)


Memory = TypeVar("Memory", bound=SharedMemory)


@dataclass(slots=True, eq=False)
class ArrayState(Generic[Memory]):
    """The step that last described an array, and how many writes to its memory that includes."""

    step: Step
    memory: Memory
    writes_seen: int

    @property
    def unseen_writes(self) -> list[Step]:
        return self.memory.writes[self.writes_seen :]

    def catch_up(self) -> Effect | None:
        """Return the effect of the writes since the last call, or None if none reached here."""
        writes = [write for write in self.unseen_writes if write.layout.touches(self.step.layout)]
        self.writes_seen = len(self.memory.writes)
        if not writes:
            return None
        return after_writes(self.step, writes)

    def note_write(self) -> None:
        """Note that the current step wrote to the memory, so that the other views will see it."""
        self.memory.writes.append(self.step)
        self.writes_seen = len(self.memory.writes)


def checked_write(effect: Effect, layout: MemoryLayout, code: str) -> Effect:
    """Return the effect of a write. It is unknown if two elements of the target are one slot."""
    if layout.may_overlap:
        return effect.as_unknown(f"{code} wrote to elements that share their memory")
    return effect


def after_writes(old: Step, writes: Sequence[Step]) -> Effect:
    """Return the effect of `writes` on an array. Each element is the last value put there."""
    steps = [old, *writes]
    operands = tuple(step.number for step in steps)
    if not all(old.layout.shares_slots_with(write.layout) for write in writes):
        reason = "the array was written through a view whose elements have another size"
        return Effect("unknown", old.effect.axes, operands, reason=reason)
    old_layout = old.layout
    write_layouts = [write.layout for write in writes]
    low = min(step.layout.span[0] for step in steps)
    high = max(step.layout.span[1] for step in steps)

    def replay(stand_ins: list[Array]) -> Array:
        before, *written = stand_ins
        slots = np.zeros((high - low) // old_layout.itemsize, before.dtype)
        is_written = np.zeros(len(slots), bool)
        for layout, elements in zip(write_layouts, written, strict=True):
            layout.view_of(slots, low)[...] = elements
            layout.view_of(is_written, low)[...] = True
        return np.where(old_layout.view_of(is_written, low), old_layout.view_of(slots, low), before)

    element_map = Moved(tuple(step.shape for step in steps), old.shape, replay)
    return Effect("refresh", old.effect.axes, operands, element_map)
