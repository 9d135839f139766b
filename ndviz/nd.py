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
    """Copy values into a new array.

    Parameters
    ----------
    source : array_like
        The values.
    ctx : Context, optional
        The device. By default it is the current context.
    dtype : dtype, optional
        The type of the elements. By default an NDArray keeps its own, and all else becomes float32.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> array([1, 2]).dtype
    dtype('float32')
    """
    if dtype is None and isinstance(source, NDArray):
        return creation.array(source, ctx=ctx)
    return creation.array(source, _or_float32(dtype), ctx=ctx)


def zeros(shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    """Make an array of zeros.

    Parameters
    ----------
    shape : int or tuple of int
        The size of each axis.
    ctx : Context, optional
        The device. By default it is the current context.
    dtype : dtype, default float32
        The type of the elements.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> zeros(2).tolist()
    [0.0, 0.0]
    """
    return creation.zeros(shape, _or_float32(dtype), ctx=ctx)


def ones(shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    """Make an array of ones.

    Parameters
    ----------
    shape : int or tuple of int
        The size of each axis.
    ctx : Context, optional
        The device. By default it is the current context.
    dtype : dtype, default float32
        The type of the elements.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> ones(2, dtype="int32").tolist()
    [1, 1]
    """
    return creation.ones(shape, _or_float32(dtype), ctx=ctx)


def empty(shape: ShapeLike, ctx: Context | None = None, dtype: DTypeLike | None = None) -> NDArray:
    """Make an array without setting its values.

    Parameters
    ----------
    shape : int or tuple of int
        The size of each axis.
    ctx : Context, optional
        The device. By default it is the current context.
    dtype : dtype, default float32
        The type of the elements.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> empty((2, 3)).nbytes
    24
    """
    return creation.empty(shape, _or_float32(dtype), ctx=ctx)


def full(
    shape: ShapeLike, val: Any, ctx: Context | None = None, dtype: DTypeLike | None = None
) -> NDArray:
    """Make an array that is filled with one value.

    Parameters
    ----------
    shape : int or tuple of int
        The size of each axis.
    val : scalar
        The value.
    ctx : Context, optional
        The device. By default it is the current context.
    dtype : dtype, default float32
        The type of the elements.

    Returns
    -------
    NDArray

    Examples
    --------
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
    """Make evenly spaced values.

    Parameters
    ----------
    start, stop : number
        The range, which does not include `stop`. If only one is given, the range starts at 0.
    step : number, default 1
        The distance between neighbouring values.
    repeat : int, default 1
        How many times each value is repeated.
    ctx : Context, optional
        The device. By default it is the current context.
    dtype : dtype, default float32
        The type of the elements.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> arange(2, repeat=2).tolist()
    [0.0, 0.0, 1.0, 1.0]
    """
    if operator.index(repeat) < 1:
        raise ValueError(f"repeat must be at least 1, not {repeat}")
    # A whole step of 1.0 must not send large integer bounds through floats.
    if float(step).is_integer():
        step = int(step)
    values = creation.arange(start, stop, step, ctx=ctx).astype(_or_float32(dtype), copy=False)
    if repeat == 1:
        return values
    return values._through(np.repeat, repeat)


def reshape(data: Any, shape: ShapeLike, reverse: bool = False) -> Any:
    """Give an array another shape.

    Parameters
    ----------
    data : array_like
        The array.
    shape : int or tuple of int
        Sizes, or the codes of `NDArray.reshape`.
    reverse : bool, default False
        If true, the codes use up the axes from right to left.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> reshape(zeros((2, 3, 4)), (0, -3)).shape
    (2, 12)
    """
    data = _operand(data)
    return np.reshape(data, resolve_shape(data.shape, shape, reverse))


def reshape_like(lhs: Any, rhs: Any) -> Any:
    """Give an array the shape of another.

    Parameters
    ----------
    lhs : array_like
        The array to reshape.
    rhs : array_like
        The array whose shape is taken.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> reshape_like(arange(6), zeros((3, 2))).shape
    (3, 2)
    """
    lhs = _operand(lhs)
    return np.reshape(lhs, literal_shape(lhs.shape, _operand(rhs).shape))


def flatten(data: Any) -> Any:
    """Make a matrix: keep the first axis, and merge all the others.

    Parameters
    ----------
    data : array_like
        The array.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> flatten(zeros((2, 3, 4))).shape
    (2, 12)
    """
    data = _operand(data)
    return np.reshape(data, (math.prod(data.shape[:1]), math.prod(data.shape[1:])))


def squeeze(data: Any, axis: Axis | Sequence[Axis] | None = None) -> Any:
    """Remove axes of size 1. As in MXNet, a single value keeps the shape `(1,)`.

    Parameters
    ----------
    data : array_like
        The array.
    axis : int or str, or a tuple of them, optional
        The axes to remove. By default all axes of size 1 are removed.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> squeeze(zeros((1, 3, 1))).shape, squeeze(zeros((1, 1))).shape
    ((3,), (1,))
    """
    data = _operand(data)
    axes = squeezed_axes(data.shape, axis, _names(data))
    if len(set(axes)) == len(axes) == len(data.shape):
        return np.reshape(data, (1,))
    return np.squeeze(data, axes)


def expand_dims(data: Any, axis: int) -> Any:
    """Insert an axis of size 1.

    Parameters
    ----------
    data : array_like
        The array.
    axis : int
        The position of the new axis in the result.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> expand_dims(zeros((2, 3)), -1).shape
    (2, 3, 1)
    """
    return np.expand_dims(_operand(data), axis)


def transpose(data: Any, axes: Sequence[Axis] | None = None) -> Any:
    """Reorder the axes.

    Parameters
    ----------
    data : array_like
        The array.
    axes : sequence of int or str, optional
        The axes in their new order. If this is None or empty, they are reversed.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> transpose(zeros((2, 3, 4)), (1, 0, 2)).shape
    (3, 2, 4)
    """
    data = _operand(data)
    if axes is None or len(axes) == 0:
        return np.transpose(data)
    return np.transpose(data, tuple(_axis(data, axis) for axis in axes))


def swapaxes(data: Any, dim1: Axis, dim2: Axis) -> Any:
    """Swap two axes.

    Parameters
    ----------
    data : array_like
        The array.
    dim1, dim2 : int or str
        The two axes.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> swapaxes(zeros((2, 3, 4)), 0, 2).shape
    (4, 3, 2)
    """
    data = _operand(data)
    return np.swapaxes(data, _axis(data, dim1), _axis(data, dim2))


def split(data: Any, num_outputs: int, axis: Axis = 1, squeeze_axis: bool = False) -> Any:
    """Split an array into equal parts along an axis.

    Parameters
    ----------
    data : array_like
        The array.
    num_outputs : int
        The number of parts.
    axis : int or str, default 1
        The axis to split.
    squeeze_axis : bool, default False
        If true, that axis is removed from each part. It must have size 1 there.

    Returns
    -------
    list of NDArray
        If there is only one part, it is returned by itself.

    Examples
    --------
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
    if num_outputs == 1:
        return parts[0]
    return parts


def _or_float32(dtype: DTypeLike | None) -> DTypeLike:
    return np.float32 if dtype is None else dtype


def _operand(data: Any) -> Any:
    dispatches = hasattr(type(data), "__array_function__") and not isinstance(data, np.ndarray)
    if dispatches:
        return data
    return creation.asarray(data)


def _names(data: Any) -> Any:
    return getattr(data, "names", None)


def _axis(data: Any, axis: Axis) -> int:
    return axis_number(axis, _names(data), len(data.shape))
