"""Arrays from nested lists, with an error that points at the row that does not fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from numpy.typing import NDArray as HostArray

_MAX_AXES = 64


def from_nested(data: Any, dtype: DTypeLike | None = None) -> HostArray[Any]:
    """Return `np.array(data, dtype)`. For a ragged list, the error says which row does not fit.

    >>> from_nested([[1, 2], [3]])
    Traceback (most recent call last):
    ValueError: cannot make an array of a ragged list: row [1] has length 1, but row [0] has length 2. Rows at the same depth must have the same length.
    """  # noqa: E501
    try:
        return np.array(data, dtype=dtype)
    except ValueError:
        holds_records = dtype is not None and np.dtype(dtype).names is not None
        problem = _first_ragged_row(data, (), {}, holds_records)
        if problem is None:
            raise
    raise ValueError(
        f"cannot make an array of a ragged list: {problem}. "
        "Rows at the same depth must have the same length."
    )


def _first_ragged_row(
    item: Any, index: tuple[int, ...], lengths: dict[int, int | None], holds_records: bool
) -> str | None:
    """Describe the first row whose length differs from the others at its depth, if there is one.

    The first row that is met at each depth sets the length for that depth, in `lengths`.
    """
    depth = len(index)
    if depth > _MAX_AXES:
        raise ValueError(f"cannot make an array of lists nested more than {_MAX_AXES} deep")
    if hasattr(item, "__array__") and not isinstance(item, np.generic):
        item = np.asarray(item)
    length = _length(item, holds_records)
    expected = lengths.setdefault(depth, length)
    if length != expected:
        return f"{_describe(index, length)}, but {_describe((0,) * depth, expected)}"
    if length is None:
        return None
    if isinstance(item, np.ndarray):
        item = item[:1]  # All rows of an array have the shape of the first.
    for position, row in enumerate(item):
        problem = _first_ragged_row(row, (*index, position), lengths, holds_records)
        if problem:
            return problem
    return None


def _length(item: Any, holds_records: bool) -> int | None:
    """Return the length of a row, or None for anything that NumPy takes as a single value."""
    is_record = holds_records and isinstance(item, tuple)
    if isinstance(item, str | bytes) or is_record:
        return None
    if isinstance(item, Sequence) or (isinstance(item, np.ndarray) and item.ndim > 0):
        return len(item)
    return None


def _describe(index: tuple[int, ...], length: int | None) -> str:
    place = "".join(f"[{position}]" for position in index)
    if length is None:
        return f"row {place} is a single value"
    return f"row {place} has length {length}"
