"""Reads the failed call from a traceback alone, for code that `explain` did not run."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from ndviz.diagnosis import purity
from ndviz.diagnosis.evaluation import (
    MAX_ELEMENTS,
    Unreadable,
    is_data,
    size_of,
    writes_to_argument,
)
from ndviz.diagnosis.incident import Incident
from ndviz.sources.adapters import as_source, is_instance
from ndviz.tracing.call import Call, Operand, values_in
from ndviz.tracing.refusal import CallReader, unrecorded


def failed_call(incident: Incident) -> Call | None:
    """Return the call on the user's last line, if it is an array library's and can be read."""
    reader = CallReader(incident.frame, _operand_of, evaluate=incident.value)
    call = reader.call_at(incident.site)
    if call is None or not call.operands:
        return None
    is_operator = not incident.site.is_call
    if not (is_operator or call.is_method or purity.is_array_function(call.function)):
        return None
    if not is_data(values_in((call.args, call.kwargs))):
        return None
    if is_operator and not call.is_method:
        return call
    if not _may_be_tried(call):
        return replace(call, function=_refuse)
    return call


def _may_be_tried(call: Call) -> bool:
    """Return whether a changed form of the call can be run, to see whether that is a fix."""
    name = call.spelling.removesuffix("(").rpartition(".")[2]
    if call.target is not None:  # A trial writes to a copy of the target.
        name = name.removesuffix("_")
    may_write = writes_to_argument(name, call.function, values_in(call.args))
    return name in purity.PURE and not may_write and "inplace" not in call.kwargs


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise Unreadable


def _operand_of(value: Any, text: str) -> Operand | None:
    if not purity.is_library_array(value):
        return None
    if not is_instance(value, "torch.Tensor"):
        return Operand(
            unrecorded(tuple(value.shape), np.dtype(value.dtype)), value, False, text=text
        )
    # Fixes are tried on the CPU, since a bad index would spoil a GPU for the rest of the process.
    if value.device.type != "cpu" and (value.is_meta or size_of(value) > MAX_ELEMENTS):
        value = purity.hollow(value, value.shape)
    value = value.detach().cpu()
    return Operand(unrecorded(tuple(value.shape), as_source(value).dtype), value, False, text=text)
