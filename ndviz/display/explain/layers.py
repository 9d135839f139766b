"""A model as a table, with the path, the output shape and the parameters of each layer."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

from ndviz.core.formatting import printable
from ndviz.display.explain.chips import Chip, chips_of
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_FIRST_ROWS = 24
_LAST_ROWS = 8
_MIN_ROWS_LEFT_OUT = 3
_MAX_PARAMETERS = 4


@dataclass(frozen=True, slots=True)
class LayerRow:
    scope: str
    chips: list[Chip]
    parameters: str


def is_parameter(step: Step) -> bool:
    """Return whether a step is a parameter or a buffer of a module."""
    return step.effect.kind == "outside" and bool(step.scope)


def layers_of(trace: Trace) -> list[LayerRow | int]:
    """Return the rows of the table. A number stands for that many rows that are left out."""
    rows: list[LayerRow | int] = []
    for scope, run in groupby(trace.steps, lambda step: step.scope):
        if scope:
            steps = list(run)
            parameters = printable(_parameters_text(steps, trace), 300)
            rows.append(LayerRow(printable(scope, 80), chips_of(steps[-1]), parameters))
    if len(rows) < 2:
        return []
    left_out = len(rows) - _FIRST_ROWS - _LAST_ROWS
    if left_out >= _MIN_ROWS_LEFT_OUT:
        rows[_FIRST_ROWS:-_LAST_ROWS] = [left_out]
    return rows


def _parameters_text(steps: list[Step], trace: Trace) -> str:
    operands = [trace.arrays[number] for step in steps for number in step.effect.operands]
    shapes = {operand.label: operand.shape for operand in operands if is_parameter(operand)}
    texts = [f"{label} {shape}" for label, shape in shapes.items()]
    if len(texts) > _MAX_PARAMETERS + 1:
        texts[_MAX_PARAMETERS:] = [f"and {len(texts) - _MAX_PARAMETERS} more"]
    return ", ".join(texts)
