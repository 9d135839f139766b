"""An argument as the user wrote it, and whether that code still gives the same array."""

from __future__ import annotations

import ast
import sys
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from threading import get_ident
from types import FrameType
from typing import Any

import numpy as np

from ndviz.scene.variables import locals_of, name_among, users_frame
from ndviz.tracing.sites import package_of, site_of

# These functions of PyTorch, xarray, pandas, Dask and nibabel always give the same result.
_OTHER_PURE_FUNCTIONS = """as_tensor bfloat16 cat clamp clone compute contiguous cpu cuda detach
    dropna expand fillna float from_array from_numpy get_fdata half imread int isel log_softmax
    long movedim numpy open_dataarray permute pow rechunk relu sel sigmoid softmax tensor to
    to_dense to_numpy toarray todense unflatten unsqueeze"""
_PURE_BUILTINS = ("abs", "dict", "float", "int", "len", "max", "min", "range", "round", "slice")
_UNREPEATABLE_NODES = (ast.NamedExpr, ast.Lambda, ast.comprehension, ast.Await, ast.Yield)


def argument_node(
    caller: FrameType, function: str, keyword: str, *, is_first: bool = False
) -> ast.expr | None:
    """One argument of the call that `caller` is making, if the call's source is known."""
    if package_of(caller) == "ndviz":
        return None
    call = site_of(caller).node
    if not isinstance(call, ast.Call) or _function_name(call) != function:
        return None
    if is_first and call.args:
        return None if isinstance(call.args[0], ast.Starred) else call.args[0]
    return next((given.value for given in call.keywords if given.arg == keyword), None)


def assigned_node(attribute: str) -> ast.expr | None:
    """The right side of `w.<attribute> = ...`, if that is what the user's code is running."""
    frame = users_frame()
    target = site_of(frame).node if frame else None
    if isinstance(target, ast.Attribute) and target.attr == attribute:
        return getattr(target, "assigned", None)
    return None


class Scope:
    """The variables of the code that called ndviz. It keeps no local variable alive."""

    def __init__(self) -> None:
        frame = users_frame()
        self.globals: dict[str, Any] = frame.f_globals if frame else {}
        self._frame = (id(frame), frame.f_code if frame else None)
        self._thread = get_ident()

    def is_running(self) -> bool:
        """Whether the function that made the call has not yet returned."""
        frame = sys._current_frames().get(self._thread)
        while frame is not None and (id(frame), frame.f_code) != self._frame:
            frame = frame.f_back
        return frame is not None


@dataclass(frozen=True, slots=True)
class _Variable:
    name: str
    value: Callable[[], Any]
    is_local: bool

    def is_unchanged(self, scope: Scope) -> bool:
        if self.is_local and scope.is_running():
            return True
        value = self.value()
        return value is not None and scope.globals.get(self.name) is value


class Argument:
    """A value, with the code that gives it. Make it while the user's call is still running."""

    def __init__(self, value: Any, node: ast.expr | None) -> None:
        self.value = value
        self.scope = Scope()
        frame = users_frame()
        is_function = frame is not None and frame.f_code.co_name != "<module>"
        visible = dict(locals_of(frame)) if frame else {}
        self._written = node
        if node is None or not _is_repeatable(node):
            name = name_among({**self.scope.globals, **visible}, value)
            node = ast.Name(name) if name else None
        self._node = node
        self._code = ast.unparse(node) if node else None
        self._variables = []
        for name in _names_in(node):
            if name in visible:
                # In a comprehension, even the top level of a module has local variables.
                is_local = is_function or self.scope.globals.get(name) is not visible[name]
                self._variables.append(_Variable(name, _reference(visible[name]), is_local))
            elif name in self.scope.globals:
                self._variables.append(_Variable(name, _reference(self.scope.globals[name]), False))

    def code(self) -> str | None:
        """Code that gives the value now, or None if none is known.

        The expression no longer counts once one of its variables holds something else.
        """
        if self._code and all(one.is_unchanged(self.scope) for one in self._variables):
            return self._code
        return name_among(self.scope.globals, self.value)

    def items(self) -> list[Argument]:
        """The items of a list, or the values of a mapping, each with its own code."""
        is_mapping = isinstance(self.value, Mapping)
        pairs = list(self.value.items() if is_mapping else enumerate(self.value))
        nodes = _item_nodes(self._node or self._written, [key for key, _ in pairs])
        return [Argument(value, node) for (_, value), node in zip(pairs, nodes, strict=True)]


def _item_nodes(node: ast.expr | None, keys: list[Any]) -> list[ast.expr | None]:
    if isinstance(node, ast.Dict) and None not in node.keys and len(node.values) == len(keys):
        return list(node.values)
    is_sequence = isinstance(node, ast.List | ast.Tuple)
    written = node.elts if isinstance(node, ast.List | ast.Tuple) else []
    if is_sequence and not any(isinstance(item, ast.Starred) for item in written):
        return list(written)
    return [
        ast.Subscript(node, ast.Constant(key)) if node and type(key) in (int, str) else None
        for key in keys
    ]


def _names_in(node: ast.expr | None) -> set[str]:
    parts = ast.walk(node) if node else ()
    return {part.id for part in parts if isinstance(part, ast.Name)}


def _reference(value: Any) -> Callable[[], Any]:
    """It is weak if it can be, so that exploring `x.mean(0)` does not keep `x` alive."""
    with suppress(TypeError):
        return weakref.ref(value)
    return lambda: value


def _function_name(call: ast.Call) -> str:
    if isinstance(call.func, ast.Attribute):
        return call.func.attr
    return call.func.id if isinstance(call.func, ast.Name) else ""


def _is_repeatable(node: ast.expr) -> bool:
    """Whether it gives the same values again, unlike `rng.random(3)` or `next(loader)`.

    A function that is not known, such as a model with dropout, may not.
    """
    for part in ast.walk(node):
        if isinstance(part, _UNREPEATABLE_NODES):
            return False
        if isinstance(part, ast.Call):
            is_bare = isinstance(part.func, ast.Name)
            if _function_name(part) not in (_PURE_BUILTINS if is_bare else _pure_functions()):
                return False
    return True


@cache
def _pure_functions() -> frozenset[str]:
    numpys = {*dir(np), *dir(np.ndarray), *dir(np.fft), *dir(np.linalg), *dir(np.ma)}
    changing = {*dir(np.random.Generator), "empty", "empty_like", "fromfile", "fromiter", "test"}
    return frozenset((numpys - changing).union(_OTHER_PURE_FUNCTIONS.split()))
