"""Finds an order along one axis in which one array in memory lists the slices of another.

It samples the same few elements of each slice of both arrays, and pairs the slices whose samples
match. `search.py` then checks the order on every value.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import sqrt
from typing import Any

import numpy as np

from ndviz.analysis.comparison.arrangements import REORDERED, Arrangement, Matcher
from ndviz.analysis.comparison.hints import (
    Names,
    holds_colours,
    named_axis,
)
from ndviz.analysis.comparison.samples import as_doubles
from ndviz.analysis.comparison.views import Taken
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray
from ndviz.sources.windows import long_axes

_MAX_PERMUTED_LENGTH = 2**16
_MAX_PAIRED = 1024
_SAMPLE_SIZE = 2**15


def slice_samples(values: HostArray, axis: int) -> HostArray:
    """Return a row for each index of an axis, with the same few elements of each of its slices."""
    moved = np.moveaxis(values, axis, 0)[..., None]
    slice_size = values.size // len(moved)
    count = min(slice_size, _MAX_PAIRED, max(16, _SAMPLE_SIZE // len(moved)))
    chosen = np.random.default_rng(0).choice(slice_size, count, replace=False)
    index: Any = (slice(None), *np.unravel_index(chosen, moved.shape[1:]))
    return np.asarray(moved[index])


def axis_permutations(
    actual: HostArray, expected: HostArray, matcher: Matcher, names: Names
) -> Iterator[Arrangement]:
    """Yield the likely permutations along one axis. The arrays have one shape."""
    for axis in long_axes(actual.shape):
        if actual.shape[axis] > _MAX_PERMUTED_LENGTH:
            continue
        actual_rows = as_doubles(slice_samples(actual, axis))
        expected_rows = matcher.transform(slice_samples(expected, axis))
        if actual_rows.shape[1] == 1 and np.unique(actual_rows).size < 0.9 * len(actual_rows):
            continue  # Vectors of a few labels often hold the same ones by chance.
        order = _pair_rows(actual_rows, expected_rows, matcher)
        if order is not None and (order != np.arange(len(order))).any():
            yield _permuted_arrangement(expected, axis, order, names)


def _pair_rows(actual: HostArray, expected: HostArray, matcher: Matcher) -> HostArray | None:
    """Return the row of expected that each row of actual matches, or None if one matches none."""
    order = np.arange(len(actual))
    moved = np.flatnonzero((actual != expected).any(axis=1))
    weights = np.random.default_rng(0).standard_normal(actual.shape[1])

    def ranked(rows: HostArray) -> HostArray:
        keys = np.nan_to_num(rows[moved], nan=0.3, posinf=0.5, neginf=0.7) * weights
        return np.asarray(moved[np.argsort(keys.sum(axis=1), kind="stable")])

    # Equal rows have the same random projection, so sorting by it pairs most of them.
    order[ranked(actual)] = ranked(expected)
    unpaired = np.flatnonzero(~matcher.are_near(actual, expected[order]).all(axis=1))
    if unpaired.size > _MAX_PAIRED:
        return None
    # Noise can swap two ranks. Each row that is left takes the nearest free one.
    free = order[unpaired]
    for row in unpaired:
        matching = np.flatnonzero(matcher.are_near(actual[row], expected[free]).all(axis=1))
        if not matching.size:
            return None
        distances = np.nansum(np.abs(actual[row] - expected[free[matching]]), axis=1)
        nearest = matching[distances.argmin()]
        order[row] = free[nearest]
        free = np.delete(free, nearest)
    return order


def _permuted_arrangement(
    expected: HostArray, axis: int, order: HostArray, names: Names
) -> Arrangement:
    length = len(order)
    name = named_axis(names, axis)
    if (order == (np.arange(length) + order[0]) % length).all():
        shift = (length // 2 - int(order[0])) % length - length // 2
        reason = f"the values are rolled along {name}"
        code = f"np.roll({{}}, {shift}, {axis})"
    else:
        reason = f"{REORDERED} along {name}"
        if order.tolist() == [2, 1, 0, 3] and holds_colours(expected.shape, axis):
            reason += ", as when RGBA is read as BGRA"
        subscripts = [":"] * axis + [str(order.tolist())]
        if axis == 0:
            subscripts.append("...")
        code = f"{{}}[{', '.join(subscripts)}]"

    def values_at(positions: HostArray) -> HostArray:
        index = list(np.unravel_index(positions, expected.shape))
        index[axis] = order[index[axis]]
        return np.asarray(expected[tuple(index)])

    source = Taken(NumpySource(expected), axis, order)
    if length < expected.size:
        return Arrangement("permuted", reason, code, source, values_at, free_parameters=length)
    # Any two vectors from one distribution are alike once they are sorted, so little may remain.
    max_residual = 0.01 / sqrt(length)
    return Arrangement(
        "permuted", reason, code, source, values_at, free_parameters=0, max_residual=max_residual
    )
