"""The kernel of a summary: what one block holds, in a form that adds up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from ndviz.analysis.cells import Cells
from ndviz.analysis.moments import Moments, moments_of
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


@dataclass(frozen=True, slots=True)
class PartialStatistics:
    """What some blocks hold. Adding two describes their union."""

    counts: Counter[str] = field(default_factory=Counter)
    firsts: dict[str, Index] = field(default_factory=dict)
    moments: tuple[Moments, ...] = ()
    """One for real values; for complex ones, the real and the imaginary part."""
    low: Extreme | None = None
    high: Extreme | None = None

    def __add__(self, other: PartialStatistics) -> PartialStatistics:
        firsts = self.firsts | other.firsts
        for name in self.firsts.keys() & other.firsts.keys():
            firsts[name] = min(self.firsts[name], other.firsts[name])
        pairs = zip_longest(self.moments, other.moments, fillvalue=_NO_MOMENTS)
        return PartialStatistics(
            self.counts + other.counts,
            firsts,
            tuple(mine + theirs for mine, theirs in pairs),
            lower(self.low, other.low),
            higher(self.high, other.high),
        )


_NO_MOMENTS = Moments()


def block_statistics(cells: Cells) -> PartialStatistics:
    counts = Counter({name: cells.count(where) for name, where in cells.specials.items()})
    firsts = {name: cells.first(where) for name, where in cells.specials.items()}
    if counts.total() == cells.size or cells.kind in ("text", "record", "object"):
        return PartialStatistics(counts, firsts)
    counts["zeros"] = cells.count(cells.summable == 0) - counts.total()
    if cells.kind == "complex":
        parts = (cells.xp.real(cells.summable), cells.xp.imag(cells.summable))
        return PartialStatistics(counts, firsts, tuple(_measure(cells, part)[0] for part in parts))
    moments, low, high = _measure(cells, cells.summable)
    return PartialStatistics(counts, firsts, (moments,), low, high)


def _measure(cells: Cells, values: Array) -> tuple[Moments, Extreme, Extreme]:
    """`values` has 0 in place of each special cell."""
    xp, known = cells.xp, values
    ends = cells.extremes if values is cells.flat else (xp.argmin(values), xp.argmax(values))
    stood_in = cells.valid is not None and not all(cells.valid[int(end)] for end in ends)
    if stood_in:  # A special value's 0 came out on top: let a real value stand in instead.
        known = cells.filled(values, values[int(xp.argmax(xp.astype(cells.valid, xp.uint8)))])
        ends = (xp.argmin(known), xp.argmax(known))

    def extreme(position: int, outermost: Callable[[Array], Array]) -> Extreme:
        value, is_last = cells.value_at(position, known), position == cells.size - 1
        if not stood_in and (
            cells.in_row_order or is_last or outermost(known[position + 1 :]) != value
        ):
            return Extreme(value, cells.index_of(position))
        return Extreme(value, cells.first(cells.filled(known == known[position], False)))

    low, high = extreme(int(ends[0]), xp.min), extreme(int(ends[1]), xp.max)
    return moments_of(cells, values, low.value, high.value), low, high
