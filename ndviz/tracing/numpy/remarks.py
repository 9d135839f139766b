"""Finds what went wrong without an error in one NumPy call."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ndviz.core.ndarray import NDArray
from ndviz.tracing import checks
from ndviz.tracing.call import Call, Operand, leaves, memory_of, values_in
from ndviz.tracing.checks import Findings
from ndviz.tracing.links import numbered
from ndviz.tracing.step import Effect

_ADDS_UP = {
    "sum", "prod", "cumsum", "cumprod", "nansum", "nanprod", "cumulative_sum", "cumulative_prod",
    "matmul", "dot", "vdot", "vecdot", "einsum", "inner", "outer", "tensordot", "kron", "cross",
    "trace", "diff", "ediff1d", "ptp", "convolve", "correlate",
    *(f"{ufunc}.{method}" for ufunc in ("add", "subtract", "multiply")
      for method in ("reduce", "accumulate", "outer")),
}  # fmt: skip
"""The calls that can overflow an integer, and that give the true values when run on floats."""


def on_result(call: Call, effect: Effect, args: Any, result: Any) -> Findings:
    """`args` are the values that the call was made with."""
    found: Findings = {}
    if effect.kind == "new" or (effect.kind == "unknown" and call.name not in _ADDS_UP):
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
        found |= checks.wrapped(array, partial(_on_floats, call), args, adds_up=True)
    return found


def _on_floats(call: Call, *wide: Any) -> Any:
    options = {key: values_in(value) for key, value in call.kwargs.items() if key != "dtype"}
    # A NumPy integer may be a size or an axis, which must stay an integer.
    pairs = zip(wide, values_in(call.args), strict=True)
    args = [
        old if at and isinstance(old, np.integer) else new for at, (new, old) in enumerate(pairs)
    ]
    return call.function(*args, **options)


def as_before_writing(args: Any, target: Any) -> list[Any]:
    """The arguments, with a copy of each array that a write to `target` may change."""
    memory = memory_of(target)
    return [
        np.array(arg)
        if isinstance(arg, np.ndarray | NDArray) and np.may_share_memory(memory_of(arg), memory)
        else arg
        for arg in args
    ]


def on_assignment(target: Any, key: Any, value: Any, is_read_back: bool) -> Findings:
    """For `target[key] = value`. With `is_read_back`, the value was made from that, as by `+=`."""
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
