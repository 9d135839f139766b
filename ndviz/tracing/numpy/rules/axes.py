"""Follows the axes through a NumPy call, by the same rules that an `NDArray` uses for its names."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ndviz.core import axis_rules
from ndviz.core.axes import key_by_position
from ndviz.core.axis_rules import TaggedAxes
from ndviz.core.calls import NumpyCall
from ndviz.core.name_rules import result_axes
from ndviz.tracing import axes as follow
from ndviz.tracing.axes import SizedAxis
from ndviz.tracing.call import Call, leaves, numpy_function, values_in
from ndviz.tracing.layout import Shape
from ndviz.tracing.step import Effect

_FUNCTION_OF_METHOD = {"flatten": "ravel", "reshape_like": "reshape"}


def with_followed_axes(effect: Effect, call: Call, shape: Shape) -> Effect:
    """Return `effect` with the axes that the call's result has from its operands.

    Where an axis continues no whole axis, the effect keeps its own, such as the parts of a reshape.
    """
    try:
        followed = follow.from_tags(_tagged_result(call, shape), shape)
    except (LookupError, TypeError, ValueError):
        # NumPy may be about to refuse the call, or it has a form that the rule does not know.
        followed = effect.axes
    candidates = [followed, effect.axes]
    if call.target is not None and call.target.step.shape == shape:
        # An array that is written to keeps its own axes.
        candidates.insert(0, call.target.step.effect.axes)
    axes = tuple(next(filter(None, choices), ()) for choices in zip(*candidates, strict=True))
    return replace(effect, axes=axes)


def _tagged_result(call: Call, shape: Shape) -> TaggedAxes:
    steps = {id(operand.value): operand.step for operand in call.operands}

    def tags_of(argument: Any) -> list[SizedAxis]:
        if id(argument) in steps:
            step = steps[id(argument)]
            return follow.tags_for(step.effect.axes, step.shape)
        return [SizedAxis((), size) for size in np.shape(argument)]

    def axes_of(argument: Any) -> TaggedAxes:
        return axis_rules.tagged(tags_of(argument))

    if call.path == "getitem":
        array, key = values_in(call.args)
        key = key_by_position(key, getattr(array, "names", None), np.ndim(array))
        return axis_rules.indexed(axes_of(array), key, axes_of)
    return result_axes(_as_numpy_call(call).with_axis_numbers(), shape, tags_of)


def _as_numpy_call(call: Call) -> NumpyCall:
    """Return a method or an operator as the call of a NumPy function that does the same."""
    args = values_in(call.args)
    kwargs = values_in(call.kwargs)
    if call.ufunc is not None:
        name = call.name if call.ufunc.signature else call.path
        return NumpyCall(name, call.ufunc, args, kwargs)
    name = _FUNCTION_OF_METHOD.get(call.path, call.path)
    if call.spelling == ".mT":
        name = "matrix_transpose"
    elif call.is_method and name == "transpose" and len(args) > 2:
        args = (args[0], leaves(args[1:]))
    elif call.is_method and name == "compress":
        args = (args[1], args[0], *args[2:])
    return NumpyCall(name, numpy_function(name) or call.function, args, kwargs)
