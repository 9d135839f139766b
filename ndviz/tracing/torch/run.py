"""Calls a function on copies of its tensors, and gathers what happened into a `Trace`."""

from __future__ import annotations

import copy
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from ndviz.sources.adapters import as_source
from ndviz.sources.libraries.torch_source import to_host
from ndviz.tracing.axes import AxisNames
from ndviz.tracing.call import leaves
from ndviz.tracing.cell import Cell
from ndviz.tracing.grouping import Grouping
from ndviz.tracing.internal import InternalError
from ndviz.tracing.journal import Journal
from ndviz.tracing.naming import parameter_names, variables_of
from ndviz.tracing.outcome import internal_cause, is_numbers, outcome_of, with_leaves_changed
from ndviz.tracing.refusal import refused_call, unrecorded
from ndviz.tracing.step import Step
from ndviz.tracing.torch.dispatch import is_caller
from ndviz.tracing.torch.guard import copies_of, is_plain
from ndviz.tracing.torch.recorder import TorchRecorder
from ndviz.tracing.torch.tensors import dtype_of, layout_of, shape_of
from ndviz.tracing.trace import Trace


def takes(x: Any) -> bool:
    """Return whether `x` can be an input. If one cannot, all are copied to NumPy instead."""
    if isinstance(x, torch.Tensor):
        return is_plain(x) and not as_source(x).absent
    return type(x) is np.ndarray or all(isinstance(n, int | float | complex) for n in leaves(x))


def trace(
    function: Callable[..., Any],
    inputs: Sequence[Any],
    names: Sequence[AxisNames],
    keep_large: bool = False,
) -> Trace:
    """Run `function(*inputs)`. An input that is not a tensor is passed, but is not followed."""
    journal = Journal(keep_large, lambda tensor: to_host(tensor.detach()))
    grouping = Grouping(journal, function)
    recorder = TorchRecorder(grouping, sys._getframe())
    arguments = _add_inputs(recorder, function, inputs, names)
    if isinstance(function, Cell):
        function.attach(journal)
    for name, value in variables_of(function).items():
        if isinstance(value, torch.nn.Module):
            recorder.calls.add_model(value, name)

    outputs: list[int] = []
    try:
        with recorder.recording(), warnings.catch_warnings():
            # PyTorch gives this warning when NumPy gets a tensor. The picture has a clearer note.
            warnings.filterwarnings("ignore", "__array_wrap__")
            result, error = outcome_of(function, arguments)
        if fault := recorder.fault or internal_cause(error):
            raise InternalError(fault) from fault
        result = with_leaves_changed(result, partial(_add_output, recorder, outputs), torch.Tensor)
        if not outputs and is_numbers(result):
            effect = recorder.leaks.effect_of_new_array(np.shape(result))
            outputs.append(journal.add_plain("result", result, effect))
        grouping.close(outputs, error)
        refused = refused_call(
            error, is_caller, grouping, partial(_stand_in, journal), partial(_describe, recorder)
        )
    finally:
        if not _is_live(function):
            recorder.guard.restore()
    try:
        return journal.finish(outputs, result, error, refused, recorder.profiler.used_numpy)
    finally:
        del error  # Its traceback holds this frame, and that cycle would keep the tensors alive.


def _is_live(function: Any) -> bool:
    """Return whether the function is a cell whose changes are meant to stay."""
    return isinstance(function, Cell) and function.is_live


def _add_inputs(
    recorder: TorchRecorder, function: Any, inputs: Sequence[Any], names: Sequence[AxisNames]
) -> list[Any]:
    """Add a step for each input, and return the copies that the function is to be given."""
    journal = recorder.journal
    if isinstance(function, torch.nn.Module):
        function = function.forward
    labels = parameter_names(function, len(inputs))
    arguments = list(inputs) if _is_live(function) else copies_of(inputs)
    for position, x in enumerate(arguments):
        effect = journal.input_effect(tuple(np.shape(x)), names[position])
        journal.names[position] = labels[position]
        if isinstance(x, torch.Tensor):
            recorder.states.add_given(x, "input", effect)
        else:
            journal.add_plain("input", x, effect)
            arguments[position] = copy.deepcopy(x)
            recorder.leaks.note(f"{labels[position]} is not a tensor, so ndviz cannot follow it")
    return arguments


def _add_output(recorder: TorchRecorder, outputs: list[int], leaf: Any) -> Any:
    if not isinstance(leaf, torch.Tensor):
        return leaf
    outputs.append(recorder.states.current_for_reading(leaf).step.number)
    return recorder.guard.protected(leaf)


def _describe(recorder: TorchRecorder, value: Any, text: str) -> Step | None:
    if not isinstance(value, torch.Tensor):
        return None
    state = recorder.states.table.find(value)
    if state and state.step.number not in recorder.journal.hidden:
        return state.step
    return unrecorded(shape_of(value), dtype_of(value), layout_of(value, -1))


def _stand_in(journal: Journal, step: Step) -> Any:
    """Return a tensor with the step's strides. It is all zeros, unless it may be an index."""
    layout = step.layout
    low, high = layout.span
    memory = torch.from_numpy(np.zeros(high - low + layout.itemsize, np.uint8))
    strides = [stride // layout.itemsize for stride in layout.strides]
    tensor = memory.view(getattr(torch, step.dtype.name)).as_strided(step.shape, strides)
    if step.dtype.kind in "biu" and step.number in journal.values and not layout.may_overlap:
        tensor.copy_(torch.from_numpy(journal.values[step.number]))
    return tensor
