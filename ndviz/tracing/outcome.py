"""What a traced function returned or raised, whatever its library."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ndviz.tracing.call import leaves, mapped
from ndviz.tracing.internal import is_internal, passes_errors_on


@passes_errors_on
def outcome_of(
    function: Callable[..., Any], arguments: Sequence[Any]
) -> tuple[Any, Exception | None]:
    """Call the user's function, and return its result and its error. One of the two is None."""
    try:
        return function(*arguments), None
    except Exception as error:
        return None, error


def is_numbers(result: Any) -> bool:
    """Return whether a result is a number, a NumPy array, or lists that could be an array."""
    if not isinstance(result, list):
        return isinstance(result, int | float | complex | np.ndarray | np.generic)
    if not all(type(leaf) in (bool, int, float, complex) for leaf in leaves(result)):
        return False
    try:
        return bool(np.size(result))
    except ValueError:  # The lists have different lengths.
        return False


def led_to(cause: BaseException, error: BaseException | None) -> bool:
    """Return whether `error` is `cause`, or was raised while `cause` was handled."""
    while error is not None and error is not cause:
        error = error.__cause__ or error.__context__
    return error is cause


def internal_cause(error: BaseException | None) -> BaseException | None:
    """Return the bug in ndviz that led to `error`, if any. Libraries wrap what they catch."""
    while error is not None and not is_internal(error):
        error = error.__cause__ or error.__context__
    return error


def with_leaves_changed(result: Any, change: Callable[[Any], Any], array_type: type) -> Any:
    """Return a function's result with `change` applied to each leaf.

    Unlike `mapped`, this also opens the user's own objects, and changes them in place. A field of
    such an object is opened only if it holds an `array_type`.
    """
    return mapped(result, partial(_changed_leaf, change, array_type))


def _changed_leaf(change: Callable[[Any], Any], array_type: type, leaf: Any) -> Any:
    if issubclass(type(leaf), array_type):
        return change(leaf)
    if isinstance(leaf, tuple):  # The values and indices of `torch.max` are such a tuple.
        items = with_leaves_changed(list(leaf), change, array_type)
        if all(map(operator.is_, items, leaf)):
            return leaf
        return type(leaf)(items)
    if isinstance(leaf, dict):
        for key, value in with_leaves_changed(dict(leaf), change, array_type).items():
            leaf[key] = value
    elif not callable(leaf) and hasattr(leaf, "__dict__"):
        fields = vars(leaf)
        for name, value in fields.items():
            if any(issubclass(type(item), array_type) for item in leaves(value)):
                fields[name] = with_leaves_changed(value, change, array_type)
    return change(leaf)
