"""How many elements an operation can make, told from shapes alone, before it is run."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np


def extent(shape: Any) -> int:
    """Count a shape's elements. An empty axis counts as 1, since a sum over it fills the rest."""
    return prod(max(int(size), 1) for size in np.ravel(np.array(shape, object)))


def _pad(array: Any, pad_width: Any, *args: Any, **kwargs: Any) -> int:
    widths = np.broadcast_to(np.array(pad_width, object), (np.ndim(array), 2))
    return extent([size + sum(ends) for size, ends in zip(np.shape(array), widths, strict=True)])


def _join(arrays: Any, *args: Any, **kwargs: Any) -> int:
    if not isinstance(arrays, list | tuple):
        raise ValueError("give the arrays to join as a list, such as [x, x]")
    return sum(extent(np.shape(array)) for array in arrays)


def _triangle(array: Any, k: int = 0) -> int:
    """Bound `triu` and `tril`, which turn a vector into a square matrix."""
    return int(extent(np.shape(array)) ** (2 if np.ndim(array) == 1 else 1))


def _largest(counts: Any) -> int:
    return max(map(int, np.ravel(np.array(counts, object))), default=1)


GROWTH: dict[str, Callable[..., int]] = {
    "tile": lambda a, reps: extent(np.shape(a)) * extent(reps),
    "repeat": lambda a, repeats, axis=None: extent(np.shape(a)) * _largest(repeats),
    "broadcast_to": lambda array, shape: extent(shape),
    "pad": _pad,
    "triu": _triangle,
    "tril": _triangle,
    "concatenate": _join,
    "stack": _join,
}
"""For each function that can give more elements than it takes, a bound from its arguments."""


def of_broadcast(*shapes: tuple[int, ...]) -> int:
    """Shapes that clash count as nothing: the operation itself will say so."""
    try:
        return extent(np.broadcast_shapes(*shapes))
    except ValueError:
        return 0


def of_product(left: tuple[int, ...], right: tuple[int, ...]) -> int:
    """Return the size of `left @ right`, scaled up if its sums are long and so would be slow."""
    elements = of_broadcast(left[:-2], right[:-2]) * extent(left[-2:-1] + right[1:][-1:])
    return elements * max(1, extent(left[-1:]) // 16)


def of_index(shape: tuple[int, ...], key: tuple[Any, ...]) -> int:
    lists = [np.shape(item) for item in key if isinstance(item, list | tuple)]
    plain = tuple(slice(1) if isinstance(item, list | tuple) else item for item in key)
    return extent(np.broadcast_to(False, shape)[plain].shape) * of_broadcast(*lists)
