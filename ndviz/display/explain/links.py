"""Links each element that is drawn to its nearest drawn sources, for the script to follow.

Every drawn element gets an id. A step between two drawn steps may not be drawn itself. If it is
small, each of its elements passes on the ids of its own sources. If it is large, a mask is carried
back through it for each element, as long as that takes little work.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ndviz.display.explain.origins import MAX_STEPS, OriginColours
from ndviz.tracing.chains import carry_backward
from ndviz.tracing.fusing import parts_of
from ndviz.tracing.journal import SMALL
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_MAX_WORK = 30_000_000
"""Masks may be carried over so many elements, for all the links of one picture."""
_WORK_PER_STEP = 10_000
_MAX_LISTED_SOURCES = 24

IdsByElement = list[set[int]]


class ElementLinks:
    """The ids and the sources of the elements of the steps whose numbers are in `drawn`."""

    def __init__(self, trace: Trace, origins: OriginColours, drawn: Sequence[int]) -> None:
        self.has_gaps = False
        """This is true if some links are missing, because a step was too large to follow."""
        self._arrays = trace.arrays
        self._origins = origins
        self._work_left = _MAX_WORK
        self._first_id: dict[int, int] = {}
        next_id = 0
        for number in drawn:
            self._first_id[number] = next_id
            next_id += trace.arrays[number].size
        self._sources: dict[int, IdsByElement] = {}
        for step in trace.arrays[: max(drawn, default=-1) + 1]:
            self._link(step)

    def id_of(self, step: Step, element: int) -> int:
        return self._first_id[step.number] + element

    def sources_text(self, step: Step, element: int) -> str:
        """Return the ids of an element's sources. A long list has its runs written as "4-9"."""
        if step.number not in self._sources:
            return ""
        ids = self._sources[step.number][element]
        if len(ids) <= _MAX_LISTED_SOURCES:
            return " ".join(map(str, sorted(ids)))
        firsts = sorted(one for one in ids if one - 1 not in ids)
        lasts = sorted(one for one in ids if one + 1 not in ids)
        return " ".join(map(_run_text, firsts, lasts))

    def _link(self, step: Step) -> None:
        is_drawn = step.number in self._first_id
        sources = None
        if step.size <= SMALL and (is_drawn or step.number < MAX_STEPS):
            sources = self._sources_by_table(step)
        if sources is None and is_drawn:
            sources = self._sources_by_masks(step)
        if sources is not None:
            self._sources[step.number] = sources
        elif is_drawn and step.effect.kind != "unknown":
            self.has_gaps = True

    def _ids_passed_on(self, number: int) -> IdsByElement | None:
        """Return the drawn elements that each element of a step stands for."""
        if number in self._first_id:
            first = self._first_id[number]
            return [{first + element} for element in range(self._arrays[number].size)]
        return self._sources.get(number)

    def _sources_by_table(self, step: Step) -> IdsByElement | None:
        sources: IdsByElement = [set() for _ in range(step.size)]
        if not step.effect.operands:
            return sources
        tables = self._origins.tables(step)
        if not tables:
            return None
        for number, table in zip(step.effect.operands, tables, strict=True):
            passed_on = self._ids_passed_on(number)
            if passed_on is None:
                return None
            for ids, row in zip(sources, table.tolist(), strict=True):
                ids.update(*(passed_on[element] for element in row if element >= 0))
        return sources

    def _sources_by_masks(self, step: Step) -> IdsByElement | None:
        undrawn = set(range(step.number)) - self._first_id.keys()
        between = parts_of(step, self._arrays, undrawn)
        computed = [part for part in between if part.effect.kind not in ("input", "outside", "new")]
        work = step.size * sum(_WORK_PER_STEP + part.size for part in between)
        if work > self._work_left or any(part.effect.element_map is None for part in computed):
            return None
        self._work_left -= work
        sources = []
        for one_element in np.eye(step.size, dtype=bool):
            masks = carry_backward(computed, {step.number: one_element.reshape(step.shape)})
            ids: set[int] = set()
            for number in masks.keys() & self._first_id.keys():
                ids.update((self._first_id[number] + np.flatnonzero(masks[number])).tolist())
            sources.append(ids)
        return sources


def _run_text(first: int, last: int) -> str:
    if first == last:
        return str(first)
    return f"{first}-{last}"
