"""The steps recorded so far, with the values and names that a picture of them needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ndviz.tracing.axes import Axes, Part
from ndviz.tracing.call import Call, operands_in
from ndviz.tracing.checks import Findings, Specials, nonfinite
from ndviz.tracing.code import bracketed, reference, references_in, with_labels
from ndviz.tracing.fusing import fused, parts_of
from ndviz.tracing.layout import Array, MemoryLayout, Shape
from ndviz.tracing.masking import Masking
from ndviz.tracing.naming import labels_for
from ndviz.tracing.step import Effect, Step
from ndviz.tracing.trace import Trace

SMALL = 512
"""The values of an array up to this size are always kept."""
_STEPS_WITH_LARGE_VALUES = 40
_DEEPEST_SPELLING = 8


class Journal:
    """A step is hidden if it is a part of one call: `finish` folds it into the call's results."""

    def __init__(self, keep_large: bool, to_numpy: Callable[[Any], Array] = np.asarray) -> None:
        """`to_numpy` reads one of the library's arrays, and need not copy it."""
        self.steps: list[Step] = []
        self.hidden: set[int] = set()
        self.derived: set[int] = set()
        """The steps that an input may feed."""
        self.names: dict[int, str] = {}
        self.revises: dict[int, int] = {}
        """For a step that is a later state of an array, the step of the state before."""
        self.values: dict[int, Array] = {}
        self.remarks: dict[int, Findings] = {}
        self.specials: dict[int, tuple[Specials, Specials]] = {}
        """For a step with NaN or infinities: how many it has, and how many its operands had."""
        self.keep_large = keep_large
        self.masking = Masking(self.steps, self.derived, to_numpy)
        self._origins: dict[Any, int] = {}

    def new_axes(self, shape: Shape, names: Any) -> Axes:
        """An identity for each axis of an input. Axes with one name have one identity."""
        names = names or (None,) * len(shape)
        return tuple(
            (Part(self._origins.setdefault(name or object(), len(self._origins)), name, size),)
            for name, size in zip(names, shape, strict=True)
        )

    def add(
        self,
        name: str,
        shape: Shape,
        dtype: np.dtype[Any],
        effect: Effect,
        layout: MemoryLayout | None = None,
        code: str = "",
        is_hidden: bool = False,
        **facts: Any,
    ) -> Step:
        """A step without a `layout` is of a library that does not show its memory."""
        number = len(self.steps)
        is_view = layout is not None and layout.buffer != number and effect.kind != "input"
        own = layout or MemoryLayout.opaque(number, shape)
        self.steps.append(Step(name, shape, dtype, is_view, "", code, number, effect, own, **facts))
        if is_hidden:
            self.hidden.add(number)
        if effect.kind == "input" or effect.hides_operands or self.derived & {*effect.operands}:
            self.derived.add(number)
        return self.steps[-1]

    def add_plain(self, name: str, value: Any, effect: Effect) -> int:
        """A number or a NumPy array, in a trace of another library."""
        array = np.asarray(value)
        number = self.add(name, array.shape, array.dtype, effect).number
        if array.size <= SMALL:
            self.values[number] = array.copy()
        return number

    def variable_of(self, number: int) -> str:
        """The user's name for a step, or for an earlier state of its array."""
        while number in self.revises and number not in self.names:
            number = self.revises[number]
        return self.names.get(number, "")

    def wants_values(self, step: Step) -> bool:
        return step.size <= SMALL or (
            self.keep_large and len(self.steps) <= _STEPS_WITH_LARGE_VALUES
        )

    def show(self, number: int, **facts: Any) -> None:
        """Make a hidden step one of the user's, under its call's name and code."""
        self.hidden.discard(number)
        self.steps[number] = replace(self.steps[number], **facts)

    def remark(self, number: int, findings: Findings) -> None:
        if findings:
            self.remarks[number] = self.remarks.get(number, {}) | findings

    def hides_specials(self, effect: Effect) -> bool:
        """Whether an earlier part of the same call gave an operand a NaN or an infinity."""
        return any(n in self.specials and n in self.hidden for n in effect.operands)

    def note_specials(self, number: int, made: Specials, given: Callable[[], Specials]) -> None:
        if any(made):
            self.specials[number] = made, given()

    def finish(
        self,
        outputs: Sequence[int],
        result: Any,
        error: Exception | None = None,
        refused: Call | None = None,
        **facts: Any,
    ) -> Trace:
        """The trace. `refused` is the call that raised `error`, if that is known."""
        self.hidden -= {*outputs}
        renumbered = self._fuse()
        outputs = [renumbered[number] for number in outputs]
        names = dict(self.names)
        for position, number in enumerate(outputs):
            if self.steps[number].effect.kind != "input":
                names[number] = "out" if len(outputs) == 1 else f"out{position}"
        labels = labels_for(self.steps, names, self.revises)
        arrays = tuple(
            replace(
                step,
                label=label,
                code=with_labels(step.code, labels),
                effect=replace(step.effect, reason=with_labels(step.effect.reason, labels)),
                values=self.values.get(step.number),
                remarks={kind: with_labels(text, labels) for kind, text in step.remarks.items()},
            )
            for step, label in zip(self.steps, labels, strict=True)
        )
        for operand in operands_in((refused.args, refused.kwargs)) if refused else ():
            if operand.step.number >= 0:
                operand.step = arrays[renumbered[operand.step.number]]
                operand.text = operand.text or self._spelled(operand.step.number, labels)
        return Trace(arrays, tuple(outputs), result, error, None, refused=refused, **facts)

    def _spelled(self, number: int, labels: Sequence[str], depth: int = 0) -> str:
        """A step in the user's own variables, so that it runs where the user's code does."""
        code, variable = self.steps[number].code, self.variable_of(number)
        if variable or not code or number in self.revises or depth > _DEEPEST_SPELLING:
            return variable or labels[number]
        parts = {n: self._spelled(n, labels, depth + 1) for n in references_in(code)}
        return bracketed(with_labels(code, parts))

    def _fuse(self) -> dict[int, int] | range:
        """Drop the hidden steps and number the rest anew. Gives the new number of each old one."""
        if not self.hidden:
            for n in self.remarks.keys() | self.specials.keys():
                self.steps[n] = replace(self.steps[n], remarks=self._remarks_on([self.steps[n]]))
            return range(len(self.steps))
        shown = [step for step in self.steps if step.number not in self.hidden]
        new = {step.number: position for position, step in enumerate(shown)}
        for step in self.steps:  # Text that mentions a hidden step means what it was made from.
            if step.number not in new:
                new[step.number] = next((new[n] for n in step.effect.operands), 0)
        references = [reference(new[step.number]) for step in self.steps]
        steps = []
        for step in shown:
            parts = parts_of(step, self.steps, self.hidden)
            parts = [self._with_constants(part) for part in parts]
            effect = fused(parts, self.steps)
            operands = tuple(new[number] for number in effect.operands)
            reason, remarks = with_labels(effect.reason, references), self._remarks_on(parts)
            renumbered = replace(
                step,
                number=new[step.number],
                code=with_labels(step.code, references),
                effect=replace(effect, operands=operands, reason=reason),
                is_view=step.is_view and step.layout.buffer not in {p.number for p in parts},
                remarks={kind: with_labels(text, references) for kind, text in remarks.items()},
            )
            steps.append(renumbered)
        self.names = {new[n]: name for n, name in self.names.items() if n not in self.hidden}
        self.values = {new[n]: own for n, own in self.values.items() if n not in self.hidden}
        self.revises = {new[n]: new[old] for n, old in self.revises.items() if n not in self.hidden}
        self.steps, self.hidden = steps, set()
        return new

    def _with_constants(self, part: Step) -> Step:
        """A call that is spelled as its parts needs the values of those that take no operand."""
        is_small_constant = not part.effect.operands and part.size <= SMALL
        return replace(part, values=self.values.get(part.number)) if is_small_constant else part

    def _remarks_on(self, parts: Sequence[Step]) -> Findings:
        remarks: Findings = {}
        for part in parts:
            remarks |= self.remarks.get(part.number, {})
        if counted := [self.specials[p.number] for p in parts if p.number in self.specials]:
            remarks |= nonfinite(self.specials.get(parts[-1].number), counted)
        return remarks
