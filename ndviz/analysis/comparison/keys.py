"""What two collections show as a whole: where they part, and which keys differ only in name."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from math import isclose

from ndviz.analysis.comparison.hints import Hint
from ndviz.analysis.comparison.noise import Rounding, rounding_in
from ndviz.analysis.comparison.verdict import Verdict, noise_hint
from ndviz.analysis.kinds import REAL_KINDS, kind_of
from ndviz.analysis.statistics import Statistics, compute_statistics
from ndviz.sources.source import Source

Outcomes = Mapping[str, Verdict | str]
"""For each key, its verdict, or why there is none. A key with no verdict differs."""
NOT_COMPARED = "not compared"

_GROWTH = 3  # Rounding errors add up from layer to layer. To grow faster is to jump.
_MOST_GROWTH = 8
_MOST_CANDIDATES = 4
_MOVES = ("transposed", "reshaped", "permuted", "flipped")


def differs(outcome: Verdict | str) -> bool:
    return isinstance(outcome, str) or not outcome.close


def first_difference(outcomes: Outcomes) -> str | None:
    return next((key for key, outcome in outcomes.items() if differs(outcome)), None)


@dataclass(frozen=True)
class Keys:
    outcomes: Outcomes
    renamed: tuple[Hint, ...] = ()
    order: tuple[str, ...] = ()
    """The keys in actual's order, which says what is `first`. `outcomes` has expected's."""

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return {key: one for key, one in self.outcomes.items() if isinstance(one, Verdict)}

    @cached_property
    def first(self) -> str | None:
        return first_difference({key: self.outcomes[key] for key in self.order or self.outcomes})

    @cached_property
    def diverges(self) -> str | None:
        return _diverging_key(self.verdicts)

    @cached_property
    def lead(self) -> str | None:
        """The key to look at: where they part, if that is beyond the tolerance too."""
        if self.first is None or self.diverges is None or self.verdicts[self.diverges].close:
            return self.first
        return self.diverges

    @property
    def lead_verdict(self) -> Verdict | None:
        return None if self.lead is None else self.verdicts.get(self.lead)

    @cached_property
    def noise(self) -> Hint | None:
        """If rounding is all that makes them differ."""
        verdicts = self.verdicts.values()
        if self.first is None or len(verdicts) < len(self.outcomes):
            return None
        is_noise = all(one.is_rounding for one in verdicts)
        return noise_hint([one for one in verdicts if one.max_abs]) if is_noise else None

    @cached_property
    def hints(self) -> tuple[Hint, ...]:
        """That one key differs only by rounding must not be taken for all of them."""
        verdicts = (self.verdicts[key] for key in (self.first, self.lead) if key in self.verdicts)
        lists = [[hint for hint in one.hints if hint.kind != "noise"] for one in verdicts]
        own = next(filter(None, lists), [self.noise] if self.noise else [])
        return (*own, *self.renamed)


def _diverging_key(verdicts: Mapping[str, Verdict]) -> str | None:
    """The first whose error neither its own rounding explains, nor that of the keys before it."""
    largest = coarsest = 0.0
    for key, verdict in verdicts.items():
        own = verdict.rounding
        coarsest = max(coarsest, own.overall)
        grown = min(_GROWTH * largest, _MOST_GROWTH * coarsest)
        if not verdict.is_rounding:
            inherited = Rounding(grown, max(own.each, 4 * grown))
            if not 0 < own.overall < grown or not verdict.is_within(inherited):
                return key
        largest = max(largest, verdict.rel_error or 0)
    return None


def renamings(
    actual: Mapping[str, Source],
    expected: Mapping[str, Source],
    judge: Callable[[Source, Source], Verdict],
) -> Iterator[Hint]:
    """Pairs of keys that one side lacks and that hold the same values, perhaps in another order."""
    sizes = {source.size for source in actual.values()} & {x.size for x in expected.values()}
    unpaired = defaultdict[int, dict[str, Statistics]](dict)
    for key, figures in _varied(expected, sizes):
        unpaired[figures.size][key] = figures
    for key, ours in _varied(actual, sizes):
        others = unpaired[ours.size]
        alike = [other for other, theirs in others.items() if _are_alike(ours, theirs)]
        alike.sort(key=lambda other: _distance(key, ours, other, others[other]))
        for other in alike[:_MOST_CANDIDATES]:
            if expression := _expression(judge(actual[key], expected[other]), other):
                del others[other]
                yield Hint("renamed", f"the keys differ in name: {key} is {expression}")
                break


def _varied(sources: Mapping[str, Source], sizes: set[int]) -> Iterator[tuple[str, Statistics]]:
    """Constant arrays, such as new biases, are all the same and so tell nothing."""
    for key, source in sources.items():
        if source.size in sizes and kind_of(source.dtype) in REAL_KINDS and not source.absent:
            figures = compute_statistics(source)
            if figures.std:
                yield key, figures


def _are_alike(ours: Statistics, theirs: Statistics) -> bool:
    slack = max(1e-3, rounding_in(ours.dtype, theirs.dtype).overall)
    ends = (ours.min, theirs.min), (ours.max, theirs.max)
    return all(isclose(a, b, rel_tol=slack, abs_tol=slack * ours.std) for a, b in ends)


def _distance(key: str, ours: Statistics, other: str, theirs: Statistics) -> tuple[float, float]:
    """Tied weights have the same figures, and there the name decides."""
    apart = (abs(ours.mean - theirs.mean) + abs(ours.std - theirs.std)) / ours.std
    return round(apart, 5), -SequenceMatcher(None, key, other).ratio() if apart < 1e-5 else 0


def _expression(verdict: Verdict, name: str) -> str | None:
    if verdict.close or verdict.is_rounding:
        return name
    for hint in verdict.hints:
        side, _, code = hint.text.rpartition(": ")[2].partition(" is ")
        if hint.kind in _MOVES and side == "actual":
            return code.replace(".transpose(1, 0)", ".T").replace("expected", name)
    return None
