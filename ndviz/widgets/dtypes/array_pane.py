"""The explorer's pane for an array: before and after a cast, and the types that could hold it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.dtypes.candidates import Candidate, candidates_for, width_of
from ndviz.analysis.dtypes.casts import Change, change_at, count_cast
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
from ndviz.display.dtypes.cast import FATE_COLOURS, FATE_WORDS, distinct_texts, memory_text
from ndviz.display.markup import render
from ndviz.scene.defaults import panel_view
from ndviz.scene.layout import Layout, window_at_point
from ndviz.scene.view import View
from ndviz.sources.windows import Index, element_window

_PAGE_ROWS = 4
_PAGE_COLUMNS = 4
_PANELS_BYTES = 120_000
_DIGITS = NumberFormat(digits=5)


class ArrayPane:
    def __init__(self, view: View, target: np.dtype[Any] | None) -> None:
        self.source = view.layer.source
        self._candidates = candidates_for(self.source)
        self._view = replace(panel_view(view, view.width // 3 + 9, 170), lines=False)
        self._layout: Layout | None = None
        long_axes = [axis for axis in view.plane if view.shape[axis] > 1]
        self._row_axis, self._column_axis = [None, None, *long_axes][-2:]
        if target is None:
            target = _first_target(self.source.dtype, self._candidates)
        self.set_target(target)

    def set_target(self, target: np.dtype[Any]) -> None:
        self._cast = count_cast(self.source, target)
        self.target = target
        self.index = self._cast.most_harmed
        self._panels = ""
        self._notes: list[str] = []
        if self.source.size > _PAGE_ROWS * _PAGE_COLUMNS:
            self._draw_panels()

    def _draw_panels(self) -> None:
        cast = after_cast(self.source, self.target)
        pictures = PairPictures(self._view, cast, self.source, Tolerance(), self._cast.notable)
        panels = pictures.panels(_PANELS_BYTES, plain=True)
        after, before, error, _ = panels.items
        items = [
            replace(before, title="before"),
            replace(after, title="after"),
            replace(error, title="error"),
        ]
        self._layout = pictures.layout
        self._panels = str(render("dtype_panels.html", items=items))
        self._notes = panels.notes
        has_lost_values = self._cast.counts[Fate.overflowed] or self._cast.counts[Fate.invalid]
        if has_lost_values and kind_of(cast.dtype) != "int":
            self._notes.append("A value that the type cannot hold is drawn as NaN or infinity.")

    def move(self, index: Index) -> None:
        shape = self.source.shape
        pairs = list(zip(index, shape, strict=False))
        if len(index) != len(shape) or not all(-size <= at < size for at, size in pairs):
            raise IndexError(f"{index_text(index)} is not an index of an array of shape {shape}.")
        self.index = tuple(at % size for at, size in pairs)

    def point(self, down: float, across: float) -> None:
        """Move to the most changed of the elements under a point of a picture."""
        if self._layout is None:
            return
        height, width = self._layout.size
        if window := window_at_point(self._view, self._layout, down * height, across * width):
            self.index = count_cast(self.source, self.target, window=window).most_harmed

    def overview(self) -> dict[str, Any]:
        """Return the part of the widget's state that changes only with the target."""
        source = self.source
        counts = self._cast.counts
        return {
            "title": f"{source.dtype.name} {shape_text(source.shape, source.names)}",
            "target": self.target.name,
            "memory": memory_text(source.size, source.dtype, self.target),
            "counts": [
                [FATE_COLOURS[fate], f"{count_text(counts[fate])} {FATE_WORDS[fate]}"]
                for fate in Fate
                if counts[fate]
            ],
            "panels": self._panels,
            "notes": " ".join(self._notes),
            "candidates": [self._candidate(row) for row in self._candidates],
        }

    def _candidate(self, candidate: Candidate) -> dict[str, Any]:
        size = byte_size(self.source.size * candidate.dtype.itemsize)
        texts = [candidate.dtype.name, size, _loss_text(candidate)]
        return {"cells": texts, "smallest": candidate.smallest}

    def page(self) -> dict[str, Any]:
        """Return the few rows and columns of elements around the cursor."""
        rows = self._page_indices(self._row_axis, _PAGE_ROWS)
        columns = self._page_indices(self._column_axis, _PAGE_COLUMNS)
        elements = []
        for row, column in product(rows, columns):
            moved = {self._row_axis: row, self._column_axis: column}
            index = tuple(moved.get(axis, at) for axis, at in enumerate(self.index))
            elements.append(self._element(index))
        return {
            "index": ", ".join(map(str, self.index)),
            "rows": [] if self._row_axis is None else list(map(str, rows)),
            "cols": list(map(str, columns)),
            "cells": elements,
        }

    def _page_indices(self, axis: int | None, page_size: int) -> range:
        if axis is None:
            return range(1)
        start = self.index[axis] // page_size * page_size
        return range(start, min(start + page_size, self.source.shape[axis]))

    def _element(self, index: Index) -> dict[str, Any]:
        fate = max(count_cast(self.source, self.target, window=element_window(index)).firsts)
        texts = hovers = ["masked"] * 3
        if fate != MASKED:
            change = change_at(self.source, self.target, index)
            error = self._signed_error(change)
            texts = [_DIGITS(change.before), _DIGITS(change.after), error or Fate(fate).name]
            hovers = [*distinct_texts(change.before, change.after), f"{error} {Fate(fate).name}"]
            if change.after is None:
                texts[1] = hovers[1] = "undefined"
        return {
            "index": ", ".join(map(str, index)),
            "texts": texts,
            "hovers": hovers,
            "colour": FATE_COLOURS[fate] if fate > Fate.exact else "",
        }

    def _signed_error(self, change: Change) -> str:
        """Return after − before, which is what the picture of the error shows."""
        if change.error is None:
            return ""
        is_real = kind_of(self.source.dtype) != "complex"
        if is_real and parts_of(change.after)[0] < parts_of(change.before)[0]:
            return f"-{brief(change.error)}"
        return brief(change.error)


def _first_target(dtype: np.dtype[Any], candidates: Sequence[Candidate]) -> np.dtype[Any]:
    """Return the smallest type that loses nothing. If that is `dtype`, try half its width."""
    smallest = next(candidate.dtype for candidate in candidates if candidate.smallest)
    if smallest.name == dtype.name:
        for candidate in candidates:
            is_half = 2 * width_of(candidate.dtype) == width_of(smallest)
            if is_half and candidate.dtype.kind == smallest.kind:
                return candidate.dtype
    return smallest


def _loss_text(candidate: Candidate) -> str:
    if candidate.smallest:
        return "✓ the smallest that loses nothing"
    if candidate.counts.lossless:
        return "loses nothing"
    counts = candidate.counts.counts
    total = counts.total() - counts[MASKED]
    fates = [fate for fate in Fate if fate != Fate.exact and counts[fate]]
    text = ", ".join(f"{share_text(counts[fate], total)} {FATE_WORDS[fate]}" for fate in fates)
    if candidate.sampled:
        text += " (in a sample)"
    return text
