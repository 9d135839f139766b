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
    try:
        return function(*arguments), None
    except Exception as error:
        return None, error


def is_numbers(result: Any) -> bool:
    """Whether a result is a number, a NumPy array, or lists of numbers that could be one."""
    if not isinstance(result, list):
        return isinstance(result, int | float | complex | np.ndarray | np.generic)
    if not all(type(leaf) in (bool, int, float, complex) for leaf in leaves(result)):
        return False
    try:
        return bool(np.size(result))
    except ValueError:  # ragged
        return False


def led_to(cause: BaseException, error: BaseException | None) -> bool:
    while error is not None and error is not cause:
        error = error.__cause__ or error.__context__
    return error is cause


def internal_cause(error: BaseException | None) -> BaseException | None:
    """The fault of ndviz's that led to `error`, if one did. Libraries wrap what they catch."""
    while error is not None and not is_internal(error):
        error = error.__cause__ or error.__context__
    return error


def replaced(result: Any, change: Callable[[Any], Any], kind: type) -> Any:
    """`result` with `change` applied to each leaf, and to an object's fields that hold a `kind`."""
    return mapped(result, partial(_replaced_leaf, change, kind))


def _replaced_leaf(change: Callable[[Any], Any], kind: type, leaf: Any) -> Any:
    if issubclass(type(leaf), kind):
        return change(leaf)
    if isinstance(leaf, dict):
        for key, value in replaced(dict(leaf), change, kind).items():
            leaf[key] = value
    elif isinstance(leaf, tuple):  # such as the values and indices of `torch.max`
        items = replaced(list(leaf), change, kind)
        return leaf if all(map(operator.is_, items, leaf)) else type(leaf)(items)
    elif not callable(leaf) and hasattr(leaf, "__dict__"):
        fields = vars(leaf)  # a dataclass, say
        for name, value in fields.items():
            if any(issubclass(type(item), kind) for item in leaves(value)):
                fields[name] = replaced(value, change, kind)
    return change(leaf)
