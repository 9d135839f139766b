"""What a step did without an error that is seldom meant."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from ndviz.display.explain.chips import axes_text
from ndviz.tracing.axes import regrouped
from ndviz.tracing.operators import BROADCASTING_LOSSES
from ndviz.tracing.step import Step


@dataclass(frozen=True, slots=True)
class Remark:
    """`kind` is a word such as "nonfinite", and `step` a position in the explanation's steps."""

    kind: str
    text: str
    step: int


def remarks_on(step: Step, arrays: Sequence[Step]) -> dict[str, str]:
    """The text of each kind of remark: those that its values showed, and those of its axes."""
    operands = [arrays[number] for number in step.effect.operands]
    found = dict(step.remarks)
    if step.effect.kind == "each" and not step.name.endswith("outer"):
        found["outer"] = _column_meets_vector(step, operands, arrays) or _crossed_axes(operands)
    elif step.name in BROADCASTING_LOSSES:
        found["outer"] = _column_meets_vector(step, operands, arrays)
    if step.effect.kind == "move" and step.operation == "reshape" and step.size:
        found["scrambled"] = _scrambled(step, operands[0])
    return {kind: text for kind, text in found.items() if text}


def _scrambled(step: Step, source: Step) -> str:
    """The size of a named axis turns up at another place, but its cells do not follow it there."""
    for before, after in regrouped(source.shape, step.shape, step.effect.order):
        if len(before) < 2 or len(after) < 2:
            continue
        for axis in before:
            is_named = any(part.name for part in source.effect.axes[axis])
            if is_named and source.shape[axis] in [step.shape[new] for new in after]:
                return (
                    f"A reshape keeps the cells in their order and moves no axis, so this mixes "
                    f"up {axes_text(source, sorted(before))}. To move an axis, transpose it, and "
                    f"reshape only to split an axis or to merge neighbours."
                )
    return ""


def _crossed_axes(operands: Sequence[Step]) -> str:
    """`x - x.mean(1)` on a square array: the means of the rows meet the columns."""
    for short, full in permutations(operands, 2):
        short_axes, full_axes = short.effect.axes, full.effect.axes
        if not 0 < short.ndim < full.ndim or short_axes == full_axes[-short.ndim :]:
            continue
        if not all(axis and full_axes.count(axis) == 1 for axis in short_axes) or 1 in short.shape:
            continue
        homes = [full_axes.index(axis) for axis in short_axes]
        met = list(range(full.ndim - short.ndim, full.ndim))
        if homes == sorted(set(homes)) and [full.shape[axis] for axis in met] == [*short.shape]:
            key = ", ".join(":" if axis in homes else "None" for axis in range(full.ndim))
            return (
                f"{short.label} runs along {axes_text(full, homes)} of {full.label}, but shapes "
                f"line up from the right, so it meets {axes_text(full, met)}. To keep it in "
                f"place, use {short.label}[{key}], or keepdims=True in a reduction."
            )
    return ""


def _column_meets_vector(step: Step, operands: Sequence[Step], arrays: Sequence[Step]) -> str:
    for vector in operands:
        for column in operands:
            if vector.ndim == 1 and vector.size > 1 and column.shape == (vector.size, 1):
                if any(other.size == step.size for other in operands):
                    return ""  # the square shape was there already
                if _was_made_a_column(column, arrays):
                    return ""
                shape = step.shape or (vector.size, vector.size)  # A loss goes on to one number.
                return (
                    f"{column.shape} with {vector.shape} gives {shape}: every cell meets "
                    f"every other. To pair them one to one, use {vector.label}[:, None] "
                    f"or {column.label}[:, 0]."
                )
    return ""


def _was_made_a_column(column: Step, arrays: Sequence[Step]) -> bool:
    """`v[:, None]` is how one asks for every pair, and so is `v[:, None] ** 2`."""
    step: Step | None = column
    while step is not None:
        adds_axis = step.name == "getitem" and step.effect.kept == (0, None)
        if adds_axis or step.name in ("unsqueeze", "expand_dims"):
            return True
        keeps_places = step.effect.kind == "each" or step.operation == "copy"
        operands = [arrays[number] for number in step.effect.operands if keeps_places]
        step = next((operand for operand in operands if operand.shape == column.shape), None)
    return False
