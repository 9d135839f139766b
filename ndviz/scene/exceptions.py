"""The exception is the news: an outlier or a rare label takes its pixel, a ring and a name."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.pooling import Pooled
from ndviz.core.formatting import brief, exact, index_text
from ndviz.scene.colouring import Colouring
from ndviz.scene.labels import label_codes
from ndviz.scene.layout import Layout, window_of_pixel
from ndviz.scene.palettes import CLEAR, OUTLIER
from ndviz.scene.ranges import Ranges
from ndviz.scene.raster import MAX_RINGS
from ndviz.scene.reader import Reader
from ndviz.scene.scale import as_float
from ndviz.scene.view import View
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index, cell, overlap

_MAX_NAMED = 3
_MAX_LABELS = 32  # Among more, a small one is no exception.
_RARE = 0.005  # A share of the pixels.


class Exceptions(NamedTuple):
    shown: HostArray
    """The value that each pixel shows. Of labels, the code of its colour."""
    rare: dict[int, HostArray]
    """The pixels to ring if they are few, by the code of the ring's colour."""
    findings: tuple[str, ...]
    labels: dict[int, Any]
    """The rare labels that were looked up, by code."""


class Finder:
    """Finds the cells behind a pixel."""

    def __init__(self, reader: Reader, view: View, layout: Layout, can_read: bool) -> None:
        self._reader, self._view, self._layout, self._can_read = reader, view, layout, can_read

    def best(self, scores: HostArray, score: Callable[[Any], Any]) -> tuple[Any, str] | None:
        """The value and the index of the best cell in the best pixel, if that is cheap to read."""
        view, layout, reader = self._view, self._layout, self._reader
        facet, row, col, *channel = map(int, np.unravel_index(np.argmax(scores), scores.shape))
        window = window_of_pixel(view, layout, layout.positions[facet], row, col)
        if channel and (axis := view.layer.channel_axis) is not None:
            window = (*window[:axis], slice(channel[0], channel[0] + 1), *window[axis + 1 :])
        if not self._can_read or not reader.is_at_hand(view, window):
            return None
        cells = reader.drawn(view, window).read(window)
        ranked = np.asarray(score(np.asarray(cells)), float)
        ranked[np.ma.getmaskarray(cells) | ~np.isfinite(ranked)] = -np.inf
        place = np.unravel_index(np.argmax(ranked), cells.shape)
        index = tuple(part.start + int(at) for part, at in zip(window, place, strict=True))
        return cells[place], self.text(index)

    def text(self, index: Index) -> str:
        return index_text([":" if a in self._view.collapse else at for a, at in enumerate(index)])

    def is_drawn(self, index: Index) -> bool:
        return any(overlap(cell(index), window) is not None for window in self._layout.windows)


def rare_labels(finder: Finder, pooled: Pooled, is_bool: bool) -> Exceptions:
    """Those with very few pixels, unless that is so of many, as of small objects."""
    codes = np.where(pooled.count, pooled.mean, CLEAR) if pooled.specials else pooled.mean
    counts = np.bincount(codes.reshape(-1))[:CLEAR]
    few = np.flatnonzero((counts > 0) & (counts < _RARE * codes.size)).tolist()
    if len(few) > _MAX_NAMED or np.count_nonzero(counts) > _MAX_LABELS:
        few = []
    rare, findings, labels = {code: codes == code for code in few}, [], {}
    for code, where in rare.items():
        if first := finder.best(where, lambda ids, code=code: label_codes(ids) == code):  # type: ignore[misc]
            labels[code], place = first
            name = exact(first[0]) if is_bool else f"label {int(first[0])}"
            findings.append(f"{name} {'first at' if counts[code] > 1 else 'at'} {place}")
    return Exceptions(pooled.mean, rare, tuple(findings), labels)


def outliers(
    finder: Finder, view: View, pooled: Pooled, colouring: Colouring, ranges: Ranges | None
) -> Exceptions:
    pool, statistics = view.layer.pool, colouring.scan.drawn
    shown = pooled.ends[pool == "max"] if pool in ("max", "min") else pooled.mean
    if statistics.min is not None and statistics.min == statistics.max:
        constant = as_float(statistics.min)  # Rounding must not texture it.
        shown = np.where(np.isclose(shown, constant, 1e-5, 0), constant, shown)
    if pooled.specials and 0 < np.count_nonzero(pooled.count) < min(MAX_RINGS, _RARE * shown.size):
        lone = finder.best(pooled.count, lambda cells: np.isfinite(_numbers(cells)))
        texts = (f"a value, {brief(lone[0])}, at {lone[1]}",) if lone else ()
        return Exceptions(shown, {OUTLIER: _by_pixel(pooled.count > 0)}, texts, {})
    if not colouring.outliers and ranges is None:
        return Exceptions(shown, {}, (), {})

    below, above = ranges.fences if ranges else colouring.scale.fences
    low, high = pooled.ends if pool == "auto" else (shown, shown)
    excess = {
        "min": np.where(pooled.count, below - low, 0),
        "max": np.where(pooled.count, high - above, 0),
    }
    where = (excess["min"] > 0) | (excess["max"] > 0)
    if not view.is_line:  # A line's band has its peaks already.
        shown = np.where(where, np.where(excess["min"] > excess["max"], low, high), shown)
    count, findings = np.count_nonzero(where), []
    # Among equal values every other one lies beyond the fences, and only a few are news.
    is_news = ranges or below != above or count <= min(MAX_RINGS, _RARE * where.size)
    for end, sign in (("max", 1), ("min", -1)) if is_news else ():
        noun = "peak" if view.is_line else "outlier"
        if count > 1 and ranges is None:
            noun = f"{'highest' if end == 'max' else 'lowest'} {noun}"
        extreme, index = getattr(statistics, end), colouring.outliers.get(end)
        fence = None if ranges else (below, above)[end == "max"]
        if index is not None and finder.is_drawn(index):
            findings.append(f"{noun} {_apart(extreme, fence)} at {finder.text(index)}")
            continue
        if (excess[end] > 0).any() and (
            seen := finder.best(excess[end], lambda cells, sign=sign: sign * _numbers(cells))  # type: ignore[misc]
        ):
            findings.append(f"{noun} {_apart(seen[0], fence)} at {seen[1]}")
        if index is not None:
            findings.append(f"out of view: {_apart(extreme, fence)} at {finder.text(index)}")
    return Exceptions(shown, {OUTLIER: _by_pixel(where)}, tuple(findings), {})


def _numbers(cells: HostArray) -> HostArray:
    return (
        np.where(np.isnat(cells), np.nan, cells.view("i8"))
        if cells.dtype.kind in "mM"
        else cells.astype(float)
    )


def _by_pixel(where: HostArray) -> HostArray:
    return np.asarray(where.any(-1)) if where.ndim > 3 else where


def _apart(value: Any, fence: Any) -> str:
    """With all its digits, if a few would not tell it from the other values."""
    return exact(value) if fence is not None and brief(value) == brief(fence) else brief(value)
