"""Finds what went wrong without an error in one JAX equation."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ndviz.analysis.ranges import count_nonfinite
from ndviz.tracing import checks
from ndviz.tracing.checks import Remarks
from ndviz.tracing.code import reference
from ndviz.tracing.jax.equation import Equation, dtype_of
from ndviz.tracing.step import Step

_UPDATES = ("set", "add", "multiply", "divide", "power", "min", "max")
"""These are the methods of `x.at[index]`."""
_REDUCTIONS: dict[str, Any] = {"reduce_sum": np.sum, "reduce_prod": np.prod}


def check(equation: Equation, step: Step, array: Any) -> None:
    """Add the remarks on one result to the journal."""
    journal = equation.grouping.journal
    effect = step.effect
    if effect.kind == "new" or step.dtype.hasobject:
        return
    # An index that is out of range can bring in a NaN as its fill.
    only_moves = effect.kind in ("move", "sort") and "clamped" not in equation.remarks
    if not only_moves or journal.uses_hidden_nonfinite(effect):
        operands = (np.asarray(x) for x in equation.arrays if not dtype_of(x).hasobject)
        in_result = count_nonfinite([np.asarray(array)])
        journal.note_nonfinite(step.number, in_result, partial(count_nonfinite, operands))
    remarks = equation.remarks | _on_integers(equation, step, array) | _on_the_call(equation, step)
    journal.add_remarks(step.number, remarks)


def _on_integers(equation: Equation, step: Step, array: Any) -> Remarks:
    site = equation.grouping.site
    # The hash behind random numbers overflows on purpose.
    if step.dtype.kind not in "iu" or (site and "random" in site.text):
        return {}
    if equation.name in _REDUCTIONS:  # JAX adds up in 32 bits.
        reduction = partial(_REDUCTIONS[equation.name], axis=equation["axes"])
        return checks.summed_overflow(np.asarray(array), reduction, [equation.values(0)])
    if step.operation not in checks.CAN_OVERFLOW:
        return {}
    arguments = [np.asarray(operand) for operand in equation.arrays]
    if equation.name == "integer_pow":
        arguments.append(equation["y"])
    compute = checks.CAN_OVERFLOW[step.operation]
    remarks = checks.elementwise_overflow(np.asarray(array), compute, arguments)
    if step.operation == "cast" and site and site.name in _UPDATES:
        remarks |= checks.truncated(arguments[0], step.dtype)
    return remarks


def _on_the_call(equation: Equation, step: Step) -> Remarks:
    site = equation.grouping.site
    if site is None or not step.effect.operands:
        return {}
    source = equation.first
    if equation.name == "reshape" and step.ndim == 1 and site.name in checks.FLATTEN_WITHOUT_AXIS:
        had_several_axes = sum(size > 1 for size in source.shape) > 1
        is_first_argument = source.number == next(iter(equation.grouping.group.reads), None)
        if had_several_axes and is_first_argument:
            return checks.FLATTENED
    if equation.name.startswith("scatter") and site.is_discarded:
        return {
            "lost-write": f"JAX never changes an array, so {reference(source.number)} stays as it "
            "is. This call returns a changed copy, which is not assigned to anything."
        }
    return {}
