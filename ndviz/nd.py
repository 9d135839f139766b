"""MXNet's spellings and meanings, as functions on NDArray.

The shape functions use only `.shape` and NumPy functions that dispatch, so they also take
any other array that implements `__array_function__`, and give back its kind.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ndviz.core import creation
from ndviz.core.axes import Axis, axis_number, squeezed_axes
from ndviz.core.context import Context, waitall
from ndviz.core.creation import ShapeLike
from ndviz.core.ndarray import NDArray
from ndviz.core.reshape import literal_shape, resolve_shape

__all__ = [
    "arange",
    "array",
    "empty",
    "expand_dims",
    "flatten",
    "full",
    "ones",
    "reshape",
    "reshape_like",
    "split",
    "squeeze",
    "swapaxes",
    "transpose",
    "waitall",
    "zeros",
]


def array(source: Any, ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    """A copy of `source`: float32 unless told, or unless the source is an NDArray.

    >>> array([1, 2]).dtype
    dtype('float32')
    """
    keeps_type = dtype is None and isinstance(source, NDArray)
    return creation.array(source, None if keeps_type else _or_float32(dtype), ctx=ctx)


def zeros(shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    """Zeros, float32 unless told.

    >>> zeros(2).tolist()
    [0.0, 0.0]
    """
    return creation.zeros(shape, _or_float32(dtype), ctx=ctx)


def ones(shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    """Ones, float32 unless told.

    >>> ones(2, dtype="int32").tolist()
    [1, 1]
    """
    return creation.ones(shape, _or_float32(dtype), ctx=ctx)


def empty(shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    """Arbitrary values, float32 unless told.

    >>> empty((2, 3)).nbytes
    24
    """
    return creation.empty(shape, _or_float32(dtype), ctx=ctx)


def full(
    shape: ShapeLike, val: Any, ctx: Context | None = None, dtype: DTypeLike | None = None
) -> NDArray:
    """`val` everywhere, float32 unless told.

    >>> full(2, 7).tolist()
    [7.0, 7.0]
    """
    return creation.full(shape, val, _or_float32(dtype), ctx=ctx)


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1.0,
    repeat: int = 1,
    *,
    ctx: Context | None = None,
    dtype: DTypeLike | None = None,
) -> NDArray:
    """Evenly spaced values, each `repeat` times, float32 unless told.

    >>> arange(2, repeat=2).tolist()
    [0.0, 0.0, 1.0, 1.0]
    """
    if operator.index(repeat) < 1:
        raise ValueError(f"repeat must be at least 1, not {repeat}")
    # A whole step of 1.0 must not send large integer bounds through floats.
    if float(step).is_integer():
        step = int(step)
    values = creation.arange(start, stop, step, ctx=ctx).astype(_or_float32(dtype), copy=False)
    return values if repeat == 1 else values._through(np.repeat, repeat)


def reshape(data: Any, shape: ShapeLike, reverse: bool = False) -> Any:
    """`data` in another shape, which may hold the codes of `NDArray.reshape`.

    >>> reshape(zeros((2, 3, 4)), (0, -3)).shape
    (2, 12)
    """
    data = _operand(data)
    return np.reshape(data, resolve_shape(data.shape, shape, reverse))


def reshape_like(lhs: Any, rhs: Any) -> Any:
    """`lhs` in the shape of `rhs`.

    >>> reshape_like(arange(6), zeros((3, 2))).shape
    (3, 2)
    """
    lhs = _operand(lhs)
    return np.reshape(lhs, literal_shape(lhs.shape, _operand(rhs).shape))


def flatten(data: Any) -> Any:
    """A matrix that keeps the first axis and merges the rest.

    >>> flatten(zeros((2, 3, 4))).shape
    (2, 12)
    """
    data = _operand(data)
    return np.reshape(data, (math.prod(data.shape[:1]), math.prod(data.shape[1:])))


def squeeze(data: Any, axis: Axis | Sequence[Axis] | None = None) -> Any:
    """`data` without these axes of size 1, or without all such; a single value stays `(1,)`.

    >>> squeeze(zeros((1, 3, 1))).shape, squeeze(zeros((1, 1))).shape
    ((3,), (1,))
    """
    data = _operand(data)
    axes = squeezed_axes(data.shape, axis, _names(data))
    if len(set(axes)) == len(axes) == len(data.shape):
        return np.reshape(data, (1,))
    return np.squeeze(data, axes)


def expand_dims(data: Any, axis: int) -> Any:
    """`data` with a new axis of size 1 at this position.

    >>> expand_dims(zeros((2, 3)), -1).shape
    (2, 3, 1)
    """
    return np.expand_dims(_operand(data), axis)


def transpose(data: Any, axes: Sequence[Axis] | None = None) -> Any:
    """`data` with its axes in this order; reversed if `axes` is None or empty.

    >>> transpose(zeros((2, 3, 4)), (1, 0, 2)).shape
    (3, 2, 4)
    """
    data = _operand(data)
    order = [] if axes is None else [_axis(data, axis) for axis in axes]
    return np.transpose(data, tuple(order) or None)


def swapaxes(data: Any, dim1: Axis, dim2: Axis) -> Any:
    """`data` with two axes swapped.

    >>> swapaxes(zeros((2, 3, 4)), 0, 2).shape
    (4, 3, 2)
    """
    data = _operand(data)
    return np.swapaxes(data, _axis(data, dim1), _axis(data, dim2))


def split(data: Any, num_outputs: int, axis: Axis = 1, squeeze_axis: bool = False) -> Any:
    """A list of equal parts along an axis; the part itself if there is only one.

    >>> [part.shape for part in split(zeros((4, 2)), 2, squeeze_axis=True)]
    [(4,), (4,)]
    """
    data = _operand(data)
    number = _axis(data, axis)
    size = data.shape[number]
    request = f"cannot split axis {number} of {tuple(data.shape)} into {num_outputs} parts"
    if operator.index(num_outputs) < 1:
        raise ValueError(f"{request}: num_outputs must be at least 1.")
    if size % num_outputs:
        raise ValueError(f"{request}: its size, {size}, does not divide by {num_outputs}.")
    if squeeze_axis and size != num_outputs:
        raise ValueError(
            f"{request} and squeeze it: each part has size {size // num_outputs} there, not 1. "
            f"That needs num_outputs={size}."
        )
    parts = np.split(data, num_outputs, number)
    if squeeze_axis:
        parts = [squeeze(part, number) for part in parts]
    return parts[0] if num_outputs == 1 else parts


def _or_float32(dtype: DTypeLike | None) -> DTypeLike:
    return np.float32 if dtype is None else dtype


def _operand(data: Any) -> Any:
    dispatches = hasattr(type(data), "__array_function__") and not isinstance(data, np.ndarray)
    return data if dispatches else creation.asarray(data)


def _names(data: Any) -> Any:
    return getattr(data, "names", None)


def _axis(data: Any, axis: Axis) -> int:
    return axis_number(axis, _names(data), len(data.shape))
