"""What a watched run leaves behind, and what its watchers share while it runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.quantities import overall_quantity
from ndviz.analysis.scan import Scan, scan_array, thinned
from ndviz.analysis.statistics import Statistics
from ndviz.sources.adapters import as_source
from ndviz.watching.ledger import Birth, Ledger, Taint
from ndviz.watching.step import Step, Where

ROOT = "output"
"""The path of the outermost module."""


class Refusal(NamedTuple):
    """An error, and the operation that raised it."""

    error: Exception
    step: Step
    shapes: list[tuple[str, tuple[int, ...]]]
    """Those of its operands, with their names."""


@dataclass(slots=True, eq=False)
class Output:
    """One call of a module. One that was let go has a scan instead, unless it was on a device."""

    kind: str
    shape: tuple[int, ...]
    dtype: str
    array: Any = None
    scan: Scan | None = None


@dataclass(slots=True, eq=False)
class Record:
    keep: int
    """The bytes that may yet be held."""
    names: Mapping[int, str]
    """What the user calls the arguments and the variables, by id."""
    ledger: Ledger = field(default_factory=Ledger)
    outputs: dict[str, Output] = field(default_factory=dict)
    gradients: dict[str, Any] = field(default_factory=dict)
    gradient_statistics: dict[str, Statistics] = field(default_factory=dict)
    """Taken at the end, since a later step may zero the gradients."""
    outcome: list[tuple[str, Taint]] = field(default_factory=list)
    """Each array of the result, each "gradient", each changed "weight", and those at an "error"."""
    refused: Refusal | None = None
    refused_operands: list[Any] = field(default_factory=list)
    culprit: Birth | None = None
    reach: Counter[str] = field(default_factory=Counter)
    """How many of each kind in the outcome the culprit reached."""
    _calls: Counter[str] = field(default_factory=Counter)

    def refuse(
        self,
        error: Exception,
        name: str,
        operator: str,
        where: Where,
        shapes: Any,
        backward: bool = False,
    ) -> None:
        step = Step(name, (), np.dtype(float), where=where, backward=backward, operator=operator)
        self.refused = Refusal(error, step, list(shapes))

    def may_keep(self, size: int) -> bool:
        if size <= self.keep:
            self.keep -= size
            return True
        return False

    def add_output(self, path: str, output: Output, size: int, may_wait: bool) -> None:
        """`size` is the bytes that holding its array costs. A module's second call is "path#2"."""
        path = path or ROOT
        self._calls[path] += 1
        if not self.may_keep(size):
            if may_wait and not as_source(output.array).absent:
                output.scan = thin_scan(output.array)
            output.array = None
        self.outputs[f"{path}#{self._calls[path]}".removesuffix("#1")] = output


def thin_scan(array: Any) -> Scan:
    source = as_source(array)
    return thinned(scan_array(source, overall_quantity(source.dtype)))
