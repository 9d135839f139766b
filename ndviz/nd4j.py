"""ND4J's conversions between nested lists, arrays and flat integer arrays."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from numpy.typing import NDArray as HostArray

from ndviz.core import creation
from ndviz.core.buffers import on_host
from ndviz.core.ndarray import NDArray

__all__ = ["data_type", "set_data_type", "to_ints", "to_longs", "to_ndarray"]

_LONGEST_JAVA_ARRAY = 2**31 - 1
_data_type: np.dtype[Any] = np.dtype(np.float32)


def data_type() -> np.dtype[Any]:
    """The dtype that `to_ndarray` gives.

    >>> data_type()
    dtype('float32')
    """
    return _data_type


def set_data_type(dtype: DTypeLike) -> None:
    """Choose float32 or float64 for `to_ndarray`, for the whole process.

    >>> set_data_type("float64")
    >>> to_ndarray([0.1]).tolist()
    [[0.1]]
    >>> set_data_type("float32")
    """
    global _data_type
    if dtype is None or np.dtype(dtype) not in (np.float32, np.float64):
        given = None if dtype is None else np.dtype(dtype)
        raise ValueError(f"the data type must be float32 or float64, not {given}")
    _data_type = np.dtype(dtype)


def to_ndarray(nested: Any) -> NDArray:
    """An array of `data_type()` with at least two axes: a flat list becomes one row.

    >>> to_ndarray([1, 2, 3]).shape, to_ndarray([[1, 2, 3], [4, 5, 6]]).shape
    ((1, 3), (2, 3))
    """
    array = creation.array(nested, _data_type)
    return array if array.ndim >= 2 else array.reshape(1, array.size).copy()


def to_ints(a: Any) -> HostArray[np.int32]:
    """The values in row order as int32, truncated toward zero.

    >>> to_ints([[1.9, -1.9], [3, 4]])
    array([ 1, -1,  3,  4], dtype=int32)
    """
    return _flat_integers(a, np.dtype(np.int32))


def to_longs(a: Any) -> HostArray[np.int64]:
    """The values in row order as int64, truncated toward zero. Integers stay exact.

    >>> to_longs([2**53 + 1, 0.5]).tolist()
    [9007199254740993, 0]
    """
    return _flat_integers(a, np.dtype(np.int64))


def _flat_integers(a: Any, target: np.dtype[Any]) -> HostArray[Any]:
    array = creation.asarray(a)
    if array.size > _LONGEST_JAVA_ARRAY:
        raise ValueError(
            f"cannot flatten {array.size} elements: a Java array holds at most 2**31 - 1"
        )
    values = on_host(array._buffer)
    if isinstance(a, list | tuple) and values.dtype.kind == "f":
        # NumPy infers floats for a mixed list, which would round the large integers in it.
        values = np.array(a, dtype=object)
    flat = values.ravel()
    if values.dtype == object:
        whole = [_truncated(flat, position, values.shape, target) for position in range(flat.size)]
        return np.array(whole, target)
    if not issubclass(flat.dtype.type, np.bool_ | np.number) and np.can_cast(flat.dtype, "f4"):
        flat = flat.astype(np.float32)  # bfloat16 and its kin, all of which float32 holds.
    if flat.dtype.kind not in "biuf":
        raise TypeError(f"cannot convert {values.dtype} to {target}: it is not a real number")
    if flat.size:
        # Both find the first NaN if there is one; if the extremes fit, so does the rest.
        for position in sorted({int(flat.argmin()), int(flat.argmax())}):
            _truncated(flat, position, values.shape, target)
    return flat.astype(target)


def _truncated(
    flat: HostArray[Any], position: int, shape: tuple[int, ...], target: np.dtype[Any]
) -> int:
    """One value as a Python integer, in which the test of the range is exact."""
    value = flat[position]
    is_real = isinstance(value, numbers.Real | np.bool_)
    if not is_real:
        raise TypeError(f"cannot convert {value!r} to {target}: it is not a real number")
    limits = np.iinfo(target)
    if value != value:
        reason = "NaN is not an integer"
    elif value in (math.inf, -math.inf) or not limits.min <= int(value) <= limits.max:
        reason = f"it is out of the range {limits.min} to {limits.max}"
    else:
        return int(value)
    index = [int(place) for place in np.unravel_index(position, shape)]
    raise ValueError(f"cannot convert {value} at {index} to {target}: {reason}")
