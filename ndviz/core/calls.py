"""A call of a NumPy function, with its arguments found by name and its axes as numbers."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ndviz.core.axes import Names, axis_number, broadcast_names
from ndviz.core.storage import names_of

_AXIS_PARAMETERS = frozenset({"axis", "axes", "axis1", "axis2", "source", "destination"})
# These apply one axis to operands that may differ in rank, so it must count from the right.
_BROADCASTING = frozenset({"vecdot", "linalg.vecdot", "cross", "linalg.cross"})
# Written in C, and without a signature before NumPy 2.4.
C_PARAMETERS = {"concatenate": ("arrays", "axis", "out"), "dot": ("a", "b", "out")}


@dataclass(frozen=True, slots=True)
class NumpyCall:
    """`function(*args, **kwargs)`. `name` is its path below `numpy`, or `ufunc.METHOD`."""

    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the parameters that can be given by position."""
        if self.name.startswith("ufunc.") or isinstance(self.function, np.ufunc):
            return ()  # NumPy passes all but the inputs of a ufunc by keyword.
        return C_PARAMETERS.get(self.name) or positional_parameters(self.function)

    def get(self, parameter: str, default: Any = None) -> Any:
        """An argument by name, however it was passed."""
        by_position = dict(zip(self.parameters, self.args, strict=False))
        return self.kwargs.get(parameter, by_position.get(parameter, default))

    def operand(self, position: int = 0) -> Any:
        """An argument by position, however it was passed."""
        if position < len(self.args):
            return self.args[position]
        return self.kwargs.get(self.parameters[position])

    def with_axis_numbers(self) -> NumpyCall:
        """The same call, with every axis name replaced by its number."""
        args = list(self.args)
        for position, parameter in enumerate(self.parameters[: len(args)]):
            args[position] = self._numbered(parameter, args[position])
        kwargs = {key: self._numbered(key, value) for key, value in self.kwargs.items()}
        return NumpyCall(self.name, self.function, tuple(args), kwargs)

    def _numbered(self, parameter: str, value: Any) -> Any:
        if parameter not in _AXIS_PARAMETERS or not _holds_a_name(value):
            return value
        if self.name in ("tensordot", "linalg.tensordot") and not isinstance(value, str):
            return [_numbers(axes, names_of(self.operand(i))) for i, axes in enumerate(value)]
        if self.name in _BROADCASTING:
            names = broadcast_names(names_of(self.operand(i)) for i in (0, 1))
            return axis_number(value, names, len(names)) - len(names)
        subject = self.get("arr", self.get("a")) if callable(self.operand()) else self.operand()
        return _numbers(value, self.joined_names(subject))

    def joined_names(self, arrays: Any) -> Names:
        """The names of an operand; for a function that joins arrays, those they agree on."""
        if self.name.endswith(("concatenate", "stack")) and self.name != "unstack":
            return broadcast_names(map(names_of, arrays))
        return names_of(arrays)


def path_of(function: Callable[..., Any]) -> str:
    """The name of a function below `numpy`, such as "sum" or "linalg.norm"."""
    return f"{function.__module__}.{function.__name__}".removeprefix("numpy.")


@lru_cache(maxsize=1024)
def positional_parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return ()
    return tuple(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)


def _holds_a_name(axes: Any) -> bool:
    return isinstance(axes, str) or (
        isinstance(axes, list | tuple) and any(map(_holds_a_name, axes))
    )


def _numbers(axes: Any, names: Names) -> Any:
    if isinstance(axes, list | tuple):
        return tuple(_numbers(axis, names) for axis in axes)
    return axis_number(axes, names, len(names)) if isinstance(axes, str) else axes
