"""The kernel of a summary: what one block holds, in a form that adds up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import zip_longest

from ndviz.analysis.cells import Cells
from ndviz.analysis.extremes import Extreme, higher, lower
from ndviz.analysis.moments import Moments, moments_of
from ndviz.sources.source import Array
from ndviz.sources.windows import Index


@dataclass(frozen=True, slots=True)
class Tally:
    """What some blocks hold. Adding two describes their union."""

    counts: Counter[str] = field(default_factory=Counter)
    firsts: dict[str, Index] = field(default_factory=dict)
    moments: tuple[Moments, ...] = ()
    """One for real values; for complex ones, the real and the imaginary part."""
    low: Extreme | None = None
    high: Extreme | None = None

    def __add__(self, other: Tally) -> Tally:
        firsts = self.firsts | other.firsts
        for name in self.firsts.keys() & other.firsts.keys():
            firsts[name] = min(self.firsts[name], other.firsts[name])
        pairs = zip_longest(self.moments, other.moments, fillvalue=_NO_MOMENTS)
        return Tally(
            self.counts + other.counts,
            firsts,
            tuple(mine + theirs for mine, theirs in pairs),
            lower(self.low, other.low),
            higher(self.high, other.high),
        )


_NO_MOMENTS = Moments()


def tally(cells: Cells) -> Tally:
    counts = Counter({name: cells.count(where) for name, where in cells.marks.items()})
    firsts = {name: cells.first(where) for name, where in cells.marks.items()}
    if counts.total() == cells.size or cells.kind in ("text", "record", "object"):
        return Tally(counts, firsts)
    counts["zeros"] = cells.count(cells.summable == 0) - counts.total()
    if cells.kind == "complex":
        parts = (cells.xp.real(cells.summable), cells.xp.imag(cells.summable))
        return Tally(counts, firsts, tuple(_measure(cells, part)[0] for part in parts))
    moments, low, high = _measure(cells, cells.summable)
    return Tally(counts, firsts, (moments,), low, high)


def _measure(cells: Cells, values: Array) -> tuple[Moments, Extreme, Extreme]:
    """`values` has 0 in place of each marked cell."""
    xp, known = cells.xp, values
    ends = cells.extremes if values is cells.flat else (xp.argmin(values), xp.argmax(values))
    stood_in = cells.valid is not None and not all(cells.valid[int(end)] for end in ends)
    if stood_in:  # A mark's 0 came out on top: let a real value stand in instead.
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
