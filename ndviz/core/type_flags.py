"""MXNet's numbers for element types."""

from __future__ import annotations

import builtins
from enum import IntEnum
from typing import Any

import numpy as np

from ndviz.core.extra_dtypes import extra_dtypes


class TypeFlag(IntEnum):
    """MXNet's number for an element type. NumPy takes a member wherever it takes a dtype.

    Examples
    --------
    >>> int(TypeFlag.int32), np.zeros(2, TypeFlag.int32).dtype
    (4, dtype('int32'))
    """

    float32 = 0
    float64 = 1
    float16 = 2
    uint8 = 3
    int32 = 4
    int8 = 5
    int64 = 6
    bool = 7
    bfloat16 = 12

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of this flag."""
        if self is TypeFlag.bfloat16:
            extra_dtypes()
            return np.dtype("bfloat16")
        return np.dtype(self.name)

    def __bool__(self) -> builtins.bool:
        # Otherwise `dtype or default` would throw float32 away, since it is 0.
        return True


def type_flag_of(dtype: np.dtype[Any]) -> TypeFlag | None:
    """Return the flag of a dtype, or None if it has none."""
    if not dtype.isnative:
        return None
    return TypeFlag.__members__.get(dtype.name)
