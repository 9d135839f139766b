"""Axis names: checking them, looking them up, and merging those of several arrays."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, TypeAlias

import numpy as np

Names: TypeAlias = tuple[str | None, ...]
Axis: TypeAlias = int | str


def checked_names(names: Iterable[str | None] | None, ndim: int) -> Names | None:
    """Check a user's axis names. Return one name or None for each axis, or None if none is named.

    >>> checked_names(["batch", None], 2)
    ('batch', None)
    """
    if names is None:
        return None
    if not isinstance(names, Iterable) or isinstance(names, set | frozenset):
        raise TypeError(f"names must be a sequence with a string or None per axis, not {names!r}")
    if isinstance(names, str):
        names = [names]
    given = tuple(names)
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
    # A name may be one of NumPy's strings, which would print as np.str_('x').
    return tidy_names([None if name is None else str(name) for name in given])


def axis_number(axis: Axis, names: Sequence[str | None] | None, ndim: int) -> int:
    """Return the position, counted from 0, of an axis that is given by name or by number.

    >>> axis_number("x", ("y", "x"), 2), axis_number(-2, None, 2)
    (1, 0)
    """
    if isinstance(axis, str):
        if names is not None and axis in names:
            return names.index(axis)
        advice = "this array has no axis names"
        known = _names_text(names)
        if known:
            advice = f"the names are {known}"
        raise np.exceptions.AxisError(f"there is no axis named {axis!r}: {advice}")
    try:
        number = operator.index(axis)
    except TypeError:
        raise TypeError(f"an axis is an integer or a name, not {axis!r}") from None
    if not -ndim <= number < ndim:
        message = f"axis {number} is out of bounds for an array with {_axis_count(ndim)}"
        known = _names_text(names)
        if known:
            message += f", named {known}"
        raise np.exceptions.AxisError(message)
    return number % ndim


def _names_text(names: Sequence[str | None] | None) -> str:
    return ", ".join(repr(name) for name in names or () if name is not None)


def axis_numbers(axes: Any, names: Names | None, ndim: int) -> tuple[int, ...]:
    """Return the positions of one axis, of several, or of all if `axes` is None."""
    if axes is None:
        return tuple(range(ndim))
    if isinstance(axes, int) or np.ndim(axes) == 0:
        axes = [axes]
    return tuple(axis_number(axis, names, ndim) for axis in axes)


def key_by_position(key: Any, names: Names | None, ndim: int) -> Any:
    """Turn a dict from axis names to indices into a tuple. Return any other index as it is."""
    if not isinstance(key, dict):
        return key
    axes = [axis_number(axis, names, ndim) for axis in key]
    if len(set(axes)) < len(axes):
        raise IndexError(f"The keys {tuple(key)} mention one axis twice.")
    by_position: list[Any] = [slice(None)] * ndim
    for axis, index in zip(axes, key.values(), strict=True):
        if index is None or index is Ellipsis or isinstance(index, tuple):
            raise IndexError(f"An axis takes a position, a slice, a list or a mask, not {index!r}.")
        by_position[axis] = index
    return tuple(by_position)


def squeezed_axes(shape: tuple[int, ...], axes: Any, names: Names | None) -> tuple[int, ...]:
    """Return the axes that a squeeze removes. Raise if the size of one of them is not 1."""
    of_size_one = tuple(axis for axis, size in enumerate(shape) if size == 1)
    if axes is None:
        return of_size_one
    chosen = axis_numbers(axes, names, len(shape))
    for axis in chosen:
        if shape[axis] == 1:
            continue
        subject = f"axis {axis}"
        if names and names[axis]:
            subject += f" ({names[axis]!r})"
        advice = "No axis has size 1."
        if of_size_one:
            advice = f"Axes of size 1: {', '.join(map(str, of_size_one))}."
        raise ValueError(
            f"cannot squeeze {subject} of {shape}: its size is {shape[axis]}, not 1. {advice}"
        )
    return chosen


def tidy_names(names: Sequence[str | None]) -> Names | None:
    """Drop each name that two axes share. Return None if no name is left."""
    kept = tuple(name if names.count(name) == 1 else None for name in names)
    if all(name is None for name in kept):
        return None
    return kept


def broadcast_names(operands: Iterable[Names]) -> Names:
    """Line names up from the right, as broadcasting does. Where operands disagree, give None."""
    reversed_result: list[str | None] = []
    for lined_up in zip_longest(*(names[::-1] for names in operands)):
        distinct = set(lined_up) - {None}
        if len(distinct) == 1:
            reversed_result.append(distinct.pop())
        else:
            reversed_result.append(None)
    return tuple(reversed(reversed_result))


def _axis_count(ndim: int) -> str:
    return "1 axis" if ndim == 1 else f"{ndim} axes"
