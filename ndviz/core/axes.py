"""Axis names: checking them, looking them up, and merging those of several arrays."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from itertools import accumulate, zip_longest
from typing import Any, TypeAlias

import numpy as np

Names: TypeAlias = tuple[str | None, ...]
Axis: TypeAlias = int | str


def checked_names(names: Iterable[str | None] | None, ndim: int) -> Names | None:
    """One name or None per axis, as a tuple; None if no axis has a name.

    >>> checked_names(["batch", None], 2)
    ('batch', None)
    """
    if names is None:
        return None
    if not isinstance(names, Iterable) or isinstance(names, set | frozenset):
        raise TypeError(f"names must be a sequence with a string or None per axis, not {names!r}")
    given = (names,) if isinstance(names, str) else tuple(names)
    for name in given:
        if name is not None and not isinstance(name, str):
            raise TypeError(f"an axis name must be a string or None, not {name!r}")
    if len(given) != ndim:
        raise ValueError(
            f"names {given} has length {len(given)}, but the array has {_axis_count(ndim)}. "
            "Give one name per axis, with None for an axis without a name."
        )
    for name in given:
        if name is not None and given.count(name) > 1:
            raise ValueError(f"axis names must differ, but {name!r} is repeated in {given}")
    return tidy_names([None if name is None else str(name) for name in given])


def axis_number(axis: Axis, names: Sequence[str | None] | None, ndim: int) -> int:
    """The position, from 0, of an axis given by name or by number.

    >>> axis_number("x", ("y", "x"), 2), axis_number(-2, None, 2)
    (1, 0)
    """
    known = ", ".join(repr(name) for name in names or () if name is not None)
    if isinstance(axis, str):
        if names is not None and axis in names:
            return names.index(axis)
        there_are = f"the names are {known}" if known else "this array has no axis names"
        raise np.exceptions.AxisError(f"there is no axis named {axis!r}: {there_are}")
    try:
        number = operator.index(axis)
    except TypeError:
        raise TypeError(f"an axis is an integer or a name, not {axis!r}") from None
    if not -ndim <= number < ndim:
        raise np.exceptions.AxisError(
            f"axis {number} is out of bounds for an array with {_axis_count(ndim)}"
            + (f", named {known}" if known else "")
        )
    return number % ndim


def axis_numbers(axes: Any, names: Names | None, ndim: int) -> tuple[int, ...]:
    """The positions of one axis, of several, or of all when `axes` is None."""
    if axes is None:
        return tuple(range(ndim))
    several = axes if np.ndim(axes) else [axes]
    return tuple(axis_number(axis, names, ndim) for axis in several)


def squeezed_axes(shape: tuple[int, ...], axes: Any, names: Names | None) -> tuple[int, ...]:
    """The axes that a squeeze removes; an error that names any whose size is not 1."""
    of_size_one = tuple(axis for axis, size in enumerate(shape) if size == 1)
    if axes is None:
        return of_size_one
    chosen = axis_numbers(axes, names, len(shape))
    for axis in chosen:
        if shape[axis] != 1:
            name = f" ({names[axis]!r})" if names and names[axis] else ""
            others = ", ".join(map(str, of_size_one))
            raise ValueError(
                f"cannot squeeze axis {axis}{name} of {shape}: its size is {shape[axis]}, not 1. "
                + (f"Axes of size 1: {others}." if others else "No axis has size 1.")
            )
    return chosen


def tidy_names(names: Sequence[str | None]) -> Names | None:
    """Names fit for an array: one that two axes claim is dropped, and none at all is None."""
    kept = tuple(name if names.count(name) == 1 else None for name in names)
    return kept if any(name is not None for name in kept) else None


def broadcast_names(operands: Iterable[Names]) -> Names:
    """Names lined up from the right, as broadcasting does; None where operands disagree."""
    columns = zip_longest(*(names[::-1] for names in operands))
    claims = [set(column) - {None} for column in columns]
    return tuple(claim.pop() if len(claim) == 1 else None for claim in reversed(claims))


def reshaped_names(names: Names, before: tuple[int, ...], after: tuple[int, ...]) -> Names:
    """The names of the axes that a reshape neither splits nor merges.

    Such an axis has the same size, and the same number of values before it, in both shapes.

    >>> reshaped_names(("n", "y", "x"), (2, 3, 4), (2, 12))
    ('n', None)
    """
    if before == after:
        return names
    if 0 in before:
        return (None,) * len(after)
    old, new = _places(before), _places(after)
    # Neighbouring axes of size 1 share a place, so nothing tells which is which.
    return tuple(
        names[old.index(place)] if old.count(place) == new.count(place) == 1 else None
        for place in new
    )


def _places(shape: tuple[int, ...]) -> list[tuple[int, int]]:
    return list(zip(accumulate(shape, operator.mul, initial=1), shape, strict=False))


def _axis_count(ndim: int) -> str:
    return "1 axis" if ndim == 1 else f"{ndim} axes"
