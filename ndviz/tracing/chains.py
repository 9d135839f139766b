"""Carries masks of elements through a run of steps, and makes one element map of such a run."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass
from math import ceil, prod

import numpy as np

from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.links import grouped
from ndviz.tracing.maps import ElementMap
from ndviz.tracing.step import Step

Masks = dict[int, Array]
"""This marks some elements of some steps, by step number."""

_MAX_LISTED_ELEMENTS = 4096


def carry_backward(steps: Sequence[Step], masks: Masks) -> Masks:
    """Carry masks back through `steps`. A mask stops at a step that has no map."""
    for step in reversed(steps):
        element_map = step.effect.element_map
        if element_map is None or step.number not in masks:
            continue
        elements = masks.pop(step.number)
        if elements.any():
            sources = element_map.backward(elements)
            for number, mask in zip(step.effect.operands, sources, strict=True):
                _add(masks, number, mask)
    return masks


def carry_forward(steps: Sequence[Step], masks: Masks, kept: Container[int] = ()) -> Masks:
    """Carry masks on through `steps`. Each is dropped after its last use, unless it is `kept`."""
    last_use = {number: step.number for step in steps for number in step.effect.operands}
    for step in steps:
        element_map = step.effect.element_map
        for position, number in enumerate(step.effect.operands):
            if element_map is not None and number in masks:
                _add(masks, step.number, element_map.forward(position, masks[number]))
        for number in step.effect.operands:
            if last_use[number] == step.number and number not in kept:
                masks.pop(number, None)
    return masks


def _add(masks: Masks, number: int, mask: Array) -> None:
    if number in masks:
        mask = masks[number] | mask
    masks[number] = np.asarray(mask)


@dataclass(frozen=True, slots=True)
class Chain:
    """Any steps as one map, from the `operands` that they read to the last of the steps."""

    steps: tuple[Step, ...]
    operands: tuple[Step, ...]

    @property
    def table_size(self) -> int:
        if sum(operand.size for operand in self.operands) > _MAX_LISTED_ELEMENTS:
            return np.iinfo(np.int64).max
        return max(map(_table_size_of, self.steps))

    def backward(self, elements: Array) -> list[Array]:
        masks = carry_backward(self.steps, {self.steps[-1].number: elements})
        return [masks.get(step.number, np.zeros(step.shape, bool)) for step in self.operands]

    def forward(self, operand: int, elements: Array) -> Array:
        last = self.steps[-1]
        masks = carry_forward(self.steps, {self.operands[operand].number: elements})
        return masks.get(last.number, np.zeros(last.shape, bool))

    def table(self) -> list[Array]:
        # Each element gets a row of bits, with one bit for every element of the operands. Each
        # step has an extra last row of zeros, which is the row that -1 in a table picks.
        starts = np.cumsum([0, *(operand.size for operand in self.operands)])
        bit_count = starts[-1]
        bits = {}
        for operand, start in zip(self.operands, starts, strict=False):
            identity = np.eye(operand.size + 1, bit_count, start, bool)
            identity[-1] = False
            bits[operand.number] = np.packbits(identity, axis=1)
        for step in self.steps:
            reached = np.zeros((step.size + 1, ceil(bit_count / 8)), np.uint8)
            if step.effect.element_map is not None:
                tables = step.effect.element_map.table()
                for number, table in zip(step.effect.operands, tables, strict=True):
                    reached[:-1] |= np.bitwise_or.reduce(bits[number][table], axis=1)
            bits[step.number] = reached
        last = self.steps[-1]
        is_used = np.unpackbits(bits[last.number][:-1], axis=1, count=bit_count)
        by_operand = [np.nonzero(columns) for columns in np.split(is_used, starts[1:-1], 1)]
        return [grouped(elements, sources, last.size) for elements, sources in by_operand]


def _table_size_of(step: Step) -> int:
    if step.effect.element_map is None:
        return step.size
    return step.effect.element_map.table_size


@dataclass(frozen=True, slots=True)
class Piped:
    """One map, with moves before it and after it.

    Unlike a chain, it keeps the terms of the core in their order, so a formula can be spelled.
    """

    before: tuple[tuple[ElementMap, ...], ...]
    """These are the moves of each operand of the core, in the order that they ran."""
    core: ElementMap
    after: tuple[ElementMap, ...]
    result: Shape

    @property
    def table_size(self) -> int:
        sizes = [self.core.table_size]
        for moves in (*self.before, self.after):
            sizes += [move.table_size for move in moves]
        if self.after:  # A move after the core may repeat the rows of its table.
            repeats = ceil(max(1, prod(self.result)) / max(1, self.after[0].table_size))
            sizes.append(self.core.table_size * repeats)
        return max(sizes)

    def backward(self, elements: Array) -> list[Array]:
        masks = self.core.backward(_back_through(self.after, elements))
        return [_back_through(moves, mask) for moves, mask in zip(self.before, masks, strict=True)]

    def forward(self, operand: int, elements: Array) -> Array:
        for move in self.before[operand]:
            elements = move.forward(0, elements)
        elements = self.core.forward(operand, elements)
        for move in self.after:
            elements = move.forward(0, elements)
        return elements

    def table(self) -> list[Array]:
        tables = []
        for moves, table in zip(self.before, self.core.table(), strict=True):
            # An entry of -1 picks the last item, so a last item of -1 is added at each move.
            for move in reversed(moves):
                table = np.append(move.table()[0], [-1])[table]
            for move in self.after:
                rows = move.table()[0][:, 0]
                table = np.pad(table, ((0, 1), (0, 0)), constant_values=-1)[rows]
            tables.append(table)
        return tables


def _back_through(moves: Sequence[ElementMap], elements: Array) -> Array:
    for move in reversed(moves):
        (elements,) = move.backward(elements)
    return elements


def core_of(element_map: ElementMap | None) -> ElementMap | None:
    """Return a map without the moves around it."""
    if isinstance(element_map, Piped):
        return element_map.core
    return element_map
