"""Compares two masks or two label images. Their values name regions, so an error has no size."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ndviz.analysis.comparison.checks import RefutedError
from ndviz.analysis.comparison.hints import Hint, equation_hint
from ndviz.analysis.comparison.sparse import are_sparse
from ndviz.core.kinds import REAL_KINDS, kind_of
from ndviz.sources.source import Block, HostArray, Source

_MAX_PAIRS = 2**16
_FIRST_RUNS = 4096  # This many runs are checked before a whole block is sorted.
_MAX_SCATTERED_PAIRS = 1024
_MAX_LABEL = 2**53  # A double holds every whole number below this.
_MIN_RUN = 4  # In an image of regions, runs of one label have at least this mean length.
_MIN_REGION = 4  # On average, each label must cover this many elements.
_MAX_LISTED = 6


@dataclass(frozen=True, slots=True)
class Region:
    """The elements that have one label."""

    label: int
    shared: int
    missing: int
    """The elements that have this label in expected, but not in actual."""
    extra: int

    @property
    def dice(self) -> float:
        return 2 * self.shared / (2 * self.shared + self.missing + self.extra)


@dataclass(frozen=True)
class Overlap:
    """How the labels of two blocks overlap. The sum of two describes both of their blocks."""

    counts: Counter[tuple[int, int]]
    """How many elements have each pair of values: actual's, then expected's."""
    runs: int
    """How many runs of one value other than 0 expected has, in row order."""

    def __add__(self, other: Overlap) -> Overlap:
        counts = self.counts + other.counts
        if len(counts) > _MAX_PAIRS:
            raise RefutedError
        return Overlap(counts, self.runs + other.runs)

    @cached_property
    def regions(self) -> list[Region]:
        """The region of each label but 0, which is the background."""
        in_actual = Counter[int]()
        in_expected = Counter[int]()
        for (actual, expected), count in self.counts.items():
            in_actual[actual] += count
            in_expected[expected] += count
        regions = []
        for label in sorted((in_actual.keys() | in_expected.keys()) - {0}):
            shared = self.counts[label, label]
            regions.append(
                Region(label, shared, in_expected[label] - shared, in_actual[label] - shared)
            )
        return regions

    @property
    def is_mask(self) -> bool:
        return [region.label for region in self.regions] in ([1], [255])

    @property
    def has_regions(self) -> bool:
        labelled = sum(region.shared + region.missing for region in self.regions)
        return self.runs > 1 and labelled >= _MIN_RUN * self.runs

    @cached_property
    def renumbering(self) -> dict[int, int] | None:
        """Actual's label for each of expected's, if they match one to one."""
        renumbering = {expected: actual for actual, expected in self.counts}
        is_one_to_one = len(self.counts) == len(set(renumbering.values())) == len(renumbering)
        # Any two arrays of distinct values match one to one.
        is_convincing = self.counts.total() >= _MIN_REGION * len(renumbering)
        if is_one_to_one and is_convincing and len(renumbering) > 1:
            return dict(sorted(renumbering.items()))
        return None

    def hint(self) -> Hint | None:
        if self.renumbering is None:
            return None
        if self.renumbering == {0: 1, 1: 0}:
            return equation_hint("renumbered", "the mask is inverted", "(expected == 0)")
        changes = [f"{old} → {new}" for old, new in self.renumbering.items() if old != new]
        listed = ", ".join(changes[:_MAX_LISTED])
        if len(changes) > _MAX_LISTED:
            listed += f" and {len(changes) - _MAX_LISTED:,} more"
        return Hint(
            "renumbered", f"The regions are the same, but expected's labels have changed: {listed}"
        )


def overlap_of(actual: Source, expected: Source) -> Overlap | None:
    """Return None unless both hold whole numbers, and few enough of them to be labels."""
    kinds = {kind_of(actual.dtype), kind_of(expected.dtype)}
    if not kinds <= set(REAL_KINDS) or are_sparse(actual, expected):
        return None
    try:
        return actual.reduce(_overlap, expected)
    except RefutedError:
        return None


def _overlap(actual: Block, expected: Block) -> Overlap:
    sides = [block.to_host(block.values) for block in (actual, expected)]
    is_masked = np.ma.getmaskarray(sides[0]) | np.ma.getmaskarray(sides[1])
    in_actual, in_expected = (np.asarray(side)[~is_masked] for side in sides)
    if not in_actual.size:
        return Overlap(Counter(), 0)

    # Regions make long runs, and it is much quicker to sort those than their elements.
    is_new_label = np.append(True, in_expected[1:] != in_expected[:-1])
    starts = np.flatnonzero(is_new_label | np.append(True, in_actual[1:] != in_actual[:-1]))
    pairs = _as_labels(in_actual[starts]) + 1j * _as_labels(in_expected[starts])
    is_scattered = 2 * starts.size > in_actual.size
    if is_scattered and np.unique(pairs[:_FIRST_RUNS]).size > _MAX_SCATTERED_PAIRS:
        raise RefutedError
    distinct, members = np.unique(pairs, return_inverse=True)
    if distinct.size > _MAX_PAIRS:
        raise RefutedError
    totals = np.bincount(members, np.diff(starts, append=in_actual.size))
    counts = Counter[tuple[int, int]]()
    for pair, total in zip(distinct.tolist(), totals.tolist(), strict=True):
        counts[int(pair.real), int(pair.imag)] = int(total)
    return Overlap(counts, int(np.count_nonzero(is_new_label & (in_expected != 0))))


def _as_labels(values: HostArray) -> HostArray:
    ids = values.astype(float)
    if not ((ids == np.round(ids)) & (np.abs(ids) < _MAX_LABEL)).all():
        raise RefutedError
    return ids
