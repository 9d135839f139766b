"""Tells a new NaN or infinity from one that an operand already had, and a fault from a mask."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.fills import is_usual_fill
from ndviz.core.kinds import kind_of
from ndviz.sources.adapters import as_source
from ndviz.watching.fates import scale_factor
from ndviz.watching.positions import broadcasts
from ndviz.watching.roles import POLES, Role, role_of
from ndviz.watching.step import Step, largest_of
from ndviz.watching.taint import Birth, Operand, Taint, earliest, on_host

_MIN_MASKED_SHARE = 0.1
"""An input with -inf in a smaller share of its elements is more likely broken than a mask."""
_APPLY_A_MASK = {"add", "subtract", "multiply"}
_Test = Callable[..., Any]


def can_line_up(step: Step, output: Any, operands: Sequence[Operand], is_elementwise: bool) -> bool:
    """Return whether each element of the output can be lined up with those it was computed from."""
    if not is_elementwise or output is None or any(one.values is None for one in operands):
        return False
    return all(broadcasts(tuple(np.shape(one.values)), step.shape) for one in operands)


def inherited(step: Step, output: Any, operands: Sequence[Operand], is_elementwise: bool) -> Taint:
    """Return the operands' births that explain the output's NaN and infinities. Others are new."""
    tainted = [one for one in operands if one.present().nan or one.present().inf]
    with_nan = [one for one in tainted if one.statistics.nan]
    with_inf = [one for one in tainted if one.statistics.inf]
    births = {birth for one in tainted for birth in (one.present().nan, one.present().inf) if birth}
    is_lined_up = can_line_up(step, output, tainted, is_elementwise)

    def sources(candidates: list[Operand], in_operand: _Test, in_output: _Test) -> list[Taint]:
        """Return the taints of the candidates that pass one test where the output passes one."""
        # With only one birth there is nothing to choose, so no element has to be read.
        if len(births) > 1 and is_lined_up and candidates:
            where = in_output(on_host(output))
            candidates = [
                one for one in candidates if (where & in_operand(on_host(one.values))).any()
            ]
        return [one.present() for one in candidates]

    result = Taint()
    if step.nan:
        result.nan = earliest(taint.nan for taint in sources(with_nan, np.isnan, np.isnan))
    if step.nan and not result.nan:
        result.nan = _earliest_fault(sources(with_inf, np.isinf, np.isnan))
        if result.nan:
            result.nan.became_nan = result.nan.became_nan or step
    if step.inf:
        infinite = [taint for taint in sources(with_inf, np.isinf, np.isinf) if taint.inf]
        result.inf = _earliest_fault(infinite)
        if result.inf:
            earlier_scale = min(taint.scale for taint in infinite)
            result.scale = earlier_scale * scale_factor(step, operands, result.inf)
        elif infinite and _stays_a_mask(step, output, operands, is_elementwise, is_lined_up):
            result.inf = infinite[0].inf
    return result


def _earliest_fault(taints: Sequence[Taint]) -> Birth | None:
    return earliest(taint.inf for taint in taints if taint.inf and not taint.inf.is_mask)


def _stays_a_mask(
    step: Step, output: Any, operands: Sequence[Operand], is_elementwise: bool, is_lined_up: bool
) -> bool:
    """Return whether the output's infinities are still only a mask.

    A mask becomes a fault if other elements overflow beside it, or if it gets into a loss.
    """
    tainted = [operand for operand in operands if not operand.statistics.is_finite]
    if step.operator == "add" and _cannot_overflow(step, operands):
        return True
    if is_lined_up:
        unexplained = np.isinf(on_host(output))
        for operand in tainted:
            unexplained = unexplained & ~np.isinf(on_host(operand.values))
        return not unexplained.any()
    has_changed_sign = step.statistics.posinf and not any(one.statistics.posinf for one in tainted)
    is_total = prod(step.shape) == 1 and any(one.size > 1 for one in tainted)
    return is_elementwise or not (has_changed_sign or is_total)


def _cannot_overflow(addition: Step, operands: Sequence[Operand]) -> bool:
    """Return whether the operands' min and max rule out an overflow. No element has to be read."""
    extremes = [
        abs(value) for one in operands for value in (one.statistics.min, one.statistics.max)
    ]
    return sum(extremes) < largest_of(addition.dtype)


def is_reduction(step: Step, operands: Sequence[Operand]) -> bool:
    if role_of(step.operator) is Role.SELECTS:
        return False
    return any(one.statistics.inf and one.size > prod(step.shape) for one in operands)


def is_mask(operand: Operand) -> bool:
    """Return whether an input is one infinity, or has -inf among zeros or in many elements."""
    statistics = operand.statistics
    if statistics.nan or operand.is_weight:
        return False
    size = operand.size
    is_widespread = size > 16 and statistics.neginf > _MIN_MASKED_SHARE * size
    is_additive = statistics.min == statistics.max == 0 or statistics.neginf == size
    if size == 1:
        return True
    return not statistics.posinf and (is_widespread or is_additive)


def is_overflowed_mask(step: Step, operands: Sequence[Operand]) -> bool:
    """Return whether a mask of a very negative number became -inf, as in a cast to float16."""
    if step.nan or step.statistics.posinf:
        return False
    if step.operator not in _APPLY_A_MASK and role_of(step.operator) is not Role.CONVERTS:
        return False
    for operand in operands:
        if operand.values is not None and not operand.is_number:
            dtype = as_source(operand.values).dtype
            if kind_of(dtype) == "float" and is_usual_fill(operand.statistics.min, dtype):
                return True
    return False


def is_overflow(step: Step, output: Any, operands: Sequence[Operand], is_elementwise: bool) -> bool:
    """Return whether a new infinity stands for a finite value. That of 1 / 0 is exact."""
    if not step.inf:
        return False
    if step.operator not in POLES:
        is_logarithm_of_zero = "log" in step.operator and not step.statistics.posinf
        return not is_logarithm_of_zero
    if not can_line_up(step, output, operands, is_elementwise):
        return "pow" in step.operator
    unexplained = np.isinf(on_host(output))
    for operand in operands:
        values = on_host(operand.values)
        magnitudes = np.abs(values)
        unexplained = unexplained & (magnitudes != POLES[step.operator]) & (magnitudes != 0)
        unexplained = unexplained & ~np.isinf(values)
    return bool(unexplained.any())
