"""Which libraries a function uses, and the watcher for each."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any, Protocol

from ndviz.tracing.internal import InternalError
from ndviz.tracing.naming import variables_of
from ndviz.tracing.sites import is_users
from ndviz.tracing.versions import check_version
from ndviz.watching.record import Record

_LIBRARIES = {"torch": "torch", "jax": "jax", "jaxlib": "jax", "flax": "jax", "optax": "jax"}
_WATCHERS = {"torch": "TorchWatcher", "jax": "JaxWatcher"}
_MAX_DEPTH = 3
"""How many of the user's functions, each called by the one before, are searched for variables."""


class Watcher(Protocol):
    """Reports one library's operations to a `Record`. It never changes their results."""

    def watching(self) -> AbstractContextManager[None]:
        """Return the context in which the function runs."""

    def owns(self, value: Any) -> bool:
        """Return whether a value is an array of this library."""

    def finish(
        self, result: Any, outcome: Sequence[tuple[str, Any]], variables: Mapping[str, Any]
    ) -> None:
        """Measure this library's arrays in the outcome, and the variables that it saw change."""


def reachable(function: Any, depth: int = _MAX_DEPTH) -> dict[str, Any]:
    """Return the variables that a function refers to, also through the user's other functions."""
    variables = variables_of(function)
    if hasattr(function, "__wrapped__"):  # jax.jit and jax.grad set this.
        variables = reachable(function.__wrapped__, depth) | variables
    owner = variables.get("")
    # A method's object, such as a trainer, may hold the model.
    if owner is not None and not hasattr(owner, "named_modules"):
        variables = dict(getattr(owner, "__dict__", {})) | variables
    if not depth:
        return variables
    for value in list(variables.values()):
        is_own = type(value) is FunctionType and is_users(value.__code__.co_filename)
        is_transformed = libraries_of([value]) == {"jax"} and hasattr(value, "__wrapped__")
        if is_own or (is_transformed and value is not function):
            variables = reachable(value, depth - 1) | variables
    return variables


def libraries_of(values: Iterable[Any]) -> set[str]:
    """Return which of "torch" and "jax" these arrays, modules and functions belong to."""

    def packages(value: Any) -> Iterator[str]:
        if isinstance(value, ModuleType):
            yield value.__name__
        elif callable(value):
            yield str(getattr(value, "__module__", ""))
        yield from (kind.__module__ for kind in type(value).__mro__)

    names = {name.partition(".")[0] for value in values for name in packages(value)}
    return {_LIBRARIES[name] for name in names & _LIBRARIES.keys()}


def watchers_for(
    used: set[str], record: Record, variables: Mapping[str, Any], top: CodeType
) -> list[Watcher]:
    """Return the watchers of PyTorch and JAX.

    A library that is only imported may yet be used, deep in the function. It is watched if it can
    be, but nothing that is wrong with it may stop a function that does not seem to use it.
    """
    watchers = []
    for library in _WATCHERS:
        if library in used:
            check_version(library)
            try:
                watchers.append(_watcher(library, record, variables, top))
            except Exception as error:
                raise InternalError(error) from error
        elif sys.modules.get(library) is not None:
            with suppress(Exception):
                check_version(library)
                watcher = _watcher(library, record, variables, top)
                with watcher.watching():
                    watchers.append(watcher)
    return watchers


def _watcher(library: str, record: Record, variables: Mapping[str, Any], top: CodeType) -> Watcher:
    module = import_module(f"ndviz.watching.{library}_watcher")
    watcher: Watcher = getattr(module, _WATCHERS[library])(record, variables, top)
    return watcher
