"""Finds what went wrong without an error in one JAX equation."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ndviz.tracing import checks
from ndviz.tracing.checks import Findings
from ndviz.tracing.code import reference
from ndviz.tracing.jax.equation import Equation, dtype_of
from ndviz.tracing.step import Step

_UPDATES = ("set", "add", "multiply", "divide", "power", "min", "max")


def check(equation: Equation, step: Step, array: Any) -> None:
    journal, effect = equation.grouping.journal, step.effect
    if effect.kind == "new" or step.dtype.hasobject:
        return
    is_moved = effect.kind in ("move", "sort") and "clamped" not in equation.findings
    if not is_moved or journal.hides_specials(effect):
        given = (np.asarray(x) for x in equation.arrays if not dtype_of(x).hasobject)
        made = checks.specials_in([np.asarray(array)])
        journal.note_specials(step.number, made, lambda: checks.specials_in(given))
    found = equation.findings | _on_integers(equation, step, array) | _on_the_call(equation, step)
    journal.remark(step.number, found)


def _on_integers(equation: Equation, step: Step, array: Any) -> Findings:
    site = equation.grouping.group.origin.site
    is_random = site is not None and "random" in site.text  # A hash wraps on purpose.
    if step.dtype.kind not in "iu" or is_random:
        return {}
    if equation.name in ("reduce_sum", "reduce_prod"):  # JAX adds up in 32 bits.
        fold = partial(np.sum if equation.name == "reduce_sum" else np.prod, axis=equation["axes"])
        return checks.wrapped(np.asarray(array), fold, [equation.values(0)], adds_up=True)
    if step.operation not in checks.WIDENED:
        return {}
    arguments = [equation.values(position) for position in range(len(equation.arrays))]
    arguments += [equation["y"]] if equation.name == "integer_pow" else []
    found = checks.wrapped(np.asarray(array), checks.WIDENED[step.operation], arguments)
    is_written = step.operation == "cast" and site is not None and site.name in _UPDATES
    return found | (checks.truncated(arguments[0], step.dtype) if is_written else {})


def _on_the_call(equation: Equation, step: Step) -> Findings:
    grouping, site = equation.grouping, equation.grouping.group.origin.site
    if site is None or not step.effect.operands:
        return {}
    source = equation.first
    is_flat = equation.name == "reshape" and step.ndim == 1 and sum(n > 1 for n in source.shape) > 1
    if (
        is_flat
        and site.name in checks.FLAT_WITHOUT_AXIS
        and source.number == next(iter(grouping.group.reads), None)
    ):
        return checks.FLATTENED
    if equation.name.startswith("scatter") and site.is_discarded:
        whole = reference(source.number)
        return {
            "lost-write": f"JAX never writes in place: {whole} stays, and this copy is dropped."
        }
    return {}
