"""The shape explorer without a browser: an array, the expressions tried on it, and a frame."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ndviz.core.axes import tidy_names
from ndviz.core.formatting import printable
from ndviz.core.ndarray import NDArray
from ndviz.diagnosis.diagnose import diagnosed
from ndviz.display.explain.chips import chips_of
from ndviz.display.explain.error import error_view
from ndviz.display.explain.images import has_photo
from ndviz.display.explain.view import ends_html
from ndviz.tracing.axes import Axes, AxisNames, Part, name_of
from ndviz.tracing.code import bracketed
from ndviz.tracing.numpy.run import trace
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace
from ndviz.widgets.shape import actions
from ndviz.widgets.shape.copying import Subject, code_to_copy
from ndviz.widgets.shape.expression import Evaluator, parse
from ndviz.widgets.shape.shortening import shortened

_LONGEST_LABEL = 28


@dataclass(frozen=True, slots=True)
class Attempt:
    """An expression that works, the same as code for the user's array, and its trace."""

    expression: str
    library: str
    code: str
    trace: Trace

    @property
    def last(self) -> Step:
        return self.trace.arrays[self.trace.outputs[0]]


class Workbench:
    """Holds the array, the current expression, and the earlier ones for Undo."""

    def __init__(
        self, array: Any, names: AxisNames, notes: Sequence[str], width: int, subject: Subject
    ) -> None:
        self._subject = subject
        self._wraps = isinstance(array, NDArray)
        self._array = np.asarray(array)
        self._names = names
        self._notes = notes
        self._width = width
        self._has_photo = has_photo([self._array])
        self.history: list[str] = []
        self.now = self.attempt("x")

    def attempt(self, expression: str) -> Attempt:
        """Work out an expression without moving to it. A ValueError says why it cannot be."""
        evaluator = Evaluator(parse(expression), self._array.size, self._subject.code)
        with warnings.catch_warnings(action="ignore"):  # The mean of an empty slice warns.
            record = trace(evaluator, [self._array], [self._names], self._has_photo, retry=False)
        named = tuple(_named(step, evaluator, record) for step in record.arrays)
        error = error_view(diagnosed(record))
        if error is not None:
            raise ValueError(" ".join(filter(None, (error.sentence, str(record.error)))))
        short = shortened(evaluator.tree, evaluator.steps)
        library, code = code_to_copy(short, evaluator.steps, self._subject)
        return Attempt(expression, library, code, replace(record, arrays=named))

    def move_to(self, attempt: Attempt) -> None:
        if attempt.expression != self.now.expression:
            self.history.append(self.now.expression)
        self.now = attempt

    def undo(self) -> None:
        if self.history:
            self.now = self.attempt(self.history.pop())

    def after(self, action: str, axis: int, choice: str = "") -> str:
        """Return the current expression with one more action added."""
        added = actions.suffix(self.now.last.shape, action, axis, choice)
        return bracketed(ast.unparse(parse(self.now.expression))) + added

    @property
    def result(self) -> Any:
        result = self.now.trace.result
        if not self._wraps or not isinstance(result, np.ndarray):
            return result
        names = [name_of(axis) for axis in self.now.last.effect.axes]
        return NDArray(result, tidy_names(names))

    def picture(self) -> str:
        return str(ends_html(self.now.trace, self._notes, self._width))

    def frame(self) -> dict[str, Any]:
        last = self.now.last
        axes = [
            {
                "text": _part_text(last.effect.axes, axis, chip.size) or chip.text,
                "tint": chip.tint,
                "line": chip.line,
                "offers": actions.offered(last.shape, axis),
            }
            for axis, chip in enumerate(chips_of(last))
        ]
        return {
            "expression": self.now.expression,
            "library": self.now.library,
            "code": self.now.code,
            "picture": self.picture(),
            "axes": axes,
            "canUndo": bool(self.history),
        }


def _part_text(axes: Axes, axis: int, size: int) -> str:
    """Return a label such as "H outer 4" for an axis that holds a piece of a named one."""
    own = axes[axis]
    if all(part.whole for part in own) or not all(part.name for part in own):
        return ""

    def name(part: Part) -> str:
        label = printable(part.name, 24)
        if part.whole:
            return label
        if part.pitch == 1:
            return f"{label} inner"
        pitches = [one.pitch for other in axes for one in other if one.origin == part.origin]
        if part.pitch == max(pitches):
            return f"{label} outer"
        return f"{label} middle"

    return f"{'·'.join(map(name, own))} {size}"


def _named(step: Step, evaluator: Evaluator, record: Trace) -> Step:
    """Only the input and the result are drawn, so the steps between go by their code."""
    if step.effect.kind == "input":
        return step
    if step.number in record.outputs:
        is_view = step.layout.buffer == record.inputs[0].layout.buffer
        return replace(step, code=printable(ast.unparse(evaluator.tree), 80), is_view=is_view)
    text = evaluator.texts.get(step.number, step.label)
    if len(text) > _LONGEST_LABEL:
        text = "previous"
    return replace(step, label=text)
