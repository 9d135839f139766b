"""Finds the arrays in what a function was given, returned or stored."""

from __future__ import annotations

import sys
from collections import ChainMap, UserDict, deque
from collections.abc import Iterator, Mapping
from inspect import isawaitable
from types import MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

from ndviz.sources.trees import Children, children_of, fields_of, join_path, named_arrays
from ndviz.tracing.sites import is_users


def is_users_class(kind: type) -> bool:
    module = getattr(kind, "__module__", None)
    # A class that `exec` made may name no module that exists.
    if module == "__main__" or module not in sys.modules:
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

    def __call__(self, x: Any) -> Children | None:
        members = fields_of(x)
        if members is not None:
            return members
        # Other mappings are not opened, because to read their values may read a file.
        if isinstance(x, MappingProxyType | UserDict | ChainMap):
            return children_of(x)
        if isinstance(x, deque | set | frozenset):
            return list(x)
        if isinstance(x, Iterator) or isawaitable(x):
            self.unopened += 1
            return None
        if isinstance(x, type | ModuleType | list | tuple) or id(x) in self._seen:
            return None
        return self._attributes(x)

    def _attributes(self, x: Any) -> Mapping[str, Any] | None:
        is_users_object = isinstance(x, SimpleNamespace) or is_users_class(type(x))
        if not is_users_object and not self._opens_libraries:
            return None
        self._seen[id(x)] = x
        attributes = dict(getattr(x, "__dict__", {}))
        if not is_users_object:
            # This finds the arrays of a fitted estimator, but does not search a whole plot.
            return {name: value for name, value in attributes.items() if _is_public(name, value)}
        slots = [name for kind in type(x).__mro__ for name in vars(kind).get("__slots__", ())]
        return attributes | {name: getattr(x, name, None) for name in slots if name[:2] != "__"}


def _is_public(name: str, value: Any) -> bool:
    is_data = hasattr(type(value), "shape") or isinstance(value, dict | list | tuple)
    return is_data and not name.startswith("_")


def arrays_in_variables(variables: Mapping[str, Any]) -> dict[str, Any]:
    """Return each array by its path, such as "params.w"."""
    opener = _Opener(opens_libraries=False)
    arrays = {}
    for name, tree in variables.items():
        for path, array in named_arrays(tree, members_of=opener):
            arrays[join_path(name, path)] = array
    return arrays


def values_in_result(result: Any) -> tuple[list[Any], int]:
    """Return a result's arrays and floats, and the number of its parts that cannot be opened."""
    opener = _Opener(opens_libraries=True)
    values = [x for _, x in named_arrays(result, numbers=True, members_of=opener)]
    return values, opener.unopened


def is_member(path: str) -> bool:
    """Return whether an array lies inside a container, as weights do, and is no plain variable."""
    return "." in path or "[" in path
