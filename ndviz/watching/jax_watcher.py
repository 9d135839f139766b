"""Watches each primitive that JAX runs.

The function runs once, eagerly, as it would unwatched. A compiled part is pure, so it is also run
equation by equation for its steps, while its results are those of the compiled code.
"""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import repeat, takewhile
from types import CodeType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import source_info_util

from ndviz.sources.adapters import is_instance
from ndviz.sources.trees import named_arrays
from ndviz.tracing.jax import jaxprs, private
from ndviz.tracing.jax.equation import bound, dtype_of
from ndviz.tracing.sites import site_at
from ndviz.watching.ledger import Birth, Operand, Taint, number_operand
from ndviz.watching.record import Output, Record
from ndviz.watching.step import Figures, Step, Where, figures_of, running_frames, where_of

_CELLWISE = {
    "add", "add_any", "sub", "mul", "div", "pow", "integer_pow", "square", "neg", "exp", "log",
    "log1p", "sqrt", "rsqrt", "max", "min", "select_n", "convert_element_type", "acos", "asin",
}  # fmt: skip
_LIBRARIES = (jnp, jnp.linalg, jax.nn, jax.lax, jax.random)
_MOST_IN_A_LOOP = 20_000
"""Equations. A longer loop is one step."""


class _Context(NamedTuple):
    where: Where
    scopes: tuple[str, ...] = ()
    backward: bool = False
    is_differentiated: bool = False


@dataclass(slots=True)
class _Made:
    taint: Taint
    figures: Figures
    context: _Context


class JaxWatcher:
    def __init__(self, record: Record, variables: Mapping[str, Any], top: CodeType) -> None:
        self._record, self._top = record, top
        self._made: dict[int, _Made] = {}
        self._residuals: weakref.WeakKeyDictionary[Birth, Where] = weakref.WeakKeyDictionary()
        self._left: set[tuple[str, ...]] = set()
        self._models = [x for x in variables.values() if is_instance(x, "flax.nnx.Module")]
        self._paths: dict[int, tuple[Any, tuple[str, ...]]] = {}
        for model in sorted(self._models, key=lambda one: -len(list(_modules_in(one)))):
            self._admit(model)

    def _admit(self, model: Any) -> None:
        for path, module in _modules_in(model):
            self._paths.setdefault(id(module), (module, tuple(map(str, path))))

    @contextmanager
    def watching(self) -> Iterator[None]:
        with private.handling_primitives(self._handle):
            yield

    def _handle(self, primitive: Any, args: list[Any], params: Any, run: Callable[[], Any]) -> Any:
        context = self._context(source_info_util.current(), _Context(Where(), self._running()))
        name = primitive.name  # It is opened first, since it may consume its arguments.
        opened = None if _is_small(name, params) else self._opened(name, args, params, context)
        results = self._apply(name, args, params, context, lambda: _listed(run()), opened)
        return results if primitive.multiple_results else results[0]

    def _running(self) -> tuple[str, ...]:
        """The path of the NNX module that is being called. Unlike Linen's, it names no scope."""
        frames = running_frames(self._top) if "flax.nnx" in sys.modules else ()
        owners = (one.f_locals.get("self") for one in frames if one.f_code.co_name == "__call__")
        modules = [owner for owner in owners if is_instance(owner, "flax.nnx.Module")]
        for module in reversed(modules):
            if id(module) not in self._paths:  # Such as the copy that a transform makes.
                self._admit(module)
        return self._paths[id(modules[0])][1] if modules else ()

    def _context(self, source: Any, around: _Context) -> _Context:
        frames = zip(*source.traceback.raw_frames(), strict=True) if source.traceback else ()
        # The frames beyond a jaxpr's own may be those of another call, which was traced first.
        places = list(takewhile(lambda place: not self._is_boundary(place[0]), frames))
        stack, marks = source.name_stack.stack, source_info_util.Transform
        names = [part.name for part in stack if not isinstance(part, marks)]
        transforms = {part.name for part in stack if isinstance(part, marks)}
        if not around.scopes and any("linen" in code.co_filename for code, _ in places):
            names = names[1:]  # The outermost module's class.
        scopes = (
            *around.scopes,
            *(name for name in names if name.isidentifier() and name != "rematted_computation"),
        )
        where = where_of(".".join(scopes), places)
        where = Where(
            where.scope, where.place or around.where.place, where.users or around.where.users
        )
        is_differentiated = around.is_differentiated or "jvp" in transforms
        return _Context(
            where, scopes, around.backward or "transpose" in transforms, is_differentiated
        )

    def _is_boundary(self, code: CodeType) -> bool:
        return code is self._top or code.co_name.startswith("trace_to_jaxpr")

    def _apply(
        self,
        name: str,
        args: list[Any],
        params: Any,
        context: _Context,
        run: Callable[[], Any],
        opened: Any = None,
    ) -> list[Any]:
        """`opened` has the results of the equations inside, if they were run."""
        self._note_uses(args, context)
        results: list[Any] = run()
        figures = list(map(_figures, results))
        if _is_small(name, params) and not all(one.is_finite for one in figures):
            opened = self._opened(name, args, params, context)
        operator = params.get("name", name).strip("_") if name in jaxprs.WRAPPERS else name
        for position, (result, own) in enumerate(zip(results, figures, strict=True)):
            twin = self._made.get(id(opened[position])) if opened else None
            if opened and (own.is_finite or (twin and not twin.figures.is_finite)):
                self._note(result, _Made(twin.taint, own, twin.context) if twin else None)
                continue
            called = _called(context.where) or operator
            shape, dtype = np.shape(result), dtype_of(result)
            step = Step(called, shape, dtype, own, context.where, context.backward, operator)
            operands = [] if own.is_finite else [self._operand(x, step) for x in args]
            taint = self._record.ledger.record(step, result, operands, name in _CELLWISE)
            self._note(result, _Made(taint, own, context))
            if context.is_differentiated and not context.backward:
                self._residuals |= {b: context.where for b in taint.faults if b.step is step}
        return results

    def _note(self, array: Any, made: _Made | None) -> None:
        if made and isinstance(array, jax.Array):
            if id(array) not in self._made:
                weakref.finalize(array, _forget, weakref.ref(self), id(array))
            self._made[id(array)] = made

    def _operand(self, value: Any, user: Step | None) -> Operand:
        if made := self._made.get(id(value)):
            return Operand(value, made.figures, made.taint)
        if dtype_of(value).hasobject:
            return Operand(0)
        if not np.ndim(value) and not isinstance(value, jax.Array):
            return number_operand(float(np.real(value)))
        name = self._record.names.get(id(value), "")
        operand = Operand(value, _figures(value), None, name, "." in name)
        taint = self._record.ledger.traced(operand, user)
        self._note(value, _Made(taint, operand.figures, _Context(Where())))
        return operand._replace(taint=taint)

    def _note_uses(self, args: Sequence[Any], context: _Context) -> None:
        """A module's output is what leaves its scope.

        JAX works out a derivative's factors in the forward pass: those are the values that nothing
        but the backward pass uses.
        """
        for array in args:
            if (made := self._made.get(id(array))) is None:
                continue
            for birth in (b for b in made.taint.faults if b in self._residuals):
                if context.backward or self._residuals[birth].place != context.where.place:
                    birth.step.backward = context.backward
                    self._residuals.pop(birth, None)
            scopes = () if context.backward or made.context.backward else made.context.scopes
            for path in (scopes[:depth] for depth in range(len(scopes), 0, -1)):
                if path != context.scopes[: len(path)] and path not in self._left:
                    self._left.add(path)
                    output = Output("", array.shape, str(array.dtype), array)
                    self._record.add_output(".".join(path), output, array.nbytes, True)

    def _opened(self, name: str, args: list[Any], params: Any, context: _Context) -> Any:
        """The results of the equations inside, or None if the primitive is one step."""
        if name in jaxprs.WRAPPERS:
            return self._run(jaxprs.wrapped(params), args, context)
        if name == "cond":
            return self._run(jaxprs.chosen_branch(params, args[0]), args[1:], context)
        if name == "while":
            turns = repeat(context)
            carry, is_over = jaxprs.looped(params, args, turns, _itself, self._run, _MOST_IN_A_LOOP)
            return carry if is_over else None
        if not jaxprs.is_short_scan(name, params, _MOST_IN_A_LOOP):
            return None
        carry, ys = jaxprs.scanned(params, args, repeat(context), self._item, self._run)
        return [*carry, *(self._moved("stack", items, context, jnp.stack(items)) for items in ys)]

    def _run(self, closed: Any, args: Sequence[Any], around: _Context) -> list[Any]:
        def evaluate(equation: Any, given: list[Any]) -> list[Any]:
            if not equation.outvars:  # A print is not made twice.
                return []
            name, params = equation.primitive.name, equation.params
            context = self._context(equation.source_info, around)
            run = partial(bound, equation, given)
            opened = None if _is_small(name, params) else self._opened(name, given, params, context)
            return self._apply(name, given, params, context, run) if opened is None else opened

        return jaxprs.evaluated(closed, args, _itself, _itself, evaluate)

    def _moved(self, name: str, args: list[Any], context: _Context, result: Any) -> Any:
        return self._apply(name, args, {}, context, lambda: [result])[0]

    def _item(self, x: Any, position: int, context: _Context) -> Any:
        item = jax.lax.dynamic_index_in_dim(x, position, keepdims=False)
        return self._moved("slice", [x], context, item)

    def finish(self, result: Any, at_error: Sequence[Any]) -> None:
        """The gradients are the part of the result that a backward pass made."""
        record = self._record
        named = [pair for pair in named_arrays(result) if isinstance(pair[1], jax.Array)]
        self._note_uses([array for _, array in named], _Context(Where()))
        parts = result if type(result) is tuple else (result,)
        for part in parts:
            own = [pair for pair in named_arrays(part) if isinstance(pair[1], jax.Array)]
            if any(made.context.backward for _, x in own if (made := self._made.get(id(x)))):
                for path, array in own:
                    path = path.removeprefix("params.") or "argument"
                    record.gradients[
                        path if path not in record.gradients else f"{path}#{len(record.gradients)}"
                    ] = array
        gradients = set(map(id, record.gradients.values()))
        state = [x for model in self._models for _, x in named_arrays(model) if id(x) in self._made]
        outcome = [("gradient" if id(x) in gradients else "result", x) for _, x in named]
        outcome += [("result", x) for x in at_error if id(x) in self._made]  # No tracer is.
        for kind, array in (*outcome, *(("weight", x) for x in state)):
            record.outcome.append((kind, record.ledger.traced(self._operand(array, None))))


def _modules_in(model: Any) -> Any:
    return sys.modules["flax.nnx"].iter_modules(model)


def _forget(watcher: weakref.ref[JaxWatcher], key: int) -> None:
    if alive := watcher():
        alive._made.pop(key, None)


def _itself(array: Any) -> Any:
    return array


def _listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, list | tuple) else [results]


def _figures(array: Any) -> Figures:
    is_plain = hasattr(array, "shape") and not dtype_of(array).hasobject
    return figures_of(np.asarray(array)) if is_plain else Figures()


def _is_small(name: str, params: Any) -> bool:
    """Whether it is a compiled function of JAX's own, which is one step unless it goes wrong."""
    if name not in ("jit", "pjit"):
        return False
    return f"{os.sep}jax{os.sep}" in (params["jaxpr"].jaxpr.debug_info.func_filename or "")


def _is_library(name: str) -> bool:
    return any(callable(vars(library).get(name.strip("_"))) for library in _LIBRARIES)


def _called(where: Where) -> str:
    """The function of JAX's that the user called, such as `softmax`."""
    site = where.place and site_at(*where.place)
    if not site or site.symbol:
        return ""
    name = site.name or getattr(getattr(site.node, "func", None), "attr", "")
    is_transform = name in ("scan", "cond", "while_loop", "fori_loop", "switch")
    return name if _is_library(name) and not is_transform else ""
