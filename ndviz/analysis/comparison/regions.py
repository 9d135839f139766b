"""Two masks or two label images, whose values name regions and so have no size to compare."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ndviz.analysis.comparison.checks import RefutedError
from ndviz.analysis.comparison.hints import Hint
from ndviz.analysis.comparison.sparse import are_sparse
from ndviz.core.kinds import REAL_KINDS, kind_of
from ndviz.sources.source import Block, HostArray, Source

_MAX_PAIRS = 2**16
_GLANCE = 4096  # Runs that are looked at before a whole block is sorted.
_MAX_SCATTERED_PAIRS = 1024
_LARGEST_ID = 2**53  # A double holds every whole number below this.
_MIN_RUN = 4  # The mean length of a run of one label, in an image of regions.
_MIN_REGION = 4  # The mean number of elements with one label.
_MAX_LISTED = 6


@dataclass(frozen=True, slots=True)
class Region:
    """The elements that have one label."""

    label: int
    shared: int
    missing: int
    """They have it in expected, but not in actual."""
    extra: int

    @property
    def dice(self) -> float:
        return 2 * self.shared / (2 * self.shared + self.missing + self.extra)


@dataclass(frozen=True)
class Overlap:
    """Adding two describes both of their blocks."""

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
        """One for each label but 0, which is the background."""
        ours, theirs = Counter[int](), Counter[int]()
        for (actual, expected), count in self.counts.items():
            ours[actual] += count
            theirs[expected] += count
        regions = []
        for label in sorted((ours.keys() | theirs.keys()) - {0}):
            shared = self.counts[label, label]
            regions.append(Region(label, shared, theirs[label] - shared, ours[label] - shared))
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
        is_telling = self.counts.total() >= _MIN_REGION * len(renumbering)
        if is_one_to_one and is_telling and len(renumbering) > 1:
            return dict(sorted(renumbering.items()))
        return None

    def hint(self) -> Hint | None:
        if self.renumbering is None:
            return None
        if self.renumbering == {0: 1, 1: 0}:
            return Hint("renumbered", "the mask is inverted: actual is (expected == 0)")
        changes = [f"{old} → {new}" for old, new in self.renumbering.items() if old != new]
        listed = ", ".join(changes[:_MAX_LISTED])
        if len(changes) > _MAX_LISTED:
            listed += f" and {len(changes) - _MAX_LISTED:,} more"
        return Hint("renumbered", f"the same regions, renumbered from expected to actual: {listed}")


def overlap_of(actual: Source, expected: Source) -> Overlap | None:
    """None unless both hold whole numbers, and few enough of them to be labels."""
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
    ours, theirs = (np.asarray(side)[~is_masked] for side in sides)
    if not ours.size:
        return Overlap(Counter(), 0)

    # Regions make long runs, and it is much quicker to sort those than their elements.
    is_new_label = np.append(True, theirs[1:] != theirs[:-1])
    starts = np.flatnonzero(is_new_label | np.append(True, ours[1:] != ours[:-1]))
    pairs = _ids(ours[starts]) + 1j * _ids(theirs[starts])
    is_scattered = 2 * starts.size > ours.size
    if is_scattered and np.unique(pairs[:_GLANCE]).size > _MAX_SCATTERED_PAIRS:
        raise RefutedError
    distinct, members = np.unique(pairs, return_inverse=True)
    if distinct.size > _MAX_PAIRS:
        raise RefutedError
    totals = np.bincount(members, np.diff(starts, append=ours.size))
    counts = Counter[tuple[int, int]]()
    for pair, total in zip(distinct.tolist(), totals.tolist(), strict=True):
        counts[int(pair.real), int(pair.imag)] = int(total)
    return Overlap(counts, int(np.count_nonzero(is_new_label & (theirs != 0))))


def _ids(values: HostArray) -> HostArray:
    ids = values.astype(float)
    if not ((ids == np.round(ids)) & (np.abs(ids) < _LARGEST_ID)).all():
        raise RefutedError
    return ids
