"""Finds the arrays in what a function was given, returned or stored."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterator, Mapping
from inspect import isawaitable
from types import ModuleType, SimpleNamespace
from typing import Any

from ndviz.sources.trees import fields_of, named_arrays
from ndviz.tracing.sites import is_users


def is_users_class(kind: type) -> bool:
    module = getattr(kind, "__module__", None)
    if module == "__main__" or module not in sys.modules:  # Such as a class that `exec` made.
        return True
    file = getattr(sys.modules[module], "__file__", None)
    return isinstance(file, str) and is_users(file)


class _Opener:
    """Opens the user's own objects too, each only once."""

    def __init__(self, opens_libraries: bool) -> None:
        self._opens_libraries = opens_libraries
        self._seen: dict[int, Any] = {}
        self.unopened = 0
        """How many objects were met whose values do not exist yet, such as generators."""

    def __call__(self, x: Any) -> Mapping[Any, Any] | None:
        if (members := fields_of(x)) is not None:
            return members
        if isinstance(x, deque | set | frozenset):
            return dict(enumerate(x))
        if isinstance(x, Iterator) or isawaitable(x):
            self.unopened += 1
            return None
        if isinstance(x, type | ModuleType | list | tuple) or id(x) in self._seen:
            return None
        is_own = isinstance(x, SimpleNamespace) or is_users_class(type(x))
        if not is_own and not self._opens_libraries:
            return None
        self._seen[id(x)] = x
        attributes = dict(getattr(x, "__dict__", {}))
        if not is_own:  # Such as a fitted estimator or a distribution, but not a figure's insides.
            return {name: value for name, value in attributes.items() if _is_public(name, value)}
        slots = [name for kind in type(x).__mro__ for name in vars(kind).get("__slots__", ())]
        return attributes | {name: getattr(x, name, None) for name in slots if name[:2] != "__"}


def _is_public(name: str, value: Any) -> bool:
    is_data = hasattr(type(value), "shape") or isinstance(value, dict | list | tuple)
    return is_data and not name.startswith("_")


def arrays_in_variables(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Each array by its path, such as "params.w"."""
    opener = _Opener(opens_libraries=False)
    arrays = {}
    for name, tree in variables.items():
        for path, array in named_arrays(tree, members_of=opener):
            arrays[f"{name}.{path}".strip(".")] = array
    return arrays


def values_in_result(result: Any) -> tuple[list[Any], int]:
    """Its arrays and floats, and the number of its parts that cannot be looked into."""
    opener = _Opener(opens_libraries=True)
    values = [x for _, x in named_arrays(result, numbers=True, members_of=opener)]
    return values, opener.unopened
