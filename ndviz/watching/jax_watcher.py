"""Watches each primitive that JAX runs.

The function runs once, eagerly, as it would unwatched. A compiled part is pure, so it is also run
equation by equation for its steps, while its results are those of the compiled code.
"""

from __future__ import annotations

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
from jax.extend import source_info_util

from ndviz.sources.adapters import is_instance
from ndviz.sources.trees import named_arrays
from ndviz.tracing.jax import jaxprs, private
from ndviz.tracing.jax.equation import bound, dtype_of
from ndviz.tracing.sites import site_at
from ndviz.watching.operators import Role, role_of
from ndviz.watching.outcome import arrays_in_variables
from ndviz.watching.record import Output, Record
from ndviz.watching.step import Figures, Step, Where, figures_of, running_frames, where_of
from ndviz.watching.taint import Birth, Operand, Taint, number_operand

_CELLWISE = {
    "add", "add_any", "sub", "mul", "div", "pow", "integer_pow", "square", "neg", "exp", "log",
    "log1p", "sqrt", "rsqrt", "max", "min", "select_n", "convert_element_type", "acos", "asin",
    "eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "abs", "tanh", "logistic", "expm1",
    "atanh", "erf_inv", "exp2", "sinh", "cosh", "copy", "stop_gradient",
}  # fmt: skip
_LIBRARIES = (jnp, jnp.linalg, jax.nn, jax.lax, jax.random)
_MAX_IN_A_LOOP = 20_000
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
    is_input: bool = False


class JaxWatcher:
    def __init__(self, record: Record, variables: Mapping[str, Any], top: CodeType) -> None:
        self._record, self._top = record, top
        self._made: dict[int, _Made] = {}
        self._residuals: weakref.WeakKeyDictionary[Birth, Where] = weakref.WeakKeyDictionary()
        self._gradients: set[int] = set()
        arrays = arrays_in_variables(variables).items()
        self._numpy_arrays = {
            name: x for name, x in arrays if type(x) is np.ndarray and x.dtype.kind in "fc"
        }
        self._left: set[tuple[str, ...]] = set()
        self._models = [x for x in variables.values() if is_instance(x, "flax.nnx.Module")]
        self._paths: dict[int, tuple[Any, tuple[str, ...]]] = {}
        for model in sorted(self._models, key=lambda one: -len(_modules_in(one))):
            self._admit(model)

    def _admit(self, model: Any) -> None:
        for path, module in _modules_in(model):
            self._paths.setdefault(id(module), (module, tuple(map(str, path))))

    @contextmanager
    def watching(self) -> Iterator[None]:
        with private.handling_primitives(self._handle):
            yield

    def owns(self, value: Any) -> bool:
        return isinstance(value, jax.Array)

    def _handle(self, primitive: Any, args: list[Any], params: Any, run: Callable[[], Any]) -> Any:
        record, name = self._record, primitive.name
        had_failed = record.failure is not None
        # It is opened first, since it may consume its arguments.
        begun = record.guarded(self._begin, name, args, params)
        try:
            results = run()
        except Exception:
            if not had_failed:  # Its parts raised the user's own error, a moment earlier.
                record.failure = None
            raise
        if begun:
            context, opened = begun
            record.guarded(
                self._apply, name, args, params, context, partial(_listed, results), opened
            )
        return results

    def _begin(self, name: str, args: list[Any], params: Any) -> tuple[_Context, Any]:
        context = self._context(source_info_util.current(), _Context(Where(), self._running()))
        if _is_small(name, params):
            return context, None
        return context, self._opened(name, args, params, context)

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
        frames = private.places_of(source)
        # The frames beyond a jaxpr's own may be those of another call, which was traced first.
        places = list(takewhile(lambda place: not self._is_boundary(place[0]), frames))
        names, transforms = private.scopes_and_transforms(source)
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
        return code is self._top or private.is_start_of_jaxpr(code)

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
        is_finite = all(one.is_finite for one in figures)
        is_suspect = not is_finite or any(map(self._is_faulty, args))
        # What `nanmedian` and its like do with a NaN on the way to a finite result is their job.
        is_guard = is_finite and role_of(str(params.get("name", "")).strip("_")) is Role.GUARDS
        if _is_small(name, params) and is_suspect and not is_guard:
            opened = self._opened(name, args, params, context)
        operator = params.get("name", name).strip("_") if name in jaxprs.WRAPPERS else name
        for position, (result, own) in enumerate(zip(results, figures, strict=True)):
            twin = self._made.get(id(opened[position])) if opened else None
            if opened and (own.is_finite or (twin and not twin.figures.is_finite)):
                self._note(result, _Made(twin.taint, own, twin.context) if twin else None)
                continue
            called = _called(context.where, operator) or operator
            shape, dtype = np.shape(result), dtype_of(result)
            step = Step(called, shape, dtype, own, context.where, context.backward, operator)
            operands = [self._operand(x, step) for x in args] if is_suspect else []
            is_cellwise = name in _CELLWISE
            taint = self._record.ledger.record(step, result, operands, is_cellwise, position > 0)
            self._note(result, _Made(taint, own, context))
            if context.is_differentiated and not context.backward:
                self._residuals |= {b: context.where for b in taint.faults if b.step is step}
        return results

    def _note(self, array: Any, made: _Made | None) -> None:
        if made and isinstance(array, jax.Array):
            if id(array) not in self._made:
                weakref.finalize(array, _forget, weakref.ref(self), id(array))
            self._made[id(array)] = made

    def _is_faulty(self, value: Any) -> bool:
        """An input is measured when it is first used, since a comparison would hide its NaN."""
        if made := self._made.get(id(value)):
            return bool(made.taint.faults)
        is_number = not np.ndim(value) and not isinstance(value, jax.Array)
        if is_number or not jnp.issubdtype(dtype_of(value), jnp.inexact):
            return False
        figures = _figures(value)
        if figures.is_finite:
            self._note(value, _Made(Taint(), figures, _Context(Where()), is_input=True))
        return not figures.is_finite

    def _operand(self, value: Any, user: Step | None) -> Operand:
        if made := self._made.get(id(value)):
            return Operand(value, made.figures, made.taint, used_at=made.taint.used_at)
        if dtype_of(value).hasobject:
            return Operand(0)
        if not np.ndim(value) and not isinstance(value, jax.Array):
            return number_operand(float(np.real(value)))
        name = self._record.names.get(id(value)) or self._name_of_converted(value)
        operand = Operand(value, _figures(value), None, name, "." in name)
        taint = self._record.ledger.admit(operand, user)
        self._note(value, _Made(taint, operand.figures, _Context(Where()), is_input=True))
        return operand._replace(taint=taint)

    def _name_of_converted(self, value: Any) -> str:
        """JAX copies a NumPy argument to its own type before any primitive sees it."""
        if isinstance(value, jax.Array):
            return ""
        finite = np.isfinite(np.asarray(value))
        for name, array in self._numpy_arrays.items():
            if array.shape == finite.shape and np.array_equal(np.isfinite(array), finite):
                return name
        return ""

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
            carry, is_over = jaxprs.looped(params, args, turns, _itself, self._run, _MAX_IN_A_LOOP)
            return carry if is_over else None
        if not jaxprs.is_short_scan(name, params, _MAX_IN_A_LOOP):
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

    def finish(
        self, result: Any, outcome: Sequence[tuple[str, Any]], variables: Mapping[str, Any]
    ) -> None:
        record = self._record
        self._find_gradients(result)
        arrays = [(kind, x) for kind, x in outcome if self.owns(x)]
        given = {id(x) for _, x in arrays}
        for x in variables.values():
            made = self._made.get(id(x))
            if made and not made.is_input and id(x) not in given:
                arrays.append(("weight", x))
                given.add(id(x))
        for kind, array in arrays:
            if isinstance(array, jax.core.Tracer) or array.is_deleted():
                record.unread_outcome += kind == "result"
                continue
            is_gradient = kind == "result" and id(array) in self._gradients
            operand = self._operand(array, None)._replace(figures=_figures(array))
            record.add_outcome("gradient" if is_gradient else kind, operand)

    def _find_gradients(self, result: Any) -> None:
        """The gradients are the part of the result that a backward pass made."""
        record = self._record
        self._note_uses([array for _, array in named_arrays(result)], _Context(Where()))
        for part in result if type(result) is tuple else (result,):
            arrays = {path: x for path, x in named_arrays(part) if self.owns(x)}
            made = [self._made[id(x)] for x in arrays.values() if id(x) in self._made]
            if not any(one.context.backward for one in made):
                continue
            for path, array in arrays.items():
                path = path.removeprefix("params.") or "argument"
                if path in record.gradients:
                    path = f"{path}#{len(record.gradients)}"
                self._gradients.add(id(array))
                if dtype_of(array).hasobject:
                    continue
                if record.may_keep(array.nbytes):
                    # A JAX array cannot change, but a later step may donate its memory.
                    record.gradients[path] = jnp.array(array, copy=True)
                else:
                    record.let_gradient_go(path, array)


def _modules_in(model: Any) -> list[tuple[Any, Any]]:
    nnx = sys.modules["flax.nnx"]
    return [(path, node) for path, node in nnx.iter_graph(model) if isinstance(node, nnx.Module)]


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
    return name in ("jit", "pjit") and private.is_part_of_jax(params["jaxpr"])


def _is_library(name: str) -> bool:
    return any(callable(vars(library).get(name.strip("_"))) for library in _LIBRARIES)


def _called(where: Where, operator: str) -> str:
    """The function of JAX's that the user called, such as `softmax`."""
    site = where.place and site_at(*where.place)
    if not site or site.symbol:
        return ""
    name = site.name or getattr(getattr(site.node, "func", None), "attr", "")
    if operator == "stage":  # This only turns a number into an array, for the call that follows.
        return name
    is_transform = name in ("scan", "cond", "while_loop", "fori_loop", "switch")
    return name if _is_library(name) and not is_transform else ""
