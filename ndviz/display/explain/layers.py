"""A model as a table: each layer's place, what it gives, and its parameters by name."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

from ndviz.core.formatting import printable
from ndviz.display.explain.chips import Chip, chips_of
from ndviz.tracing.trace import Trace

_FIRST_ROWS = 24
_LAST_ROWS = 8
_MAX_PARAMETERS = 4


@dataclass(frozen=True, slots=True)
class LayerRow:
    scope: str
    chips: list[Chip]
    parameters: str


def layers_of(trace: Trace) -> list[LayerRow | int]:
    """A number stands for that many rows that are left out."""
    rows: list[LayerRow | int] = []
    for scope, run in groupby(trace.steps, lambda step: step.scope):
        steps = list(run)
        operands = (trace.arrays[n] for step in steps for n in step.effect.operands)
        own = {s.label: s.shape for s in operands if s.effect.kind == "outside" and s.scope}
        words = [f"{label} {shape}" for label, shape in own.items()]
        if len(words) > _MAX_PARAMETERS + 1:
            words[_MAX_PARAMETERS:] = [f"and {len(words) - _MAX_PARAMETERS} more"]
        if scope:
            parameters = printable(", ".join(words), 300)
            rows.append(LayerRow(printable(scope, 80), chips_of(steps[-1]), parameters))
    if len(rows) > _FIRST_ROWS + _LAST_ROWS + 2:
        rows[_FIRST_ROWS:-_LAST_ROWS] = [len(rows) - _FIRST_ROWS - _LAST_ROWS]
    return rows if len(rows) > 1 else []
