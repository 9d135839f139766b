"""One array in a trace, and how it was made."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np

from ndviz.tracing.axes import Axes
from ndviz.tracing.layout import Array, MemoryLayout, Shape
from ndviz.tracing.maps import CellMap

Kind = Literal[
    "input", "outside", "new", "move", "sort", "each", "reduce", "scan", "contract", "refresh",
    "lane", "window", "scatter", "composite", "unknown",
]  # fmt: skip


@dataclass(frozen=True, slots=True)
class Formula:
    """How one result cell is spelled: `wrap` around `term`s joined by `join`.

    `term` has a `{i}` for each operand; if it is empty, each cell that feeds is a term of its own.
    Where operand `bypass` feeds a cell, it is the whole cell. Operand `added` is added once.
    """

    term: str
    join: str = ", "
    wrap: str = "{}"
    bypass: int | None = None
    added: int | None = None
    is_exact: bool = True
    """False if the value needs more than a formula can show, so that only its sources are told."""

    def __setstate__(self, state: list[Any]) -> None:
        # An older pickle has fewer fields, and the rest take their defaults.
        Formula.__init__(self, *state)


SOURCES_ONLY = Formula("", is_exact=False)
"""For an operation that has no exact formula, such as a softmax or a layer norm."""


class Turn(NamedTuple):
    """One pass through a loop. `heading` is the loop's first line, if the source is known."""

    loop: int
    number: int
    heading: str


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
    hides_operands: bool = False
    """Whether values that left the trace may feed it too."""
    operation: str = ""
    """What it does, in NumPy's word, where that may differ from the step's name."""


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
    scope: str = field(default="", repr=False)
    """The module that ran it, as its path and its class."""
    turn: Turn | None = field(default=None, repr=False)
    remarks: dict[str, str] = field(default_factory=dict, repr=False)
    """What its values showed, by kind of remark."""

    @property
    def operation(self) -> str:
        return self.effect.operation or self.name

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)
