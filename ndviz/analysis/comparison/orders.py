"""Finds the order of axes in which one array reads like another, without trying them all."""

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

_EXHAUSTIVE = 5  # With up to this many long axes, the budget covers every order.
_BUDGET = 400
_PROBES = 12


def likely_orders(flat: Source, turned: Source, tolerance: Tolerance) -> Iterator[Index]:
    """Orders of the long axes of `turned` that may list its values as `flat` lists its own."""
    long = long_axes(turned.shape)
    mine, theirs = (cache(partial(_probe, source)) for source in (flat, turned))
    spent, choose = count(), Random(0).randrange

    def plausible(fastest: Index) -> bool:
        # The first and the last stretch of the flat order involve only the axes chosen so far.
        sizes = tuple(turned.shape[axis] for axis in fastest)
        for probe in range(_PROBES):
            steps = (choose(1, sizes[0]), *map(choose, sizes[1:]))
            index = [0] * len(turned.shape)
            for axis, step in zip(fastest, steps, strict=True):
                index[axis] = step
            position = ravel(steps, sizes)
            if probe % 2:
                index = [size - 1 - step for size, step in zip(turned.shape, index, strict=True)]
                position = flat.size - 1 - position
            if _apart(mine(unravel(position, flat.shape)), theirs(tuple(index)), tolerance):
                return False
        return True

    can_scan = not flat.is_sparse or flat.size <= EXACT_LIMIT
    if len(long) > _EXHAUSTIVE and can_scan and (order := _order_by_marginals(flat, turned)):
        yield order
    yield from _extended((), long, lambda fastest: plausible(fastest) and next(spent) < _BUDGET)


def _extended(fastest: Index, axes: list[int], admits: Callable[[Index], bool]) -> Iterator[Index]:
    """Orders of `axes` that end in `fastest`, and whose every longer ending is admitted."""
    if len(fastest) == len(axes):
        yield fastest
    for axis in reversed(axes):
        if axis not in fastest and admits((axis, *fastest)):
            yield from _extended((axis, *fastest), axes, admits)


def _probe(source: Source, index: Index) -> complex | None:
    value = source.value_at(index)
    if value is np.ma.masked or kind_of(source.dtype) not in NUMBER_KINDS:
        return None
    with np.errstate(all="ignore"):
        return complex(np.asarray(value).astype(np.complex128))


def _apart(a: complex | None, b: complex | None, tolerance: Tolerance) -> bool:
    """Whether two values surely do not match."""
    if a is None or b is None:
        return False
    gap, size = (abs(z.real) + abs(z.imag) for z in (a - b, b))
    return gap > 4 * (tolerance.atol + tolerance.rtol * size)


@dataclass(frozen=True, slots=True)
class _Marginals:
    sums: HostArray

    def __add__(self, other: _Marginals) -> _Marginals:
        return _Marginals(self.sums + other.sums)


def _order_by_marginals(flat: Source, turned: Source) -> Index | None:
    """Probes learn nothing from a sparse array. Sums weighted along an axis follow that axis."""
    sizes = [sorted(size for size in side.shape if size > 1) for side in (flat, turned)]
    if sizes[0] != sizes[1]:
        return None
    mine, theirs = _by_marginal(flat), _by_marginal(turned)
    return tuple(axis for _, axis in sorted(zip(mine, theirs, strict=True)))


def _by_marginal(source: Source) -> list[int]:
    long = long_axes(source.shape)
    kernel: Callable[..., _Marginals] = partial(_marginals, overall_quantity(source.dtype), long)
    sums = dict(zip(long, source.reduce(kernel).sums, strict=True))
    return sorted(long, key=lambda axis: (source.shape[axis], sums[axis]))


def _marginals(quantity: Quantity, long: list[int], block: Block) -> _Marginals:
    cells = quantity.cells(block)
    xp = cells.xp

    def weighted(values: Any, axis: int) -> float:
        place = cells.axis_order.index(axis)
        before = prod(cells.shape[other] for other in cells.axis_order[:place])
        lanes = xp.sum(xp.reshape(values, (before, cells.shape[axis], -1)), axis=(0, 2))
        return float(
            cells.to_host(lanes) @ np.sqrt(np.arange(cells.shape[axis]) + cells.origin[axis])
        )

    values = cells.filled(cells.wide, 1)
    plain = np.array([weighted(values, axis) for axis in long])
    # Axes of a sparse mask tie on that. How far out its cells lie overall tells them apart.
    reach = sum(
        xp.reshape(
            xp.arange(cells.shape[axis], dtype=values.dtype, device=values.device)
            + cells.origin[axis],
            tuple(-1 if other == axis else 1 for other in cells.axis_order),
        )
        for axis in long
    )
    values = values * xp.reshape(xp.sin(reach + 1), (-1,))
    return _Marginals(plain + np.array([weighted(values, axis) for axis in long]) / 3)
