"""Runs a NumPy call on the buffers of its NDArrays, and wraps the arrays that come back.

NumPy hands a call to an NDArray through `__array_ufunc__` or `__array_function__`, and both come to
`run`. It replaces axis names with numbers and NDArrays with their NumPy or CuPy arrays, and makes
the same call again. Each array in the result becomes an NDArray, named by `name_rules`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ndviz.core.axes import Names, squeezed_axes
from ndviz.core.buffers import gpu_buffer_types, is_buffer, is_gpu_buffer, on_host, refuse_masked
from ndviz.core.calls import NumpyCall
from ndviz.core.context import HOST, Context, gpu, working_on
from ndviz.core.name_checks import add_names_to, check_call
from ndviz.core.name_rules import result_names
from ndviz.core.storage import Storage

# These read no values, so a delayed array can stay delayed.
_READS_NO_VALUES = frozenset({"shape", "ndim", "size", "result_type", "iscomplexobj", "isrealobj"})
_RESHAPES = frozenset({"reshape", "squeeze", "expand_dims"})
# These give a bool, which needs no context, so they may compare arrays on two CPU contexts.
_GIVES_BOOL = frozenset({"allclose", "array_equal", "shares_memory", "may_share_memory"})
# CuPy gives a 0-d array where NumPy gives a scalar, except in these, where both give an array.
_NEVER_SCALAR = _RESHAPES | {"astype", "copy", "transpose", "broadcast_to", "where", "real", "imag"}


# A loop makes the same call again and again, and to follow its axes takes longer than a small sum.
_names_cache: dict[Hashable, Names | None] = {}
_MAX_CACHED_NAMES = 1024


def is_foreign(kind: type, protocol: str) -> bool:
    """Return whether another library's type implements this NumPy protocol for itself."""
    if issubclass(kind, Storage) or issubclass(kind, gpu_buffer_types()):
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
    operands = _Operands(call, origin)
    args = _map_arrays(call.args, operands.unwrap)
    kwargs = {key: _map_arrays(value, operands.unwrap) for key, value in call.kwargs.items()}
    if call.name not in _READS_NO_VALUES:
        _require_one_context(origin.context, operands.given, any_cpu=call.name in _GIVES_BOOL)
    check_call(call, operands.named)
    try:
        result = _call_on(origin.context, call.function, args, kwargs)
    except (ValueError, IndexError) as error:
        add_names_to(error, *operands.named)
        raise
    return _map_arrays(result, operands.wrap)


class _Operands:
    """Replaces the NDArrays of one call with their buffers, and wraps its results."""

    def __init__(self, call: NumpyCall, origin: Storage) -> None:
        self._call = call
        self._origin = origin
        self.given: list[Any] = []
        self.named: list[Storage] = []
        self._buffers: list[Any] = []
        # A reshaped view of an array whose memory is not allocated yet shares its reservation.
        self._reservation = None
        if origin._reservation is not None and _only_reshapes(call, origin):
            self._reservation = origin._reservation

    def unwrap(self, array: Any) -> Any:
        buffer = array
        if isinstance(array, Storage):
            if array.names:
                self.named.append(array)
            stays_delayed = self._reservation is not None and array is self._origin
            if stays_delayed or self._call.name in _READS_NO_VALUES:
                buffer = array._layout
            else:
                buffer = array._buffer
        elif type(array) is not np.ndarray and not self._keeps_masks():
            refuse_masked(array)
        self.given.append(array)
        self._buffers.append(buffer)
        return buffer

    def _keeps_masks(self) -> bool:
        """Return whether the result would be masked. NumPy's other functions may drop a mask."""
        is_elementwise = self._call.name == "ufunc.__call__"
        return is_elementwise and not any(isinstance(one, Storage) for one in self._outputs())

    def _outputs(self) -> tuple[Any, ...]:
        outputs = self._call.get("out")
        if isinstance(outputs, tuple):
            return outputs
        return (outputs,)

    def wrap(self, buffer: Any) -> Any:
        """Return what the user gets for one array in the result."""
        is_on_host = type(buffer) is np.ndarray
        if not is_on_host and not is_gpu_buffer(buffer):
            return buffer  # It is an NDArray already, or another subclass such as a masked array.
        given = None
        for operand, operand_buffer in zip(self.given, self._buffers, strict=True):
            if operand_buffer is buffer:
                given = operand
                if any(given is output for output in self._outputs()):
                    return given
        if not is_on_host and buffer.ndim == 0 and _gives_scalars(self._call):
            return on_host(buffer)[()]
        names = self._result_names(buffer.shape)
        origin = self._origin
        if given is origin and names in (None, origin.names):
            return origin
        if self._reservation is not None:
            return origin._of(buffer, names, origin.context, self._reservation)
        return origin._derived(buffer, names)

    def _result_names(self, shape: tuple[int, ...]) -> Names | None:
        if not self.named:
            return None
        key = _cache_key(self._call, shape)
        if key is None:
            return result_names(self._call, shape)
        try:
            return _names_cache[key]
        except KeyError:
            names = result_names(self._call, shape)
        if len(_names_cache) >= _MAX_CACHED_NAMES:
            _names_cache.clear()
        _names_cache[key] = names
        return names


def _cache_key(call: NumpyCall, shape: tuple[int, ...]) -> Hashable:
    """Return all that the names of a result depend on, or None if an argument is not simple."""
    key: list[Hashable] = [call.name, shape, *call.kwargs]
    for argument in (*call.args, *call.kwargs.values()):
        if isinstance(argument, Storage) and argument.ndim:
            key.append((argument.names, argument.shape, argument.dtype.kind))
        elif type(argument) is float:
            key.append(float)
        elif argument is None or type(argument) in (int, bool, str):
            key.append(argument)
        else:
            return None
    return tuple(key)


def _call_on(ctx: Context, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    if ctx.device_type == "gpu":
        with working_on(ctx):
            return function(*args, **kwargs)
    # A second dispatch would come back here for an NDArray that is inside, say, a deque.
    return getattr(function, "_implementation", function)(*args, **kwargs)


def _map_arrays(value: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to every array in nested lists and tuples, named tuples included."""
    if isinstance(value, Storage):
        return change(value)
    if isinstance(value, (list, tuple)):
        items = [_map_arrays(item, change) for item in value]
        if all(map(operator.is_, items, value)):
            return value
        if isinstance(value, list):
            return items
        make_tuple = getattr(value, "_make", tuple)
        return make_tuple(items)
    if is_buffer(value):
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
        if other is ctx:
            continue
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
