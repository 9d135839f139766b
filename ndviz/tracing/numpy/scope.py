"""Runs a function with a stand-in for `np`, so that the arrays it makes are traced too.

Only a copy of the function sees the stand-in. NumPy, and the function's module, stay as they are.
"""

from __future__ import annotations

import builtins
import dis
from collections.abc import Callable
from functools import lru_cache, partial, wraps
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ndviz.tracing.numpy.rules import UNDISPATCHED
from ndviz.tracing.sites import is_users

Apply = Callable[[str, Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]
"""Makes a call that NumPy would not hand to a tracer: its path, function and arguments."""

_NEEDS_REAL_GLOBALS = {"STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_BUILD_CLASS"}


class Scope:
    def __init__(self, apply: Apply) -> None:
        self._apply = apply
        self._stand_ins: dict[int, tuple[Any, Any]] = {}
        self._builtins = vars(builtins) | {"__import__": self._import}

    def stand_in(self, value: Any) -> Any:
        """What the function gets in place of `value`: mostly, that very thing."""
        if id(value) in self._stand_ins:
            return self._stand_ins[id(value)][1]
        if value is np or value is np.random:
            return self._kept(value, _Module(value, self))
        if path := _paths().get(id(value)):
            return self._kept(value, wraps(value)(lambda *a, **k: self._apply(path, value, a, k)))
        if type(value) is FunctionType and _can_be_copied(
            value.__code__, value.__code__.co_filename
        ):
            return self._copy(value)
        if type(value) is MethodType and type(value.__func__) is FunctionType:
            return MethodType(self.stand_in(value.__func__), value.__self__)
        if type(value) is partial:
            return partial(self.stand_in(value.func), *value.args, **value.keywords)
        return value

    def callable_for(self, function: Any) -> Any:
        """The same for what is called, which may be an object with a `__call__`."""
        is_object = type(type(function).__call__) is FunctionType
        return self.stand_in(function.__call__ if is_object else function)

    def close(self) -> None:
        """The copies refer back here, and that cycle would pin the arrays."""
        self._stand_ins.clear()
        self._apply = lambda path, function, args, kwargs: function(*args, **kwargs)

    def _kept(self, value: Any, stand_in: Any) -> Any:
        self._stand_ins[id(value)] = value, stand_in
        return stand_in

    def _copy(self, function: FunctionType) -> FunctionType:
        real = function.__globals__
        own = _Globals(real.real if isinstance(real, _Globals) else real, self)
        own["__builtins__"] = self._builtins
        old = function.__closure__ or ()
        # A variable that holds a function or a module gets a cell of its own. Others are shared.
        cells = tuple(CellType() if _holds_code(cell) else cell for cell in old)
        copy = FunctionType(function.__code__, own, None, function.__defaults__, cells)
        copy.__kwdefaults__, copy.__dict__ = function.__kwdefaults__, function.__dict__
        self._kept(function, copy)
        for cell, original in zip(cells, old, strict=True):
            if cell is not original:
                cell.cell_contents = self.stand_in(original.cell_contents)
        return copy

    def _import(self, *args: Any, **kwargs: Any) -> Any:
        return self.stand_in(builtins.__import__(*args, **kwargs))


class _Globals(dict[str, Any]):
    """Looks each name up in the real globals at the time of use."""

    def __init__(self, real: dict[str, Any], scope: Scope) -> None:
        super().__init__({name: real[name] for name in real if name.startswith("__")})
        self.real, self._scope = real, scope

    def __missing__(self, name: str) -> Any:
        return self._scope.stand_in(self.real[name])

    def get(self, name: str, default: Any = None) -> Any:
        return self.real.get(name, default)


class _Module(ModuleType):
    def __init__(self, real: ModuleType, scope: Scope) -> None:
        super().__init__(real.__name__)

        def attribute(name: str) -> Any:
            value = getattr(real, name)
            return scope.stand_in(value) if id(value) in _paths() or value is np.random else value

        vars(self)["__getattr__"] = attribute


@lru_cache(maxsize=1)
def _paths() -> dict[int, str]:
    places = {path: path.rpartition(".") for path in UNDISPATCHED}
    return {
        id(getattr(getattr(np, module) if module else np, name)): path
        for path, (module, _, name) in places.items()
    }


def _holds_code(cell: CellType) -> bool:
    try:
        return type(cell.cell_contents) in (FunctionType, ModuleType)
    except ValueError:  # not assigned yet
        return False


@lru_cache(maxsize=256)
def _can_be_copied(code: CodeType, filename: str) -> bool:
    """A copy could not change the real globals, or a variable of an enclosing function."""
    if not is_users(filename) or {"globals", "eval", "exec"} & {*code.co_names}:
        return False
    for own in dis.get_instructions(code):
        is_nonlocal = own.opname == "STORE_DEREF" and own.argval in code.co_freevars
        if is_nonlocal or own.opname in _NEEDS_REAL_GLOBALS:
            return False
    return all(_can_be_copied(c, filename) for c in code.co_consts if isinstance(c, CodeType))
