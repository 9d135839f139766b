"""The least or the greatest of some values, and where it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ndviz.analysis.cells import Cells
from ndviz.sources.source import Array
from ndviz.sources.windows import Index


@dataclass(frozen=True, slots=True)
class Extreme:
    """A value, and the first place in row order where it is."""

    value: Any
    index: Index


def peak_of(cells: Cells, scores: Array) -> Extreme:
    position = int(cells.xp.argmax(scores))
    top = cells.value_at(position, scores)
    if cells.in_row_order:
        return Extreme(top.item(), cells.index_of(position))
    return Extreme(top.item(), cells.first(scores == scores[position]))


def higher(a: Extreme | None, b: Extreme | None) -> Extreme | None:
    if a is None or b is None:
        return a or b
    return a if a.value > b.value or (a.value == b.value and a.index < b.index) else b


def lower(a: Extreme | None, b: Extreme | None) -> Extreme | None:
    if a is None or b is None:
        return a or b
    return a if a.value < b.value or (a.value == b.value and a.index < b.index) else b


def earliest(*indices: Index | None) -> Index | None:
    """The first in row order of those that there are."""
    return min((index for index in indices if index is not None), default=None)
