"""An argument as the user wrote it, and whether that code still gives the same array."""

from __future__ import annotations

import ast
import sys
import weakref
from collections import ChainMap
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from threading import get_ident
from types import FrameType
from typing import Any

import numpy as np

from ndviz.scene.variables import locals_of, name_among, users_frame
from ndviz.tracing.sites import package_of, site_of
from ndviz.widgets.variables import UNKNOWN, is_predictable, look_up, lookups_in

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
        return getattr(target, "assigned", None)  # `tracing/sites.py` adds this to each target.
    return None


class Scope:
    """The variables of the code that called ndviz. It keeps no local variable alive."""

    def __init__(self) -> None:
        frame = users_frame()
        self.globals: dict[str, Any] = frame.f_globals if frame else {}
        # To hold the frame would keep its variables alive, so it is found again by these.
        self._frame_id = id(frame)
        self._code = frame.f_code if frame else None
        self._thread = get_ident()

    def variables(self) -> Mapping[str, Any]:
        """The globals, and the locals too if the function that made the call is still running."""
        frame = sys._current_frames().get(self._thread)
        while frame is not None:
            if id(frame) == self._frame_id and frame.f_code is self._code:
                return ChainMap(dict(locals_of(frame)), self.globals)
            frame = frame.f_back
        return self.globals


class Argument:
    """A value, with the code that gives it. Make it while the user's call is still running."""

    def __init__(self, value: Any, node: ast.expr | None) -> None:
        self.value = value
        self.scope = Scope()
        variables = self.scope.variables()
        self._written = node
        """The expression in the user's call."""
        if node is None or not _is_repeatable(node, variables):
            name = name_among(dict(variables), value)
            node = ast.Name(name) if name else None
        self._repeatable = node
        """That expression if it gives the same values again, or else a variable that holds them."""
        found = lookups_in(node, variables) if node else ()
        self._parts = [(part, _reference(held)) for part, held in found]
        """Each variable, item or attribute in it, with what that held."""

    def code(self) -> str | None:
        """Code that gives the value now, or None if none is known.

        The expression no longer counts once one of its parts holds something else.
        """
        variables = self.scope.variables()
        is_unchanged = all(look_up(part, variables) is held() for part, held in self._parts)
        if self._repeatable and is_unchanged:
            return ast.unparse(self._repeatable)
        return name_among(self.scope.globals, self.value)

    def forget_computation(self) -> None:
        """Arrays may have changed in place, and then `m > 0` no longer gives this value."""
        if self._repeatable and look_up(self._repeatable, self.scope.variables()) is not self.value:
            self._repeatable = None

    def items(self) -> list[Argument]:
        """The items of a list, or the values of a mapping, each with its own code."""
        is_mapping = isinstance(self.value, Mapping)
        pairs = list(self.value.items() if is_mapping else enumerate(self.value))
        nodes = _item_nodes(self._repeatable or self._written, [key for key, _ in pairs])
        return [Argument(value, node) for (_, value), node in zip(pairs, nodes, strict=True)]


def _item_nodes(node: ast.expr | None, keys: list[Any]) -> list[ast.expr | None]:
    if isinstance(node, ast.Dict) and None not in node.keys and len(node.values) == len(keys):
        return list(node.values)
    is_literal = isinstance(node, ast.List | ast.Tuple)
    written = getattr(node, "elts", [])
    if is_literal and not any(isinstance(item, ast.Starred) for item in written):
        return list(written)
    if isinstance(node, ast.Call) and _function_name(node) == "dict":
        by_key = {given.arg: given.value for given in node.keywords}
        return [by_key.get(key) for key in keys]
    return [
        ast.Subscript(node, ast.Constant(key)) if node and type(key) in (int, str) else None
        for key in keys
    ]


def _reference(value: Any) -> Callable[[], Any]:
    """It is weak if it can be, so that exploring `x.mean(0)` does not keep `x` alive."""
    with suppress(TypeError):
        return weakref.ref(value)
    return lambda: value


def _function_name(call: ast.Call) -> str:
    if isinstance(call.func, ast.Attribute):
        return call.func.attr
    return call.func.id if isinstance(call.func, ast.Name) else ""


def _is_repeatable(node: ast.expr, variables: Mapping[str, Any]) -> bool:
    """Whether it gives the same values again, unlike `rng.random(3)` or `next(loader)`.

    A function that is not known, such as a model with dropout, may not.
    """
    is_only_looked_up = look_up(node, variables) is not UNKNOWN
    if not is_only_looked_up and not all(is_predictable(x) for _, x in lookups_in(node, variables)):
        return False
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
    changing = {*dir(np.random.Generator), "empty", "empty_like", "fromfile", "fromiter"}
    return frozenset((numpys - changing).union(_OTHER_PURE_FUNCTIONS.split()))
