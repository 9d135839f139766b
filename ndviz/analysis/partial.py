"""The statistics of one block, in a form that adds up to those of a whole array."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from ndviz.analysis.elements import Elements
from ndviz.analysis.moments import Moments, moments_of
from ndviz.sources.source import Array
from ndviz.sources.windows import Index


@dataclass(frozen=True, slots=True)
class Extreme:
    """A value, and the first index in row order that has it."""

    value: Any
    index: Index


def max_of(elements: Elements, scores: Array) -> Extreme:
    """Return the highest of some scores, which are in the order of `elements`."""
    position = int(elements.xp.argmax(scores))
    value = elements.value_at(position, scores).item()
    if elements.in_row_order:
        return Extreme(value, elements.index_of(position))
    return Extreme(value, elements.first(scores == scores[position]))


def higher(a: Extreme | None, b: Extreme | None) -> Extreme | None:
    if a is None or b is None:
        return a or b
    wins_tie = a.value == b.value and a.index < b.index
    if a.value > b.value or wins_tie:
        return a
    return b


def lower(a: Extreme | None, b: Extreme | None) -> Extreme | None:
    if a is None or b is None:
        return a or b
    wins_tie = a.value == b.value and a.index < b.index
    if a.value < b.value or wins_tie:
        return a
    return b


def earliest(*indices: Index | None) -> Index | None:
    """Return the first of these indices in row order, ignoring None."""
    return min((index for index in indices if index is not None), default=None)


@dataclass(frozen=True, slots=True)
class PartialStatistics:
    """The statistics of some blocks. The sum of two describes all their blocks."""

    counts: Counter[str] = field(default_factory=Counter)
    firsts: dict[str, Index] = field(default_factory=dict)
    moments: tuple[Moments, ...] = ()
    """Real values have one entry. Complex values have one for each of their two parts."""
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
            tuple(first + second for first, second in pairs),
            lower(self.low, other.low),
            higher(self.high, other.high),
        )


_NO_MOMENTS = Moments()


def block_statistics(elements: Elements) -> PartialStatistics:
    counts = Counter({name: elements.count(where) for name, where in elements.specials.items()})
    firsts = {name: elements.first(where) for name, where in elements.specials.items()}
    if counts.total() == elements.size or elements.kind in ("text", "record", "object"):
        return PartialStatistics(counts, firsts)
    counts["zeros"] = elements.count(elements.summable == 0) - counts.total()
    if elements.kind == "complex":
        parts = (elements.xp.real(elements.summable), elements.xp.imag(elements.summable))
        return PartialStatistics(
            counts, firsts, tuple(_measure(elements, part)[0] for part in parts)
        )
    moments, low, high = _measure(elements, elements.summable)
    return PartialStatistics(counts, firsts, (moments,), low, high)


def _measure(elements: Elements, values: Array) -> tuple[Moments, Extreme, Extreme]:
    """Return the moments, the min and the max. `values` has 0 in place of each special value."""
    xp = elements.xp
    if values is elements.flat:
        positions = elements.extremes
    else:
        positions = (int(xp.argmin(values)), int(xp.argmax(values)))
    valid = elements.valid
    if valid is None or all(valid[position] for position in positions):
        low = _first_extreme(elements, values, positions[0], xp.min)
        high = _first_extreme(elements, values, positions[1], xp.max)
    else:
        # The 0 of a special value came out as an extreme, so an ordinary value replaces it.
        ordinary = values[int(xp.argmax(xp.astype(valid, xp.uint8)))]
        refilled = elements.filled(values, ordinary)
        low = _first_equal(elements, refilled, int(xp.argmin(refilled)))
        high = _first_equal(elements, refilled, int(xp.argmax(refilled)))
    return moments_of(elements, values, low.value, high.value), low, high


def _first_extreme(
    elements: Elements, values: Array, position: int, reduction: Callable[[Array], Array]
) -> Extreme:
    """Return the extreme that is first in row order, given the one that is first in memory."""
    value = elements.value_at(position, values)
    is_last = position == elements.size - 1
    if elements.in_row_order or is_last or reduction(values[position + 1 :]) != value:
        return Extreme(value, elements.index_of(position))
    return _first_equal(elements, values, position)


def _first_equal(elements: Elements, values: Array, position: int) -> Extreme:
    """Return the first ordinary element in row order that equals the one at this position."""
    is_equal = elements.filled(values == values[position], False)
    return Extreme(elements.value_at(position, values), elements.first(is_equal))
