"""The steps recorded so far, with the values and names that a picture of them needs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ndviz.tracing.axes import Axes, Part
from ndviz.tracing.call import memory_of
from ndviz.tracing.code import with_labels
from ndviz.tracing.layout import Array, Shape, address_of
from ndviz.tracing.memory import Buffer, Held
from ndviz.tracing.naming import labels_for
from ndviz.tracing.step import Effect, Step

SMALL = 512
"""The values of an array up to this size are always kept."""
_STEPS_WITH_LARGE_VALUES = 40


class Journal:
    def __init__(self, keep_large: bool) -> None:
        self.steps: list[Step] = []
        self.names: dict[int, str] = {}
        self.revises: dict[int, int] = {}
        """For a step that is a later state of an array, the step of the state before."""
        self.values: dict[int, Array] = {}
        self._keep_large = keep_large
        self._origins: dict[Any, int] = {}

    def new_axes(self, shape: Shape, names: Any) -> Axes:
        """An identity for each axis of an input. Axes with one name have one identity."""
        names = names or (None,) * len(shape)
        return tuple(
            (Part(self._origins.setdefault(name or object(), len(self._origins)), name, size),)
            for name, size in zip(names, shape, strict=True)
        )

    def add(
        self, name: str, code: str, value: Any, effect: Effect, buffer: Buffer | None, **facts: Any
    ) -> Held:
        """Record `value`. It is a view into `buffer`, or without one has memory of its own."""
        array, number = memory_of(value), len(self.steps)
        is_view = buffer is not None and effect.kind != "input"
        buffer = buffer or Buffer(number, address_of(array))
        layout = buffer.layout_of(array)
        step = Step(
            name, array.shape, array.dtype, is_view, "", code, number, effect, layout, **facts
        )
        self.steps.append(step)
        if array.size <= SMALL:
            self.values[number] = array.copy()
        elif self._keep_large and number < _STEPS_WITH_LARGE_VALUES:
            self.values[number] = array.view()
            buffer.shown.append(number)
        return Held(value, step, buffer, len(buffer.writes), bool(buffer.borrowed))

    def before_write(self, buffer: Buffer) -> None:
        """Keep both the caller's arrays and the values of earlier steps as they are."""
        buffer.make_private()
        for number in buffer.shown:
            self.values[number] = self.values[number].copy()
        buffer.shown.clear()

    def has_changed(self, held: Held) -> bool:
        kept = self.values.get(held.step.number)
        return kept is not None and kept.tobytes() != memory_of(held.value).tobytes()

    def finished(self) -> tuple[Step, ...]:
        labels = labels_for(self.steps, self.names, self.revises)
        return tuple(
            replace(
                step,
                label=label,
                code=with_labels(step.code, labels),
                effect=replace(step.effect, reason=with_labels(step.effect.reason, labels)),
                values=self.values.get(step.number),
            )
            for step, label in zip(self.steps, labels, strict=True)
        )
