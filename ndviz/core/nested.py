"""Arrays from nested lists, with an error that points at the row that does not fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from numpy.typing import NDArray as HostArray

_MAX_AXES = 64


def from_nested(data: Any, dtype: DTypeLike | None = None) -> HostArray[Any]:
    """What `np.array(data, dtype)` gives, but a ragged list is explained.

    >>> from_nested([[1, 2], [3]])
    Traceback (most recent call last):
    ValueError: cannot make an array of a ragged list: row [1] has length 1, but row [0] has length 2. Rows at the same depth must have the same length.
    """  # noqa: E501
    try:
        return np.array(data, dtype=dtype)
    except ValueError:
        holds_records = dtype is not None and np.dtype(dtype).names is not None
        misfit = _first_misfit(data, (), {}, holds_records)
        if misfit is None:
            raise
    raise ValueError(
        f"cannot make an array of a ragged list: {misfit}. "
        "Rows at the same depth must have the same length."
    )


def _first_misfit(
    item: Any, index: tuple[int, ...], lengths: dict[int, int | None], holds_records: bool
) -> str | None:
    """Walk in row order. The first item met at each depth sets the length for that depth."""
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
    # The rows of a regular array all look like its first.
    rows = item[:1] if isinstance(item, np.ndarray) else item
    for position, row in enumerate(rows):
        if misfit := _first_misfit(row, (*index, position), lengths, holds_records):
            return misfit
    return None


def _length(item: Any, holds_records: bool) -> int | None:
    """How long a row is; None for what NumPy takes as a single value."""
    if isinstance(item, np.ndarray):
        return len(item) if item.ndim else None
    if isinstance(item, str | bytes) or (holds_records and isinstance(item, tuple)):
        return None
    return len(item) if isinstance(item, Sequence) else None


def _describe(index: tuple[int, ...], length: int | None) -> str:
    place = "".join(f"[{position}]" for position in index)
    return f"row {place} " + ("is a single value" if length is None else f"has length {length}")
