"""Finds where a JAX primitive runs, and makes the step that records it."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from itertools import takewhile
from types import CodeType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import source_info_util

from ndviz.analysis.ranges import ValueRange
from ndviz.sources.adapters import is_instance
from ndviz.tracing.jax import jaxprs, private
from ndviz.tracing.jax.equation import dtype_of
from ndviz.tracing.module_paths import ModulePaths
from ndviz.tracing.sites import site_at
from ndviz.watching.roles import operator_name
from ndviz.watching.step import Step, Where, running_frames, where_of

_LIBRARIES = (jnp, jnp.linalg, jax.nn, jax.lax, jax.random)
_CONTROL_FLOW = ("scan", "cond", "while_loop", "fori_loop", "switch")


class Context(NamedTuple):
    """The line, the module and the pass in which a primitive runs."""

    where: Where
    scopes: tuple[str, ...] = ()
    backward: bool = False
    is_differentiated: bool = False


class ContextFinder:
    """Reads contexts from JAX's records. `top` is the code that calls the watched function."""

    def __init__(self, variables: Iterable[Any], top: CodeType) -> None:
        self._top = top
        self._paths = ModulePaths.for_flax()
        models = [value for value in variables if is_instance(value, "flax.nnx.Module")]
        for model in sorted(models, key=self._paths.count_modules, reverse=True):
            self._paths.add_model(model)

    def current(self) -> Context:
        """Return the context of the primitive that is about to run eagerly."""
        outer = Context(Where(), self._running_module())
        return self.inside(outer, source_info_util.current())

    def inside(self, outer: Context, source_info: Any) -> Context:
        """Return the context of an equation that is part of a primitive in the `outer` context."""
        frames = private.places_of(source_info)
        # The frames beyond a jaxpr's own may be those of another call, which was traced first.
        places = list(takewhile(lambda place: not self._is_boundary(place[0]), frames))
        names, transforms = private.scopes_and_transforms(source_info)
        if not outer.scopes and any("linen" in code.co_filename for code, _ in places):
            names = names[1:]  # Linen's first scope is the outermost module's class.
        scopes = (*outer.scopes, *filter(_is_module_name, names))
        own = where_of(".".join(scopes), places)
        where = Where(own.scope, own.place or outer.where.place, own.users or outer.where.users)
        return Context(
            where,
            scopes,
            backward=outer.backward or "transpose" in transforms,
            is_differentiated=outer.is_differentiated or "jvp" in transforms,
        )

    def _is_boundary(self, code: CodeType) -> bool:
        return code is self._top or private.is_start_of_jaxpr(code)

    def _running_module(self) -> tuple[str, ...]:
        """Return the path of the NNX module that is running. Unlike Linen, NNX names no scope."""
        if "flax.nnx" not in sys.modules:
            return ()
        calls = [frame for frame in running_frames(self._top) if frame.f_code.co_name == "__call__"]
        owners = [frame.f_locals.get("self") for frame in calls]
        modules = [owner for owner in owners if is_instance(owner, "flax.nnx.Module")]
        if not modules:
            return ()
        for module in reversed(modules):
            self._paths.add_model(module)  # A transform calls a copy, which is not known yet.
        return tuple(filter(None, self._paths.path_of(modules[0]).split(".")))


def _is_module_name(scope: str) -> bool:
    return scope.isidentifier() and scope != "rematted_computation"


def step_of(name: str, params: Any, result: Any, statistics: ValueRange, context: Context) -> Step:
    """Return the step for one result of a primitive, under the name that the user wrote."""
    if name in jaxprs.WRAPPERS:
        name = params.get("name", name).strip("_")
        operator = operator_name(name, "numpy")  # JAX's own functions have NumPy's names.
    else:
        operator = operator_name(name, "jax")
    name = _called_function(context.where, name) or name
    shape = np.shape(result)
    return Step(
        name, shape, dtype_of(result), statistics, context.where, context.backward, operator
    )


def _called_function(where: Where, primitive: str) -> str:
    """Return the name of the JAX function that the user called, such as `softmax`, or ""."""
    site = where.place and site_at(*where.place)
    if not site or site.symbol:
        return ""
    callee = getattr(site.node, "func", None)
    name = site.name or getattr(callee, "attr", "")
    if primitive == "stage":  # This only turns a number into an array, for the call that follows.
        return name
    if _is_function_of_jax(name) and name not in _CONTROL_FLOW:
        return name
    return ""


def _is_function_of_jax(name: str) -> bool:
    return any(callable(vars(library).get(name.strip("_"))) for library in _LIBRARIES)
