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
    """Raised by a rule for a call that it does not understand; the message says what about it."""


@dataclass(slots=True, eq=False)
class Operand:
    """One use of an array in a call. A rule must account for each traced one."""

    step: Step
    value: Any
    traced: bool
    accounted: bool = False
    text: str = ""
    """The user's own code for it, once a call has failed."""


def mapped(tree: Any, change: Callable[[Any], Any]) -> Any:
    """`tree` with `change` applied to every leaf of its tuples, lists, dicts and slices."""
    kind = type(tree)
    if kind is tuple or kind is list:
        return kind([mapped(item, change) for item in tree])
    if kind is dict:
        return {key: mapped(item, change) for key, item in tree.items()}
    if kind is slice:
        return slice(*mapped((tree.start, tree.stop, tree.step), change))
    if issubclass(kind, tuple) and hasattr(kind, "_make"):
        return kind._make(mapped(item, change) for item in tree)
    return change(tree)


def leaves(tree: Any) -> list[Any]:
    collected: list[Any] = []
    mapped(tree, collected.append)
    return collected


def operands_in(tree: Any) -> Iterator[Operand]:
    return (leaf for leaf in leaves(tree) if type(leaf) is Operand)


def values_in(tree: Any) -> Any:
    return mapped(tree, lambda leaf: leaf.value if type(leaf) is Operand else leaf)


def method_named(name: str) -> Callable[..., Any]:
    """A function that calls this method of its first argument."""
    return lambda array, /, *args, **kwargs: getattr(array, name)(*args, **kwargs)


def memory_of(value: Any) -> Array:
    """The NumPy array that holds `value`'s cells."""
    return np.asarray(value._buffer if isinstance(value, NDArray) else value)


# The method takes more arguments by position than `np.astype` does.
_C_PARAMETERS = C_PARAMETERS | {"astype": ("x", "dtype", "order", "casting", "subok", "copy")}


@cache
def _parameters(path: str) -> tuple[str, ...]:
    if path in _C_PARAMETERS:
        return _C_PARAMETERS[path]
    function: Any = np
    try:
        for name in path.split("."):
            function = getattr(function, name)
        return positional_parameters(function)
    except (AttributeError, TypeError):
        return ()


@dataclass(slots=True)
class Call:
    """`function(*args, **kwargs)`, with an `Operand` in place of each array.

    `path` finds the rule: a function's place in NumPy ("linalg.norm"), a method's name, or for a
    ufunc the method used ("ufunc.reduce"). `spelling` is how the user wrote it: ".sum", "np.sum",
    "+", "[]". `is_augmented` is for `+=` and its kin. `target` is the operand that is written to.
    """

    path: str
    spelling: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    ufunc: np.ufunc | None = None
    is_method: bool = False
    is_augmented: bool = False
    target: Operand | None = None
    is_users: bool = True
    """False for a failed call that is written inside a library, such as a layer's `forward`."""

    @property
    def name(self) -> str:
        if self.ufunc is None:
            return self.path.rpartition(".")[2]
        return self.ufunc.__name__ + self.path.removeprefix("ufunc").removesuffix(".__call__")

    @property
    def subject(self) -> Operand:
        """The first argument, for the many calls that work on one array."""
        first = self.args[0] if self.args else None
        if type(first) is not Operand:
            raise NoRule("unless its first argument is an array")
        return first

    def argument(self, name: str, default: Any = None) -> Any:
        """The argument for NumPy's parameter `name`, given by keyword or by position."""
        if name in self.kwargs:
            return self.kwargs[name]
        return dict(zip(_parameters(self.path), self.args, strict=False)).get(name, default)

    def axes(self, axis: Any) -> tuple[int, ...]:
        """An `axis` argument as the subject's axis numbers. An NDArray also takes names."""
        step = self.subject.step
        self.feeders(axis)  # like an index, it only chooses
        if axis is None or not step.ndim:
            return tuple(range(step.ndim))
        names = getattr(self.subject.value, "names", None) or ()
        numbers = mapped(values_in(axis), lambda a: names.index(a) if isinstance(a, str) else a)
        return tuple(normalize_axis_tuple(numbers, step.ndim))

    def feeders(self, *trees: Any) -> list[Operand]:
        """The operands in `trees`, whose values enter the result."""
        operands = list(operands_in(trees))
        for operand in operands:
            operand.accounted = True
        return operands

    def choosers(self, tree: Any) -> Any:
        """A private copy of arguments that only choose cells, as the map is built later."""
        self.feeders(tree)
        return mapped(values_in(tree), _snapshot)


def _snapshot(value: Any) -> Any:
    is_array = hasattr(value, "__array__") and not isinstance(value, np.generic | type)
    return np.array(value) if is_array else value
