"""Turns a function into a jaxpr, runs that, and gathers what happened into a Trace."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ndviz.sources.adapters import as_source, is_instance
from ndviz.tracing.axes import AxisNames
from ndviz.tracing.grouping import Grouping
from ndviz.tracing.internal import InternalError
from ndviz.tracing.jax.equation import Value, dtype_of
from ndviz.tracing.jax.interpreter import Interpreter
from ndviz.tracing.journal import Journal
from ndviz.tracing.naming import parameter_names, variables_of
from ndviz.tracing.operations import leaked
from ndviz.tracing.outcome import is_numbers, outcome_of, replaced
from ndviz.tracing.refusal import refused_call, unrecorded
from ndviz.tracing.sites import Origin, is_users
from ndviz.tracing.step import Effect, Step
from ndviz.tracing.trace import Trace

_NEEDS_VALUES = {
    "TracerBoolConversionError": "the function branches on values, and not by lax.cond",
    "NonConcreteBooleanIndexError": "a mask makes a shape depend on values, unlike jnp.where",
    "TracerArrayConversionError": "the function hands its values to NumPy",
    "TracerIntegerConversionError": "the function uses a value as a Python integer",
    "ConcretizationTypeError": "the function needs concrete values, as under jax.jit it would",
    "TraceContextError": "the function changes a module that it did not make",
}  # fmt: skip


def takes(x: Any) -> bool:
    """Whether `x` can be an input, or holds parameters. If not, all are taken by value."""
    if isinstance(x, jax.Array):
        return dtype_of(x).hasobject or not as_source(x).absent
    if type(x) is np.ndarray:
        return x.dtype.kind in "biufc"
    is_model = isinstance(x, Mapping) or is_instance(x, "flax.nnx.Module")
    is_tree = isinstance(x, list | tuple) and all(map(_is_input, jax.tree.leaves(x)))
    return is_model or is_tree or isinstance(x, int | float | complex)


def trace(
    function: Callable[..., Any],
    inputs: Sequence[Any],
    names: Sequence[AxisNames],
    keep_large: bool = False,
) -> Trace:
    """Run `function(*inputs)`. An argument that is a tree of arrays holds parameters."""
    journal = Journal(keep_large)
    grouping = Grouping(journal, function)
    labels = parameter_names(function, len(inputs))
    trees = {label: x for label, x in zip(labels, inputs, strict=True) if not _is_input(x)}
    interpreter = Interpreter(grouping, _named_constants(variables_of(function) | trees))
    values = {}
    for position, x in enumerate(inputs):
        if _is_input(x):
            effect = Effect("input", journal.new_axes(np.shape(x), names[position]))
            journal.names[len(journal.steps)] = labels[position]
            values[position] = interpreter.admit(
                x if isinstance(x, jax.Array) else jnp.asarray(x), "input", effect
            )

    jaxpr, result, error = _jaxpr_of(function, inputs, values)
    if _reason(error) and (numbers := [i for i in values if not hasattr(inputs[i], "shape")]):
        # They may be sizes or axes, which cannot be traced.
        values = {position: value for position, value in values.items() if position not in numbers}
        interpreter.leak = f"{labels[numbers[0]]} is no array, so its uses are not followed"
        jaxpr, result, error = _jaxpr_of(function, inputs, values)
    used_numpy = isinstance(error, jax.errors.TracerArrayConversionError)
    if reason := _reason(error):
        result, error = _eager_outcome(function, inputs)
        arrays = _arrays_in(result) or ([result] if is_numbers(result) else [])
        made = [interpreter.admit(x, "result", leaked(np.shape(x), reason)) for x in arrays]
    else:
        try:
            made = interpreter.run(jaxpr, list(values.values()), Origin())
        except Exception as fault:
            # Some errors of the user's need values, such as those of a callback or of debug_nans.
            made, result, error = [], None, _eager_outcome(function, inputs)[1]
            if error is None:
                raise InternalError(fault) from fault
        else:
            arrays = [jnp.asarray(value.array) for value in made]
            result = _with_arrays(result, partial(_next_of, iter(arrays)))
    outputs = [interpreter.step_of(value).number for value in made]
    grouping.close(outputs, error)
    call = refused_call(
        error,
        lambda frame: is_users(frame.f_code.co_filename),
        grouping,
        lambda step: jnp.asarray(journal.values.get(step.number, np.zeros(step.shape, step.dtype))),
        partial(_describe, journal),
    )
    try:
        return journal.finish(outputs, result, error, call, used_numpy=used_numpy)
    finally:
        del error  # Its traceback holds this frame, and the cycle would pin the arrays.


def _eager_outcome(
    function: Callable[..., Any], inputs: Sequence[Any]
) -> tuple[Any, Exception | None]:
    """The function may delete an array that it is given, so it gets copies."""
    return outcome_of(function, [x.copy() if isinstance(x, jax.Array) else x for x in inputs])


def _is_input(x: Any) -> bool:
    return isinstance(x, jax.Array | np.ndarray | np.generic | int | float | complex)


def _jaxpr_of(
    function: Callable[..., Any], inputs: Sequence[Any], values: dict[int, Value]
) -> tuple[Any, Any, Exception | None]:
    """The result still holds tracers. After an error, the jaxpr has the equations before it."""
    outcomes = []

    def _as_jax_function(*tracers: Any) -> list[Any]:
        traced = dict(zip(values, tracers, strict=True))
        arguments = [_own(traced.get(position, x)) for position, x in enumerate(inputs)]
        outcomes.append(outcome_of(_own(function), arguments))
        return _arrays_in(outcomes[0][0])

    jaxpr = jax.make_jaxpr(_as_jax_function)(*(value.array for value in values.values()))
    return jaxpr, *outcomes.pop()


def _own(x: Any) -> Any:
    """A Flax NNX module changes as it runs, so a copy of it does."""
    return sys.modules["flax.nnx"].clone(x) if is_instance(x, "flax.nnx.Module") else x


def _reason(error: Exception | None) -> str:
    """Why only tracing caused this error, if it did."""
    if type(error).__name__ in _NEEDS_VALUES:
        return _NEEDS_VALUES[type(error).__name__]
    is_about_tracers = any(word in str(error) for word in ("Tracer", "traced", "concrete"))
    return _NEEDS_VALUES["ConcretizationTypeError"] if error and is_about_tracers else ""


def _with_arrays(result: Any, change: Callable[[Any], Any]) -> Any:
    def leaf_changed(leaf: Any) -> Any:
        if hasattr(leaf, "__dict__") and not isinstance(leaf, jax.Array):
            return leaf  # `replaced` has been through its fields
        return jax.tree.map(lambda x: change(x) if isinstance(x, jax.Array) else x, leaf)

    return replaced(result, leaf_changed, jax.Array)


def _arrays_in(result: Any) -> list[Any]:
    arrays: list[Any] = []
    _with_arrays(result, lambda x: arrays.append(x) or x)  # type: ignore[func-returns-value]
    return arrays


def _next_of(arrays: Any, tracer: Any) -> Any:
    return next(arrays)


def _named_constants(variables: dict[str, Any]) -> dict[int, tuple[str, bool]]:
    names = {}
    for variable, tree in variables.items():
        if is_instance(tree, "flax.linen.Module"):
            tree = tree.variables if tree.scope else None
        if is_instance(tree, "flax.nnx.Module"):  # Before Flax 0.11, it is no tree to JAX.
            tree = sys.modules["flax.nnx"].state(tree)
        try:
            leaves = jax.tree_util.tree_flatten_with_path(tree)[0]
        except (TypeError, ValueError):  # such as a dict whose keys cannot be sorted
            continue
        for path, leaf in leaves:
            keys = [jax.tree_util.keystr([key], simple=True) for key in path]
            words = [word for word in keys if word not in ("params", "value", "raw_value")]
            if isinstance(leaf, jax.Array):
                names[id(leaf)] = ".".join(words) or variable, bool(path)
    return names


def _describe(journal: Journal, value: Any, text: str) -> Step | None:
    if not isinstance(value, jax.Array | np.ndarray):
        return None
    named = (journal.steps[n] for n, name in sorted(journal.names.items())[::-1] if name == text)
    step = next(named, None)
    return step if step and step.shape == value.shape else unrecorded(value.shape, dtype_of(value))
