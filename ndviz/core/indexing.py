"""Where each axis goes when an array is indexed."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndviz.core.axes import Names, broadcast_names
from ndviz.core.storage import names_of


def picks_one_value(key: Any, ndim: int) -> bool:
    """Whether a valid key is an integer for every axis, for which NumPy gives a scalar."""
    parts = key if isinstance(key, tuple) else (key,)
    return len(parts) == ndim and all(map(_is_integer, parts))


def indexed_names(names: Names, key: Any) -> Names:
    """The names of `array[key]`, for a key that NumPy has accepted.

    >>> indexed_names(("n", "y", "x"), (0, None, ..., [2, 1]))
    ('x', None, 'y')
    """
    parts = list(key) if isinstance(key, tuple) else [key]
    if not any(part is Ellipsis for part in parts):
        parts.append(Ellipsis)
    spare = len(names) - sum(_axes_used(part) for part in parts if part is not Ellipsis)

    kept: list[str | None] = []
    picks: list[tuple[int, int]] = []  # Of each integer or array: its place in the key and in kept.
    arrays: list[tuple[Any, Names]] = []
    for position, part in enumerate(parts):
        used = spare if part is Ellipsis else _axes_used(part)
        own, names = names[:used], names[used:]
        if part is None:
            kept.append(None)
        elif part is Ellipsis or isinstance(part, slice):
            kept += own
        else:
            picks.append((position, len(kept)))
            if not _is_integer(part):
                arrays.append((part, own))
    if not arrays:
        return tuple(kept)

    # NumPy leaves the picked axes in place if the picks are neighbours, else puts them first.
    together = picks[-1][0] - picks[0][0] == len(picks) - 1
    place = picks[0][1] if together else 0
    return (*kept[:place], *_picked_names(arrays), *kept[place:])


def _picked_names(arrays: list[tuple[Any, Names]]) -> Names:
    """Names for the axes that index arrays make, given each with the axes it indexes."""
    claims = [
        (None,) if _is_mask(index) and np.ndim(index) != 1 else names_of(index)
        for index, _ in arrays
    ]
    (index, indexed), *others = arrays
    if not others and np.ndim(index) == 1:
        claims.append(indexed)  # A lone list or mask selects along one axis, as a slice does.
    return broadcast_names(claims)


def _axes_used(part: Any) -> int:
    if part is None:
        return 0
    return np.ndim(part) if _is_mask(part) else 1


def _is_mask(part: Any) -> bool:
    dtype = part.dtype if hasattr(part, "dtype") else np.asarray(part).dtype
    return bool(dtype == np.bool_)


def _is_integer(part: Any) -> bool:
    return hasattr(part, "__index__") and np.ndim(part) == 0 and not _is_mask(part)
