"""Finds whether the result of a reduction was broadcast along the wrong axes.

With `r = x.sum(axis=1)`, the element [i, j] of `x - r` loses r[j] where it should lose r[i]. It is
then off by r[i] - r[j], whatever `x` was. For `x / r`, it is off by the factor r[i] / r[j]. So this
module recovers `r` from the errors, and checks that it explains all of them.
"""

from collections.abc import Iterator
from itertools import combinations
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.comparison.hints import Hint, Names, axes_code, named_axes
from ndviz.analysis.comparison.limits import search_rtol
from ndviz.analysis.comparison.samples import as_doubles, typical_size
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import Index, long_axes

_MAX_SIZE = 2**20
_MAX_AXES = 5
_MIN_MISMATCHES = 4  # Two opposite errors could be chance.
_PASSES = 4


@np.errstate(all="ignore")
def forgotten_keepdims(actual: Source, expected: Source) -> Hint | None:
    """Return a hint if a missing `keepdims=True` explains two arrays of one shape."""
    shape = actual.shape
    if actual.size > _MAX_SIZE or len(shape) > _MAX_AXES:
        return None
    misalignments = list(_misalignments(shape))
    if not misalignments:
        return None
    wrong = as_doubles(actual.read())
    right = as_doubles(expected.read())
    rtol = max(search_rtol(actual.dtype, expected.dtype), 1e-12)
    atol = rtol * typical_size(expected)

    def mismatches(claimed: HostArray) -> HostArray:
        return np.asarray(~np.isclose(claimed, wrong, rtol, atol, equal_nan=True))

    is_mismatch = mismatches(right)
    if np.count_nonzero(is_mismatch) < _MIN_MISMATCHES:
        return None
    first = np.unravel_index(is_mismatch.argmax(), shape)
    for kept, aligned in misalignments:
        meant = _positions_in_reduced(shape, kept, kept)
        used = _positions_in_reduced(shape, kept, aligned)
        if is_mismatch[meant == used].any():
            continue
        # Along an axis that stayed in its place, each index needs a starting point of its own.
        start: list[Any] = list(first)
        for axis, place in zip(kept, aligned, strict=True):
            if axis == place:
                start[axis] = slice(None)
        for apply, undo in ((np.add, np.subtract), (np.multiply, np.divide)):
            reduced = _recover(undo(wrong, right), meant, used, meant[tuple(start)], apply, undo)
            claimed = apply(right, undo(reduced[meant], reduced[used]))
            # Errors near the tolerance would be within it of almost any claim.
            explains_most = (
                np.nansum(np.abs(wrong - claimed)) < np.nansum(np.abs(wrong - right)) / 10
            )
            if explains_most and not mismatches(claimed).any():
                return _hint(actual.names or expected.names, shape, kept, aligned)
    return None


def _misalignments(shape: Index) -> Iterator[tuple[Index, Index]]:
    """Yield the axes that a reduction keeps, and the wrong axes they can be lined up with.

    The fewest come first, since a slip of one axis by two places is also one of two axes by one.
    """
    ndim = len(shape)
    for count in range(1, ndim):
        for kept in combinations(range(ndim), count):
            for start in reversed(range(ndim - count + 1)):
                aligned = tuple(range(start, start + count))
                pairs = zip(kept, aligned, strict=True)
                moved = [(old, new) for old, new in pairs if old != new and shape[old] > 1]
                if moved and all(shape[old] == shape[new] for old, new in moved):
                    yield kept, aligned


def _positions_in_reduced(shape: Index, kept: Index, aligned: Index) -> HostArray:
    """Return the flat position in `r` that each element gets, if `r` is aligned with these axes."""
    broadcast_shape = [1] * len(shape)
    for axis, place in zip(kept, aligned, strict=True):
        broadcast_shape[place] = shape[axis]
    return np.broadcast_to(np.arange(prod(broadcast_shape)).reshape(broadcast_shape), shape)


def _recover(
    errors: HostArray,
    meant: HostArray,
    used: HostArray,
    start: Any,
    apply: np.ufunc,
    undo: np.ufunc,
) -> HostArray:
    """Return `r`, relative to its values at the positions `start`.

    Each error links two values of `r`. So wherever one of them is known, it gives the other.
    """
    reduced = np.full(meant.max() + 1, apply.identity, errors.dtype)
    is_known = np.isin(np.arange(reduced.size), start)
    is_usable = np.isfinite(errors) & np.isfinite(undo(apply.identity, errors))
    for _ in range(_PASSES):
        for new, old, operation in ((meant, used, apply), (used, meant, undo)):
            links = is_usable & is_known[old] & ~is_known[new]
            reduced[new[links]] = operation(reduced[old[links]], errors[links])
            is_known[new[links]] = True
    return reduced


def _hint(names: Names, shape: Index, kept: Index, aligned: Index) -> Hint:
    reduced_axes = tuple(axis for axis in long_axes(shape) if axis not in kept)
    keywords = f"axis={axes_code(reduced_axes)}, keepdims=True"
    text = (
        f"Values that belong along {named_axes(names, kept)} were lined up with "
        f"{named_axes(names, aligned)}. If a sum or a mean made them, keep its axes: {keywords}"
    )
    return Hint("keepdims", text, keywords)
