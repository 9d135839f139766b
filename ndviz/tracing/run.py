"""Calls a function on tracers, and gathers what happened into a Trace."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ndviz.core.einops_backend import admit
from ndviz.core.ndarray import NDArray
from ndviz.tracing.call import leaves, mapped, memory_of
from ndviz.tracing.code import with_labels
from ndviz.tracing.failure import diagnose
from ndviz.tracing.journal import Journal
from ndviz.tracing.memory import lend
from ndviz.tracing.naming import parameter_names
from ndviz.tracing.recorder import Recorder, is_array
from ndviz.tracing.step import Effect
from ndviz.tracing.trace import Trace
from ndviz.tracing.tracer import Tracer

AxisNames = Sequence[str | None] | None


def trace(
    function: Callable[..., Any],
    inputs: Sequence[Any],
    names: Sequence[AxisNames] = (),
    keep_large: bool = False,
    retry: bool = True,
) -> Trace:
    """Run `function(*inputs)`. `names` has the axis names of each input.

    The values of large steps are dropped as the function drops them, unless `keep_large`. With
    `retry`, a function that seems to have refused a tracer is run again on real arrays.
    """
    admit(Tracer)
    journal = Journal(keep_large)
    recorder = Recorder(journal, sys._getframe(), getattr(function, "__globals__", None))
    tracers = []
    labels = parameter_names(function, len(inputs))
    for position, (value, buffer) in enumerate(lend(inputs)):
        axis_names = (names[position] if names else None) or getattr(value, "names", None)
        effect = Effect("input", journal.new_axes(np.shape(value), axis_names))
        tracers.append(Tracer(recorder, journal.add("input", "", value, effect, buffer)))
        journal.names[position] = labels[position]
        if np.ma.is_masked(inputs[position]):  # what lies under a mask is not a value to draw
            journal.values.pop(position, None)

    if foreign := [x for x in inputs if isinstance(x, np.ndarray) and not is_array(x)]:
        recorder.leak = f"a {type(foreign[0]).__name__} has rules of its own"
        result, error = _outcome(function, _copies(inputs))
    else:
        result, error = _outcome(function, tracers)
    refused = recorder.refused if recorder.refused and _led_to(recorder.refused[0], error) else None
    if retry and error and not refused and not foreign and _may_be_the_tracers_fault(error):
        result, error = _outcome(function, _copies(inputs))
        if error is None and not recorder.leak:
            recorder.leak = "the function needs real arrays, and was run again on them"

    outputs: list[int] = []
    result = _finished(result, recorder, outputs)
    recorder.close()
    for position, number in enumerate(outputs):
        if number >= len(inputs):
            journal.names[number] = "out" if len(outputs) == 1 else f"out{position}"
    arrays = journal.finished()
    reasons = [step.effect.reason for step in arrays if step.effect.kind == "unknown"]
    leak = with_labels(recorder.leak, [step.label for step in arrays])
    unknown = reasons[0] if reasons else leak
    by_conversion = recorder.leaked_by_conversion and unknown == leak
    failure = diagnose(refused[1], arrays) if refused else None
    try:
        return Trace(arrays, tuple(outputs), result, error, failure, unknown, by_conversion)
    finally:
        del error, refused  # Their tracebacks hold this frame, and the cycle would pin the arrays.


def _outcome(
    function: Callable[..., Any], arguments: Sequence[Any]
) -> tuple[Any, Exception | None]:
    try:
        return function(*arguments), None
    except Exception as error:
        return None, error


def _copies(inputs: Sequence[Any]) -> list[Any]:
    """Inputs that the function may write to, which share memory just as the caller's do."""
    journal = Journal(keep_large=False)
    copies = []
    for original, (value, buffer) in zip(inputs, lend(inputs), strict=True):
        effect = Effect("input", ((),) * np.ndim(value))
        copies.append(journal.add("input", "", value, effect, buffer))
        if isinstance(original, np.ndarray) and not is_array(original):
            copies[-1] = replace(copies[-1], stored=copy.deepcopy(original), is_borrowed=False)
    for held in copies:
        held.buffer.make_private()
    return [held.value for held in copies]


def _led_to(cause: BaseException, error: BaseException | None) -> bool:
    while error is not None and error is not cause:
        error = error.__cause__ or error.__context__
    return error is cause


def _may_be_the_tracers_fault(error: Exception) -> bool:
    """Compiled code and type checks refuse a tracer in one of these ways."""
    kinds = (TypeError, AttributeError, AssertionError, BufferError)
    return isinstance(error, kinds) or any(word in str(error) for word in ("Tracer", "sequence"))


def _finished(result: Any, recorder: Recorder, outputs: list[int]) -> Any:
    """`result` with real values in place of tracers. The step of each array goes to `outputs`."""
    if isinstance(result, int | float | complex):
        outputs.append(_untraced_output(result, recorder))
        return result
    return mapped(result, partial(_finished_leaf, recorder, outputs))


def _finished_leaf(recorder: Recorder, outputs: list[int], leaf: Any) -> Any:
    finish = partial(_finished_leaf, recorder, outputs)
    if type(leaf) is Tracer and leaf._recorder is recorder:
        held = recorder.current(leaf)
        outputs.append(held.step.number)
        return held.value
    if isinstance(leaf, np.ndarray | np.generic | NDArray):
        outputs.append(_untraced_output(leaf, recorder))
    elif isinstance(leaf, dict):
        leaf.update(mapped(dict(leaf), finish))
    elif type(leaf) is not Tracer and not callable(leaf) and hasattr(leaf, "__dict__"):
        fields = vars(leaf)  # a dataclass, say
        for name, value in fields.items():
            if any(type(item) is Tracer for item in leaves(value)):
                fields[name] = mapped(value, finish)
    return leaf


def _untraced_output(value: Any, recorder: Recorder) -> int:
    on_gpu = isinstance(value, NDArray) and not is_array(value)
    array = value.asnumpy() if on_gpu else memory_of(value)
    effect = Effect("unknown" if recorder.leak else "new", ((),) * array.ndim, reason=recorder.leak)
    held = recorder.journal.add("result", "", array, effect, None)
    if np.ma.is_masked(value):
        recorder.journal.values.pop(held.step.number, None)
    return held.step.number
