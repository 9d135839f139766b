"""A failure, ready to draw: the shapes lined up, why they clash, and what would run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from numpy.exceptions import AxisError

from ndviz.core.formatting import count_text, one_line, printable
from ndviz.display.clash import Clash
from ndviz.display.explain.chips import Chip, chip_of, chips_of, listed
from ndviz.tracing.failure import AlignedShape, Failure
from ndviz.tracing.fixes import Fix
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_RULES = {
    "broadcast": "Shapes line up from the right, and sizes that are lined up must be equal or 1",
    "product": "The axes that are summed over must be equal in size, and stacks must broadcast",
    "mask": "A mask lines up from the left, and its sizes must be those of the array",
    "join": "Arrays can be joined only if all their other axes are equal in size",
}
_NO_ARRAYS = "To see its steps, pass its arrays too, as in explain(lambda x, y: x + y, x, y)."


@dataclass(frozen=True, slots=True)
class ErrorView:
    code: str
    error: str
    sentence: str
    clash: Clash
    fixes: list[tuple[str, str]]
    """Code, and what came of running it."""

    def lines(self) -> list[str]:
        lines = [f"{self.code} failed" if self.code else "The function failed", self.error]
        lines += self.clash.lines() if self.clash.columns else []
        lines += [self.sentence, *(f"Try {code}: {outcome}." for code, outcome in self.fixes)]
        return [lines[0], *(f"    {line}" for line in lines[1:] if line)]


def error_view(trace: Trace) -> ErrorView | None:
    if trace.error is None:
        return None
    view = failure_view(trace.error, trace.failure, trace.arrays)
    return view if trace.arrays or trace.failure else replace(view, sentence=_NO_ARRAYS)


def failure_view(
    error: Exception, failure: Failure | None, steps: Sequence[Step] = ()
) -> ErrorView:
    """`steps` are those of the trace that the failure refers to, if there was one."""
    message = f"{type(error).__name__}: {one_line(error)}".rstrip(": ")
    if failure is None:
        return ErrorView("", message, "", Clash([], ()), [])
    rows = [(printable(row.label, 40), _chips(row, steps)) for row in failure.rows]
    sentence = f"{_sentence(failure, error)} {printable(failure.cause, 400)}".strip()
    fixes = [(printable(fix.code), _outcome(fix)) for fix in failure.fixes]
    clash = Clash(rows, failure.clashes)
    return ErrorView(printable(failure.code), message, sentence, clash, fixes)


def _outcome(fix: Fix) -> str:
    does = f"this {printable(fix.meaning)}" if fix.meaning else "this step then runs"
    if fix.shape is not None:
        return f"{does}, and gives {fix.shape or 'one value'}"
    return f"{does}{', and runs' if fix.meaning else ''}, as checked on smaller arrays"


def _chips(row: AlignedShape, steps: Sequence[Step]) -> list[Chip | None]:
    step = None if row.step is None else steps[row.step]
    chips = chips_of(step) if step else [chip_of((), size) for size in row.shape]
    return [None if axis is None else chips[axis] for axis in row.axes]


def _sentence(failure: Failure, error: Exception) -> str:
    if failure.need == "reshape":
        count = count_text(prod(failure.rows[0].shape))
        return f"The new sizes must multiply to {count}, the number of cells."
    if failure.need == "layout":
        return "A view moves no cell, and these do not lie in memory in the order that it needs."
    if isinstance(error, AxisError) and (ndim := error.ndim):
        return f"The axes here are numbered 0 to {ndim - 1}, or {-ndim} to -1 from the end."
    if not failure.clashes:
        return ""
    clashes = [_clash_text(failure, column) for column in failure.clashes]
    rule = _RULES[failure.need]
    if failure.is_write:
        rule += ", and what is written to cannot grow"
    ranks = {len(row.shape) for row in failure.rows}
    is_length = failure.need == "broadcast" and len(ranks) == len(failure.clashes) == 1
    cause = " The lengths differ, so look at where each was made." if is_length else ""
    return f"{rule}: here {listed(clashes)}.{'' if failure.fixes or failure.cause else cause}"


def _clash_text(failure: Failure, column: int) -> str:
    sizes: list[int] = []
    lacking: list[str] = []
    for row in failure.rows:
        axis = row.axes[column]
        if axis is None:
            lacking.append(printable(row.label, 40))
        else:
            sizes.append(row.shape[axis])
    first, *others = dict.fromkeys(sizes)
    if others:
        return f"{first} is lined up with {listed([str(size) for size in others])}"
    return f"the axis of size {first} is missing from {listed(lacking)}"
