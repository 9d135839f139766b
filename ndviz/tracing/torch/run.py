"""Calls a function on copies of its tensors, and gathers what happened into a Trace."""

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
from ndviz.tracing.grouping import Grouping
from ndviz.tracing.internal import InternalError
from ndviz.tracing.journal import Journal
from ndviz.tracing.naming import parameter_names, variables_of
from ndviz.tracing.operations import leaked, new
from ndviz.tracing.outcome import internal_cause, is_numbers, outcome_of, replaced
from ndviz.tracing.refusal import refused_call, unrecorded
from ndviz.tracing.step import Effect, Step
from ndviz.tracing.torch.dispatch import is_caller
from ndviz.tracing.torch.guard import copies_of, is_plain
from ndviz.tracing.torch.recorder import Recorder
from ndviz.tracing.torch.tensors import dtype_of, layout_of, shape_of
from ndviz.tracing.trace import Trace


def takes(x: Any) -> bool:
    """Whether `x` can be an input. If one cannot, all are taken by value."""
    if isinstance(x, torch.Tensor):
        return is_plain(x) and not as_source(x).absent
    return type(x) is np.ndarray or all(isinstance(n, int | float | complex) for n in leaves(x))


def trace(
    function: Callable[..., Any],
    inputs: Sequence[Any],
    names: Sequence[AxisNames],
    keep_large: bool = False,
) -> Trace:
    """Run `function(*inputs)`. An input that is no tensor is passed, but not followed."""
    journal = Journal(keep_large, lambda tensor: to_host(tensor.detach()))
    grouping = Grouping(journal, function)
    recorder = Recorder(grouping, sys._getframe())
    is_model = isinstance(function, torch.nn.Module)
    labels = parameter_names(function.forward if is_model else function, len(inputs))  # type: ignore[attr-defined]
    arguments = copies_of(inputs)
    for position, (x, axis_names) in enumerate(zip(arguments, names, strict=True)):
        effect = Effect("input", journal.new_axes(tuple(np.shape(x)), axis_names))
        if isinstance(x, torch.Tensor):
            recorder.admit(x, "input", effect)
        else:
            journal.add_plain("input", x, effect)
            arguments[position] = copy.deepcopy(x)
            recorder.leak = f"{labels[position]} is no tensor, so its uses are not followed"
        journal.names[position] = labels[position]
    for name, value in variables_of(function).items():
        if isinstance(value, torch.nn.Module):
            recorder.origins.admit(value, name)

    outputs: list[int] = []
    try:
        with recorder.recording(), warnings.catch_warnings():
            # What PyTorch says when NumPy is given a tensor. The picture says it better.
            warnings.filterwarnings("ignore", "__array_wrap__")
            result, error = outcome_of(function, arguments)
        if fault := recorder.fault or internal_cause(error):
            raise InternalError(fault) from fault
        result = replaced(result, partial(_finished, recorder, outputs), torch.Tensor)
        if not outputs and is_numbers(result):
            shape = np.shape(result)
            effect = leaked(shape, recorder.leak) if recorder.leak else new(shape)
            outputs.append(journal.add_plain("result", result, effect))
        grouping.close(outputs, error)
        stand_in, describe = partial(_stand_in, journal), partial(_describe, recorder)
        call = refused_call(error, is_caller, grouping, stand_in, describe)
    finally:
        recorder.guard.restore()
    try:
        return journal.finish(outputs, result, error, call, used_numpy=recorder.used_numpy)
    finally:
        del error  # Its traceback holds this frame, and the cycle would pin the tensors.


def _finished(recorder: Recorder, outputs: list[int], leaf: Any) -> Any:
    if not isinstance(leaf, torch.Tensor):
        return leaf
    outputs.append(recorder.check_written(leaf).step.number)
    return recorder.guard.kept(leaf)


def _describe(recorder: Recorder, value: Any, text: str) -> Step | None:
    if not isinstance(value, torch.Tensor):
        return None
    held = recorder.tensors.find(value)
    if held and held.step.number not in recorder.journal.hidden:
        return held.step
    return unrecorded(shape_of(value), dtype_of(value), layout_of(value, -1))


def _stand_in(journal: Journal, step: Step) -> Any:
    """A tensor with the step's strides, and its values if they were kept. Else it is all zeros."""
    layout, dtype = step.layout, getattr(torch, step.dtype.name)
    strides = [stride // layout.itemsize for stride in layout.strides]
    memory = np.zeros(layout.span[1] - layout.span[0] + layout.itemsize, np.uint8)
    tensor = torch.from_numpy(memory).view(dtype).as_strided(step.shape, strides)
    if step.dtype.kind in "biu" and step.number in journal.values and not layout.may_overlap:
        tensor.copy_(torch.from_numpy(journal.values[step.number]))
    return tensor
