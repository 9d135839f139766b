"""An array before and after a cast, the error, and the types that it could be kept in."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.dtypes.candidates import Candidate, candidates_for, width_of
from ndviz.analysis.dtypes.casts import change_at, count_cast
from ndviz.analysis.dtypes.formats import Fate
from ndviz.analysis.dtypes.numerals import parts_of
from ndviz.analysis.dtypes.rounding import MASKED, after_cast
from ndviz.core.formatting import (
    NumberFormat,
    brief,
    byte_size,
    count_text,
    index_text,
    shape_text,
    share_text,
)
from ndviz.core.kinds import kind_of
from ndviz.display.comparison.panels import PairPictures
from ndviz.display.dtypes.cast import FATE_COLOURS, distinct_texts, memory_text
from ndviz.display.markup import render
from ndviz.scene.defaults import panel_view
from ndviz.scene.layout import Layout, window_at_point
from ndviz.scene.view import View
from ndviz.sources.windows import Index, cell

_ROWS = 4
_COLS = 4
_PANELS_LIMIT = 120_000
_DIGITS = NumberFormat(digits=5)


class ArrayPane:
    def __init__(self, view: View, target: np.dtype[Any] | None) -> None:
        self.source = source = view.layer.source
        self._candidates = candidates_for(source)
        self._view = replace(panel_view(view, view.width // 3 + 9, 170), lines=False)
        self._layout: Layout | None = None
        self._plane = [None, None, *(axis for axis in view.plane if view.shape[axis] > 1)][-2:]
        smallest = next(row.dtype for row in self._candidates if row.smallest)
        if target is None:  # If nothing smaller will do, show what half the width would cost.
            halves = [
                row for row in self._candidates if 2 * width_of(row.dtype) == width_of(smallest)
            ]
            is_own = smallest.name == source.dtype.name
            alike = (row.dtype for row in halves if row.dtype.kind == smallest.kind and is_own)
            target = next(alike, smallest)
        self.aim(target)

    def aim(self, target: np.dtype[Any]) -> None:
        self._cast, self.target = count_cast(self.source, target), target
        self.index = self._cast.most_harmed
        self._panels, self._notes = "", list[str]()
        if self.source.size > _ROWS * _COLS:
            after = after_cast(self.source, target)
            notable = self._cast.notable
            pictures = PairPictures(self._view, after, self.source, Tolerance(), notable)
            panels, self._layout = pictures.panels(_PANELS_LIMIT, plain=True), pictures.layout
            named = zip((1, 0, 2), ("before", "after", "error"), strict=True)
            items = [replace(panels.items[number], title=title) for number, title in named]
            self._panels, self._notes = str(render("dtype_panels.html", items=items)), panels.notes
            lost = self._cast.counts[Fate.overflowed] or self._cast.counts[Fate.invalid]
            if lost and kind_of(after.dtype) != "int":
                self._notes.append("a value that the type cannot hold is drawn as NaN or infinity")

    def move(self, index: Index) -> None:
        shape = self.source.shape
        if len(index) != len(shape) or not all(
            -n <= i < n for i, n in zip(index, shape, strict=True)
        ):
            raise IndexError(f"{index_text(index)} is not a cell of an array of shape {shape}")
        self.index = tuple(i % n for i, n in zip(index, shape, strict=True))

    def point(self, down: float, across: float) -> None:
        """Go to the most harmed of the cells under a point of a picture."""
        if self._layout is None:
            return
        height, width = self._layout.size
        if window := window_at_point(self._view, self._layout, down * height, across * width):
            self.index = count_cast(self.source, self.target, window=window).most_harmed

    def overview(self) -> dict[str, Any]:
        """What changes only with the target."""
        source, counts = self.source, self._cast.counts
        return {
            "title": f"{source.dtype.name} {shape_text(source.shape, source.names)}",
            "target": self.target.name,
            "memory": memory_text(source.size, source.dtype, self.target),
            "counts": [
                [FATE_COLOURS[fate], f"{count_text(counts[fate])} {fate.name}"]
                for fate in Fate
                if counts[fate]
            ],
            "panels": self._panels,
            "notes": " · ".join(self._notes),
            "candidates": [self._candidate(row) for row in self._candidates],
        }

    def _candidate(self, row: Candidate) -> dict[str, Any]:
        counts = row.counts.counts
        total = counts.total() - counts[MASKED]
        losses = [f"{share_text(counts[f], total)} {f.name}" for f in Fate if f and counts[f]]
        verdict = ", ".join(losses) + (" (of a sample)" if row.sampled else "") or "loses nothing"
        size = byte_size(self.source.size * row.dtype.itemsize)
        verdict = "✓ the smallest that loses nothing" if row.smallest else verdict
        return {"cells": [row.dtype.name, size, verdict], "smallest": row.smallest}

    def cells(self) -> dict[str, Any]:
        """The page of cells around the cursor."""
        spans = []
        for axis, most in zip(self._plane, (_ROWS, _COLS), strict=True):
            start = 0 if axis is None else self.index[axis] // most * most
            spans.append(
                range(start, 1 if axis is None else min(start + most, self.source.shape[axis]))
            )
        cells = []
        for place in product(*spans):
            chosen = dict(zip(self._plane, place, strict=True))
            cells.append(self._cell(tuple(chosen.get(a, i) for a, i in enumerate(self.index))))
        return {
            "index": ", ".join(map(str, self.index)),
            "rows": [] if self._plane[0] is None else list(map(str, spans[0])),
            "cols": list(map(str, spans[1])),
            "cells": cells,
        }

    def _cell(self, index: Index) -> dict[str, Any]:
        fate = max(count_cast(self.source, self.target, window=cell(index)).firsts)
        texts = hovers = ["masked"] * 3
        if fate != MASKED:
            change = change_at(self.source, self.target, index)
            error = "" if change.error is None else brief(change.error)
            if change.error and kind_of(self.source.dtype) != "complex":  # Signed, as it is drawn.
                has_fallen = parts_of(change.after)[0] < parts_of(change.before)[0]
                error = f"-{error}" if has_fallen else error
            texts = [_DIGITS(change.before), _DIGITS(change.after), error or Fate(fate).name]
            hovers = [*distinct_texts(change.before, change.after), f"{error} {Fate(fate).name}"]
            if change.after is None:
                texts[1] = hovers[1] = "undefined"
        return {
            "index": ", ".join(map(str, index)),
            "texts": texts,
            "hovers": hovers,
            "colour": FATE_COLOURS[fate] if fate > 0 else "",
        }
