"""The record of one run of a function, and the questions that it answers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ndviz.tracing.call import Call
from ndviz.tracing.chains import Masks, pull, push
from ndviz.tracing.errors import UntracedError
from ndviz.tracing.failure import Failure
from ndviz.tracing.layout import Array
from ndviz.tracing.step import Step


@dataclass(frozen=True, eq=False)
class Trace:
    """`arrays` holds the inputs, then constants and steps as they came, each at its `number`."""

    arrays: tuple[Step, ...]
    outputs: tuple[int, ...]
    result: Any
    error: Exception | None
    failure: Failure | None
    used_numpy: bool = False
    """Whether the function handed another library's arrays to NumPy."""
    refused: Call | None = None
    """The call that raised `error`, if that is known, until a diagnosis makes `failure` of it."""

    @cached_property
    def needed(self) -> set[int]:
        """The steps on a path to the result, or all if there is none."""
        numbers = set(self.outputs or range(len(self.arrays)))
        for step in reversed(self.arrays):
            if step.number in numbers:
                numbers.update(step.effect.operands)
        return numbers

    @cached_property
    def unknown(self) -> str:
        """Why a cell map on a path to the result is unknown; empty if all of those are known."""
        return next(filter(None, (self.arrays[n].effect.reason for n in sorted(self.needed))), "")

    @property
    def inputs(self) -> tuple[Step, ...]:
        return tuple(step for step in self.arrays if step.effect.kind == "input")

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(step for step in self.arrays if step.effect.kind not in ("input", "outside"))

    def sources(self, index: Any, output: int = 0) -> tuple[Array, ...]:
        masks = self.feeding(self._output(output), index)
        return tuple(_positions(step, masks.get(step.number)) for step in self.inputs)

    def feeding(self, step: Step, index: Any) -> Masks:
        """The input cells behind `step[index]`."""
        masks = pull(self._followed, {step.number: _mask(step, index)})
        _refuse(self._unknown_among(masks))
        return masks

    def targets(self, index: Any, input: int | str = 0, output: int = 0) -> Array:
        last, first = self._output(output), self._input(input)
        steps = self.arrays[: last.number + 1]
        doubts = []
        if self.unknown:
            doubts = self._unknown_among(pull(self._followed, {last.number: _mask(last, ...)}))
        # An unknown step matters if these cells reach it, perhaps by way of another such step.
        unknown = [step for step in steps if step.effect.kind == "unknown"] if doubts else []
        entrances = {number for step in unknown for number in step.effect.operands}
        masks = push(steps, {first.number: _mask(first, index)}, entrances)
        if any(masks[number].any() for number in entrances & masks.keys()):
            _refuse(doubts)
        _refuse([step for step in doubts if any(s.effect.hides_operands for s in unknown)])
        return _positions(last, masks.get(last.number))

    @cached_property
    def _followed(self) -> list[Step]:
        """The steps behind which lies an input or an unknown map. Weights can be large."""
        numbers: set[int] = set()
        for step in self.arrays:
            if step.effect.kind in ("input", "unknown") or numbers & {*step.effect.operands}:
                numbers.add(step.number)
        return [step for step in self.arrays if step.number in numbers]

    def _unknown_among(self, masks: Masks) -> list[Step]:
        reached = (self.arrays[number] for number in sorted(masks))
        return [s for s in reached if s.effect.kind == "unknown" and masks[s.number].any()]

    def _output(self, position: int) -> Step:
        if self.error is not None:
            raise UntracedError(f"there is no result to follow: the function raised {self.error!r}")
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


def _refuse(unknown: list[Step]) -> None:
    if unknown:
        raise UntracedError(f"the cell map is unknown: {unknown[0].effect.reason}")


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
