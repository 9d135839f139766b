"""Everything that ndviz uses of JAX beyond its public interface.

When a release of JAX breaks `explain` or `watch`, this is the module to mend. It works with each
version from the one in `tracing/versions.py`.
"""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import CodeType
from typing import Any

import jax.extend.core
from jax._src import core, source_info_util

Handler = Callable[[Any, list[Any], Any, Callable[[], Any]], Any]
"""A handler takes a primitive, its operands, its parameters and a function that runs it."""


class _Trace(core.EvalTrace):  # type: ignore[misc]
    """Evaluates eagerly, as JAX does by default, but hands each primitive to a handler."""

    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        super().__init__()

    @property
    def _weakref(self) -> Any:
        # Flax lets a module change only under the trace that made it, so it must not see this one.
        if sys._getframe(1).f_code is core.get_opaque_trace_state.__code__:
            return core.eval_trace._weakref
        return weakref.ref(self)

    @_weakref.setter
    def _weakref(self, _: Any) -> None:
        pass

    def process_primitive(self, primitive: Any, args: Any, params: Any, /) -> Any:
        def run() -> Any:
            return core.eval_trace.process_primitive(primitive, args, params)

        # Since JAX 0.11 no trace is current here, and the handler runs operations of its own.
        with core.set_current_trace(core.eval_trace):
            return self._handler(primitive, list(args), params, run)

    def _call_inside(self, primitive: Any, function: Any, *rest: Any, **_: Any) -> Any:
        with core.set_current_trace(self):
            return function.call_wrapped(*rest[-1])

    process_custom_jvp_call = process_custom_vjp_call = _call_inside


@contextmanager
def handling_primitives(handler: Handler) -> Iterator[None]:
    """Hand over each primitive that this thread runs eagerly."""
    with core.set_current_trace(_Trace(handler)):
        yield


def places_of(source_info: Any) -> list[tuple[CodeType, int]]:
    """Return the calls that were running when an operation was asked for, innermost first."""
    if not source_info.traceback:
        return []
    return list(zip(*source_info.traceback.raw_frames(), strict=True))


def is_start_of_jaxpr(code: CodeType) -> bool:
    """Return whether JAX began to trace a function in this frame."""
    return code.co_name.startswith("trace_to_jaxpr")


def scopes_and_transforms(source_info: Any) -> tuple[list[str], set[str]]:
    """Return the named scopes around an operation, and transforms such as "jvp" and "transpose"."""
    scopes = []
    transforms = set()
    for part in source_info.name_stack.stack:
        if isinstance(part, source_info_util.Transform):
            transforms.add(part.name)
        else:
            scopes.append(part.name)
    return scopes, transforms


def is_part_of_jax(closed: Any) -> bool:
    """Return whether a jaxpr is that of one of JAX's own functions, such as `jnp.where`."""
    return f"{os.sep}jax{os.sep}" in (closed.jaxpr.debug_info.func_filename or "")


def scan_counts(params: Any) -> tuple[int, int]:
    """Return how many operands of a `scan` are constants, and how many next are the carry."""
    if "num_consts" in params:  # JAX 0.11 replaced the counts with a tree.
        return params["num_consts"], params["num_carry"]
    constants, carry, _ = params["ft_in"].unpack()
    return len(constants), len(carry)


def run_jaxpr(closed: Any, arrays: Sequence[Any]) -> list[Any]:
    return list(jax.extend.core.jaxpr_as_fun(closed)(*arrays))


def run_equation(equation: Any, arrays: Sequence[Any], params: dict[str, Any]) -> list[Any]:
    """Return the results of an equation's primitive on these arrays, with these parameters."""
    primitive = equation.primitive
    functions: Sequence[Any] = ()
    keywords = primitive.get_bind_params(params)
    if isinstance(keywords, tuple):  # Before JAX 0.10, inner functions came apart from the rest.
        functions, keywords = keywords
    with equation.ctx.manager:
        results = primitive.bind(*functions, *arrays, **keywords)
    return list(results) if primitive.multiple_results else [results]
