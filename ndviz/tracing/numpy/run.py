"""Calls a function on tracers, and gathers what happened into a Trace."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from inspect import getfile
from pathlib import Path
from traceback import walk_tb
from typing import Any

import numpy as np

from ndviz.core.einops_backend import admit
from ndviz.core.ndarray import NDArray
from ndviz.sources.adapters import as_source
from ndviz.tracing.axes import AxisNames
from ndviz.tracing.call import memory_of
from ndviz.tracing.internal import InternalError
from ndviz.tracing.journal import Journal
from ndviz.tracing.naming import parameter_names
from ndviz.tracing.numpy.leftovers import take_back_tracers
from ndviz.tracing.numpy.memory import Keeper, lend
from ndviz.tracing.numpy.recorder import Recorder, is_array
from ndviz.tracing.numpy.scope import Scope
from ndviz.tracing.numpy.tracer import Tracer
from ndviz.tracing.operations import leaked, new
from ndviz.tracing.outcome import internal_cause, is_numbers, led_to, outcome_of, replaced
from ndviz.tracing.step import Effect
from ndviz.tracing.trace import Trace

_TRACING = str(Path(__file__).parents[1])
_STAND_INS = (getfile(Tracer), getfile(Scope))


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
    recorder = Recorder(journal, sys._getframe())
    scope = Scope(recorder.make)
    tracers = []
    labels = parameter_names(function, len(inputs))
    for position, (value, buffer) in enumerate(lend(inputs)):
        axis_names = (names[position] if names else None) or getattr(value, "names", None)
        effect = Effect("input", journal.new_axes(np.shape(value), axis_names))
        tracers.append(Tracer(recorder, recorder.keeper.add("input", "", value, effect, buffer)))
        journal.names[position] = labels[position]
        if np.ma.is_masked(inputs[position]):  # what lies under a mask is not a value to draw
            journal.values.pop(position, None)

    if foreign := [x for x in inputs if isinstance(x, np.ndarray) and not is_array(x)]:
        recorder.leak = f"a {type(foreign[0]).__name__} has rules of its own"
        result, error = outcome_of(function, _copies(inputs))
    else:
        result, error = outcome_of(scope.callable_for(function), tracers)
    refused = recorder.refused if recorder.refused and led_to(recorder.refused[0], error) else None
    fault = None if refused else _recorders_fault(error)
    may_be_ours = error and not refused and (fault or _may_be_the_tracers_fault(error))
    if retry and may_be_ours and not foreign:
        result, error = outcome_of(function, _copies(inputs))
        # The recorder may also stumble over an argument that NumPy is about to refuse.
        if fault and error is None:
            raise InternalError(fault) from fault
        if error is None and not recorder.leak:
            recorder.leak = "the function needs real arrays, and was run again on them"

    outputs: list[int] = []

    def finished(leaf: Any) -> Any:
        if type(leaf) is Tracer and leaf._recorder is recorder:
            held = recorder.current(leaf)
            outputs.append(held.step.number)
            return held.value
        if isinstance(leaf, np.ndarray | np.generic | NDArray):
            outputs.append(_untraced_output(leaf, recorder))
        return leaf

    if type(result) is not Tracer and not isinstance(result, np.ndarray) and is_numbers(result):
        outputs.append(_untraced_output(result, recorder))
    else:
        result = replaced(result, finished, Tracer)
    if not outputs and hasattr(result, "__dlpack__"):  # another library's array
        with suppress(TypeError, ValueError):
            outputs.append(_untraced_output(as_source(result).read(None), recorder))
    recorder.close()
    scope.close()
    take_back_tracers(function)
    try:
        return journal.finish(outputs, result, error, refused[1] if refused else None)
    finally:
        del (
            error,
            refused,
            fault,
        )  # Their tracebacks hold this frame, and the cycle would pin the arrays.


def _copies(inputs: Sequence[Any]) -> list[Any]:
    """Inputs that the function may write to, which share memory just as the caller's do."""
    keeper = Keeper(Journal(keep_large=False))
    copies = []
    for original, (value, buffer) in zip(inputs, lend(inputs), strict=True):
        effect = Effect("input", ((),) * np.ndim(value))
        copies.append(keeper.add("input", "", value, effect, buffer))
        if isinstance(original, np.ndarray) and not is_array(original):
            copies[-1] = replace(copies[-1], stored=copy.deepcopy(original), is_borrowed=False)
    for held in copies:
        held.buffer.make_private()
    return [held.value for held in copies]


def _recorders_fault(error: Exception | None) -> BaseException | None:
    """A tracer only hands calls on, so an error that comes straight out of one is NumPy's."""
    cause = internal_cause(error)
    files = [frame.f_code.co_filename for frame, _ in walk_tb(cause.__traceback__)] if cause else []
    own = [file for file in files if file.startswith(_TRACING)]
    return cause if own and own[-1] not in _STAND_INS else None


def _may_be_the_tracers_fault(error: Exception) -> bool:
    """Compiled code and type checks refuse a tracer in one of these ways."""
    kinds = (TypeError, AttributeError, AssertionError, BufferError)
    words = ("Tracer", "sequence", "on ndarray objects")
    return isinstance(error, kinds) or any(word in str(error) for word in words)


def _untraced_output(value: Any, recorder: Recorder) -> int:
    on_gpu = isinstance(value, NDArray) and not is_array(value)
    array = value.asnumpy() if on_gpu else memory_of(value)
    effect = leaked(array.shape, recorder.leak) if recorder.leak else new(array.shape)
    held = recorder.keeper.add("result", "", array, effect, None)
    if np.ma.is_masked(value):
        recorder.journal.values.pop(held.step.number, None)
    return held.step.number
