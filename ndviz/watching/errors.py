"""Finds the line and the arrays behind an error that no watched operation raised."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ndviz.sources.trees import is_array
from ndviz.tracing.sites import sites_of
from ndviz.watching.record import Record
from ndviz.watching.step import RAISE, where_of


def checked_values(error: Exception) -> list[Any]:
    """Return what a failed check may have looked at: the arrays and floats where it raised."""
    frame = sites_of(error)[-1][0]
    if not isinstance(error, AssertionError | ArithmeticError | ValueError | RuntimeError):
        return []
    code = frame.f_code
    variables = frame.f_locals
    names: Iterable[str] = variables
    if variables is frame.f_globals:  # Of a notebook's many variables, only this cell's count.
        names = code.co_names
    values = (variables[name] for name in names if name in variables)
    return [x for x in values if type(x) is float or is_array(x)]


def note_refusal(record: Record, error: Exception) -> None:
    """Note an error that came before any operator ran, as JAX's do, from the line's variables."""
    calls = sites_of(error)[::-1]
    where = where_of("", ((site.code, site.instruction.offset) for _, site in calls))
    if where.place is None:
        record.refused = None
        return
    frame, site = next(call for call in calls if call[1].code is where.place[0])
    shapes = []
    if site.node:
        shapes = _operand_shapes(site.node, {**frame.f_globals, **frame.f_locals})
    record.refuse(error, site.name or RAISE, site.name, where, shapes)


def _operand_shapes(node: ast.AST, variables: Mapping[str, Any]) -> list[tuple[str, Any]]:
    shapes = []
    for part in ast.iter_child_nodes(node):
        with suppress(LookupError, AttributeError, TypeError, ValueError):
            shapes.append((ast.unparse(part), tuple(_look_up(part, variables).shape)))
    return shapes


def _look_up(node: ast.AST, variables: Mapping[str, Any]) -> Any:
    """Return the value of code such as `self.weight` or `params["w"]`, without calling anything."""
    match node:
        case ast.Name(id=name):
            return variables[name]
        case ast.Attribute(value=owner, attr=name):
            return getattr(_look_up(owner, variables), name)
        case ast.Subscript(value=owner, slice=ast.Constant(value=key)):
            return _look_up(owner, variables)[key]
    raise LookupError
