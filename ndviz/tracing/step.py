"""One array in a trace, and how it was made."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod
from typing import Any, Literal

import numpy as np

from ndviz.tracing.axes import Axes
from ndviz.tracing.layout import Array, MemoryLayout, Shape
from ndviz.tracing.maps import CellMap

Kind = Literal[
    "input", "outside", "new", "move", "sort", "each", "reduce", "scan", "contract", "refresh",
    "unknown",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Formula:
    """How one result cell is spelled: `wrap` around `term`s joined by `join`.

    `term` has a `{i}` for each operand. Where operand `bypass` feeds a cell, it is the whole cell.
    """

    term: str
    join: str = ", "
    wrap: str = "{}"
    bypass: int | None = None


@dataclass(frozen=True, slots=True)
class Effect:
    """What a rule finds out about a call. `operands` are step numbers; a move has no formula."""

    kind: Kind
    axes: Axes
    operands: tuple[int, ...] = ()
    cells: CellMap | None = None
    formula: Formula | None = None
    along: tuple[int, ...] = ()
    """The first operand's axes that the step runs along, or their new order for a transpose."""
    kept: tuple[int | None, ...] = ()
    """After indexing, the operand's axis that each axis is; None for one that is new."""
    backwards: tuple[int, ...] = ()
    """The operand's axes that a slice reverses."""
    order: str = "C"
    reason: str = ""
    """Why the map is unknown."""


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """An input, or the result of one operation.

    `name` is the operation's, such as "reshape". `label` is the array's: the user's variable, or
    else "t1", "t2"... `code` is the call, written with labels.
    """

    name: str
    shape: Shape
    dtype: np.dtype[Any]
    is_view: bool
    label: str
    code: str
    number: int = field(repr=False)
    effect: Effect = field(repr=False)
    layout: MemoryLayout = field(repr=False)
    in_place: bool = field(default=False, repr=False)
    within: str = field(default="", repr=False)
    """The einops call that this step is part of."""
    values: Array | None = field(default=None, repr=False)
    """The values just after the step, if they were kept for drawing."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)
