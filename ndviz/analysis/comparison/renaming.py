"""Pairs the keys that only one of two collections has, by their values."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from math import isclose

from ndviz.analysis.comparison.hints import Hint
from ndviz.analysis.comparison.limits import limits_of
from ndviz.analysis.comparison.verdict import Verdict
from ndviz.analysis.statistics import Statistics, compute_statistics
from ndviz.core.kinds import REAL_KINDS, kind_of
from ndviz.sources.source import Source
from ndviz.sources.windows import Index

_NEIGHBOURS = 64  # On each side, in the order of their maxima. More would take quadratic time.
_MAX_CANDIDATES = 4
_MOVES = ("transposed", "reshaped", "permuted", "flipped")
_TIED = 1e-5  # Statistics that differ by less than this share of the std are the same.


@dataclass(frozen=True, slots=True)
class Renaming:
    """A key of actual that holds the values of one of expected, perhaps in another order."""

    actual_key: str
    expected_key: str
    move: str
    """The code that gives actual's array, with `expected` for the other one."""
    shape: Index

    @property
    def expression(self) -> str:
        return self.move.replace("expected", self.expected_key)

    @property
    def hint(self) -> Hint:
        return Hint("renamed", f"the keys differ in name: {self.actual_key} is {self.expression}")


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
    sizes = {source.size for source in actual.values()} & {x.size for x in expected.values()}
    unpaired = defaultdict[int, list[_Entry]](list)
    for entry in sorted(_varied(expected, sizes), key=lambda entry: entry.maximum):
        unpaired[entry.statistics.size].append(entry)
    for ours in _varied(actual, sizes):
        others, source = unpaired[ours.statistics.size], actual[ours.key]
        for position in _candidates(ours, others):
            other = others[position].key
            if move := _move(judge(source, expected[other])):
                del others[position]
                yield Renaming(ours.key, other, move, source.shape)
                break


def odd_ones_out(pairs: Sequence[Renaming]) -> dict[str, str]:
    """Actual's keys that were not moved as most of their kind were, each with the usual move.

    Only an array with two axes of one length counts, since no shape gives its mistake away.
    """
    kinds = defaultdict[tuple[str, int], list[Renaming]](list)
    for pair in pairs:
        kinds[pair.actual_key.rpartition(".")[2], len(pair.shape)].append(pair)
    odd = {}
    for members in kinds.values():
        usual, count = Counter(pair.move for pair in members).most_common(1)[0]
        if 3 * count < 2 * len(members) or "reshape" in usual:
            continue
        for pair in members:
            if pair.move != usual and len(set(pair.shape)) < len(pair.shape):
                odd[pair.actual_key] = usual.replace("expected", pair.expected_key)
    return odd


def _varied(sources: Mapping[str, Source], sizes: set[int]) -> Iterator[_Entry]:
    """Constant arrays, such as new biases, are all the same and so tell nothing."""
    for key, source in sources.items():
        if source.size in sizes and kind_of(source.dtype) in REAL_KINDS and not source.absent:
            statistics = compute_statistics(source)
            if statistics.std:
                yield _Entry(key, statistics)


def _candidates(ours: _Entry, others: Sequence[_Entry]) -> list[int]:
    """The positions of the likeliest matches, the best first."""
    middle = bisect_left(others, ours.maximum, key=lambda entry: entry.maximum)
    nearby = range(max(0, middle - _NEIGHBOURS), min(len(others), middle + _NEIGHBOURS))
    alike = [at for at in nearby if _are_alike(ours.statistics, others[at].statistics)]
    alike.sort(key=lambda at: _distance(ours, others[at]))
    return alike[:_MAX_CANDIDATES]


def _are_alike(ours: Statistics, theirs: Statistics) -> bool:
    slack = max(1e-3, limits_of(ours.dtype, theirs.dtype).rtol)
    ends = (ours.min, theirs.min), (ours.max, theirs.max)
    return all(isclose(a, b, rel_tol=slack, abs_tol=slack * ours.std) for a, b in ends)


def _distance(ours: _Entry, theirs: _Entry) -> tuple[float, float]:
    """Tied weights have the same statistics, and there the name decides."""
    first, second = ours.statistics, theirs.statistics
    apart = (abs(first.mean - second.mean) + abs(first.std - second.std)) / first.std
    if apart >= _TIED:
        return apart, 0
    return 0, -SequenceMatcher(None, ours.key, theirs.key).ratio()


def _move(verdict: Verdict) -> str | None:
    if verdict.values_match or verdict.is_rounding:
        return "expected"
    for hint in verdict.hints:
        side, _, code = hint.text.rpartition(": ")[2].partition(" is ")
        if hint.kind in _MOVES and side == "actual":
            return code.replace(".transpose(1, 0)", ".T")
    return None
