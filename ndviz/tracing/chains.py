"""Carries masks of cells through a run of steps, and makes one cell map of such a run."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.links import grouped
from ndviz.tracing.maps import CellMap
from ndviz.tracing.step import Step

Masks = dict[int, Array]
"""Some cells of each of some steps, by step number."""

_MAX_LISTED_CELLS = 4096


def pull(steps: Sequence[Step], masks: Masks) -> Masks:
    """Carry masks back through `steps`. They stay at what has no map."""
    for step in reversed(steps):
        if step.effect.cells is None or step.number not in masks:
            continue
        cells = masks.pop(step.number)
        if cells.any():
            for number, mask in zip(
                step.effect.operands, step.effect.cells.backward(cells), strict=True
            ):
                _add(masks, number, mask)
    return masks


def push(steps: Sequence[Step], masks: Masks, kept: Container[int] = ()) -> Masks:
    """Carry masks on through `steps`. Each is dropped after its last use, unless it is `kept`."""
    last_use = {number: step.number for step in steps for number in step.effect.operands}
    for step in steps:
        operands, cells = step.effect.operands, step.effect.cells
        for position, number in enumerate(operands):
            if cells is not None and number in masks:
                _add(masks, step.number, cells.forward(position, masks[number]))
        for number in operands:
            if last_use[number] == step.number and number not in kept:
                masks.pop(number, None)
    return masks


def _add(masks: Masks, number: int, mask: Array) -> None:
    masks[number] = masks[number] | mask if number in masks else np.asarray(mask)


@dataclass(frozen=True, slots=True)
class Chain:
    """Any steps as one map, from the `operands` that they read to the last of them."""

    steps: tuple[Step, ...]
    operands: tuple[Step, ...]

    @property
    def terms(self) -> int:
        if sum(operand.size for operand in self.operands) > _MAX_LISTED_CELLS:
            return np.iinfo(np.int64).max
        return max(
            step.effect.cells.terms if step.effect.cells else step.size for step in self.steps
        )

    def backward(self, cells: Array) -> list[Array]:
        masks = pull(self.steps, {self.steps[-1].number: cells})
        return [masks.get(o.number, np.zeros(o.shape, bool)) for o in self.operands]

    def forward(self, operand: int, cells: Array) -> Array:
        last = self.steps[-1]
        masks = push(self.steps, {self.operands[operand].number: cells})
        return masks.get(last.number, np.zeros(last.shape, bool))

    def table(self) -> list[Array]:
        # Each cell gets a bit for every operand cell. A last row of none is what -1 picks.
        starts = np.cumsum([0, *(operand.size for operand in self.operands)])
        bits = {}
        for operand, start in zip(self.operands, starts, strict=False):
            own = np.eye(operand.size + 1, starts[-1], start, bool)
            own[-1] = False
            bits[operand.number] = np.packbits(own, axis=1)
        for step in self.steps:
            reach = bits[step.number] = np.zeros((step.size + 1, -(-starts[-1] // 8)), np.uint8)
            tables = step.effect.cells.table() if step.effect.cells else []
            for number, table in zip(step.effect.operands, tables, strict=True):
                reach[:-1] |= np.bitwise_or.reduce(bits[number][table], axis=1)
        feeds = np.unpackbits(reach[:-1], axis=1, count=starts[-1])
        parts = [np.nonzero(part) for part in np.split(feeds, starts[1:-1], 1)]
        return [grouped(cells, sources, len(feeds)) for cells, sources in parts]


@dataclass(frozen=True, slots=True)
class Piped:
    """One map, with moves before it and after it. Unlike a chain, it keeps the core's terms."""

    before: tuple[tuple[CellMap, ...], ...]
    """For each operand of the core, in order of running."""
    core: CellMap
    after: tuple[CellMap, ...]
    result: Shape

    @property
    def terms(self) -> int:
        moves = (move for path in (*self.before, self.after) for move in path)
        stretch = max(1, prod(self.result)) if self.after else 1
        widened = self.core.terms * -(-stretch // max(1, self.after[0].terms)) if self.after else 0
        return max(self.core.terms, widened, *(move.terms for move in moves))

    def backward(self, cells: Array) -> list[Array]:
        fed = self.core.backward(_back_through(self.after, cells))
        return [_back_through(path, mask) for path, mask in zip(self.before, fed, strict=True)]

    def forward(self, operand: int, cells: Array) -> Array:
        for move in self.before[operand]:
            cells = move.forward(0, cells)
        cells = self.core.forward(operand, cells)
        for move in self.after:
            cells = move.forward(0, cells)
        return cells

    def table(self) -> list[Array]:
        tables = []
        for path, table in zip(self.before, self.core.table(), strict=True):
            for move in reversed(path):
                table = np.append(move.table()[0], [-1])[table]
            for move in self.after:
                table = np.pad(table, ((0, 1), (0, 0)), constant_values=-1)[move.table()[0][:, 0]]
            tables.append(table)
        return tables


def _back_through(moves: Sequence[CellMap], cells: Array) -> Array:
    for move in reversed(moves):
        (cells,) = move.backward(cells)
    return cells


def core_of(cells: CellMap | None) -> CellMap | None:
    return cells.core if isinstance(cells, Piped) else cells
