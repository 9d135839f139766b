"""Runs a proposal before it is offered, in the user's own library, and changes no array."""

from __future__ import annotations

import sys
import warnings
from math import prod
from typing import Any

import numpy as np

from ndviz.diagnosis.case import Case, Proposal, is_values_and_indices
from ndviz.diagnosis.purity import hollow, smaller_sizes
from ndviz.tracing.call import Operand, leaves, mapped, memory_of
from ndviz.tracing.failure import Fix
from ndviz.tracing.layout import Shape
from ndviz.tracing.numpy.memory import like
from ndviz.tracing.operators import Library

_MAX_ELEMENTS = 10**6
"""A call that might make more than this is tried on smaller arrays with the same pattern."""


def tried(proposal: Proposal, case: Case) -> Fix | None:
    """Return the proposal as a fix, if it runs."""
    if "…" in proposal.code:  # A long constant was cut short, so the code cannot be pasted.
        return None
    call = proposal.call
    is_large = any(operand.step.size > _MAX_ELEMENTS for operand in call.operands)
    only_reshapes = case.alignment.need in ("reshape", "layout")
    shapes = {}
    if _may_be_shrunk(case) or (is_large and not only_reshapes):
        shapes = _smaller_shapes(call.operands)
    may_write = call.target is not None or "out" in call.kwargs
    torch = sys.modules.get("torch")

    def stand_in(leaf: Any) -> Any:
        if type(leaf) is not Operand:
            return leaf
        suffix = proposal.suffixes.get(leaf, "")
        if is_large and only_reshapes:
            # Any reshape of an array that stores one element is a view, so nothing is copied.
            array = hollow(leaf.value, leaf.step.shape)
            suffix = suffix.removesuffix(".contiguous()")
        elif leaf in shapes and is_values_and_indices(leaf):
            parts = [_ones_like(part, shapes[leaf], case.library) for part in leaf.value]
            array = type(leaf.value)(parts)
        elif leaf in shapes:
            array = _ones_like(leaf.value, shapes[leaf], case.library)
        elif may_write:
            array = _copy_of(leaf.value, case.library)
        else:
            array = leaf.value
        # A suffix is a rule's own code, and never the user's text.
        return eval("array" + suffix, {"array": array, "torch": torch})

    try:
        args, kwargs = mapped((call.args, call.kwargs), stand_in)
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            result = call.function(*args, **kwargs)
        if result is None:  # An assignment has no result but its target.
            result = args[0]
        shape = tuple(np.shape(leaves(result)[0]))
    except Exception:
        return None
    return Fix(proposal.code, None if shapes else shape, proposal.meaning)


def _may_be_shrunk(case: Case) -> bool:
    # An index or a requested size would not fit a smaller array.
    return case.alignment.need in ("broadcast", "product", "join") and case.call.path != "setitem"


def _smaller_shapes(operands: list[Operand]) -> dict[Operand, Shape]:
    """Return small shapes in which the same sizes are equal, or none if the arrays are small."""
    if prod(max(operand.step.size, 1) for operand in operands) <= _MAX_ELEMENTS:
        return {}
    smaller = smaller_sizes([operand.step.shape for operand in operands])
    return {
        operand: tuple(smaller.get(size, size) for size in operand.step.shape)
        for operand in operands
    }


def _ones_like(model: Any, shape: Shape, library: Library) -> Any:
    if library == "torch":
        return model.new_ones(shape)
    if library == "jax":
        return sys.modules["jax.numpy"].ones(shape, model.dtype)
    return like(model, np.ones(shape, memory_of(model).dtype))


def _copy_of(array: Any, library: Library) -> Any:
    if library == "torch":
        return array.detach().clone()
    if library == "jax":  # A JAX array cannot be written to.
        return array
    return like(array, np.array(array))
