"""The memory strip: a flat buffer, and the order in which each view of it reads its slots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ndviz.core.formatting import printable
from ndviz.display.explain.cards import Cards
from ndviz.display.explain.chips import axes_text
from ndviz.display.explain.grid import TracedCell
from ndviz.tracing.axes import regrouped
from ndviz.tracing.layout import Array, Shape
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_MAX_SLOTS = 64
_MAX_STRIPS = 4
_MAX_READINGS = 8
_MAX_LISTED = 12
_VIEW_IF_THEY_CAN = ("reshape", "reshape_like", "ravel", "reshape_as")


@dataclass(frozen=True, slots=True)
class Reading:
    label: str
    strides: str
    turns: list[TracedCell | None]
    """For each slot, at which turn the view reads it when it is read row by row."""


@dataclass(frozen=True, slots=True)
class Strip:
    owner: str
    slots: list[TracedCell | None]
    readings: list[Reading]
    copies: list[str]
    """Why a reshape of one of these views had to copy, or why a view could not be made."""
    unit: str

    @property
    def has_repeats(self) -> bool:
        return any(turn and "+" in turn.text for reading in self.readings for turn in reading.turns)


def strips_of(trace: Trace, shown: Sequence[Step], cards: Cards) -> list[Strip]:
    """One strip for each buffer that has a view, or that a reshape could not view."""
    sharing: dict[int, list[Step]] = {}
    copies: dict[int, list[str]] = {}
    for step in shown:
        if step.size and step.layout.unit and not step.in_place and step.effect.kind != "refresh":
            sharing.setdefault(step.layout.buffer, []).append(step)
        if reason := _why_copied(step, trace.arrays):
            source = trace.arrays[step.effect.operands[0]]
            copies.setdefault(source.layout.buffer, []).append(reason)
    if (failure := trace.failure) and failure.wanted and failure.rows[0].step is not None:
        source = trace.arrays[failure.rows[0].step]
        if reason := why_no_view(source, failure.wanted):
            copies.setdefault(source.layout.buffer, []).append(f"There is no such view: {reason}.")
    chosen = [key for key, steps in sharing.items() if len(steps) > 1 or key in copies]
    kept = sorted(chosen, key=lambda key: key not in copies)[:_MAX_STRIPS]
    return [
        _strip(sharing[key][:_MAX_READINGS], copies.get(key, []), cards)
        for key in chosen
        if key in kept
    ]


def _strip(steps: list[Step], copies: list[str], cards: Cards) -> Strip:
    owner, size = steps[0], steps[0].dtype.itemsize
    low, high = min(s.layout.span[0] for s in steps), max(s.layout.span[1] for s in steps)
    is_drawn = cards.cells(owner) and size and (high - low) // size <= _MAX_SLOTS

    def by_slot(step: Step, cells: Sequence[TracedCell]) -> list[TracedCell | None]:
        if not is_drawn or not owner.layout.shares_slots_with(step.layout):
            return []
        slots: list[TracedCell | None] = [None] * ((high - low) // size)
        for slot, cell in zip(_slots(step, low, len(cells)).tolist(), cells, strict=True):
            first = slots[slot]
            slots[slot] = replace(first, text=first.text.rstrip("+") + "+") if first else cell
        return slots

    readings = []
    for step in steps:
        turns = [TracedCell(str(i), "", "", cell.id) for i, cell in enumerate(cards.cells(step))]
        placed = by_slot(step, turns) if turns else []
        readings.append(Reading(step.label, str(_strides(step)), placed))
    values = [replace(cell, feeders=None, title="", is_ghost=False) for cell in cards.cells(owner)]
    slots = [cell and replace(cell, text=cell.text.rstrip("+")) for cell in by_slot(owner, values)]
    return Strip(
        owner.label, slots, readings, copies, "cells" if owner.layout.unit > 1 else "bytes"
    )


def _strides(step: Step) -> Shape:
    """As the array's own library counts them."""
    return tuple(stride // step.layout.unit for stride in step.layout.strides)


def _slots(step: Step, low: int, count: int, order: str = "C") -> Array:
    """The slots of the first `count` cells."""
    layout = step.layout
    index = np.unravel_index(np.arange(count), step.shape or (1,), "F" if order == "F" else "C")
    offsets = np.dot(layout.strides or (0,), index) + layout.offset - low
    return np.asarray(offsets // layout.itemsize)


def _why_copied(step: Step, arrays: Sequence[Step]) -> str:
    is_forced = step.name in _VIEW_IF_THEY_CAN and "copy=" not in step.code and step.layout.unit
    if not is_forced or step.is_view or step.size < 2 or step.effect.kind != "move":
        return ""
    source = arrays[step.effect.operands[0]]
    if step.effect.order == "K" or not source.layout.itemsize:
        return ""
    reasons = []
    if source.size <= _MAX_LISTED:  # The first few slots of a long reading would look regular.
        slots = _slots(source, min(0, source.layout.span[0]), source.size, step.effect.order)
        reasons.append(f"it reads {source.label} from slots {', '.join(map(str, slots))}")
    if gap := why_no_view(source, step.shape, step.effect.order):
        reasons.append(gap)
    elif step.name == "ravel":
        reasons.append(f"ravel needs the cells of {source.label} side by side")
    else:
        return ""
    return printable(f"{step.label} had to copy: {'; '.join(reasons)}.", 400)


def why_no_view(source: Step, shape: Shape, order: str = "C") -> str:
    """Two axes can become one only if a step along the outer is a whole run of the inner."""
    strides = _strides(source)
    for axes, _ in regrouped(source.shape, shape, order):
        for outer, inner in pairwise(axes):
            size = source.shape[inner]
            if strides[outer] != size * strides[inner]:
                return (
                    f"to merge {axes_text(source, [outer, inner])} of {source.label}, the stride "
                    f"of axis {outer} must be {size} × {strides[inner]} = {size * strides[inner]}, "
                    f"and it is {strides[outer]}"
                )
    return ""
