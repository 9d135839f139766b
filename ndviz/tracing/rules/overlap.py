"""Writes that may overtake what they read.

Ufuncs and most assignments act as if the source had been copied first. The others go cell by cell
in an order of their own, so a cell can be read after it was written, and no map can be promised.
"""

from __future__ import annotations

import numpy as np

from ndviz.tracing.call import Call, memory_of, operands_in, values_in
from ndviz.tracing.step import Effect


def overwrites_its_source(call: Call, effect: Effect) -> bool:
    if call.target is None or call.ufunc is not None:
        return False
    target = memory_of(call.target.value)
    sources = [
        memory_of(operand.value)
        for operand in operands_in((call.args, call.kwargs))
        if operand is not call.target
        and operand.step.number in effect.operands
        and not (effect.kind == "each" and operand.step.layout == call.target.step.layout)
        and np.shares_memory(target, memory_of(operand.value))
    ]
    if not sources or call.path != "setitem":
        return bool(sources)
    key = values_in(call.args[1])
    if any(np.asarray(item).dtype == bool for item in (key if type(key) is tuple else (key,))):
        return True
    place, source = target[key], sources[0]
    if np.ndim(place) != 1 or source.size < 2 or not np.shares_memory(place, source):
        return False
    # Two lines that run the same way at different paces.
    return bool(
        place.strides[0] != source.strides[-1] and place.strides[0] * source.strides[-1] > 0
    )
