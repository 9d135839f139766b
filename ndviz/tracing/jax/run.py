"""Turns a function into a jaxpr, runs that, and gathers what happened into a `Trace`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ndviz.sources.adapters import as_source, is_instance
from ndviz.sources.trees import join_path
from ndviz.tracing.axes import AxisNames
from ndviz.tracing.grouping import Grouping
from ndviz.tracing.internal import InternalError
from ndviz.tracing.jax.equation import Value, dtype_of
from ndviz.tracing.jax.interpreter import ConstantName, Interpreter
from ndviz.tracing.journal import Journal
from ndviz.tracing.loops import Origin
from ndviz.tracing.naming import parameter_names, variables_of
from ndviz.tracing.operations import leaked
from ndviz.tracing.outcome import is_numbers, outcome_of, with_leaves_changed
from ndviz.tracing.refusal import refused_call, unrecorded
from ndviz.tracing.sites import is_users
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_NEEDS_VALUES = "the function needs the values of an array, so it would also fail under jax.jit"
_TRACING_ERRORS = {
    "TracerBoolConversionError": "the function branches on a value (lax.cond can be followed)",
    "NonConcreteBooleanIndexError": "a mask makes a shape depend on values (jnp.where does not)",
    "TracerArrayConversionError": "the function hands its values to NumPy",
    "TracerIntegerConversionError": "the function uses a value as a Python integer",
    "ConcretizationTypeError": _NEEDS_VALUES,
    "TraceContextError": "the function changes a module that it did not make",
}
_UNSPOKEN_KEYS = ("params", "value", "raw_value")
"""Flax puts these keys into the path of every parameter, so they tell the user nothing."""


def takes(x: Any) -> bool:
    """Return whether `x` can be an input, or holds parameters. If not, all are copied to NumPy."""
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
    interpreter = Interpreter(grouping, _constant_names(variables_of(function) | trees))
    traced = _add_inputs(interpreter, inputs, names, labels)

    jaxpr, result, error = _jaxpr_of(function, inputs, traced)
    numbers = [position for position in traced if not hasattr(inputs[position], "shape")]
    if numbers and _why_untraceable(error):
        # The Python numbers may be sizes or axes, which cannot be traced. So they stay plain.
        traced = {position: traced[position] for position in traced if position not in numbers}
        interpreter.leaks.note(f"{labels[numbers[0]]} is not an array, so ndviz cannot follow it")
        jaxpr, result, error = _jaxpr_of(function, inputs, traced)
    used_numpy = isinstance(error, jax.errors.TracerArrayConversionError)

    if reason := _why_untraceable(error):
        result, error = _eager_outcome(function, inputs)
        outputs = _add_untraced_outputs(interpreter, result, reason)
    else:
        try:
            values = interpreter.run(jaxpr, list(traced.values()), Origin())
        except Exception as fault:
            # Some errors of the user's need values, such as those of a callback or of debug_nans.
            _, error = _eager_outcome(function, inputs)
            if error is None:
                raise InternalError(fault) from fault
            result = None
            values = []
        result = _with_values(result, values)
        outputs = [interpreter.step_of(value).number for value in values]

    grouping.close(outputs, error)
    refused = refused_call(
        error,
        lambda frame: is_users(frame.f_code.co_filename),
        grouping,
        partial(_stand_in, journal),
        partial(_describe, journal),
    )
    try:
        return journal.finish(outputs, result, error, refused, used_numpy)
    finally:
        del error  # Its traceback holds this frame, and that cycle would keep the arrays alive.


def _is_input(x: Any) -> bool:
    return isinstance(x, jax.Array | np.ndarray | np.generic | int | float | complex)


def _add_inputs(
    interpreter: Interpreter, inputs: Sequence[Any], names: Sequence[AxisNames], labels: list[str]
) -> dict[int, Value]:
    """Add a step for each argument that is an array or a number. Return them by position."""
    values = {}
    for position, x in enumerate(inputs):
        if _is_input(x):
            array = x if isinstance(x, jax.Array) else jnp.asarray(x)
            effect = interpreter.journal.input_effect(np.shape(x), names[position])
            step = interpreter.add_given(array, "input", effect)
            interpreter.journal.names[step.number] = labels[position]
            values[position] = Value(array, step)
    return values


def _add_untraced_outputs(interpreter: Interpreter, result: Any, reason: str) -> list[int]:
    arrays = _arrays_in(result)
    if not arrays and is_numbers(result):
        arrays = [result]
    return [interpreter.add_given(x, "result", leaked(np.shape(x), reason)).number for x in arrays]


def _eager_outcome(
    function: Callable[..., Any], inputs: Sequence[Any]
) -> tuple[Any, Exception | None]:
    # The function may delete an array that it is given, so it gets copies.
    return outcome_of(function, [x.copy() if isinstance(x, jax.Array) else x for x in inputs])


def _jaxpr_of(
    function: Callable[..., Any], inputs: Sequence[Any], traced: dict[int, Value]
) -> tuple[Any, Any, Exception | None]:
    """Return the function's jaxpr, its result and its error.

    The result still holds tracers. After an error, the jaxpr has the equations before it.
    """
    outcomes = []

    # `origins.ENTRY` is the name of this function.
    def _as_jax_function(*tracers: Any) -> list[Any]:
        by_position = dict(zip(traced, tracers, strict=True))
        arguments = [
            _safe_to_run(by_position.get(position, x)) for position, x in enumerate(inputs)
        ]
        outcomes.append(outcome_of(_safe_to_run(function), arguments))
        return _arrays_in(outcomes[0][0])

    jaxpr = jax.make_jaxpr(_as_jax_function)(*(value.array for value in traced.values()))
    return jaxpr, *outcomes.pop()


def _safe_to_run(x: Any) -> Any:
    """Return a copy of a Flax NNX module, which changes as it runs. Anything else stays."""
    if is_instance(x, "flax.nnx.Module"):
        return sys.modules["flax.nnx"].clone(x)
    return x


def _why_untraceable(error: Exception | None) -> str:
    """Return why the function cannot be traced, if only tracing caused this error."""
    if error is None:
        return ""
    if type(error).__name__ in _TRACING_ERRORS:
        return _TRACING_ERRORS[type(error).__name__]
    if any(word in str(error) for word in ("Tracer", "traced", "concrete")):
        return _NEEDS_VALUES
    return ""


def _with_arrays_changed(result: Any, change: Callable[[Any], Any]) -> Any:
    def change_array(x: Any) -> Any:
        if isinstance(x, jax.Array):
            return change(x)
        return x

    def change_leaf(leaf: Any) -> Any:
        if hasattr(leaf, "__dict__") and not isinstance(leaf, jax.Array):
            return leaf  # `with_leaves_changed` has been through its fields.
        return jax.tree.map(change_array, leaf)

    return with_leaves_changed(result, change_leaf, jax.Array)


def _arrays_in(result: Any) -> list[Any]:
    arrays = []

    def collect(array: Any) -> Any:
        arrays.append(array)
        return array

    _with_arrays_changed(result, collect)
    return arrays


def _with_values(result: Any, values: Sequence[Value]) -> Any:
    """Return a traced result with real arrays, which are in the order of `_arrays_in`."""
    remaining = iter(values)
    return _with_arrays_changed(result, lambda tracer: jnp.asarray(next(remaining).array))


def _constant_names(variables: dict[str, Any]) -> dict[int, ConstantName]:
    """Return a name for each array in the variables, by its id.

    JAX's own walk is used, because only it can open the classes that were registered with JAX.
    """
    names = {}
    for variable, value in variables.items():
        try:
            leaves, _ = jax.tree_util.tree_flatten_with_path(_as_jax_tree(value))
        except (TypeError, ValueError):  # For example, JAX cannot sort the keys of a dict.
            continue
        for keys, leaf in leaves:
            if isinstance(leaf, jax.Array):
                path = reduce(join_path, map(_key_text, keys), "")
                if not path or path.startswith("["):
                    path = variable + path
                names[id(leaf)] = ConstantName(path, is_parameter=bool(keys))
    return names


def _as_jax_tree(value: Any) -> Any:
    if is_instance(value, "flax.linen.Module"):
        return value.variables if value.scope else None
    if is_instance(value, "flax.nnx.Module"):  # Before Flax 0.11, JAX cannot open a module.
        return sys.modules["flax.nnx"].state(value)
    return value


def _key_text(key: Any) -> str:
    text = str(jax.tree_util.keystr([key], simple=True))
    if isinstance(key, jax.tree_util.SequenceKey):
        return f"[{text}]"
    if text in _UNSPOKEN_KEYS:
        return ""
    return text


def _stand_in(journal: Journal, step: Step) -> Any:
    if step.number in journal.values:
        return jnp.asarray(journal.values[step.number])
    return jnp.asarray(np.zeros(step.shape, step.dtype))


def _describe(journal: Journal, value: Any, text: str) -> Step | None:
    """Return the last step that has the variable `text` as its name, if its shape fits."""
    if not isinstance(value, jax.Array | np.ndarray):
        return None
    numbers = [number for number, name in journal.names.items() if name == text]
    if numbers and journal.steps[max(numbers)].shape == value.shape:
        return journal.steps[max(numbers)]
    return unrecorded(value.shape, dtype_of(value))
