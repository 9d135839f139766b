"""The receptive field, which is the part of an input that one position of a network's output uses.

The *plane* is the two axes of the input that the last window slides over. The picture shows the
last array that still has both axes, and for some of its positions, the boxes that they use.
"""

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
"""The input's longer side is drawn with about so many pixels."""
_MAX_ZOOM = 16
_MAX_POSITIONS = 144
_MAX_ELEMENTS_FOLLOWED = 6_000_000
_MAX_STEPS_FOLLOWED = 2500
_MAX_BOXES = 1200

Box = tuple[int, int, int, int]
"""This is the left, the top, the width and the height, in pixels."""


@dataclass(frozen=True, slots=True)
class FieldPosition:
    """What one position of the output uses."""

    sentence: str
    boxes: list[Box]

    def background(self, colour: str) -> str:
        """Return a CSS background that paints the boxes."""
        paint = f"linear-gradient({colour},{colour})"
        return ",".join(f"{paint} {x}px {y}px/{w}px {h}px no-repeat" for x, y, w, h in self.boxes)


@dataclass(frozen=True, slots=True)
class ReceptiveField:
    """The positions that are shown, by row. `down` and `across` are the input's axes."""

    input_label: str
    output_label: str
    down: Chip
    across: Chip
    zoom: float
    columns: list[int]
    rows: dict[int, list[FieldPosition]]
    is_sampled: bool

    @property
    def middle(self) -> FieldPosition:
        return list(self.rows.values())[len(self.rows) // 2][len(self.columns) // 2]


def field_of(trace: Trace) -> ReceptiveField | None:
    """Return the receptive field, if a window slides over two axes of an input."""
    windows = [step for step in trace.steps if step.effect.kind == "window" and step.size]
    cost = sum(step.size for step in trace.steps)
    # At least the four corners are followed.
    if not windows or cost > 4 * _MAX_ELEMENTS_FOLLOWED:
        return None
    count = min(
        _MAX_ELEMENTS_FOLLOWED // cost, _MAX_STEPS_FOLLOWED // len(trace.steps), _MAX_POSITIONS
    )
    try:
        for source in trace.inputs:
            field = _field_in(trace, source, windows[-1], side=max(2, isqrt(count)))
            if field is not None:
                return field
    except UntracedError:
        return None
    return None


def _positions_in(step: Step, source: Step, axes: list[int]) -> list[int]:
    """Return where these axes of an input are in a step. Those that it has lost are left out."""
    positions = []
    for axis in axes:
        origin = source.effect.axes[axis][0].origin
        found = [
            position
            for position, parts in enumerate(step.effect.axes)
            if len(parts) == 1 and parts[0].whole and parts[0].origin == origin
        ]
        if len(found) == 1:
            positions += found
    return positions


def _plane_of(trace: Trace, source: Step, window: Step) -> list[int]:
    """Return the input's axes along which the window's middle element uses several positions."""
    middle = tuple(size // 2 for size in window.shape)
    used = trace.source_masks(window, middle).get(source.number)
    if used is None:
        return []
    return [
        axis
        for axis, positions in enumerate(np.nonzero(used))
        if len(set(positions)) > 1 and _positions_in(window, source, [axis])
    ]


def _last_with_plane(trace: Trace, source: Step, window: Step, plane: list[int]) -> Step:
    for step in reversed(trace.arrays[window.number :]):
        positions = _positions_in(step, source, plane)
        has_plane = step.size > 0 and len(positions) == 2
        # Global pooling keeps the two axes, but leaves only one position to point at.
        has_several_positions = any(step.shape[axis] > 1 for axis in positions)
        if step.number in trace.needed and has_plane and has_several_positions:
            return step
    return window


def _field_in(trace: Trace, source: Step, window: Step, side: int) -> ReceptiveField | None:
    plane = _plane_of(trace, source, window)
    if len(plane) != 2:
        return None
    last = _last_with_plane(trace, source, window, plane)
    y, x = _positions_in(last, source, plane)
    rows = _evenly_spaced(last.shape[y], side)
    columns = _evenly_spaced(last.shape[x], side)
    longest = max(source.shape[axis] for axis in plane)
    zoom = min(_MAX_ZOOM, _SIDE // longest) or _SIDE / longest
    other_axes = tuple(axis for axis in range(source.ndim) if axis not in plane)

    def position_at(row: int, column: int) -> FieldPosition:
        index = tuple({y: row, x: column}.get(axis, 0) for axis in range(last.ndim))
        name = f"{last.label}[{','.join(map(str, index))}]"
        mask = trace.source_masks(last, index).get(source.number)
        if mask is None or not mask.any():
            return FieldPosition(printable(f"{name} uses no element of {source.label}."), [])
        used = np.asarray(mask.any(other_axes))
        sentence = f"{name} uses {_region_text(used)} of {source.label}."
        return FieldPosition(printable(sentence), _boxes(used, zoom))

    grid = {row: [position_at(row, column) for column in columns] for row in rows}
    if sum(len(position.boxes) for line in grid.values() for position in line) > _MAX_BOXES:
        return None
    down, across = (chips_of(source)[axis] for axis in plane)
    is_sampled = len(rows) * len(columns) < last.shape[y] * last.shape[x]
    return ReceptiveField(source.label, last.label, down, across, zoom, columns, grid, is_sampled)


def _evenly_spaced(size: int, count: int) -> list[int]:
    return [round(position) for position in np.linspace(0, size - 1, min(count, size))]


def _region_text(used: Array) -> str:
    rows, columns = np.nonzero(used)
    bounds = f"rows {rows.min()} to {rows.max()} and columns {columns.min()} to {columns.max()}"
    if used[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1].all():
        return bounds
    return f"{len(rows):,} positions in {bounds}"


def _boxes(used: Array, zoom: float) -> list[Box]:
    """Return boxes that cover a mask. Each run of equal rows gets one for each run of columns."""
    new_rows = np.flatnonzero((used[1:] != used[:-1]).any(axis=1)) + 1
    boxes = []
    for top, bottom in pairwise([0, *new_rows, len(used)]):
        edges = np.flatnonzero(np.diff(used[top], prepend=False, append=False))
        for left, right in edges.reshape(-1, 2):
            width = max(1, round((right - left) * zoom))
            height = max(1, round((bottom - top) * zoom))
            boxes.append((round(left * zoom), round(top * zoom), width, height))
    return boxes
