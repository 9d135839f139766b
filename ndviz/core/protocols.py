"""How NumPy and Python talk to an NDArray: dispatch, conversion, indexing and operators."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike
from numpy.typing import NDArray as HostArray

from ndviz.core.axes import tidy_names
from ndviz.core.buffers import is_buffer, moved_to, on_host, refuse_masked
from ndviz.core.calls import NumpyCall, path_of
from ndviz.core.context import working_on
from ndviz.core.dispatch import is_foreign, run, unwrapped
from ndviz.core.name_rules import indexed_names, picks_one_value
from ndviz.core.storage import Storage


def _operator(name: str, rule: str = "ufunc.__call__") -> Callable[[Any, Any], Any]:
    """Make the method for an operator for which ndarray does more than call the ufunc."""

    def method(self: Any, other: Any) -> Any:
        if is_foreign(type(other), "__array_ufunc__"):
            return getattr(NDArrayOperatorsMixin, name)(self, other)
        return run(NumpyCall(rule, getattr(operator, name), (self, other), {}), self)

    return method


class Protocols(Storage, NDArrayOperatorsMixin):
    """Everything here hands the work to NumPy, or through NumPy's protocols to CuPy."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
        operands = (*inputs, *kwargs.get("out", ()), kwargs.get("where"))
        if any(is_foreign(type(operand), "__array_ufunc__") for operand in operands):
            return NotImplemented
        if method == "at" and isinstance(inputs[0], Storage) and not inputs[0].writable:
            # NumPy's fast path for `at` writes without looking at the flag.
            raise ValueError(f"np.{ufunc.__name__}.at cannot write to a read-only array")
        name = f"ufunc.{method}"
        if ufunc.signature:  # One such as matmul is not elementwise, so it has a rule of its own.
            name = ufunc.__name__
        function = ufunc
        if method != "__call__":
            function = getattr(ufunc, method)
        return run(NumpyCall(name, function, inputs, kwargs), self)

    def __array_function__(
        self,
        func: Callable[..., Any],
        types: Collection[type],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        if any(is_foreign(kind, "__array_function__") for kind in types):
            return NotImplemented
        return run(NumpyCall(path_of(func), func, args, kwargs), self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray[Any]:
        if self.context.device_type == "gpu":
            raise TypeError(
                f"NumPy cannot read an array on {self.context}. To copy it, call its asnumpy()."
            )
        return np.array(self._buffer, dtype=dtype, copy=copy)

    @property
    def __array_interface__(self) -> Any:
        # Pillow needs this. NumPy prefers it to __array__, but it cannot spell types like bfloat16.
        is_plain = self.dtype.kind in "biufc" and self.dtype.isbuiltin == 1
        if self.context.device_type == "gpu" or not is_plain or not self._allocated:
            raise AttributeError("__array_interface__")
        return self._buffer.__array_interface__

    @property
    def __cuda_array_interface__(self) -> Any:
        if self.context.device_type == "cpu":
            raise AttributeError("__cuda_array_interface__")
        return self._buffer.__cuda_array_interface__

    def __dlpack__(self, **options: Any) -> Any:
        with working_on(self.context):
            return self._buffer.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._buffer.__dlpack_device__()

    def __getitem__(self, key: Any) -> Any:
        if self.context.device_type == "gpu":
            with working_on(self.context):
                result = self._buffer[unwrapped(key)]
            if picks_one_value(key, self.ndim):
                return on_host(result)[()]
        else:
            result = self._buffer[unwrapped(key)]
            # A value of an object array may itself be an array.
            if not is_buffer(result) or (self.dtype.hasobject and picks_one_value(key, self.ndim)):
                return result
        if self.names is None:
            names = None
        elif _names_fields(key):
            names = self.names + (None,) * (result.ndim - self.ndim)
        else:
            names = tidy_names(indexed_names(self.names, key))
        return self._of(result, names, self.context)

    def __setitem__(self, key: Any, value: Any) -> None:
        refuse_masked(value)
        if isinstance(value, Storage):
            value = value._buffer
        if is_buffer(value):
            value = moved_to(self.context, value)
        with working_on(self.context) as library:
            if library is not np and isinstance(value, list | tuple):
                value = library.asarray(unwrapped(value), dtype=self.dtype)
            self._buffer[unwrapped(key)] = value

    def __len__(self) -> int:
        return len(self._layout)

    def __iter__(self) -> Iterator[Any]:
        if self.ndim == 0:
            raise TypeError("iteration over a 0-d array")
        if self.ndim == 1:
            return iter(on_host(self._buffer))
        return (self[position] for position in range(len(self)))

    def __contains__(self, value: object) -> bool:
        return bool(np.any(self == value))

    def __bool__(self) -> bool:
        return bool(self._buffer)

    def __int__(self) -> int:
        return int(self._buffer)

    def __float__(self) -> float:
        return float(self._buffer)

    def __complex__(self) -> complex:
        return complex(self._buffer)

    def __index__(self) -> int:
        if self.ndim:
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return operator.index(on_host(self._buffer))

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        return format(on_host(self._buffer), spec)

    # ndarray compares records and unrelated types, has short cuts for some powers, and lets a
    # sparse matrix do the product.
    __eq__ = _operator("__eq__")
    __ne__ = _operator("__ne__")
    __pow__ = _operator("__pow__")
    __matmul__ = _operator("__matmul__", rule="matmul")
    __hash__ = None  # type: ignore[assignment]


def _names_fields(key: Any) -> bool:
    """Return whether an index picks fields of a structured array by name."""
    if isinstance(key, list) and key:
        return isinstance(key[0], str)
    return isinstance(key, str)
