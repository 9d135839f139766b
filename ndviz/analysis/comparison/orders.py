"""Finds the order of axes in which one array lists the values of another, without trying them all.

The order is built from the fastest axis to the slowest, and a few probed values rule out a wrong
choice early. With many axes and few distinct values, probes learn little, so each axis also gets a
fingerprint: a weighted sum that moves with the axis when the array is transposed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from math import prod
from random import Random
from typing import Any

import numpy as np

from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.quantities import Quantity, overall_quantity
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.source import EXACT_LIMIT, Block, HostArray, Source
from ndviz.sources.windows import Index, long_axes, ravel, unravel

_MAX_AXES_SEARCHED_FULLY = 5  # With this many long axes, the attempts cover every order.
_MAX_ATTEMPTS = 400
_PROBES = 12


def likely_orders(result: Source, origin: Source, tolerance: Tolerance) -> Iterator[Index]:
    """Yield the orders of `origin`'s long axes that may list its values as `result` does."""
    axes = long_axes(origin.shape)
    result_at = cache(partial(_probe, result))
    origin_at = cache(partial(_probe, origin))
    attempts = count()
    random = Random(0)

    def is_plausible(fastest: Index) -> bool:
        # The start and the end of the row order involve only the axes that are chosen so far.
        sizes = tuple(origin.shape[axis] for axis in fastest)
        for probe in range(_PROBES):
            steps = (random.randrange(1, sizes[0]), *map(random.randrange, sizes[1:]))
            index = [0] * len(origin.shape)
            for axis, step in zip(fastest, steps, strict=True):
                index[axis] = step
            position = ravel(steps, sizes)
            is_from_end = probe % 2 == 1
            if is_from_end:
                index = [size - 1 - step for size, step in zip(origin.shape, index, strict=True)]
                position = result.size - 1 - position
            value = result_at(unravel(position, result.shape))
            if _surely_differ(value, origin_at(tuple(index)), tolerance):
                return False
        return next(attempts) < _MAX_ATTEMPTS

    can_scan = not result.is_sparse or result.size <= EXACT_LIMIT
    if len(axes) > _MAX_AXES_SEARCHED_FULLY and can_scan:
        order = _order_by_fingerprints(result, origin)
        if order:
            yield order
    yield from _completed((), axes, is_plausible)


def _completed(
    fastest: Index, axes: list[int], is_plausible: Callable[[Index], bool]
) -> Iterator[Index]:
    """Yield the orders of `axes` that end in `fastest`, and are plausible at each added axis."""
    if len(fastest) == len(axes):
        yield fastest
    for axis in reversed(axes):
        if axis not in fastest and is_plausible((axis, *fastest)):
            yield from _completed((axis, *fastest), axes, is_plausible)


def _probe(source: Source, index: Index) -> complex | None:
    value = source.value_at(index)
    if value is np.ma.masked or kind_of(source.dtype) not in NUMBER_KINDS:
        return None
    with np.errstate(all="ignore"):
        return complex(np.asarray(value).astype(np.complex128))


def _surely_differ(a: complex | None, b: complex | None, tolerance: Tolerance) -> bool:
    if a is None or b is None:
        return False
    return _size(a - b) > 4 * (tolerance.atol + tolerance.rtol * _size(b))


def _size(number: complex) -> float:
    # Unlike abs(), this raises no error if the result overflows.
    return abs(number.real) + abs(number.imag)


@dataclass(frozen=True, slots=True)
class _Fingerprints:
    sums: HostArray

    def __add__(self, other: _Fingerprints) -> _Fingerprints:
        return _Fingerprints(self.sums + other.sums)


def _order_by_fingerprints(result: Source, origin: Source) -> Index | None:
    sizes = [sorted(size for size in side.shape if size > 1) for side in (result, origin)]
    if sizes[0] != sizes[1]:
        return None
    pairs = zip(_axes_by_fingerprint(result), _axes_by_fingerprint(origin), strict=True)
    return tuple(origin_axis for _, origin_axis in sorted(pairs))


def _axes_by_fingerprint(source: Source) -> list[int]:
    axes = long_axes(source.shape)
    quantity = overall_quantity(source.dtype)
    kernel: Callable[..., _Fingerprints] = partial(_fingerprints, quantity, axes)
    sums = dict(zip(axes, source.reduce(kernel).sums, strict=True))
    return sorted(axes, key=lambda axis: (source.shape[axis], sums[axis]))


def _fingerprints(quantity: Quantity, axes: list[int], block: Block) -> _Fingerprints:
    elements = quantity.cells(block)
    xp = elements.xp
    shape = elements.shape

    def weighted_sum(values: Any, axis: int) -> float:
        slower_axes = elements.axis_order[: elements.axis_order.index(axis)]
        before = prod(shape[other] for other in slower_axes)
        slice_sums = xp.sum(xp.reshape(values, (before, shape[axis], -1)), axis=(0, 2))
        weights = np.sqrt(np.arange(shape[axis]) + elements.origin[axis])
        return float(elements.to_host(slice_sums) @ weights)

    values = elements.filled(elements.wide, 1)
    first_sums = np.array([weighted_sum(values, axis) for axis in axes])
    # The axes of a sparse mask can tie on those. The sum of each element's indices breaks the tie.
    index_sums = 0
    for axis in axes:
        indices = xp.arange(shape[axis], dtype=values.dtype, device=values.device)
        along_axis = [1] * len(shape)
        along_axis[elements.axis_order.index(axis)] = -1
        index_sums = index_sums + xp.reshape(indices + elements.origin[axis], tuple(along_axis))
    values = values * xp.reshape(xp.sin(index_sums + 1), (-1,))
    second_sums = np.array([weighted_sum(values, axis) for axis in axes])
    return _Fingerprints(first_sums + second_sums / 3)
