"""A change to a failed call. Stored explanations name this module, so the class stays here."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ndviz.tracing.layout import Shape


@dataclass(frozen=True, slots=True)
class Fix:
    code: str
    shape: Shape | None
    """What the step then gives; None if it was run on smaller arrays of the same pattern."""
    meaning: str = ""
    """What it does, as in "sums over axis 1 of x". This is how two fixes are told apart."""

    def __setstate__(self, state: list[Any]) -> None:
        # An older pickle has fewer fields, and the rest take their defaults.
        Fix.__init__(self, *state)
