"""Finds an order in which one array in memory lists the values of another.

A few probed values suggest an `Arrangement`, and `search.py` then checks it on every value.

`strided_orders` finds what flips, reshapes and a transpose can give. Every such order is a strided
view of expected. The search builds that view one axis at a time, the fastest first. It splits the
array's size into prime factors, and for each factor it keeps the strides at which the probes match.

`permutations.py` finds the other orders along one axis.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from math import isqrt, prod
from typing import NamedTuple

import numpy as np

from ndviz.analysis.comparison.hints import (
    TRANSPOSED,
    HintKind,
    Names,
    axes_code,
    flip_reason,
    named_axis,
)
from ndviz.analysis.comparison.samples import as_doubles
from ndviz.analysis.comparison.views import Reshaped
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import Index, long_axes

_PROBES = 12
_MAX_ATTEMPTS = 600
_MAX_ATTEMPTS_WITH_FLIPS = 100
_MAX_FLIPPED_AXES = 4
REORDERED = "the values are in a different order"


class StridedAxis(NamedTuple):
    size: int
    stride: int
    """The step between neighbours along this axis, in expected's row order."""


Strides = tuple[StridedAxis, ...]
"""The axes of a view of expected, the slowest first."""


@dataclass(frozen=True, slots=True)
class Arrangement:
    """Expected's values in another order, and in actual's shape."""

    kind: HintKind
    reason: str
    """A clause that names the change of order, or "" if there is none."""
    code: str
    """The code of the change, with `{}` in place of the array."""
    source: Source
    values_at: Callable[[HostArray], HostArray]
    """This reads the values at some positions in row order."""
    undo: str = ""
    free_parameters: int = 1
    """How many values it takes to choose this order. Those values are no evidence for it."""
    max_residual: float = 0.1
    """The share of the difference that may remain as noise."""


@dataclass(frozen=True, slots=True)
class Matcher:
    """Decides whether values may be the same, once expected's have been scaled and offset."""

    rtol: float
    atol: float
    precision: float
    """A constant gets no further digit to remove a relative error as small as this."""
    factor: float = 1
    offset: float = 0

    def transform(self, expected: HostArray) -> HostArray:
        values = as_doubles(expected)
        if self.factor == 1 and self.offset == 0:
            return values
        return values * self.factor + self.offset

    def are_near(self, actual: HostArray, transformed: HostArray) -> HostArray:
        is_near = np.abs(actual - transformed) - self.rtol * np.abs(transformed) <= self.atol
        both_nan = np.isnan(actual) & np.isnan(transformed)
        return np.asarray(is_near | (actual == transformed) | both_nan)


def _from_view(
    kind: HintKind, reason: str, code: str, view: HostArray, shape: Index, undo: str = ""
) -> Arrangement:
    source: Source = NumpySource(view)
    if view.shape != shape:
        source = Reshaped(source, shape)
    return Arrangement(kind, reason, code, source, lambda positions: view.flat[positions], undo)


def same_order(expected: HostArray, shape: Index) -> Arrangement:
    if shape == expected.shape:
        return _from_view("scaled", "", "{}", expected, shape)
    return _from_view("reshaped", "the shape differs", f"{{}}.reshape({shape})", expected, shape)


def channel_moves(
    expected: HostArray, shape: Index
) -> Iterator[tuple[Arrangement, HostArray, int]]:
    """Yield each move between channels last and channels first that gives this shape.

    With each comes the moved array, and the axis that now holds its channels.
    """
    ndim = expected.ndim
    if ndim < 3 or shape == expected.shape:
        return
    for old, new in ((ndim - 1, ndim - 3), (ndim - 3, ndim - 1)):
        order = [axis for axis in range(ndim) if axis != old]
        order.insert(new, old)
        view = expected.transpose(order)
        if view.shape == shape:
            code = f"{{}}.transpose{tuple(order)}"
            yield _from_view("transposed", TRANSPOSED, code, view, shape), view, new


def strided_orders(
    actual: HostArray, expected: HostArray, matcher: Matcher, names: Names
) -> Iterator[Arrangement]:
    """Yield the likely orders among those of flips, a reshape, a transpose and another reshape."""
    flippable = long_axes(expected.shape)[-_MAX_FLIPPED_AXES:]
    for count in range(len(flippable) + 1):
        for flips in combinations(flippable, count):
            flipped = np.flip(expected, flips)
            if flips:
                attempts = _MAX_ATTEMPTS_WITH_FLIPS
            else:
                attempts = _MAX_ATTEMPTS
            for strides in _StrideSearch(actual, flipped, matcher, attempts).results():
                if flips or len(strides) > 1:
                    strides = _split_at_axes(strides, expected.shape)
                    yield _strided_arrangement(flipped, flips, strides, actual.shape, names)


class _StrideSearch:
    """A depth-first search for the views of expected whose probed values match actual's."""

    def __init__(
        self, actual: HostArray, expected: HostArray, matcher: Matcher, attempts: int
    ) -> None:
        self._actual = actual
        self._expected = expected
        self._matcher = matcher
        self._attempts_left = attempts
        self._size = actual.size
        self._random = np.random.default_rng(0)
        self._seen: set[Strides] = set()

    def results(self) -> Iterator[Strides]:
        start = np.zeros(1, np.intp)
        if not self._probes_match(start, start):
            return
        small = np.flatnonzero(self._size % np.arange(1, isqrt(self._size) + 1) == 0) + 1
        divisors = np.union1d(small, self._size // small)
        primes = [int(n) for n in divisors[1:] if np.count_nonzero(n % divisors == 0) == 2]
        yield from self._complete((), divisors, primes)

    def _probes_match(self, in_actual: HostArray, in_expected: HostArray) -> HostArray:
        # The axes so far also fix the mirror image of each position, at the end of the array.
        in_actual = np.concatenate([in_actual, self._size - 1 - in_actual], -1)
        in_expected = np.concatenate([in_expected, self._size - 1 - in_expected], -1)
        actual = as_doubles(self._actual.flat[in_actual])
        expected = self._matcher.transform(self._expected.flat[in_expected])
        return np.asarray(self._matcher.are_near(actual, expected).all(-1))

    def _complete(self, axes: Strides, divisors: HostArray, primes: list[int]) -> Iterator[Strides]:
        remaining = self._size // prod(axis.size for axis in axes)
        if remaining == 1:
            yield axes
            return
        for prime in primes:
            if remaining % prime:
                continue
            strides = self._matching_strides(axes, prime, divisors)
            for longer in _with_slower_axis(axes, prime, strides):
                if longer not in self._seen:
                    self._seen.add(longer)
                    yield from self._complete(longer, divisors, primes)

    def _matching_strides(self, axes: Strides, new_size: int, divisors: HostArray) -> list[int]:
        """Return the strides with which a new slowest axis of this size matches the probes."""
        # The new axis must lie wholly above or wholly below each of the others in memory.
        extents = divisors * new_size
        is_free = self._size % extents == 0
        for size, stride in axes:
            is_free &= (divisors % (size * stride) == 0) | (stride % extents == 0)
        candidates = divisors[is_free]
        if not candidates.size or self._attempts_left < 0:
            return []
        self._attempts_left -= 1

        sizes = [axis.size for axis in axes]
        covered = prod(sizes)
        inner, outer = self._random.integers([[0], [1]], [[covered], [new_size]], (2, _PROBES))
        offsets = inner
        if axes:
            offsets = np.dot([axis.stride for axis in axes], np.unravel_index(inner, sizes))
        matches = self._probes_match(outer * covered + inner, candidates[:, None] * outer + offsets)
        return list(candidates[matches].tolist())


def _with_slower_axis(axes: Strides, size: int, strides: list[int]) -> Iterator[Strides]:
    """Yield the axes with a new one for each stride. One that continues the slowest comes first."""
    continuing = 1
    if axes:
        continuing = axes[0].size * axes[0].stride
    for stride in sorted(strides, key=lambda stride: stride != continuing):
        if axes and stride == continuing:
            yield (StridedAxis(size * axes[0].size, axes[0].stride), *axes[1:])
        else:
            yield (StridedAxis(size, stride), *axes)


def _split_at_axes(axes: Strides, shape: Index) -> Strides:
    """Split the axes where expected's own axes meet, so that the reader recognises their sizes."""
    boundaries = [prod(shape[axis:]) for axis in range(1, len(shape))]
    parts = []
    for size, stride in axes:
        for boundary in boundaries:
            extent = size * stride
            if stride < boundary < extent and boundary % stride == 0 and extent % boundary == 0:
                parts.append(StridedAxis(extent // boundary, boundary))
                size = boundary // stride
        parts.append(StridedAxis(size, stride))
    return tuple(parts)


def _moved_axes(order: Index) -> Index:
    return tuple(axis for axis, origin in enumerate(order) if axis != origin)


def _moves_code(before: Index, split: Index, order: Index, after: Index) -> str:
    """Return the calls that reshape `before` to `split`, transpose, and reshape to `after`."""
    moved = _moved_axes(order)
    if not moved:
        if after == before:
            return ""
        return f".reshape({after})"
    transposed = tuple(split[axis] for axis in order)
    if before == split and after == transposed:
        return f".transpose{order}"
    code = ""
    if split != before:
        code += f".reshape({split})"
    if len(moved) == 2:
        code += f".swapaxes{moved}"  # This also works in PyTorch, whose `transpose` differs.
    else:
        code += f".transpose{order}"
    if after != transposed:
        code += f".reshape({after})"
    return code


def _strided_arrangement(
    flipped: HostArray, flips: Index, axes: Strides, shape: Index, names: Names
) -> Arrangement:
    in_memory = sorted(axes, key=lambda axis: -axis.stride)
    split = tuple(axis.size for axis in in_memory)
    order = tuple(map(in_memory.index, axes))
    view = flipped.reshape(split).transpose(order)
    code = "{}"
    reasons = []
    if flips:
        code = f"np.flip({{}}, {axes_code(flips)})"
        reasons.append(flip_reason(flipped.shape, names, flips))
    code += _moves_code(flipped.shape, split, order, shape)

    kind: HintKind
    undo = ""
    long_shapes = [tuple(size for size in full if size > 1) for full in (flipped.shape, shape)]
    if not _moved_axes(order):
        kind = "flipped"
    elif long_shapes == [split, view.shape]:
        kind = "transposed"
        reasons.append(TRANSPOSED)
    else:
        kind = "permuted"
        reasons.append(_permutation_reason(in_memory, order, flipped.shape, names))
        if not flips:
            inverse = tuple(np.argsort(order).tolist())
            undo = "actual" + _moves_code(shape, view.shape, inverse, flipped.shape)
    return _from_view(kind, ", and ".join(reasons), code, view, shape, undo)


def _permutation_reason(
    in_memory: list[StridedAxis], order: Index, shape: Index, names: Names
) -> str:
    """Name the two layouts of rotary embeddings if the order is one of them."""
    moved = _moved_axes(order)
    outer = in_memory[moved[0]]
    inner = in_memory[moved[-1]]
    swaps_neighbours = moved[-1] - moved[0] == 1
    if not swaps_neighbours or 2 not in (outer.size, inner.size):
        return REORDERED
    boundaries = pairwise(prod(shape[axis:]) for axis in range(len(shape) + 1))
    for axis, (extent, stride) in enumerate(boundaries):
        if stride <= inner.stride and outer.size * outer.stride <= extent:
            how = "pairs are split into two halves"
            if outer.size == 2:
                how = "the two halves are interleaved"
            return f"{how} along {named_axis(names, axis)}, as in another rotary embedding layout"
    return REORDERED
