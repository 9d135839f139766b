"""The functions that make an NDArray."""

from __future__ import annotations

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
from ndviz.core.ndarray import NDArray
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
    """A copy of nested lists or of any array, with the dtype that NumPy would infer.

    >>> array([[1, 2], [3, 4]], names=("y", "x"))
    [[1 2]
     [3 4]]
    <NDArray 2x2 @cpu(0)>
    """
    ctx = chosen_context(ctx)
    refuse_masked(data)
    if isinstance(data, NDArray) and names is None:
        names = data.names
    if ctx.device_type == "cpu" and _is_foreign_on_gpu(data):
        data = exported_to_host(data)  # Its own library copies it, without CuPy.
    shared = _shared_buffer(data)
    if shared is None:
        buffer = moved_to(ctx, from_nested(_plain(data) if holds(data, NDArray) else data, dtype))
    elif dtype is None:
        buffer = copied_to(ctx, shared)
    else:
        with working_on(ctx) as library:
            buffer = library.array(moved_to(ctx, shared), dtype=dtype)
    return _named(buffer, names, ctx)


def asarray(x: Any, *, names: NamesLike = None) -> NDArray:
    """`x` as an NDArray that shares its memory where it can. Also the way to rename axes.

    >>> x = np.zeros(2)
    >>> asarray(x)[0] = 5
    >>> x
    array([5., 0.])
    """
    if isinstance(x, NDArray):
        if names is None:
            return x
        reservation = x._reservation
        return x._of(x._layout, checked_names(names, x.ndim), x.context, reservation)
    refuse_masked(x)
    shared = _shared_buffer(x)
    if shared is None and not isinstance(x, list | tuple):
        shared = np.asarray(x)
    return array(x, names=names) if shared is None else _named(shared, names, HOST)


def zeros(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    ctx: Context | None = None,
    names: NamesLike = None,
) -> NDArray:
    """An array of zeros, float64 unless told.

    >>> zeros(2, int).tolist()
    [0, 0]
    """
    return _made("zeros", ctx, names, shape, dtype=np.dtype(dtype))


def ones(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    ctx: Context | None = None,
    names: NamesLike = None,
) -> NDArray:
    """An array of ones, float64 unless told.

    >>> ones((1, 2)).tolist()
    [[1.0, 1.0]]
    """
    return _made("ones", ctx, names, shape, dtype=np.dtype(dtype))


def full(
    shape: ShapeLike,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    ctx: Context | None = None,
    names: NamesLike = None,
) -> NDArray:
    """An array filled with a value, in the dtype of that value unless told.

    >>> full(2, 7).tolist()
    [7, 7]
    """
    ctx = chosen_context(ctx)
    refuse_masked(fill_value)
    if np.ndim(fill_value) or isinstance(fill_value, NDArray):
        fill_value = array(fill_value, ctx=ctx)._buffer
    return _made("full", ctx, names, shape, fill_value, dtype=dtype)


def empty(
    shape: ShapeLike,
    dtype: DTypeLike | None = None,
    *,
    ctx: Context | None = None,
    names: NamesLike = None,
    delay_alloc: bool = False,
) -> NDArray:
    """An array of arbitrary values. With `delay_alloc` it takes no memory until they are used.

    >>> empty((2**20, 2**20), delay_alloc=True)
    [not allocated]
    <NDArray 1048576x1048576 @cpu(0)>
    """
    if not delay_alloc:
        return _made("empty", ctx, names, shape, dtype=np.dtype(dtype))
    reservation = Reservation(shape, dtype, chosen_context(ctx))
    layout = reservation.stand_in
    return NDArray._of(layout, checked_names(names, layout.ndim), reservation.context, reservation)


def arange(
    start: Any,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike | None = None,
    *,
    ctx: Context | None = None,
    names: NamesLike = None,
) -> NDArray:
    """Evenly spaced values from `start` up to but not including `stop`, as `np.arange` gives.

    >>> arange(1, 7, 2).tolist()
    [1, 3, 5]
    """
    if np.ndim(step) == 0 and not isinstance(step, np.timedelta64) and step == 0:
        raise ValueError("the step of a range cannot be 0")
    return _made("arange", ctx, names, start, stop, step, dtype=dtype)


def _made(function: str, ctx: Context | None, names: NamesLike, *args: Any, dtype: Any) -> NDArray:
    ctx = chosen_context(ctx)
    with working_on(ctx) as library:
        return _named(getattr(library, function)(*args, dtype=dtype), names, ctx)


def _named(buffer: Buffer, names: NamesLike, ctx: Context) -> NDArray:
    return NDArray._of(buffer, checked_names(names, buffer.ndim), ctx)


def _plain(data: Any) -> Any:
    """Nested lists with NumPy arrays for NDArrays, which NumPy misreads if 0-d or on a GPU."""
    if isinstance(data, list | tuple):
        return (list if isinstance(data, list) else tuple)(map(_plain, data))
    return on_host(data._buffer) if isinstance(data, NDArray) else data


def _is_foreign_on_gpu(x: Any) -> bool:
    is_ours = isinstance(x, NDArray) or is_buffer(x)
    return not is_ours and hasattr(x, "__cuda_array_interface__") and hasattr(x, "__dlpack__")


def _shared_buffer(x: Any) -> Buffer | None:
    """A buffer on the memory of `x`, if it is one, or offers one."""
    if isinstance(x, NDArray):
        return x._buffer
    if is_buffer(x):
        return x
    if hasattr(x, "__cuda_array_interface__"):
        # CuPy copies what is not on its current device.
        number = x.__dlpack_device__()[1] if hasattr(x, "__dlpack_device__") else 0
        with working_on(gpu(number)) as library:
            return library.asarray(x)
    if hasattr(x, "__dlpack__") and not isinstance(x, np.generic):
        # `np.array` would pass `copy` to `__array__`, and PyTorch's does not take it.
        return np.asarray(x) if hasattr(x, "__array__") else np.from_dlpack(x)
    return None
