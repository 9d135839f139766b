"""Runs a NumPy call on the buffers of its NDArrays, and wraps the arrays that come back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ndviz.core.axes import squeezed_axes
from ndviz.core.buffers import gpu_buffer_types, is_buffer, is_gpu_buffer, on_host, refuse_masked
from ndviz.core.calls import NumpyCall
from ndviz.core.context import HOST, Context, gpu, working_on
from ndviz.core.name_rules import result_names
from ndviz.core.storage import Storage

# These read no values, so a delayed array can stay delayed.
_QUESTIONS = frozenset({"shape", "ndim", "size", "result_type", "iscomplexobj", "isrealobj"})
_RESHAPES = frozenset({"reshape", "squeeze", "expand_dims"})
# These give a bool, which needs no context, so they may compare arrays on two CPU contexts.
_VERDICTS = frozenset({"allclose", "array_equal", "shares_memory", "may_share_memory"})
# CuPy gives a 0-d array where NumPy gives a scalar. From these, NumPy too gives an array.
_NEVER_SCALAR = _RESHAPES | {"astype", "copy", "transpose", "broadcast_to", "where", "real", "imag"}


def is_foreign(kind: type, protocol: str) -> bool:
    """Whether a type has its own say in a NumPy protocol, which we must leave to it."""
    if issubclass(kind, (Storage, *gpu_buffer_types())):
        return False
    numpys = getattr(np.ndarray, protocol)
    return getattr(kind, protocol, numpys) is not numpys


def unwrapped(value: Any) -> Any:
    """A value with each NDArray in it, however deep in lists and tuples, made its buffer."""
    return _mapped(value, lambda array: array._buffer if isinstance(array, Storage) else array)


def run(call: NumpyCall, origin: Storage) -> Any:
    """The result of the call. `origin` is the NDArray that NumPy handed it to."""
    call = call.with_axis_numbers()
    if call.name == "squeeze" and origin.ndim:
        squeezed_axes(origin.shape, call.get("axis"), origin.names)  # For its better error.
    reservation = origin._reservation
    stays_delayed = reservation is not None and _only_reshapes(call, origin)
    operands: list[Any] = []

    def unwrap(array: Any) -> Any:
        operands.append(array)
        if not isinstance(array, Storage):
            refuse_masked(array)
            return array
        is_unread = call.name in _QUESTIONS or (stays_delayed and array is origin)
        return array._layout if is_unread else array._buffer

    args = _mapped(call.args, unwrap)
    kwargs = {key: _mapped(value, unwrap) for key, value in call.kwargs.items()}
    ctx = origin.context
    if call.name not in _QUESTIONS:
        _require_one_context(ctx, operands, any_cpu=call.name in _VERDICTS)
    if ctx.device_type == "gpu":
        with working_on(ctx):
            result = call.function(*args, **kwargs)
    else:
        # Skip a second dispatch, which would come back here for an NDArray in, say, a deque.
        result = getattr(call.function, "_implementation", call.function)(*args, **kwargs)

    out = call.get("out")
    outputs = out if isinstance(out, tuple) else (out,)
    named = any(isinstance(array, Storage) and array.names for array in operands)

    def wrap(buffer: Any) -> Any:
        if isinstance(buffer, Storage):
            return buffer
        for output in outputs:
            if buffer is unwrapped(output):
                return output
        if buffer.ndim == 0 and is_gpu_buffer(buffer) and _gives_scalars(call):
            return on_host(buffer)[()]
        names = result_names(call, buffer.shape) if named else None
        if buffer is origin._layout and names in (None, origin.names):
            return origin
        return origin._of(buffer, names, ctx, reservation if stays_delayed else None)

    return _mapped(result, wrap)


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to every array in nested lists and tuples, named tuples included."""
    if isinstance(value, list | tuple):
        items = [_mapped(item, change) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return items if isinstance(value, list) else getattr(value, "_make", tuple)(items)
    return change(value) if isinstance(value, Storage) or is_buffer(value) else value


def _only_reshapes(call: NumpyCall, origin: Storage) -> bool:
    """Whether the result is a row-order view of all of `origin`."""
    return (
        call.name in _RESHAPES
        and call.operand() is origin
        and call.get("order", "C") == "C"
        and not call.get("copy")
    )


def _gives_scalars(call: NumpyCall) -> bool:
    return call.name not in _NEVER_SCALAR and not call.name.endswith("_like")


def _require_one_context(ctx: Context, operands: list[Any], any_cpu: bool) -> None:
    for array in operands:
        if isinstance(array, Storage):
            other = array.context
        elif is_gpu_buffer(array):
            other = gpu(array.device.id)
        else:
            other = ctx if ctx.device_type == "cpu" else HOST
        if other != ctx and not (any_cpu and other.device_type == ctx.device_type == "cpu"):
            raise ValueError(
                f"cannot combine an array on {ctx} with one on {other}. "
                f"Move one first, with nv.asarray(x).as_in_context(nv.{ctx})."
            )
