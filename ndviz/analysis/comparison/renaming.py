"""Pairs the keys that only one of two collections has, by their values."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from math import isclose

from ndviz.analysis.comparison.hints import Hint, equation_hint
from ndviz.analysis.comparison.limits import limits_of
from ndviz.analysis.comparison.verdict import Verdict
from ndviz.analysis.statistics import Statistics, compute_statistics
from ndviz.core.kinds import REAL_KINDS, kind_of
from ndviz.sources.source import Source
from ndviz.sources.windows import Index

# Only this many keys with the nearest max on each side are tried. All would take quadratic time.
_MAX_NEIGHBOURS = 64
_MAX_CANDIDATES = 4
_REORDERING_KINDS = ("transposed", "reshaped", "permuted", "flipped")
_TIED = 1e-5  # Statistics that differ by less than this share of the std are the same.


@dataclass(frozen=True, slots=True)
class Renaming:
    """A key of actual that holds the values of one of expected, perhaps in another order."""

    actual_key: str
    expected_key: str
    move: str
    """The code that gives actual's array, with `expected` in place of the other array."""
    shape: Index

    @property
    def expression(self) -> str:
        return self.move.replace("expected", self.expected_key)

    @property
    def equation(self) -> str:
        return f"{self.actual_key} is {self.expression}"

    @property
    def hint(self) -> Hint:
        reason = "the keys have different names"
        return equation_hint("renamed", reason, self.expression, subject=self.actual_key)


@dataclass(frozen=True, slots=True)
class _Entry:
    key: str
    statistics: Statistics

    @property
    def maximum(self) -> float:
        return float(self.statistics.max)


def renamings(
    actual: Mapping[str, Source],
    expected: Mapping[str, Source],
    judge: Callable[[Source, Source], Verdict],
) -> Iterator[Renaming]:
    """Pair the keys of actual with those of expected that hold the same values, in any order."""
    sizes = {source.size for source in actual.values()} & {x.size for x in expected.values()}
    unpaired = defaultdict[int, list[_Entry]](list)
    for entry in sorted(_non_constant(expected, sizes), key=lambda entry: entry.maximum):
        unpaired[entry.statistics.size].append(entry)
    for entry in _non_constant(actual, sizes):
        others = unpaired[entry.statistics.size]
        source = actual[entry.key]
        for position in _candidates(entry, others):
            other = others[position].key
            if move := _move(judge(source, expected[other])):
                del others[position]
                yield Renaming(entry.key, other, move, source.shape)
                break


def odd_ones_out(pairs: Sequence[Renaming]) -> dict[str, str]:
    """Return actual's keys that were not moved as most of their kind were, with the usual move.

    Only an array with two axes of one length counts, since no shape gives its mistake away.
    """
    kinds = defaultdict[tuple[str, int], list[Renaming]](list)
    for pair in pairs:
        kinds[pair.actual_key.rpartition(".")[2], len(pair.shape)].append(pair)
    odd = {}
    for members in kinds.values():
        usual, count = Counter(pair.move for pair in members).most_common(1)[0]
        is_clear_majority = 3 * count >= 2 * len(members)
        if not is_clear_majority or "reshape" in usual:
            continue
        for pair in members:
            if pair.move != usual and len(set(pair.shape)) < len(pair.shape):
                odd[pair.actual_key] = usual.replace("expected", pair.expected_key)
    return odd


def _non_constant(sources: Mapping[str, Source], sizes: set[int]) -> Iterator[_Entry]:
    """Yield the arrays that vary. Constant ones, such as new biases, all match each other."""
    for key, source in sources.items():
        if source.size in sizes and kind_of(source.dtype) in REAL_KINDS and not source.absent:
            statistics = compute_statistics(source)
            if statistics.std:
                yield _Entry(key, statistics)


def _candidates(entry: _Entry, others: Sequence[_Entry]) -> list[int]:
    """Return the positions of the likeliest matches, the best first."""
    middle = bisect_left(others, entry.maximum, key=lambda entry: entry.maximum)
    nearby = range(max(0, middle - _MAX_NEIGHBOURS), min(len(others), middle + _MAX_NEIGHBOURS))
    alike = [at for at in nearby if _are_alike(entry.statistics, others[at].statistics)]
    alike.sort(key=lambda at: _distance(entry, others[at]))
    return alike[:_MAX_CANDIDATES]


def _are_alike(first: Statistics, second: Statistics) -> bool:
    """Return whether two arrays have about the same min and max."""
    slack = max(1e-3, limits_of(first.dtype, second.dtype).rtol)
    extremes = (first.min, second.min), (first.max, second.max)
    return all(isclose(a, b, rel_tol=slack, abs_tol=slack * first.std) for a, b in extremes)


def _distance(entry: _Entry, other: _Entry) -> tuple[float, float]:
    """Return a sort key. Tied weights have the same statistics, so there the name decides."""
    first = entry.statistics
    second = other.statistics
    distance = (abs(first.mean - second.mean) + abs(first.std - second.std)) / first.std
    if distance >= _TIED:
        return distance, 0
    return 0, -SequenceMatcher(None, entry.key, other.key).ratio()


def _move(verdict: Verdict) -> str | None:
    """Return the code that turns expected into actual, if that only moves its values."""
    if verdict.values_match or verdict.is_rounding:
        return "expected"
    for hint in verdict.hints:
        if hint.kind in _REORDERING_KINDS and hint.subject == "actual":
            return hint.expression.replace(".transpose(1, 0)", ".T")
    return None
