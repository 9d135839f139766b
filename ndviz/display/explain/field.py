"""The receptive field: for positions of a network's last plane, the part of the input they see."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from math import isqrt

import numpy as np

from ndviz.core.formatting import printable
from ndviz.display.explain.chips import Chip, chips_of
from ndviz.tracing.errors import UntracedError
from ndviz.tracing.layout import Array
from ndviz.tracing.step import Step
from ndviz.tracing.trace import Trace

_SIDE = 224
_MAX_POSITIONS = 144
_MAX_CELLS_FOLLOWED = 6_000_000
_MAX_STEPS_FOLLOWED = 2500
_MAX_BOXES = 1200

Box = tuple[int, int, int, int]
"""Left, top, width and height, in pixels."""


@dataclass(frozen=True, slots=True)
class Position:
    says: str
    boxes: list[Box]

    def background(self, colour: str) -> str:
        paint = f"linear-gradient({colour},{colour})"
        return ",".join(f"{paint} {x}px {y}px/{w}px {h}px no-repeat" for x, y, w, h in self.boxes)


@dataclass(frozen=True, slots=True)
class Field:
    source: str
    label: str
    down: Chip
    across: Chip
    zoom: float
    columns: list[int]
    rows: dict[int, list[Position]]
    is_sampled: bool

    @property
    def middle(self) -> Position:
        return list(self.rows.values())[len(self.rows) // 2][len(self.columns) // 2]


def field_of(trace: Trace) -> Field | None:
    """None unless a window slides over two axes of an input."""
    windows = [step for step in trace.steps if step.effect.kind == "window" and step.size]
    cost = sum(step.size for step in trace.steps)
    if not windows or cost > 4 * _MAX_CELLS_FOLLOWED:
        return None
    count = min(_MAX_CELLS_FOLLOWED // cost, _MAX_STEPS_FOLLOWED // len(trace.steps))
    try:
        fields = (_field(trace, source, windows[-1], count) for source in trace.inputs)
        return next(filter(None, fields), None)
    except UntracedError:
        return None


def _places(step: Step, source: Step, axes: list[int]) -> list[int]:
    """Where those of an input's axes are in a step that still has them."""
    origins = [
        axis[0].origin if len(axis) == 1 and axis[0].whole else None for axis in step.effect.axes
    ]
    wanted = [source.effect.axes[axis][0].origin for axis in axes]
    return [origins.index(origin) for origin in wanted if origins.count(origin) == 1]


def _field(trace: Trace, source: Step, window: Step, count: int) -> Field | None:
    seen = trace.feeding(window, tuple(size // 2 for size in window.shape)).get(source.number)
    if seen is None:
        return None
    spans = [len(set(positions)) for positions in np.nonzero(seen)]
    plane = [a for a, span in enumerate(spans) if span > 1 and _places(window, source, [a])]
    if len(plane) != 2:
        return None
    planar = [s for s in trace.steps[::-1] if len(_places(s, source, plane)) == 2 and s.size]
    last = next(s for s in planar if s is window or s.number in trace.needed)
    y, x = _places(last, source, plane)
    side = max(2, isqrt(min(count, _MAX_POSITIONS)))
    rows, columns = (
        np.linspace(0, last.shape[a] - 1, min(side, last.shape[a])).round().astype(int).tolist()
        for a in (y, x)
    )
    longest = max(source.shape[axis] for axis in plane)
    zoom = min(16, _SIDE // longest) or _SIDE / longest
    others = tuple(axis for axis in range(source.ndim) if axis not in plane)

    def position(row: int, column: int) -> Position:
        index = tuple({y: row, x: column}.get(axis, 0) for axis in range(last.ndim))
        cells = trace.feeding(last, index).get(source.number)
        return _position(
            last, index, source, None if cells is None else np.asarray(cells.any(others)), zoom
        )

    grid = {row: [position(row, column) for column in columns] for row in rows}
    if sum(len(own.boxes) for line in grid.values() for own in line) > _MAX_BOXES:
        return None
    down, across = (chips_of(source)[axis] for axis in plane)
    is_sampled = len(rows) * len(columns) < last.shape[y] * last.shape[x]
    return Field(source.label, last.label, down, across, zoom, columns, grid, is_sampled)


def _position(
    last: Step, index: tuple[int, ...], source: Step, lit: Array | None, zoom: float
) -> Position:
    name = f"{last.label}[{','.join(map(str, index))}]"
    if lit is None or not lit.any():
        return Position(printable(f"{name} sees no cell of {source.label}"), [])
    ys, xs = np.nonzero(lit)
    share = (
        f"{len(ys):,} positions in "
        if not lit[ys[0] : ys[-1] + 1, xs.min() : xs.max() + 1].all()
        else ""
    )
    says = f"{name} sees {share}rows {ys[0]} to {ys[-1]}, columns {xs.min()} to {xs.max()}"
    changes = [0, *(np.flatnonzero((lit[1:] != lit[:-1]).any(axis=1)) + 1), len(lit)]
    boxes = []
    for top, bottom in pairwise(changes):
        edges = np.flatnonzero(np.diff(lit[top], prepend=False, append=False))
        for left, right in edges.reshape(-1, 2):
            width, height = (max(1, round(n * zoom)) for n in (right - left, bottom - top))
            boxes.append((round(left * zoom), round(top * zoom), width, height))
    return Position(printable(f"{says} of {source.label}"), boxes)
