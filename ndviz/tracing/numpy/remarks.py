"""Finds what went wrong without an error in one NumPy call."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndviz.tracing import checks
from ndviz.tracing.call import Call, Operand, leaves, memory_of, values_in
from ndviz.tracing.checks import Findings
from ndviz.tracing.links import numbered
from ndviz.tracing.step import Effect

_ADDS_UP = {"sum", "prod", "cumsum", "cumprod", "matmul", "dot", "einsum", "inner", "tensordot"}


def on_result(call: Call, effect: Effect, args: Any, result: Any) -> Findings:
    """`args` are the values that the call was made with."""
    found: Findings = {}
    if effect.kind in ("unknown", "new"):
        return found
    if call.path == "getitem" and checks.moves_picked_axis(args[1]):
        found |= checks.AXIS_MOVED
    if call.name in checks.FLAT_WITHOUT_AXIS and np.ndim(args[0]) > 1:
        found |= checks.FLATTENED if call.argument("axis") is None else {}
    array = memory_of(result)
    if array.dtype.kind not in "iu":
        return found
    if call.name in ("astype", "array", "asarray"):
        found |= checks.wrapped(array, np.positive, args[:1])
    elif call.name in checks.WIDENED and "where" not in call.kwargs:
        found |= checks.wrapped(array, checks.WIDENED[call.name], args)
    elif call.name in _ADDS_UP and call.target is None:
        options = {key: values_in(v) for key, v in call.kwargs.items() if key != "dtype"}
        found |= checks.wrapped(array, lambda *wide: call.function(*wide, **options), args, True)
    return found


def on_assignment(call: Call, is_read_back: bool) -> Findings:
    """For `x[key] = value`. With `is_read_back`, the value was made from `x[key]`, as by `+=`."""
    target, key, value = values_in(call.args)
    target = memory_of(target)
    if target.dtype.kind not in "biufc":
        return {}
    found = checks.truncated(value, target.dtype) | checks.wrapped_by_write(value, target.dtype)
    has_lists = any(np.ndim(item) for item in (key if type(key) is tuple else (key,)))
    if has_lists and (is_read_back or np.size(value) > 1):
        found |= checks.repeated(numbered(target.shape)[key], "np.add.at")
    return found


def numbers_in(call: Call) -> list[Any]:
    """All that could bring a NaN or an infinity into the call."""
    own = leaves((call.args, call.kwargs))
    return [memory_of(leaf.value) if type(leaf) is Operand else leaf for leaf in own]
