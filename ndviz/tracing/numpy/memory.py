"""The buffers behind traced arrays: copied before the first write, and shared by views."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ndviz.core.ndarray import NDArray
from ndviz.tracing.call import memory_of
from ndviz.tracing.journal import SMALL, Journal
from ndviz.tracing.layout import Array, MemoryLayout, address_of
from ndviz.tracing.step import Effect, Step

_ALIGNMENT = 64


@dataclass(slots=True, eq=False)
class Buffer:
    """One block of memory. Offsets count from `address`, so they survive a move to a copy."""

    number: int
    address: int
    borrowed: list[Array] = field(default_factory=list)
    """The caller's arrays that lie in it, until it has been copied."""
    copy: Array | None = None
    is_outside: bool = False
    """Whether code that is not traced can reach it."""
    released: str = ""
    """How it was handed to code that may write to it unseen."""
    writes: list[Step] = field(default_factory=list)
    shown: list[int] = field(default_factory=list)
    """The steps whose kept values still point into it."""

    def layout_of(self, array: Array) -> MemoryLayout:
        offset = address_of(array) - self.address
        return MemoryLayout(self.number, offset, array.shape, array.strides, array.itemsize)

    def make_private(self) -> None:
        """Move to a copy with the same layout, so that what was a view still is one."""
        if not self.borrowed:
            return
        layouts = [self.layout_of(array) for array in self.borrowed]
        low = min(layout.span[0] for layout in layouts)
        length = max(layout.span[1] for layout in layouts) - low
        block = np.empty(length + _ALIGNMENT, np.uint8)
        self.copy = block[(self.address + low - address_of(block)) % _ALIGNMENT :]
        self.address = address_of(self.copy) - low
        for array, layout in zip(self.borrowed, layouts, strict=True):
            self.view(layout, array.dtype)[...] = array
        self.borrowed, self.shown = [], []

    def view(self, layout: MemoryLayout, dtype: np.dtype[Any]) -> Array:
        assert self.copy is not None
        if 0 in layout.shape:
            return np.empty(layout.shape, dtype)
        offset = self.address + layout.offset - address_of(self.copy)
        return np.ndarray(layout.shape, dtype, self.copy.data, offset, layout.strides)


@dataclass(slots=True, eq=False)
class Held:
    """What a tracer stands for now: its real value, and the step that last described it."""

    stored: Any
    step: Step
    buffer: Buffer
    writes_seen: int
    is_borrowed: bool

    @property
    def value(self) -> Any:
        if self.is_borrowed and not self.buffer.borrowed:
            moved = self.buffer.view(self.step.layout, self.step.dtype)
            moved.flags.writeable = memory_of(self.stored).flags.writeable
            self.stored, self.is_borrowed = like(self.stored, moved), False
        return self.stored


def like(model: Any, array: Array) -> Any:
    """`array` as an NDArray with `model`'s names and context, if `model` is an NDArray."""
    return NDArray._of(array, model.names, model.context) if isinstance(model, NDArray) else array


def lend(values: Sequence[Any]) -> list[tuple[Any, Buffer]]:
    """A stand-in for each input, and its buffer. Inputs that share memory share a buffer."""
    lent: list[tuple[Any, Buffer]] = []
    for number, value in enumerate(values):
        array = memory_of(value)
        if not isinstance(value, np.ndarray | NDArray):
            value = value.copy() if isinstance(value, np.void) else value  # a record is a view
            lent.append((value, Buffer(number, address_of(memory_of(value)))))
        elif array.dtype.hasobject:  # references cannot be copied as bytes later
            array = array.copy("K")
            array.flags.writeable = memory_of(value).flags.writeable
            lent.append((like(value, array), Buffer(number, address_of(array))))
        else:
            buffer = Buffer(number, address_of(array), [array])
            for position, (other, theirs) in enumerate(lent):
                if theirs is buffer or any(np.may_share_memory(array, a) for a in theirs.borrowed):
                    buffer.borrowed.append(memory_of(other))
                    lent[position] = other, buffer
            lent.append((like(value, array.view()), buffer))
    return lent


class Keeper:
    """Writes arrays into a journal, and keeps the values noted there safe from later writes."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def add(
        self, name: str, code: str, value: Any, effect: Effect, buffer: Buffer | None, **facts: Any
    ) -> Held:
        """Record `value`. It is a view into `buffer`, or without one has memory of its own."""
        array, journal = memory_of(value), self._journal
        buffer = buffer or Buffer(len(journal.steps), address_of(array))
        layout = buffer.layout_of(array)
        step = journal.add(name, array.shape, array.dtype, effect, layout, code, **facts)
        if array.size <= SMALL:
            journal.values[step.number] = array.copy()
        elif journal.wants_values(step):
            journal.values[step.number] = array.view()
            buffer.shown.append(step.number)
        return Held(value, step, buffer, len(buffer.writes), bool(buffer.borrowed))

    def before_write(self, buffer: Buffer) -> None:
        """Keep both the caller's arrays and the values of earlier steps as they are."""
        buffer.make_private()
        for number in buffer.shown:
            self._journal.values[number] = self._journal.values[number].copy()
        buffer.shown.clear()

    def has_changed(self, held: Held) -> bool:
        kept = self._journal.values.get(held.step.number)
        return kept is not None and kept.tobytes() != memory_of(held.value).tobytes()
