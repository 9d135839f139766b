"""How NumPy and Python talk to an NDArray: dispatch, conversion, indexing and operators."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ndviz.core.axes import Names, key_by_position, tidy_names
from ndviz.core.buffers import is_buffer, moved_to, on_host, refuse_masked
from ndviz.core.calls import NumpyCall, path_of
from ndviz.core.context import working_on
from ndviz.core.dispatch import is_foreign, run, unwrapped
from ndviz.core.name_checks import add_names_to, check_broadcast, check_masks
from ndviz.core.name_rules import indexed_names, picks_one_value
from ndviz.core.storage import Storage


def _operator(name: str, rule: str = "ufunc.__call__") -> Callable[[Any, Any], Any]:
    """Make the method for an operator for which ndarray does more than call the ufunc."""

    def method(self: Any, other: Any) -> Any:
        if is_foreign(type(other), "__array_ufunc__"):
            return getattr(NDArrayOperatorsMixin, name)(self, other)
        return run(NumpyCall(rule, getattr(operator, name), (self, other), {}), self)

    return method


class Protocols(Storage):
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

    def __getitem__(self, key: Any) -> Any:
        key = self._checked_key(key)
        try:
            result = self._index_buffer(key)
        except IndexError as error:
            add_names_to(error, self)
            raise
        if not is_buffer(result):
            return result
        if self.dtype.hasobject and picks_one_value(key, self.ndim):
            return result  # An element of an object array may itself be an array.
        return self._derived(result, self._indexed_names(key, result.ndim))

    def _checked_key(self, key: Any) -> Any:
        """Return an index by position. Raise if a mask in it has the wrong names."""
        names = self.names
        key = key_by_position(key, names, self.ndim)
        if isinstance(key, str) and key in (names or ()) and not self.dtype.names:
            raise IndexError(f"To index the axis {key!r}, use a dict, as in a[{{{key!r}: 0}}].")
        if names and type(key) is not int:
            check_masks(self, key)
        return key

    def _index_buffer(self, key: Any) -> Any:
        if self._context.device_type == "cpu":
            return self._buffer[unwrapped(key)]
        with working_on(self.context):
            result = self._buffer[unwrapped(key)]
        if picks_one_value(key, self.ndim):  # CuPy gives a 0-d array where NumPy gives a scalar.
            return on_host(result)[()]
        return result

    def _indexed_names(self, key: Any, ndim: int) -> Names | None:
        names = self.names
        if names is None:
            return None
        if type(key) is int:
            return tidy_names(names[1:])
        if _names_fields(key):
            return names + (None,) * (ndim - self.ndim)
        return tidy_names(indexed_names(names, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        refuse_masked(value)
        key = self._checked_key(key)
        named = [array for array in (self, value) if isinstance(array, Storage) and array.names]
        if len(named) == 2:
            target = self[key]
            if isinstance(target, Storage) and target.names:
                check_broadcast([target, value])
        if isinstance(value, Storage):
            value = value._buffer
        if is_buffer(value):
            value = moved_to(self.context, value)
        with working_on(self.context) as library:
            if library is not np and isinstance(value, list | tuple):
                value = library.asarray(unwrapped(value), dtype=self.dtype)
            try:
                self._buffer[unwrapped(key)] = value
            except (ValueError, IndexError) as error:
                add_names_to(error, *named)
                raise

    def __iter__(self) -> Iterator[Any]:
        if self.ndim == 0:
            raise TypeError("iteration over a 0-d array")
        if self.ndim == 1:
            return iter(on_host(self._buffer))
        return (self[position] for position in range(self.shape[0]))

    def __contains__(self, value: object) -> bool:
        return bool(np.any(self == value))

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
