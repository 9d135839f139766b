"""Where each NaN and infinity was born. It knows no library.

The first non-finite value is seldom the culprit: it may be a mask, or be thrown away. So each array
that has one carries its birth along, and the outcome says which birth mattered.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ndviz.sources.adapters import as_source
from ndviz.sources.source import HostArray
from ndviz.watching.step import Figures, Step, Where, figures_of, host_copy

_LEAST_MASKED = 0.1  # A share of an input's cells.


@dataclass(slots=True, weakref_slot=True, eq=False)
class Birth:
    """It holds its values, which are let go with the last array that descends from it."""

    step: Step
    number: int
    is_mask: bool
    """Whether it is an infinity that was written on purpose."""
    operands: tuple[HostArray, ...] = ()
    """Numbers too, as arrays of no axes."""
    output: HostArray | None = None
    is_cellwise: bool = False
    became_nan: Step | None = None
    open_up: Callable[[], Birth | None] | None = None
    """Runs a fused operation again as its parts."""
    inside: Birth | None = None


@dataclass(slots=True, eq=False)
class Taint:
    """Where the NaN and the infinities of an array come from."""

    nan: Birth | None = None
    inf: Birth | None = None

    @property
    def faults(self) -> list[Birth]:
        return [birth for birth in (self.nan, self.inf) if birth and not birth.is_mask]


class Operand(NamedTuple):
    values: Any
    """An array of any library, or a number. None if it has been let go."""
    figures: Figures = Figures()
    taint: Taint | None = None
    """None for what no step made: an argument, a weight, or a number in the call."""
    name: str = ""
    is_weight: bool = False

    @property
    def is_number(self) -> bool:
        return type(self.values) in (int, float)


def number_operand(number: float) -> Operand:
    return Operand(number, Figures() if np.isfinite(number) else figures_of(number))


class Ledger:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.masks = 0
        self.faults: list[Step] = []
        """The steps at which any other NaN or infinity was born."""
        self.last: Taint | None = None
        """Of the latest array with a fault, which an array in the result may have come from."""
        self.last_number: Taint | None = None
        """The same, of an array of one cell."""

    def record(
        self, step: Step, output: Any, operands: Sequence[Operand], is_cellwise: bool = False
    ) -> Taint:
        """`operands` are looked at only if the step's figures are not finite."""
        taint = Taint()
        if not step.figures.is_finite:
            operands = [one._replace(taint=self.traced(one, step)) for one in operands]
            with np.errstate(all="ignore"):
                taint = self._inherited(step, output, operands, is_cellwise)
            lacks_nan, lacks_inf = step.nan and not taint.nan, step.inf and not taint.inf
            if lacks_nan or lacks_inf:
                birth = self._born(step, output, operands)
                birth.is_cellwise = is_cellwise
                taint = Taint(birth if lacks_nan else taint.nan, birth if lacks_inf else taint.inf)
            if taint.faults:
                self.last = taint
                self.last_number = taint if prod(step.shape) == 1 else self.last_number
        self.steps.append(step)
        return taint

    def traced(self, operand: Operand, user: Step | None = None) -> Taint:
        """The births of just the kinds that an array has. A bad input gets a step of its own."""
        figures, taint = operand.figures, operand.taint
        if figures.is_finite or (operand.is_number and figures.nan):
            return Taint()
        if taint is not None:
            return Taint(taint.nan if figures.nan else None, taint.inf if figures.inf else None)
        source = as_source(np.nan if operand.values is None else operand.values)
        where = Where(operand.name, *(user.where[1:] if user else ()))
        step = Step("input", source.shape, source.dtype, figures, where)
        if operand.is_number or _is_mask(operand, source.size):
            self.masks += 1
            return Taint(None, Birth(step, len(self.steps), True))
        birth = self._born(step, operand.values, ())
        self.steps.append(step)
        return Taint(birth if figures.nan else None, birth if figures.inf else None)

    def _born(self, step: Step, output: Any, operands: Sequence[Operand]) -> Birth:
        self.faults.append(step)
        birth = Birth(step, len(self.steps), False)
        if output is not None and all(one.values is not None for one in operands):
            birth.operands = tuple(host_copy(one.values) for one in operands)
            birth.output = host_copy(output)
        return birth

    def _inherited(
        self, step: Step, output: Any, operands: Sequence[Operand], is_cellwise: bool
    ) -> Taint:
        tainted = [one for one in operands if one.taint and (one.taint.nan or one.taint.inf)]
        births = {birth for one in tainted for birth in (one.taint.nan, one.taint.inf) if birth}  # type: ignore[union-attr]
        is_in_doubt = len(births) > 1 or any(birth.is_mask for birth in births)
        can_look = is_cellwise and all(
            x is not None for x in (output, *(o.values for o in tainted))
        )

        def passed(
            kind: str, test: Callable[[Any], Any], result: Callable[[Any], Any]
        ) -> list[Birth]:
            """The births of the operands that have such cells where the output has its own."""
            carriers = [one for one in tainted if getattr(one.taint, kind)]
            if is_in_doubt and can_look and carriers:
                cells = result(_host(output))
                carriers = [one for one in carriers if (cells & test(_host(one.values))).any()]
            return [getattr(one.taint, kind) for one in carriers]

        nan = inf = None
        if step.nan and not (nan := earliest(passed("nan", np.isnan, np.isnan))):
            nan = earliest(
                birth for birth in passed("inf", np.isinf, np.isnan) if not birth.is_mask
            )
            if nan:
                nan.became_nan = nan.became_nan or step
        if step.inf:
            carried = passed("inf", np.isinf, np.isinf)
            inf = earliest(birth for birth in carried if not birth.is_mask)
            if not inf and carried and _stays_a_mask(step, output, tainted, is_cellwise, can_look):
                inf = carried[0]
        return Taint(nan, inf)


def earliest(births: Iterable[Birth]) -> Birth | None:
    return min(births, key=lambda birth: birth.number, default=None)


def _host(values: Any) -> HostArray:
    return as_source(values).read()


def _is_mask(operand: Operand, size: int) -> bool:
    """A lone infinity, or -inf among zeros or in many cells, unless it is a weight's."""
    figures = operand.figures
    if figures.nan or operand.is_weight:
        return False
    is_wide = size > 16 and figures.neginf > _LEAST_MASKED * size
    is_additive = figures.min == figures.max == 0 or figures.neginf == size
    return size == 1 or (not figures.posinf and (is_wide or is_additive))


def _stays_a_mask(
    step: Step, output: Any, tainted: Sequence[Operand], is_cellwise: bool, can_look: bool
) -> bool:
    """Not if a cell overflows beside it, nor if it has got into a loss."""
    if can_look:
        cells = np.isinf(_host(output))
        for operand in tainted:
            cells = cells & ~np.isinf(_host(operand.values))
        return not cells.any()
    has_turned = step.figures.posinf and not any(one.figures.posinf for one in tainted)
    is_total = prod(step.shape) == 1 and any(prod(np.shape(one.values)) > 1 for one in tainted)
    return is_cellwise or not (has_turned or is_total)
