"""Puts real arrays in place of the tracers that a function stored outside itself."""

from __future__ import annotations

from collections import deque
from contextlib import suppress
from types import FunctionType
from typing import Any

from ndviz.tracing.call import leaves
from ndviz.tracing.numpy.tracer import Tracer, plain
from ndviz.tracing.sites import is_users
from ndviz.tracing.state import reachable_from


def take_back_tracers(function: Any) -> None:
    """Replace the tracers in the containers, objects and variables that a function can reach."""
    for value in reachable_from([function]):
        kind = type(value)
        if issubclass(kind, list | deque):
            if _may_hold_tracers(value):
                _replace_in(value, dict(enumerate(value)))
        elif issubclass(kind, dict):
            _replace_in(value, dict(value))
        elif kind is FunctionType:
            _replace_in_variables(value)
        elif kind.__dictoffset__:
            attributes = getattr(value, "__dict__", None)
            if type(attributes) is dict:
                _replace_in(attributes, dict(attributes))


def _may_hold_tracers(items: Any) -> bool:
    # Only the types are looked at, which is quick even for a long list of the user's data.
    return not {Tracer, tuple}.isdisjoint(map(type, items))


def _replace_in(container: Any, items: dict[Any, Any]) -> None:
    for key, item in items.items():
        if _is_traced(item):
            container[key] = plain(item)


def _is_traced(item: Any) -> bool:
    # A tuple cannot be changed, so one that holds a tracer is replaced as a whole.
    if type(item) is tuple:
        return Tracer in map(type, leaves(item))
    return type(item) is Tracer


def _replace_in_variables(function: FunctionType) -> None:
    if not is_users(function.__code__.co_filename):
        return
    known = function.__globals__
    _replace_in(known, {name: known[name] for name in function.__code__.co_names if name in known})
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has not been assigned yet.
            if _is_traced(cell.cell_contents):
                cell.cell_contents = plain(cell.cell_contents)
