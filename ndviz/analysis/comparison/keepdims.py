"""Whether a reduction's figures were broadcast along the wrong axes, for want of `keepdims`.

With `r = x.sum(axis=1)`, the cell [i, j] of `x - r` loses r[j] where it should lose r[i]. It is
then off by r[i] - r[j], whatever `x` was. For `x / r`, it is off by the factor r[i] / r[j].
"""

from collections.abc import Iterator
from itertools import combinations
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.comparison.hints import Hint, Names, named_axis
from ndviz.analysis.comparison.limits import search_rtol
from ndviz.analysis.comparison.samples import typical_size, wide
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import Index, long_axes

_MAX_CELLS = 2**20
_MAX_AXES = 5
_MIN_MISMATCHES = 4  # Two that are opposite could be chance.
_PASSES = 4


@np.errstate(all="ignore")
def forgotten_keepdims(actual: Source, expected: Source) -> Hint | None:
    """Of two arrays of one shape."""
    shape, rtol = actual.shape, max(search_rtol(actual.dtype, expected.dtype), 1e-12)
    is_small = actual.size <= _MAX_CELLS and len(shape) <= _MAX_AXES
    if not (is_small and (placings := list(_placings(shape)))):
        return None
    ours, theirs = wide(actual.read()), wide(expected.read())
    atol = rtol * typical_size(expected)

    def differ(claimed: HostArray) -> HostArray:
        return np.asarray(~np.isclose(claimed, ours, rtol, atol, equal_nan=True))

    bad = differ(theirs)
    if np.count_nonzero(bad) < _MIN_MISMATCHES:
        return None
    first = np.unravel_index(bad.argmax(), shape)
    for kept, met in placings:
        meant, used = _numbers(shape, kept, kept), _numbers(shape, kept, met)
        if bad[meant == used].any():
            continue
        # Along an axis that stayed in its place, each position has figures of its own.
        stayed = {a for a, b in zip(kept, met, strict=True) if a == b}
        seeds = meant[tuple(slice(None) if a in stayed else at for a, at in enumerate(first))]
        for do, undo in ((np.add, np.subtract), (np.multiply, np.divide)):
            gaps = undo(ours, theirs)
            figures = _figures(gaps, meant, used, seeds, do, undo)
            claimed = do(theirs, undo(figures[meant], figures[used]))
            # Errors near the tolerance would be within it of almost any claim.
            left, before = (np.nansum(np.abs(ours - x)) for x in (claimed, theirs))
            if not differ(claimed).any() and left < before / 10:
                return _hint(actual.names or expected.names, shape, kept, met)
    return None


def _placings(shape: Index) -> Iterator[tuple[Index, Index]]:
    """The axes that a reduction keeps, and those that its result may have met.

    The fewest come first, since a slip of one axis by two places is also one of two axes by one.
    """
    for count in range(1, len(shape)):
        for kept in combinations(range(len(shape)), count):
            for start in reversed(range(len(shape) - count + 1)):
                met = tuple(range(start, start + count))
                moved = [(a, b) for a, b in zip(kept, met, strict=True) if a != b and shape[a] > 1]
                if moved and all(shape[a] == shape[b] for a, b in moved):
                    yield kept, met


def _numbers(shape: Index, kept: Index, places: Index) -> HostArray:
    """Which of the figures each cell gets, if their axes stand at these places."""
    sizes = {place: shape[axis] for place, axis in zip(places, kept, strict=True)}
    numbers = np.arange(prod(sizes.values()))
    return np.broadcast_to(numbers.reshape([sizes.get(a, 1) for a in range(len(shape))]), shape)


def _figures(
    gaps: HostArray, meant: HostArray, used: HostArray, seeds: Any, do: np.ufunc, undo: np.ufunc
) -> HostArray:
    """Against the `seeds`. A cell that has one known figure gives its other one."""
    figures = np.full(meant.max() + 1, do.identity, gaps.dtype)
    known = np.isin(np.arange(figures.size), seeds)
    is_usable = np.isfinite(gaps) & np.isfinite(undo(do.identity, gaps))
    for new, old, apply in ((meant, used, do), (used, meant, undo)) * _PASSES:
        cells = is_usable & known[old] & ~known[new]
        figures[new[cells]] = apply(figures[old[cells]], gaps[cells])
        known[new[cells]] = True
    return figures


def _hint(names: Names, shape: Index, kept: Index, met: Index) -> Hint:
    meant, used = (" and ".join(named_axis(names, axis) for axis in axes) for axes in (kept, met))
    gone = tuple(axis for axis in long_axes(shape) if axis not in kept)
    return Hint(
        "keepdims",
        f"values that belong along {meant} were lined up with {used}. If a sum or a mean made "
        f"them, keep its axes: axis={gone if gone[1:] else gone[0]}, keepdims=True",
    )
