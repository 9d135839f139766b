"""One call on traced arrays, in the form that rules read."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ndviz.core.calls import C_PARAMETERS, positional_parameters
from ndviz.core.ndarray import NDArray
from ndviz.tracing.layout import Array
from ndviz.tracing.step import Step


class NoRule(Exception):
    """A rule raises this for a call that it does not understand.

    The message continues "ndviz cannot follow np.pad ...", as "with mode='mean'" does.
    """


@dataclass(slots=True, eq=False)
class Operand:
    """One use of an array in a call. A rule must account for each one that is traced."""

    step: Step
    value: Any
    is_traced: bool
    is_accounted_for: bool = False
    text: str = ""
    """This is the user's own code for the array, once a call has failed."""


def mapped(arguments: Any, change: Callable[[Any], Any]) -> Any:
    """Return a call's arguments with `change` applied inside tuples, lists, dicts and slices.

    This rebuilds arguments, so it opens only what can be built again exactly. To search a user's
    container for arrays, use `sources/trees.py`.
    """
    kind = type(arguments)
    if kind is tuple or kind is list:
        return kind([mapped(item, change) for item in arguments])
    if kind is dict:
        return {key: mapped(item, change) for key, item in arguments.items()}
    if kind is slice:
        return slice(*mapped((arguments.start, arguments.stop, arguments.step), change))
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        return kind._make(mapped(item, change) for item in arguments)
    return change(arguments)


def leaves(arguments: Any) -> list[Any]:
    """Return each value that `mapped` would change, in order."""
    collected: list[Any] = []
    mapped(arguments, collected.append)
    return collected


def operands_in(arguments: Any) -> Iterator[Operand]:
    """Yield each `Operand` among the arguments."""
    return (leaf for leaf in leaves(arguments) if type(leaf) is Operand)


def values_in(arguments: Any) -> Any:
    """Return the arguments with each `Operand` replaced by its array."""
    return mapped(arguments, lambda leaf: leaf.value if type(leaf) is Operand else leaf)


def method_named(name: str) -> Callable[..., Any]:
    """Return a function that calls this method of its first argument."""
    return lambda array, /, *args, **kwargs: getattr(array, name)(*args, **kwargs)


def memory_of(value: Any) -> Array:
    """Return the NumPy array that holds the elements of `value`."""
    if isinstance(value, NDArray):
        value = value._buffer
    return np.asarray(value)


def numpy_function(path: str) -> Any:
    """Return the function at a path such as "linalg.norm", or None if NumPy has none there."""
    function: Any = np
    for name in path.split("."):
        function = getattr(function, name, None)
    return function


# The method takes more arguments by position than `np.astype` does.
_C_PARAMETERS = C_PARAMETERS | {"astype": ("x", "dtype", "order", "casting", "subok", "copy")}


@cache
def _parameters(path: str) -> tuple[str, ...]:
    if path in _C_PARAMETERS:
        return _C_PARAMETERS[path]
    function = numpy_function(path)
    if not callable(function):
        return ()
    return positional_parameters(function)


@dataclass(slots=True)
class Call:
    """The call `function(*args, **kwargs)`, with an `Operand` in place of each array."""

    path: str
    """This finds the rule. Examples are "linalg.norm", a method's name, and "ufunc.reduce"."""
    spelling: str
    """This is how the user wrote it, such as ".sum(", "np.sum", "+" or "[]"."""
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    ufunc: np.ufunc | None = None
    is_method: bool = False
    is_augmented: bool = False
    """This is true for `+=` and similar operators."""
    target: Operand | None = None
    """This is the operand that the call writes to."""
    is_users: bool = True
    """This is false for a failed call inside a library, such as in a layer's `forward`."""

    @property
    def name(self) -> str:
        """The name of the operation, such as "norm", "add" or "add.reduce"."""
        if self.ufunc is None:
            return self.path.rpartition(".")[2]
        return self.ufunc.__name__ + self.path.removeprefix("ufunc").removesuffix(".__call__")

    @property
    def subject(self) -> Operand:
        """The first argument, for the many calls that work on one array."""
        if not self.args or type(self.args[0]) is not Operand:
            raise NoRule("unless its first argument is an array")
        return self.args[0]

    @property
    def operands(self) -> list[Operand]:
        """Every array among the arguments."""
        return list(operands_in((self.args, self.kwargs)))

    def argument(self, name: str, default: Any = None) -> Any:
        """Return the argument for NumPy's parameter `name`, given by keyword or by position."""
        if name in self.kwargs:
            return self.kwargs[name]
        return dict(zip(_parameters(self.path), self.args, strict=False)).get(name, default)

    def axes(self, axis: Any) -> tuple[int, ...]:
        """Return an `axis` argument as numbers of the subject's axes. An NDArray takes names."""
        ndim = self.subject.step.ndim
        self.account_for(axis)  # Like an index, an axis only selects elements.
        if axis is None or not ndim:
            return tuple(range(ndim))
        names = getattr(self.subject.value, "names", None) or ()
        numbers = mapped(values_in(axis), lambda a: names.index(a) if isinstance(a, str) else a)
        return tuple(normalize_axis_tuple(numbers, ndim))

    def account_for(self, *arguments: Any) -> list[Operand]:
        """Note that a rule has considered the operands in these arguments, and return them."""
        operands = list(operands_in(arguments))
        for operand in operands:
            operand.is_accounted_for = True
        return operands

    def use_subject(self) -> Step:
        """Account for the first argument, and return its step."""
        self.account_for(self.subject)
        return self.subject.step

    def copy_selectors(self, arguments: Any) -> Any:
        """Account for arguments that only select elements, such as indices, and copy them.

        A map is computed later, when the user's own arrays may have changed.
        """
        self.account_for(arguments)
        return mapped(values_in(arguments), _snapshot)


def _snapshot(value: Any) -> Any:
    if hasattr(value, "__array__") and not isinstance(value, np.generic | type):
        return np.array(value)
    return value
