"""Finds what the variables of an expression hold, without running any of the user's code."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from numbers import Number
from pathlib import PurePath
from types import ModuleType
from typing import Any

from ndviz.sources.adapters import adapter_of
from ndviz.watching.outcome import is_users_class

UNKNOWN = object()
_PLAIN_TYPES = (Number, str, slice, range, list, tuple, PurePath, type(None), type, ModuleType)


def look_up(node: ast.AST, variables: Mapping[str, Any]) -> Any:
    """Return the value of `x`, `batch["image"]` or `self.w`, or UNKNOWN if code has to run."""
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id=name):
            return variables.get(name, UNKNOWN)
        case ast.Attribute(value=owner, attr=name):
            found = look_up(owner, variables)
            if not is_predictable(found):
                return getattr(found, "__dict__", {}).get(name, UNKNOWN)
        case ast.Subscript(value=owner, slice=key):
            container = look_up(owner, variables)
            position = look_up(key, variables)
            if type(container) is dict and type(position) in (int, str):
                return container.get(position, UNKNOWN)
            if type(container) in (list, tuple) and type(position) is int:
                is_inside = -len(container) <= position < len(container)
                if is_inside:
                    return container[position]
    return UNKNOWN


def lookups_in(node: ast.AST, variables: Mapping[str, Any]) -> Iterator[tuple[ast.AST, Any]]:
    """Yield the longest parts of an expression that can be looked up, with their values."""
    value = look_up(node, variables)
    if value is UNKNOWN:
        for part in ast.iter_child_nodes(node):
            yield from lookups_in(part, variables)
    elif not isinstance(node, ast.Constant):
        yield node, value


def is_predictable(value: Any) -> bool:
    """Return whether indexing a value, or asking for an attribute, gives the same each time.

    An array does. A data set need not, since it may crop each item at random.
    """
    if value is UNKNOWN or is_users_class(type(value)):
        return False
    return isinstance(value, (*_PLAIN_TYPES, Mapping)) or adapter_of(value) is not None
