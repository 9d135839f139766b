"""The functions that make an NDArray."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ndviz.core.axes import checked_names
from ndviz.core.buffers import (
    Buffer,
    copied_to,
    exported_to_host,
    holds,
    is_buffer,
    moved_to,
    on_host,
    refuse_masked,
)
from ndviz.core.context import HOST, Context, chosen_context, gpu, working_on
from ndviz.core.extra_dtypes import extra_dtypes
from ndviz.core.ndarray import NDArray, wrap
from ndviz.core.nested import from_nested
from ndviz.core.storage import Reservation

ShapeLike: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
NamesLike: TypeAlias = Iterable[str | None] | None


def array(
    data: Any,
    dtype: DTypeLike | None = None,
    *,
    ctx: Context | None = None,
    names: NamesLike = None,
) -> NDArray:
    """Copy nested lists, or an array of any library, into a new NDArray.

    Parameters
    ----------
    data : array_like
        The values. A masked array is refused, because an NDArray has no mask.
    dtype : dtype, optional
        The type of the elements. By default it is the one that NumPy would infer.
    ctx : Context, optional
        The device. By default it is the current context.
    names : sequence of str or None, optional
        A name for each axis. By default an NDArray or an xarray DataArray keeps its own names.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> array([[1, 2], [3, 4]], names=("y", "x"))
    [[1 2]
     [3 4]]
    <NDArray (y 2, x 2) @cpu(0)>
    """
    extra_dtypes()
    ctx = chosen_context(ctx)
    refuse_masked(data)
    if names is None:
        names = _carried_names(data)
    if ctx.device_type == "cpu" and _is_foreign_on_gpu(data):
        data = exported_to_host(data)  # Its own library copies it, so CuPy is not needed.
    shared = _shared_buffer(data)
    if shared is None:
        if holds(data, NDArray):
            data = _with_numpy_arrays(data)
        buffer = moved_to(ctx, from_nested(data, dtype))
    elif dtype is None:
        buffer = copied_to(ctx, shared)
    else:
        with working_on(ctx) as library:
            buffer = library.array(moved_to(ctx, shared), dtype=dtype)
    return _wrap(buffer, names, ctx)


def asarray(x: Any, *, names: NamesLike = None) -> NDArray:
    """Wrap an array as an NDArray, and share its memory where that is possible.

    Parameters
    ----------
    x : array_like
        The values. Nested lists are copied.
    names : sequence of str or None, optional
        A name for each axis. By default an NDArray or an xarray DataArray keeps its own names.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> x = np.zeros(2)
    >>> asarray(x)[0] = 5
    >>> x
    array([5., 0.])
    """
    extra_dtypes()
    if isinstance(x, NDArray):
        if names is None:
            return x
        return x.rename(checked_names(names, x.ndim))
    refuse_masked(x)
    if names is None:
        names = _carried_names(x)
    shared = _shared_buffer(x)
    if shared is None and not isinstance(x, list | tuple):
        shared = np.asarray(x)
    if shared is None:
        return array(x, names=names)
    return _wrap(shared, names, HOST)


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    ctx: Context | None = None,
    names: NamesLike = None,
) -> NDArray:
    """Make an array of zeros.

    Parameters
    ----------
    shape : int or tuple of int
        The size of each axis.
    dtype : dtype, default float64
        The type of the elements.
    ctx : Context, optional
        The device. By default it is the current context.
    names : sequence of str or None, optional
        A name for each axis.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> zeros(2, int).tolist()
    [0, 0]
    """
    extra_dtypes()
    return _create("zeros", ctx, names, shape, dtype=np.dtype(dtype))


def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    ctx: Context | None = None,
    names: NamesLike = None,
) -> NDArray:
    """Make an array of ones.

    Parameters
    ----------
    shape : int or tuple of int
        The size of each axis.
    dtype : dtype, default float64
        The type of the elements.
    ctx : Context, optional
        The device. By default it is the current context.
    names : sequence of str or None, optional
        A name for each axis.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> ones((1, 2)).tolist()
    [[1.0, 1.0]]
    """
    extra_dtypes()
    return _create("ones", ctx, names, shape, dtype=np.dtype(dtype))


def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    ctx: Context | None = None,
    names: NamesLike = None,
) -> NDArray:
    """Make an array that is filled with one value.

    Parameters
    ----------
    shape : int or tuple of int
        The size of each axis.
    fill_value : scalar or array_like
        The value, or an array that broadcasts to `shape`.
    dtype : dtype, optional
        The type of the elements. By default it is that of `fill_value`.
    ctx : Context, optional
        The device. By default it is the current context.
    names : sequence of str or None, optional
        A name for each axis.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> full(2, 7).tolist()
    [7, 7]
    """
    extra_dtypes()
    ctx = chosen_context(ctx)
    refuse_masked(fill_value)
    if np.ndim(fill_value) or isinstance(fill_value, NDArray):
        fill_value = array(fill_value, ctx=ctx)._buffer
    return _create("full", ctx, names, shape, fill_value, dtype=dtype)


def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    ctx: Context | None = None,
    names: NamesLike = None,
    delay_alloc: bool = False,
) -> NDArray:
    """Make an array without setting its values.

    Parameters
    ----------
    shape : int or tuple of int
        The size of each axis.
    dtype : dtype, default float64
        The type of the elements.
    ctx : Context, optional
        The device. By default it is the current context.
    names : sequence of str or None, optional
        A name for each axis.
    delay_alloc : bool, default False
        If true, the array takes no memory until its values are used.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> empty((2**20, 2**20), delay_alloc=True)
    [not allocated]
    <NDArray 1048576x1048576 @cpu(0)>
    """
    extra_dtypes()
    if not delay_alloc:
        return _create("empty", ctx, names, shape, dtype=np.dtype(dtype))
    reservation = Reservation(shape, dtype, chosen_context(ctx))
    layout = reservation.stand_in
    checked = checked_names(names, layout.ndim)
    delayed: NDArray = wrap(layout, checked, reservation.context, reservation)
    return delayed


def arange(
    start: Any,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike | None = None,
    *,
    ctx: Context | None = None,
    names: NamesLike = None,
) -> NDArray:
    """Make evenly spaced values, as `numpy.arange` does.

    Parameters
    ----------
    start, stop : number
        The range, which does not include `stop`. If only one is given, the range starts at 0.
    step : number, default 1
        The distance between neighbouring values.
    dtype : dtype, optional
        The type of the elements. By default it is inferred from the other arguments.
    ctx : Context, optional
        The device. By default it is the current context.
    names : sequence of str or None, optional
        A name for each axis.

    Returns
    -------
    NDArray

    Examples
    --------
    >>> arange(1, 7, 2).tolist()
    [1, 3, 5]
    """
    extra_dtypes()
    if np.ndim(step) == 0 and not isinstance(step, np.timedelta64) and step == 0:
        raise ValueError("the step of a range cannot be 0")
    return _create("arange", ctx, names, start, stop, step, dtype=dtype)


def _carried_names(x: Any) -> NamesLike:
    if isinstance(x, NDArray):
        return x.names
    xarray = sys.modules.get("xarray")
    if xarray and isinstance(x, xarray.DataArray | xarray.Variable):
        return [str(dimension) for dimension in x.dims]
    return None


def _create(
    function: str, ctx: Context | None, names: NamesLike, *args: Any, dtype: Any
) -> NDArray:
    ctx = chosen_context(ctx)
    with working_on(ctx) as library:
        return _wrap(getattr(library, function)(*args, dtype=dtype), names, ctx)


def _wrap(buffer: Buffer, names: NamesLike, ctx: Context) -> NDArray:
    result: NDArray = wrap(buffer, checked_names(names, buffer.ndim), ctx)
    return result


def _with_numpy_arrays(data: Any) -> Any:
    """Replace the NDArrays in nested lists. NumPy misreads those that are 0-d or on a GPU."""
    if isinstance(data, list):
        return [_with_numpy_arrays(item) for item in data]
    if isinstance(data, tuple):
        return tuple(_with_numpy_arrays(item) for item in data)
    if isinstance(data, NDArray):
        return on_host(data._buffer)
    return data


def _is_foreign_on_gpu(x: Any) -> bool:
    is_ours = isinstance(x, NDArray) or is_buffer(x)
    return not is_ours and hasattr(x, "__cuda_array_interface__") and hasattr(x, "__dlpack__")


def _shared_buffer(x: Any) -> Buffer | None:
    """Return a buffer that shares the memory of `x`, or None if `x` does not offer its memory."""
    if isinstance(x, NDArray):
        return x._buffer
    if is_buffer(x):
        return x
    if hasattr(x, "__cuda_array_interface__"):
        # CuPy copies what is not on its current device.
        device_id = 0
        if hasattr(x, "__dlpack_device__"):
            _, device_id = x.__dlpack_device__()
        with working_on(gpu(device_id)) as library:
            return library.asarray(x)
    if hasattr(x, "__dlpack__") and not isinstance(x, np.generic):
        # `np.array` would pass `copy` to `__array__`, and PyTorch's does not take it.
        if hasattr(x, "__array__"):
            return np.asarray(x)
        return np.from_dlpack(x)
    return None
