"""Tells a new NaN or infinity from one that an operand already had, and a fault from a mask."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from ndviz.core.kinds import kind_of
from ndviz.sources.adapters import as_source
from ndviz.watching.fates import scale_factor
from ndviz.watching.operators import POLES, Role, role_of
from ndviz.watching.positions import broadcasts
from ndviz.watching.step import Step, is_mask_fill, largest_of
from ndviz.watching.taint import Birth, Operand, Taint, earliest, on_host

_MIN_MASKED_SHARE = 0.1
"""An input with -inf in a smaller share of its elements is more likely broken than a mask."""
_APPLY_A_MASK = {"add", "sub", "subtract", "mul", "multiply"}


def can_line_up(step: Step, output: Any, operands: Sequence[Operand], is_cellwise: bool) -> bool:
    """Whether each element of the output can be held against the elements that it came from."""
    if not is_cellwise or output is None or any(one.values is None for one in operands):
        return False
    return all(broadcasts(tuple(np.shape(one.values)), step.shape) for one in operands)


def inherited(step: Step, output: Any, operands: Sequence[Operand], is_cellwise: bool) -> Taint:
    """The operands' births that explain the output's NaN and infinities. Others are new."""
    tainted = [one for one in operands if one.present().nan or one.present().inf]
    births = {birth for one in tainted for birth in (one.present().nan, one.present().inf) if birth}
    is_in_doubt = len(births) > 1
    can_look = can_line_up(step, output, tainted, is_cellwise)

    def carriers(has: Callable[..., Any], gives: Callable[..., Any]) -> list[Taint]:
        """The taints of the operands that have such a value where the output has its own."""
        found = [
            one for one in tainted if (one.figures.nan if has is np.isnan else one.figures.inf)
        ]
        if is_in_doubt and can_look and found:
            positions = gives(on_host(output))
            found = [one for one in found if (positions & has(on_host(one.values))).any()]
        return [one.present() for one in found]

    result = Taint()
    if step.nan:
        result.nan = earliest(taint.nan for taint in carriers(np.isnan, np.isnan))
    if step.nan and not result.nan:
        result.nan = _earliest_fault(carriers(np.isinf, np.isnan))
        if result.nan:
            result.nan.became_nan = result.nan.became_nan or step
    if step.inf:
        infinite = [taint for taint in carriers(np.isinf, np.isinf) if taint.inf]
        result.inf = _earliest_fault(infinite)
        if result.inf:
            earlier_scale = min(taint.scale for taint in infinite)
            result.scale = earlier_scale * scale_factor(step, operands, result.inf)
        elif infinite and _stays_a_mask(step, output, operands, is_cellwise, can_look):
            result.inf = infinite[0].inf
    return result


def _earliest_fault(taints: Sequence[Taint]) -> Birth | None:
    return earliest(taint.inf for taint in taints if taint.inf and not taint.inf.is_mask)


def _stays_a_mask(
    step: Step, output: Any, operands: Sequence[Operand], is_cellwise: bool, can_look: bool
) -> bool:
    """A mask becomes a fault if other elements overflow beside it, or if it gets into a loss."""
    tainted = [operand for operand in operands if not operand.figures.is_finite]
    if step.operator == "add" and _cannot_overflow(step, operands):
        return True
    if can_look:
        unexplained = np.isinf(on_host(output))
        for operand in tainted:
            unexplained = unexplained & ~np.isinf(on_host(operand.values))
        return not unexplained.any()
    has_changed_sign = step.figures.posinf and not any(one.figures.posinf for one in tainted)
    is_total = prod(step.shape) == 1 and any(one.size > 1 for one in tainted)
    return is_cellwise or not (has_changed_sign or is_total)


def _cannot_overflow(addition: Step, operands: Sequence[Operand]) -> bool:
    """Its operands' extremes show that, which saves looking at each element."""
    extremes = [abs(end) for one in operands for end in (one.figures.min, one.figures.max)]
    return sum(extremes) < largest_of(addition.dtype)


def is_reduction(step: Step, operands: Sequence[Operand]) -> bool:
    if role_of(step.operator) is Role.SELECTS:
        return False
    return any(one.figures.inf and one.size > prod(step.shape) for one in operands)


def is_mask(operand: Operand) -> bool:
    """Whether an input is a lone infinity, or has -inf among zeros or in many of its elements."""
    figures = operand.figures
    if figures.nan or operand.is_weight:
        return False
    size = operand.size
    is_wide = size > 16 and figures.neginf > _MIN_MASKED_SHARE * size
    is_additive = figures.min == figures.max == 0 or figures.neginf == size
    return size == 1 or (not figures.posinf and (is_wide or is_additive))


def is_overflowed_mask(step: Step, operands: Sequence[Operand]) -> bool:
    """Whether a mask of a very negative number became -inf, as it does when cast to float16."""
    if step.nan or step.figures.posinf:
        return False
    if step.operator not in _APPLY_A_MASK and role_of(step.operator) is not Role.CONVERTS:
        return False
    for operand in operands:
        if operand.values is not None and not operand.is_number:
            dtype = as_source(operand.values).dtype
            if kind_of(dtype) == "float" and is_mask_fill(operand.figures.min, dtype):
                return True
    return False


def is_overflow(step: Step, output: Any, operands: Sequence[Operand], is_cellwise: bool) -> bool:
    """Whether a new infinity stands for a finite value, and is not exact as that of 1 / 0 is."""
    if not step.inf:
        return False
    if step.operator not in POLES:
        is_logarithm_of_zero = "log" in step.operator and not step.figures.posinf
        return not is_logarithm_of_zero
    if not can_line_up(step, output, operands, is_cellwise):
        return "pow" in step.operator
    unexplained = np.isinf(on_host(output))
    for operand in operands:
        values = on_host(operand.values)
        magnitudes = values if values.dtype == bool else np.abs(values)
        unexplained = unexplained & (magnitudes != POLES[step.operator]) & (magnitudes != 0)
        unexplained = unexplained & ~np.isinf(values)
    return bool(unexplained.any())
