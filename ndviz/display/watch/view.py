"""A watched run as HTML and as text: the verdict, the culprit, the chart and the tree."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from ndviz.core.formatting import brief, count_text, counted, index_text, one_line, printable
from ndviz.display.clash import Clash
from ndviz.display.comparison.panels import Panels, panels_apart
from ndviz.display.explain.chips import chip_of
from ndviz.display.explain.error import failure_view
from ndviz.display.markup import HTML_LIMIT, TEXT_LIMIT, render, within_limit
from ndviz.display.watch.chart import magnitude_chart
from ndviz.display.watch.conclusion import is_certain
from ndviz.display.watch.places import step_text
from ndviz.display.watch.tree import Branch, tree_of
from ndviz.display.watch.verdict import headline, sentences
from ndviz.sources.adapters import as_source
from ndviz.sources.source import HostArray
from ndviz.tracing.failure import Failure
from ndviz.watching.record import Record
from ndviz.watching.step import Step, specials_text

_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "mv", "matmul", "dot", "dot_general", "linear"}
_MAX_DRAWN = 2**18
_LISTED_STEPS = 12
_BRANCH_BYTES = 1100
_CHART_MARGIN = 50


class RunView:
    def __init__(
        self, record: Record, error: Exception | None, failure: Failure | None, width: int
    ) -> None:
        self._record, self._width = record, width
        self.culprit = record.culprit.step if record.culprit else None
        self.headline, self.sentences = headline(record), sentences(record)
        self.line = printable(self.culprit.line) if self.culprit else ""
        self.clash: Clash | None = None
        self.is_alarm = bool(error or self.culprit)
        self.is_well = not self.is_alarm and is_certain(record)
        if error:
            self._blame_error(error)
        self.fixes = failure_view(error, failure).fixes if error else []
        if failure and failure.cause:
            self.sentences.insert(1, printable(failure.cause, 400))
        scope = self.culprit.scope if self.culprit else None
        self.tree = tree_of(record.outputs, record.statistics_of_gradients(), scope)

    def _blame_error(self, error: Exception) -> None:
        before = [f"Before that: {self.headline}.", *self.sentences] if self.culprit else []
        self.headline, self.line = f"{type(error).__name__} was raised", ""
        self.sentences = list(filter(None, (one_line(error), *before)))
        if self.sentences and self.sentences[0][-1:] not in ".!?":
            self.sentences[0] += "."
        if refused := self._record.refused:
            _, step, shapes = refused
            self.headline += f" by {step_text(step)}".removeprefix(" by raise,")
            self.line, self.clash = printable(step.line), _clash(step, shapes)

    @property
    def totals(self) -> str:
        record = self._record
        steps = record.ledger.steps
        gone = [path for path, one in record.outputs.items() if one.array is None]
        backward = sum(step.backward for step in steps)
        parts = [
            counted(len(steps), "step") + f", {count_text(backward)} backward" * bool(backward)
        ]
        parts += [counted(len(record.gradients), "gradient")] * bool(record.gradients)
        if gone:
            count, first = counted(len(gone), "output"), printable(gone[0], 60)
            parts.append(f"{count} let go, from {first}: a larger keep= holds them")
        if dropped := [path for path, gradient in record.gradients.items() if gradient is None]:
            parts.append(f"{counted(len(dropped), 'gradient')} let go: a larger keep= holds them")
        if record.unread_outcome and self.is_alarm:
            parts.append(
                f"{counted(record.unread_outcome, 'part')} of the outcome could not be read"
            )
        return " · ".join(parts)

    def _steps(self) -> list[list[str]]:
        """Those that led to the culprit, or else the last."""
        steps = self._record.ledger.steps
        end = (
            steps.index(self.culprit) + 1
            if self.culprit in steps and not self.clash
            else len(steps)
        )
        return [_step_cells(step) for step in steps[max(0, end - _LISTED_STEPS) : end]]

    def _panels(self, limit: int) -> Panels:
        if not self.culprit or self.culprit.output is None:
            return Panels([], [])
        every, output = self.culprit.inputs, self.culprit.output
        largest = sorted(sorted(range(len(every)), key=lambda n: -every[n].size)[:2])
        inputs = [every[n] for n in largest]
        titles = [f"input {n}" if every[1:] else "input" for n in largest]
        bad = np.isnan(output) if self.culprit.nan else np.isinf(output)
        first = list(map(int, np.unravel_index(np.argmax(bad), bad.shape)))
        sides = {}
        for title, array in zip(
            (*titles, "output" if inputs else "values"), (*inputs, output), strict=True
        ):
            part, index = _part(array, output.shape, first)
            sides[f"{title} {array.shape}{index}"] = as_source(part)
        sides = {title: source for title, source in sides.items() if source.size}
        width = 2 * (self._width // max(2, min(3, len(sides))) - 24)
        return panels_apart(sides, width, None, 2 * limit // max(1, len(sides)))

    def html(self) -> str:
        steps = self._record.ledger.steps
        faults = set(self._record.ledger.faults)
        chart = magnitude_chart(steps, self.culprit, faults, self._width - _CHART_MARGIN)

        def draw(allowance: int) -> str:
            shown = _shown(self.tree, allowance // 2 // _BRANCH_BYTES)
            return render(
                "watch.html",
                view=self,
                panels=self._panels(allowance // 3),
                chart=chart,
                shown=shown,
                steps=self._steps(),
            )

        return str(within_limit(draw, HTML_LIMIT))

    def text(self) -> str:
        lines = [f"{self.headline}  {self.line}".rstrip(), " ".join(self.sentences)]
        lines += self.clash.lines() if self.clash else []
        lines += [f"Try {code}: {outcome}." for code, outcome in self.fixes]
        lines.append(self.totals)
        shown = _shown(self.tree, TEXT_LIMIT // 160)
        table = [_branch_cells(depth, one) for depth, one in self.tree.walk() if id(one) in shown]
        if self._record.outputs:
            lines += _aligned(
                [["module", "", "shape", "dtype", "min", "max", "|gradient|", ""], *table], 4
            )
        elif steps := self._steps():
            lines += _aligned(steps, 3)
        return "\n".join(filter(None, lines))


def _clash(step: Step, shapes: Sequence[tuple[str, tuple[int, ...]]]) -> Clash | None:
    if len(shapes) < 2:
        return None
    is_product = step.operator in _PRODUCTS
    shapes = shapes[-2:] if is_product else shapes[:4]
    rows: list[list[int | None]] = [list(shape) for _, shape in shapes]
    if is_product and rows[0] and rows[1]:  # The first's last axis meets the second's rows.
        (*stack, inner), second = rows[0], rows[1] + [None] * (len(rows[1]) == 1)
        rows = [[*stack, inner, None], [*second[:-2], *[None] * bool(stack), *second[-2:]]]
    length = max(map(len, rows))
    rows = [[None] * (length - len(row)) + row for row in rows]
    free = {None} if is_product else {None, 1}
    columns = [n for n, sizes in enumerate(zip_longest(*rows)) if len(set(sizes) - free) > 1]
    is_lined_up = is_product or step.operator not in ("convolution", "cat", "embedding", "index")
    names = [printable(name, 40) or f"input {n}" for n, (name, _) in enumerate(shapes)]
    chips = [[None if size is None else chip_of((), size) for size in row] for row in rows]
    return Clash(list(zip(names, chips, strict=True)), tuple(columns) if is_lined_up else ())


def _part(array: HostArray, shape: tuple[int, ...], first: Sequence[int]) -> tuple[HostArray, str]:
    """Of a large array, the plane or the rows at the output's first bad cell."""
    index: list[int | str] = []
    if not array.size:
        return array, ""
    while (array.ndim > 2 and array.size > 64 * 64) or (
        array.ndim > 1 and array[0].size > _MAX_DRAWN
    ):
        axis = len(index)
        is_shared = axis < len(shape) and len(array) == shape[axis]
        index.append(int(first[axis]) if is_shared else 0)
        array = array[index[-1]]
    if array.size > _MAX_DRAWN:
        count, axis = _MAX_DRAWN // array[0].size, len(index)
        start = (
            int(first[axis]) // count * count if shape[axis : axis + 1] == array.shape[:1] else 0
        )
        array = array[start : start + count]
        index.append(f"{start}:{start + len(array)}")
    return array, f" at {index_text(index)}" if index else ""


def _shown(tree: Branch, most: int) -> set[int]:
    """The ids of that many branches: those on the way to the culprit, then the shallowest."""
    ranked = sorted(tree.walk(), key=lambda pair: (not pair[1].is_marked, pair[0]))
    return {id(branch) for _, branch in ranked[:most]}


def _branch_cells(depth: int, branch: Branch) -> list[str]:
    row, name = branch.row, "  " * depth + branch.name + f" ×{branch.count}" * (branch.count > 1)
    if row is None:
        return [name, branch.kind, "", "", "", "", branch.gradient_text, ""]
    ends = [number.text if number else "" for number in row.numbers[:2]]
    return [name, branch.kind, row.shape, row.dtype, *ends, branch.gradient_text, branch.remarks]


def _step_cells(step: Step) -> list[str]:
    ends = ["" if np.isnan(end) else brief(end) for end in (step.min, step.max)]
    name, where = printable(step.title, 40), printable(step.scope or step.line, 48)
    return [name, where, f"{step.dtype} {step.shape}", *ends, specials_text(step.nan, step.inf)]


def _aligned(table: Sequence[Sequence[str]], words: int) -> list[str]:
    """The first `words` columns, and the last, are set to the left."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    is_left = [n < words or n == len(widths) - 1 for n in range(len(widths))]
    formats = [
        f"{'<' if left else '>'}{width}" for left, width in zip(is_left, widths, strict=True)
    ]
    return ["  ".join(map(format, line, formats)).rstrip() for line in table]
