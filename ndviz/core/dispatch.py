"""Runs a NumPy call on the buffers of its NDArrays, and wraps the arrays that come back.

NumPy hands a call to an NDArray through `__array_ufunc__` or `__array_function__`, and both come to
`run`. It replaces axis names with numbers and NDArrays with their NumPy or CuPy arrays, and makes
the same call again. Each array in the result becomes an NDArray, named by `name_rules`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ndviz.core.axes import squeezed_axes
from ndviz.core.buffers import gpu_buffer_types, is_buffer, is_gpu_buffer, on_host, refuse_masked
from ndviz.core.calls import NumpyCall
from ndviz.core.context import HOST, Context, gpu, working_on
from ndviz.core.name_rules import result_names
from ndviz.core.storage import Reservation, Storage

# These read no values, so a delayed array can stay delayed.
_READS_NO_VALUES = frozenset({"shape", "ndim", "size", "result_type", "iscomplexobj", "isrealobj"})
_RESHAPES = frozenset({"reshape", "squeeze", "expand_dims"})
# These give a bool, which needs no context, so they may compare arrays on two CPU contexts.
_GIVES_BOOL = frozenset({"allclose", "array_equal", "shares_memory", "may_share_memory"})
# CuPy gives a 0-d array where NumPy gives a scalar, except in these, where both give an array.
_NEVER_SCALAR = _RESHAPES | {"astype", "copy", "transpose", "broadcast_to", "where", "real", "imag"}


def is_foreign(kind: type, protocol: str) -> bool:
    """Return whether another library's type implements this NumPy protocol for itself."""
    if issubclass(kind, (Storage, *gpu_buffer_types())):
        return False
    default = getattr(np.ndarray, protocol)
    return getattr(kind, protocol, default) is not default


def unwrapped(value: Any) -> Any:
    """Replace each NDArray in a value with its buffer, however deep in lists and tuples it is."""
    return _map_arrays(value, _buffer_of)


def _buffer_of(array: Any) -> Any:
    if isinstance(array, Storage):
        return array._buffer
    return array


def run(call: NumpyCall, origin: Storage) -> Any:
    """Return the result of the call. `origin` is the NDArray that NumPy handed the call to."""
    call = call.with_axis_numbers()
    if call.name == "squeeze" and origin.ndim:
        # This raises a clearer error than NumPy would.
        squeezed_axes(origin.shape, call.get("axis"), origin.names)
    # A reshaped view of an array whose memory is not allocated yet shares its reservation.
    reservation = None
    if origin._reservation is not None and _only_reshapes(call, origin):
        reservation = origin._reservation
    operands: list[Any] = []

    def unwrap(array: Any) -> Any:
        operands.append(array)
        if not isinstance(array, Storage):
            refuse_masked(array)
            return array
        stays_delayed = reservation is not None and array is origin
        if stays_delayed or call.name in _READS_NO_VALUES:
            return array._layout
        return array._buffer

    args = _map_arrays(call.args, unwrap)
    kwargs = {key: _map_arrays(value, unwrap) for key, value in call.kwargs.items()}
    if call.name not in _READS_NO_VALUES:
        _require_one_context(origin.context, operands, any_cpu=call.name in _GIVES_BOOL)
    result = _call_on(origin.context, call.function, args, kwargs)
    has_names = any(isinstance(array, Storage) and array.names for array in operands)
    return _map_arrays(result, lambda buffer: _wrap(buffer, call, origin, has_names, reservation))


def _call_on(ctx: Context, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    if ctx.device_type == "gpu":
        with working_on(ctx):
            return function(*args, **kwargs)
    # A second dispatch would come back here for an NDArray that is inside, say, a deque.
    return getattr(function, "_implementation", function)(*args, **kwargs)


def _wrap(
    buffer: Any, call: NumpyCall, origin: Storage, has_names: bool, reservation: Reservation | None
) -> Any:
    """Return what the user gets for one array in the result."""
    if isinstance(buffer, Storage):
        return buffer
    outputs = call.get("out")
    if not isinstance(outputs, tuple):
        outputs = (outputs,)
    for output in outputs:
        if buffer is unwrapped(output):
            return output
    if buffer.ndim == 0 and is_gpu_buffer(buffer) and _gives_scalars(call):
        return on_host(buffer)[()]
    names = None
    if has_names:
        names = result_names(call, buffer.shape)
    if buffer is origin._layout and names in (None, origin.names):
        return origin
    return origin._of(buffer, names, origin.context, reservation)


def _map_arrays(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to every array in nested lists and tuples, named tuples included."""
    if isinstance(value, list | tuple):
        items = [_map_arrays(item, change) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        if isinstance(value, list):
            return items
        make_tuple = getattr(value, "_make", tuple)
        return make_tuple(items)
    if isinstance(value, Storage) or is_buffer(value):
        return change(value)
    return value


def _only_reshapes(call: NumpyCall, origin: Storage) -> bool:
    """Return whether the result is a view of all of `origin`, in row-major order."""
    return (
        call.name in _RESHAPES
        and call.operand() is origin
        and call.get("order", "C") == "C"
        and not call.get("copy")
    )


def _gives_scalars(call: NumpyCall) -> bool:
    return call.name not in _NEVER_SCALAR and not call.name.endswith("_like")


def _require_one_context(ctx: Context, operands: list[Any], any_cpu: bool) -> None:
    """Raise if an operand is not on `ctx`. With `any_cpu`, all CPU contexts count as one."""
    for array in operands:
        other = _context_of(array, beside=ctx)
        both_on_cpu = other.device_type == ctx.device_type == "cpu"
        if other != ctx and not (any_cpu and both_on_cpu):
            raise ValueError(
                f"cannot combine an array on {ctx} with one on {other}. "
                f"Move one first, with nv.asarray(x).as_in_context(nv.{ctx})."
            )


def _context_of(array: Any, beside: Context) -> Context:
    if isinstance(array, Storage):
        return array.context
    if is_gpu_buffer(array):
        return gpu(array.device.id)
    # A NumPy array has no context of its own, so it fits any CPU context.
    if beside.device_type == "cpu":
        return beside
    return HOST
