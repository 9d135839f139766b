"""Orders in which one array in memory may list the values of another. Probes suggest them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, combinations, count, pairwise
from math import isqrt, prod, sqrt
from typing import Any

import numpy as np

from ndviz.analysis.comparison.hints import HintKind, Names, holds_colours, named_axis, reversal
from ndviz.analysis.comparison.samples import wide
from ndviz.analysis.comparison.views import Reshaped, Taken
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import Index, long_axes

Digits = tuple[tuple[int, int], ...]
"""The size of each axis of a view, and its step in expected's row order. The slowest is first."""

_PROBES = 12
_BUDGET = 600  # Steps of the search for an order. With axes reversed, it gets a sixth of that.
_MAX_FLIPPED = 4
_LONGEST_LIST = 2**16
_MAX_PAIRED = 1024
_LANE_CELLS = 2**15


@dataclass(frozen=True, slots=True)
class Arrangement:
    """Expected's values in another order, and in actual's shape."""

    kind: HintKind
    reason: str
    code: str
    """With `{}` for the array."""
    source: Source
    at: Callable[[HostArray], HostArray]
    """The values at some positions in row order."""
    undo: str = ""
    spent: int = 1
    """How many cells it takes to choose this order, which are then no evidence for it."""
    margin: float = 0.1
    """How much of the difference may be left over as noise."""


@dataclass(frozen=True, slots=True)
class Match:
    """Whether values may be the same, once expected's have been scaled and offset."""

    rtol: float
    atol: float
    precision: float
    """A relative error for which no constant should get another digit."""
    factor: float = 1
    offset: float = 0

    def mapped(self, expected: HostArray) -> HostArray:
        values = wide(expected)
        return (
            values if (self.factor, self.offset) == (1, 0) else values * self.factor + self.offset
        )

    def near(self, ours: HostArray, theirs: HostArray) -> HostArray:
        """Of doubles, with expected's `mapped`."""
        is_near = np.abs(ours - theirs) - self.rtol * np.abs(theirs) <= self.atol
        return np.asarray(is_near | (ours == theirs) | ((ours != ours) & (theirs != theirs)))


def _viewed(
    kind: HintKind, reason: str, code: str, view: HostArray, shape: Index, undo: str = ""
) -> Arrangement:
    source = NumpySource(view) if view.shape == shape else Reshaped(NumpySource(view), shape)
    return Arrangement(kind, reason, code, source, lambda positions: view.flat[positions], undo)


def in_place(expected: HostArray, shape: Index) -> Arrangement:
    if shape == expected.shape:
        return _viewed("scaled", "", "{}", expected, shape)
    return _viewed("reshaped", "reshaped", f"{{}}.reshape({shape})", expected, shape)


def channel_moves(
    expected: HostArray, shape: Index
) -> Iterator[tuple[Arrangement, HostArray, int]]:
    """Channels last against channels first, as the shapes suggest: the view, and its channels."""
    rank = expected.ndim
    for old, new in ((rank - 1, rank - 3), (rank - 3, rank - 1)) if rank >= 3 else ():
        order = [axis for axis in range(rank) if axis != old]
        order.insert(new, old)
        if (view := expected.transpose(order)).shape == shape != expected.shape:
            code = f"{{}}.transpose{tuple(order)}"
            yield _viewed("transposed", "the axes are permuted", code, view, shape), view, new


def strided_orders(
    actual: HostArray, expected: HostArray, match: Match, names: Names
) -> Iterator[Arrangement]:
    """What flips, a reshape, a transpose and another reshape can give."""
    long = long_axes(expected.shape)[-_MAX_FLIPPED:]
    for flips in chain.from_iterable(combinations(long, n) for n in range(len(long) + 1)):
        flipped = np.flip(expected, flips)
        for digits in _search(actual, flipped, match, _BUDGET // 6 if flips else _BUDGET):
            if flips or len(digits) > 1:
                yield _strided(flipped, flips, _cut(digits, expected.shape), actual.shape, names)


def _search(actual: HostArray, expected: HostArray, match: Match, budget: int) -> Iterator[Digits]:
    """Adds one prime axis at a time, fastest first. Those so far place the first and last cells."""
    size, random, spent, seen = actual.size, np.random.default_rng(0), count(), set[Digits]()

    def fit(ours: HostArray, theirs: HostArray) -> HostArray:
        ours, theirs = (np.concatenate([at, size - 1 - at], -1) for at in (ours, theirs))
        near = match.near(wide(actual.flat[ours]), match.mapped(expected.flat[theirs]))
        return np.asarray(near.all(-1))

    if not fit(np.zeros(1, np.intp), np.zeros(1, np.intp)):
        return
    small = np.flatnonzero(size % np.arange(1, isqrt(size) + 1) == 0) + 1
    divisors = np.union1d(small, size // small)
    primes = [int(n) for n in divisors[1:] if np.count_nonzero(n % divisors == 0) == 2]

    def extended(digits: Digits) -> Iterator[Digits]:
        sizes, steps = ([digit[part] for digit in digits] for part in (0, 1))
        covered, onward = prod(sizes), sizes[0] * steps[0] if digits else 1
        if covered == size:
            yield digits
            return
        for prime in (prime for prime in primes if size // covered % prime == 0):
            is_free = size % (divisors * prime) == 0
            for length, step in digits:
                is_free &= (divisors % (length * step) == 0) | (step % (divisors * prime) == 0)
            if not (free := divisors[is_free]).size or next(spent) > budget:
                continue
            inner, outer = random.integers([[0], [1]], [[covered], [prime]], (2, _PROBES))
            places = np.dot(steps, np.unravel_index(inner, sizes)) if digits else inner
            fitting = free[fit(outer * covered + inner, free[:, None] * outer + places)].tolist()
            for step in sorted(fitting, key=lambda step: step != onward):
                longer = ((prime, step), *digits)
                if digits and step == onward:
                    longer = ((prime * sizes[0], steps[0]), *digits[1:])
                if longer not in seen:
                    seen.add(longer)
                    yield from extended(longer)

    yield from extended(())


def _cut(digits: Digits, shape: Index) -> Digits:
    """Parted where expected's own axes part, so that the reader knows their sizes."""
    ends, parts = [prod(shape[axis:]) for axis in range(1, len(shape))], list[tuple[int, int]]()
    for size, step in digits:
        for end in ends:
            if step < end < size * step and not end % step and not size * step % end:
                parts.append((size * step // end, end))
                size = end // step
        parts.append((size, step))
    return tuple(parts)


def _moves(before: Index, split: Index, order: Index, after: Index) -> str:
    """PyTorch has no such `transpose`, but it has `swapaxes`."""
    moved = tuple(axis for axis, origin in enumerate(order) if axis != origin)
    turn = f".swapaxes{moved}" if len(moved) == 2 else f".transpose{order}" if moved else ""
    if turn and before == split and after == tuple(split[axis] for axis in order):
        return f".transpose{order}"
    first = f".reshape({split})" if turn and split != before else ""
    turned = tuple(split[axis] for axis in order) if turn else before
    return first + turn + (f".reshape({after})" if after != turned else "")


def _strided(
    flipped: HostArray, flips: Index, digits: Digits, shape: Index, names: Names
) -> Arrangement:
    stored = sorted(digits, key=lambda digit: -digit[1])
    split, order = tuple(size for size, _ in stored), tuple(map(stored.index, digits))
    view, undo = flipped.reshape(split).transpose(order), ""
    code = f"np.flip({{}}, {flips if flips[1:] else flips[0]})" if flips else "{}"
    code += _moves(flipped.shape, split, order, shape)
    reasons = [reversal(flipped.shape, names, flips)] if flips else []
    kind: HintKind = "flipped"
    if order != tuple(range(len(order))):
        kind = "permuted"
        long = [tuple(size for size in full if size > 1) for full in (flipped.shape, shape)]
        if long == [split, view.shape]:
            kind = "transposed"
            reasons.append("the axes are permuted")
        else:
            reasons.append(_interleaving(stored, order, flipped.shape, names))
            back = _moves(shape, view.shape, tuple(np.argsort(order).tolist()), flipped.shape)
            undo = "" if flips else f"actual{back}"
    return _viewed(kind, ", and ".join(reasons), code, view, shape, undo)


def _interleaving(stored: list[tuple[int, int]], order: Index, shape: Index, names: Names) -> str:
    moved = [axis for axis, origin in enumerate(order) if axis != origin]
    (outer, top), (inner, bottom) = stored[moved[0]], stored[moved[-1]]
    ends = pairwise(prod(shape[axis:]) for axis in range(len(shape) + 1))
    for axis, (end, step) in enumerate(ends):
        is_inside = step <= bottom and outer * top <= end
        if is_inside and moved[-1] - moved[0] == 1 and 2 in (outer, inner):
            how = "halves are interleaved" if outer == 2 else "pairs are parted into halves"
            return f"{how} along {named_axis(names, axis)}, as rotary layouts differ"
    return "the same values in another order"


def lanes(values: HostArray, axis: int) -> HostArray:
    """A row for each position of an axis, holding the same few cells of each of those slices."""
    moved = np.moveaxis(values, axis, 0)[..., None]
    others = values.size // len(moved)
    wanted = min(others, _MAX_PAIRED, max(16, _LANE_CELLS // len(moved)))
    chosen = np.random.default_rng(0).choice(others, wanted, replace=False)
    index: Any = (slice(None), *np.unravel_index(chosen, moved.shape[1:]))
    return np.asarray(moved[index])


def axis_orders(
    actual: HostArray, expected: HostArray, match: Match, names: Names
) -> Iterator[Arrangement]:
    """Any permutation along one axis, of arrays of one shape."""
    for axis in long_axes(actual.shape):
        if actual.shape[axis] > _LONGEST_LIST:
            continue
        ours, theirs = wide(lanes(actual, axis)), match.mapped(lanes(expected, axis))
        if ours.shape[1] == 1 and np.unique(ours).size < 0.9 * len(ours):
            continue  # Vectors of a few labels often hold the same ones by chance.
        order = _paired(ours, theirs, match)
        if order is not None and (order != np.arange(len(order))).any():
            yield _taken(expected, axis, order, names)


def _paired(ours: HostArray, theirs: HostArray, match: Match) -> HostArray | None:
    """For each of our rows, which of theirs it is: by rank, or where noise swaps ranks, by gap."""
    order, moved = np.arange(len(ours)), np.flatnonzero((ours != theirs).any(axis=1))
    weights = np.random.default_rng(0).standard_normal(ours.shape[1])

    def ranked(rows: HostArray) -> HostArray:
        keys = np.nan_to_num(rows[moved], nan=0.3, posinf=0.5, neginf=0.7) * weights
        return np.asarray(moved[np.argsort(keys.sum(axis=1), kind="stable")])

    order[ranked(ours)] = ranked(theirs)
    wrong = np.flatnonzero(~match.near(ours, theirs[order]).all(axis=1))
    if wrong.size > _MAX_PAIRED:
        return None
    free = order[wrong]
    for row in wrong:
        fitting = np.flatnonzero(match.near(ours[row], theirs[free]).all(axis=1))
        if not fitting.size:
            return None
        best = fitting[np.nansum(np.abs(ours[row] - theirs[free[fitting]]), axis=1).argmin()]
        order[row], free = free[best], np.delete(free, best)
    return order


def _taken(expected: HostArray, axis: int, order: HostArray, names: Names) -> Arrangement:
    length, shape, name = len(order), expected.shape, named_axis(names, axis)
    reason = f"the same values in another order along {name}"
    code = f"{{}}[{':, ' * axis}{order.tolist()}{', ...' * (axis == 0)}]"
    if (order == (np.arange(length) + order[0]) % length).all():
        shift = (length // 2 - int(order[0])) % length - length // 2
        reason, code = f"rolled along {name}", f"np.roll({{}}, {shift}, {axis})"
    elif order.tolist() == [2, 1, 0, 3] and holds_colours(shape, axis):
        reason += ", as RGBA is in BGRA"

    def at(positions: HostArray) -> HostArray:
        index = list(np.unravel_index(positions, shape))
        index[axis] = order[index[axis]]
        return np.asarray(expected[tuple(index)])

    source = Taken(NumpySource(expected), axis, order)
    if length < expected.size:
        return Arrangement("permuted", reason, code, source, at, spent=length)
    # Any two vectors of one distribution are alike once they are sorted.
    return Arrangement("permuted", reason, code, source, at, spent=0, margin=0.01 / sqrt(length))
