"""A card for each step: its code, shape and sentence, and cells, pixels or a labelled outline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import log2

import numpy as np

from ndviz.core.formatting import byte_size, cell_format, count_text, printable
from ndviz.display.explain import grid
from ndviz.display.explain.chips import Chip, chips_of, stripes
from ndviz.display.explain.grid import Grid, TracedCell
from ndviz.display.explain.images import Pixels, origin_map_of, origin_zoom, photo_of
from ndviz.display.explain.origins import MAX_STEPS, NO_ORIGIN, NONE, Origins
from ndviz.display.explain.remarks import remarks_on
from ndviz.display.explain.sentences import sentence_of, stretched
from ndviz.display.explain.spelling import Speller
from ndviz.tracing.chains import pull
from ndviz.tracing.fusing import parts_of
from ndviz.tracing.journal import SMALL
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_BLANK = "\N{MIDDLE DOT}"
_MAX_WORK = 30_000_000
"""Cells that masks may be carried over, for all the links of one picture."""
_STEP_IN_CELLS = 10_000
_MAX_LISTED_FEEDERS = 24


@dataclass(frozen=True, slots=True)
class Outline:
    """Stands for an array that is too large to draw. Its sides grow with the log of the sizes."""

    outer: list[Chip]
    down: Chip | None
    across: Chip | None
    width: int
    height: int
    text: str


@dataclass(frozen=True, slots=True)
class Card:
    label: str
    code: str
    chips: list[Chip]
    dtype: str
    memory: str
    """"view", "copy" or "in place"."""
    within: str
    scope: str
    sentence: str
    remarks: list[str]
    ghosts: list[tuple[str, Grid]]
    grid: Grid | None = None
    pixels: Pixels | None = None
    outline: Outline | None = None


def memory_word(step: Step) -> str:
    if step.effect.kind in ("input", "outside") or not step.size or step.name == "result":
        return ""
    if not step.layout.unit:  # The library does not show its memory.
        return ""
    return "in place" if step.in_place else "view" if step.is_view else "copy"


def code_text(step: Step) -> str:
    """The step as a statement."""
    if step.in_place or step.effect.kind == "refresh":
        return printable(f"{step.label}: {step.code}{'' if step.in_place else ' again'}")
    return printable(f"{step.label} = {step.code}" if step.code else step.label)


class Cards:
    """Draws the steps in `shown`. `budget` is the most cells in all; the largest steps give way."""

    def __init__(
        self, trace: Trace, origins: Origins, shown: Sequence[Step], width: int, budget: int
    ) -> None:
        self._trace = trace
        self.origins = origins
        self._speller = Speller(trace, self.origins)
        self._texts: dict[int, list[str]] = {}
        self._plans: dict[int, tuple[list[int], list[int], int]] = {}
        # The ends are what a reader points at, so the steps between give way first.
        ends = {*trace.outputs, *(step.number for step in trace.inputs)}
        for step in sorted(shown, key=lambda s: (s.number not in ends, s.size, -s.number)):
            cost = step.size * (1 + len(stretched(step, trace.arrays)))
            if step.values is None or step.size > grid.MAX_CELLS or cost > budget:
                continue
            rounded = cell_format(step.values, None)
            texts = [rounded(value, 12) for value in step.values.reshape(-1)]
            plan = grid.plan(step.shape, max(map(len, texts), default=0), width)
            if not plan and step.ndim == 2 and step.dtype.kind in "iu":
                # Too wide to print, so the cells are blank, and pointing at one spells it out.
                texts, plan = [_BLANK] * step.size, grid.plan(step.shape, 1, width)
            if plan:
                self._texts[step.number], self._plans[step.number] = texts, plan
                budget -= cost
        undrawn = [step for step in shown if step.number not in self._plans]
        zooms = {step.number: origin_zoom(step, self.origins, width) for step in undrawn}
        made = [step.number for step in shown if step.effect.operands]
        if made and not any(number in self._plans or zooms[number] for number in made):
            zooms = {}  # Colouring an input is pointless if no step is drawn in those colours.
        # The zoom never grows from step to step, or a slice could look larger than its source.
        self._zooms = {number: zoom for number, zoom in zooms.items() if zoom}
        for before, after in pairwise(self._zooms):
            self._zooms[after] = min(self._zooms[after], self._zooms[before])
        self._first_id: dict[int, int] = {}
        for number in sorted(self._plans):
            self._first_id[number] = sum(len(self._texts[n]) for n in self._first_id)
        self.has_gaps = False
        """Whether a drawn cell is fed through a step that could not be followed cell by cell."""
        self._work_left = _MAX_WORK
        self._feeders = self._link()
        self._drawn: dict[int, list[TracedCell]] = {}

    def card(self, step: Step, *, may_have_pixels: bool) -> Card:
        arrays = self._trace.arrays
        card = Card(
            step.label,
            code_text(step),
            chips_of(step),
            printable(step.dtype, 40),
            memory_word(step),
            printable(step.within, 120),
            "" if step.effect.kind == "outside" else printable(step.scope, 80),
            printable(sentence_of(step, arrays), 400),
            [printable(text, 400) for text in remarks_on(step, arrays).values()],
            [],
        )
        if cells := self.cells(step):
            plan = self._plans[step.number]
            ghosts = [
                (arrays[step.effect.operands[i]].label, grid.grid_of(repeated, card.chips, plan))
                for i in stretched(step, arrays)
                if (repeated := self._ghosts(step, i))
            ]
            return replace(card, grid=grid.grid_of(cells, card.chips, plan), ghosts=ghosts)
        if not may_have_pixels:
            return replace(card, outline=_outline(step))
        pixels = photo_of(step, self._trace.inputs) if step.size else None
        if not pixels and step.number in self._zooms:
            pixels = origin_map_of(step, self.origins, self._zooms[step.number])
        return replace(card, pixels=pixels) if pixels else replace(card, outline=_outline(step))

    def cells(self, step: Step) -> list[TracedCell]:
        """The cells in row order; none if the step is not drawn as cells."""
        if step.number in self._plans and step.number not in self._drawn:
            self._drawn[step.number] = self._draw(step)
        return self._drawn.get(step.number, [])

    def _draw(self, step: Step) -> list[TracedCell]:
        first, feeders = self._first_id[step.number], self._feeders.get(step.number)
        fills = self._fills(step)
        # Along an axis of stride 0, every cell after the first is the first one again.
        is_ghost = np.ones(step.shape, bool)
        is_ghost[tuple(slice(None if stride else 1) for stride in step.layout.strides)] = False
        ghosts = is_ghost.ravel().tolist()
        return [
            TracedCell(
                text,
                printable(self._speller.sentence(step, cell), 400),
                fills[cell],
                first + cell,
                _ids_text(feeders[cell]) if feeders else "",
                ghosts[cell],
            )
            for cell, text in enumerate(self._texts[step.number])
        ]

    def _fills(self, step: Step) -> list[str]:
        if (origins := self.origins.of(step)) is None:
            return [NO_ORIGIN] * step.size
        rgb = self.origins.rgb
        return [
            stripes([f"#{rgb[i].tobytes().hex()}" for i in row if i != NONE] or [NO_ORIGIN])
            for row in origins.tolist()
        ]

    def _ghosts(self, step: Step, position: int) -> list[TracedCell]:
        """An operand stretched to the step's shape: each of its cells once, then as ghosts."""
        operand = self._trace.arrays[step.effect.operands[position]]
        real, tables = self.cells(operand), self.origins.tables(step)
        if not real or tables is None or (tables[position] < 0).any() or not operand.ndim:
            return []
        seen: set[int] = set()
        cells = []
        for cell, feeder in enumerate(tables[position][:, 0].tolist(), self._first_id[step.number]):
            copy = replace(real[feeder], title="", feeders=None, serves=cell)
            cells.append(replace(copy, is_ghost=feeder in seen))
            seen.add(feeder)
        return cells

    def _link(self) -> dict[int, list[set[int]]]:
        """For each cell, the nearest drawn cells that feed it, through any steps in between."""
        feeders: dict[int, list[set[int]]] = {}
        stands_for: dict[int, list[set[int]]] = {}
        for step in self._trace.arrays[: max(self._plans, default=-1) + 1]:
            operands = step.effect.operands
            is_small = step.size <= SMALL and (
                step.number in self._plans or step.number < MAX_STEPS
            )
            tables = self.origins.tables(step) if is_small else None
            if is_small and (not operands or (tables and all(n in stands_for for n in operands))):
                by_cell: list[set[int]] = [set() for _ in range(step.size)]
                for number, table in zip(operands, tables or [], strict=True):
                    for nearest, row in zip(by_cell, table.tolist(), strict=True):
                        nearest.update(*(stands_for[number][cell] for cell in row if cell >= 0))
                feeders[step.number] = stands_for[step.number] = by_cell
            elif step.number in self._plans and (pulled := self._pulled(step)) is not None:
                feeders[step.number] = pulled
            elif step.number in self._plans and step.effect.kind != "unknown":
                self.has_gaps = True
            if (first := self._first_id.get(step.number)) is not None:
                stands_for[step.number] = [{first + cell} for cell in range(step.size)]
        return feeders

    def _pulled(self, step: Step) -> list[set[int]] | None:
        """The same by a mask for each cell, past steps that are too large for a table."""
        arrays, drawn = self._trace.arrays, self._first_id
        hidden = {n for n in range(step.number) if n not in drawn}
        between = parts_of(step, arrays, hidden)
        made = [own for own in between if own.effect.kind not in ("input", "outside", "new")]
        work = step.size * sum(_STEP_IN_CELLS + own.size for own in between)
        if work > self._work_left or any(own.effect.cells is None for own in made):
            return None
        self._work_left -= work
        by_cell = []
        for cell in np.eye(step.size, dtype=bool):
            masks = pull(made, {step.number: cell.reshape(step.shape)})
            ids = (drawn[n] + np.flatnonzero(mask) for n, mask in masks.items() if n in drawn)
            by_cell.append({int(one) for own in ids for one in own})
        return by_cell


def _ids_text(ids: set[int]) -> str:
    """A long list has its runs as "4-9"."""
    if len(ids) <= _MAX_LISTED_FEEDERS:
        return " ".join(map(str, sorted(ids)))
    starts, ends = (sorted(n for n in ids if n + way not in ids) for way in (-1, 1))
    return " ".join(f"{a}-{b}" if b > a else str(a) for a, b in zip(starts, ends, strict=True))


def _outline(step: Step) -> Outline:
    chips = chips_of(step)
    down, across = [None, None, *chips][-2:]
    width, height = (12 + int(7 * log2(max(c.size, 1))) if c else 12 for c in (across, down))
    text = byte_size(step.size * step.dtype.itemsize) if step.size else "no cells"
    if step.is_view and step.size:
        text = f"{count_text(step.size)} cells"
    return Outline(chips[:-2], down, across, min(width, 190), min(height, 130), text)
