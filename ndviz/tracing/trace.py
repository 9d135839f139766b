"""The record of one run of a function, and the questions that it answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ndviz.tracing.errors import UntracedError
from ndviz.tracing.failure import Failure
from ndviz.tracing.layout import Array
from ndviz.tracing.step import Step


@dataclass(frozen=True, slots=True, eq=False)
class Trace:
    """`arrays` holds the inputs, then constants and steps as they came, each at its `number`."""

    arrays: tuple[Step, ...]
    outputs: tuple[int, ...]
    result: Any
    error: Exception | None
    failure: Failure | None
    unknown: str
    """Why some cell map is unknown; empty if all are known."""
    lost_by_conversion: bool
    """Whether the reason is that a traced array was converted to a plain one."""

    @property
    def inputs(self) -> tuple[Step, ...]:
        return tuple(step for step in self.arrays if step.effect.kind == "input")

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(step for step in self.arrays if step.effect.kind not in ("input", "outside"))

    def sources(self, index: Any, output: int = 0) -> tuple[Array, ...]:
        last = self._output(output)
        masks = {last.number: _mask(last, index)}
        for step in reversed(self.arrays[: last.number + 1]):
            if step.effect.cells is None or step.number not in masks:
                continue
            fed = step.effect.cells.backward(masks.pop(step.number))
            for number, mask in zip(step.effect.operands, fed, strict=True):
                masks[number] = masks[number] | mask if number in masks else mask
        return tuple(_positions(step, masks.get(step.number)) for step in self.inputs)

    def targets(self, index: Any, input: int | str = 0, output: int = 0) -> Array:
        last, first = self._output(output), self._input(input)
        masks = {first.number: _mask(first, index)}
        steps = self.arrays[: last.number + 1]
        last_use = {number: step.number for step in steps for number in step.effect.operands}
        for step in steps:
            if step.effect.cells is None:
                continue
            for position, number in enumerate(step.effect.operands):
                if number in masks:
                    mask = step.effect.cells.forward(position, masks[number])
                    masks[step.number] = masks[step.number] | mask if step.number in masks else mask
            for number in step.effect.operands:
                if last_use[number] == step.number:
                    masks.pop(number, None)
        return _positions(last, masks.get(last.number))

    def _output(self, position: int) -> Step:
        if self.error is not None:
            raise UntracedError(f"there is no result to follow: the function raised {self.error!r}")
        if self.unknown:
            raise UntracedError(f"the cell map is unknown: {self.unknown}")
        if not -len(self.outputs) <= position < len(self.outputs):
            raise IndexError(
                f"there is no output {position}: the function returned {len(self.outputs)} arrays"
            )
        return self.arrays[self.outputs[position]]

    def _input(self, which: int | str) -> Step:
        inputs = self.inputs
        for position, step in enumerate(inputs):
            if which in (position, position - len(inputs), step.label):
                return step
        known = ", ".join(f"{position} ({step.label})" for position, step in enumerate(inputs))
        raise IndexError(f"there is no input {which!r}: the inputs are {known or 'none'}")


def _mask(step: Step, index: Any) -> Array:
    """The cells of `array[index]`. A row of what `sources` returns also names one cell."""
    is_row = isinstance(index, np.ndarray | list) and np.shape(index) == (step.ndim,)
    mask = np.zeros(step.shape, bool)
    mask[tuple(index) if is_row and np.asarray(index).dtype != bool else index] = True
    return mask


def _positions(step: Step, mask: Array | None) -> Array:
    if mask is None:
        return np.empty((0, step.ndim), np.intp)
    if step.ndim < 2:
        return np.argwhere(mask)
    # Several times faster than argwhere, which walks every axis for every cell.
    return np.stack(np.unravel_index(np.flatnonzero(mask), step.shape), axis=1)
