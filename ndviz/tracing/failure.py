"""What a trace keeps of a failed call. The rules that fill it in are in `ndviz.diagnosis`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from ndviz.tracing.fixes import Fix
from ndviz.tracing.layout import Shape

Need = Literal["broadcast", "product", "join", "mask", "reshape", "layout", ""]


@dataclass(frozen=True, slots=True)
class AlignedShape:
    """One operand: for each column of the alignment, which of its axes stands there, if any."""

    label: str
    shape: Shape
    axes: tuple[int | None, ...]
    step: int | None


@dataclass(frozen=True, slots=True)
class Failure:
    code: str
    need: Need
    """What the call asks of its shapes."""
    rows: tuple[AlignedShape, ...]
    clashes: tuple[int, ...]
    fixes: tuple[Fix, ...]
    is_write: bool
    wanted: Shape = ()
    """The sizes that a view could not have."""
    cause: str = ""
    """The mistake in a sentence, if it is a known one."""

    def __setstate__(self, state: list[Any]) -> None:
        # An older pickle has fewer fields, and the rest take their defaults.
        Failure.__init__(self, *state)
