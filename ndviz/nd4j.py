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
    """Return the dtype that `to_ndarray` gives.

    Examples
    --------
    >>> data_type()
    dtype('float32')
    """
    return _data_type


def set_data_type(dtype: DTypeLike) -> None:
    """Choose the dtype that `to_ndarray` gives, for the whole process.

    Parameters
    ----------
    dtype : dtype
        float32 or float64.

    Examples
    --------
    >>> set_data_type("float64")
    >>> to_ndarray([0.1]).tolist()
    [[0.1]]
    >>> set_data_type("float32")
    """
    global _data_type
    if dtype is None:  # NumPy would read None as float64.
        raise ValueError("the data type must be float32 or float64, not None")
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"the data type must be float32 or float64, not {np.dtype(dtype)}")
    _data_type = np.dtype(dtype)


def to_ndarray(nested: Any) -> NDArray:
    """Make an array of `data_type()` that has at least two axes.

    Parameters
    ----------
    nested : array_like
        The values. A flat list becomes one row.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> to_ndarray([1, 2, 3]).shape, to_ndarray([[1, 2, 3], [4, 5, 6]]).shape
    ((1, 3), (2, 3))
    """
    array = creation.array(nested, _data_type)
    if array.ndim < 2:
        return array.reshape(1, array.size).copy()
    return array


def to_ints(a: Any) -> HostArray[np.int32]:
    """Flatten an array to int32, in row-major order.

    Parameters
    ----------
    a : array_like
        The values. They are truncated toward zero. One that does not fit raises an error.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
    >>> to_ints([[1.9, -1.9], [3, 4]])
    array([ 1, -1,  3,  4], dtype=int32)
    """
    return _flat_integers(a, np.dtype(np.int32))


def to_longs(a: Any) -> HostArray[np.int64]:
    """Flatten an array to int64, in row-major order.

    Parameters
    ----------
    a : array_like
        The values. Floats are truncated toward zero, and integers stay exact. One that does not
        fit raises an error.

    Returns
    -------
    numpy.ndarray

    Examples
    --------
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
        flat = flat.astype(np.float32)  # float32 holds every value of the types of ml_dtypes.
    if flat.dtype.kind not in "biuf":
        raise TypeError(f"cannot convert {values.dtype} to {target}: it is not a real number")
    if flat.size:
        # If the min and max fit, so does the rest. Both stop at the first NaN, if there is one.
        for position in sorted({int(flat.argmin()), int(flat.argmax())}):
            _truncated(flat, position, values.shape, target)
    return flat.astype(target)


def _truncated(
    flat: HostArray[Any], position: int, shape: tuple[int, ...], target: np.dtype[Any]
) -> int:
    """Return one value as a Python integer. Raise if it does not fit the target type."""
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
