"""The values in view, read and shrunk to the canvas's pixels."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.kinds import kind_of
from ndviz.analysis.pooling import Pooled, Pooling
from ndviz.display.look.grid import cell_format
from ndviz.scene.text import printable
from ndviz.sources.adapters import as_source
from ndviz.sources.source import HostArray, Progress
from ndviz.sources.windows import shape_of, whole
from ndviz.widgets.slices.geometry import Geometry, Room, canvas_room, lay_out
from ndviz.widgets.slices.reader import Reader
from ndviz.widgets.slices.state import ViewState

DIGIT_WIDTH, _PADDING, TEXT_HEIGHT = 6.7, 6, 13  # CSS pixels.
_MOST_TEXTS, _SHORTEST_CUT = 2500, 6


@dataclass(frozen=True, slots=True)
class Read:
    """What was read for a frame. The tile's axes are facet, row, column and perhaps channel."""

    geometry: Geometry
    tile: Pooled
    dtype: np.dtype[Any]
    texts: list[str] | None = None
    sampled: bool = False


def is_line(state: ViewState) -> bool:
    has_numbers = kind_of(state.subject.dtype) not in ("text", "object")
    return len(state.plane) == 1 and state.channel_axis is None and has_numbers


def pool(reader: Reader, state: ViewState, room: Room, progress: Progress | None = None) -> Read:
    """Read every cell in view."""
    line = is_line(state)
    geometry = lay_out(state, room, line=line)
    window = geometry.window
    source = reader.drawn(state, window, progress, keep=True)
    texts = None
    if (
        geometry.cell(0, state.rows) >= TEXT_HEIGHT * room.density
        and prod(shape_of(window)) <= _MOST_TEXTS
        and state.channel_axis is None
    ):
        is_own = not state.collapse and kind_of(state.subject.dtype) in ("text", "object")
        values = _arranged((reader.raw(window) if is_own else source).read(window), state)
        rounded = cell_format(values, state.precision)
        texts = [rounded(values[index]) for index in np.ndindex(values.shape)]
        if is_own:  # The start of a text says much, and that of a number would mislead.
            share = canvas_room(state, room)[1] / (geometry.columns * values.shape[2])
            fits = int((share - geometry.gap - 1 - _PADDING) / DIGIT_WIDTH)
            texts = [printable(text, max(fits, _SHORTEST_CUT)) for text in texts]
        needed = max(map(len, texts)) * DIGIT_WIDTH + _PADDING
        geometry = lay_out(state, room, line=line, text_width=needed)
        texts = texts if geometry.cell(1, state.cols) >= needed * room.density else None
    pooling = Pooling(window, geometry.factors, _needs_extremes(state, source.dtype))
    tile = pooling.run(source, None if state.collapse else progress)
    return Read(geometry, _arranged_tile(tile, state), source.dtype, texts)


def pool_sample(reader: Reader, state: ViewState, room: Room) -> Read:
    """Read one cell for each pixel."""
    geometry = lay_out(state, room, line=is_line(state))
    pairs = zip(geometry.window, geometry.factors, strict=True)
    window = tuple(slice(part.start, part.stop, step) for part, step in pairs)
    sample = as_source(reader.drawn(state, window).read(window))
    ones = (1,) * len(window)
    tile = Pooling(whole(sample.shape), ones, _needs_extremes(state, sample.dtype)).run(sample)
    return Read(geometry, _arranged_tile(tile, state), sample.dtype, sampled=True)


def _needs_extremes(state: ViewState, dtype: np.dtype[Any]) -> bool:
    return is_line(state) or (dtype.kind in "biu" and state.channel_axis is None)


def _arranged(values: HostArray, state: ViewState) -> HostArray:
    inner = [state.rows, state.cols, *[state.channel_axis] * (state.channel_axis is not None)]
    order = [*state.facets, *(axis for axis in inner if axis is not None)]
    sizes = [1 if axis is None else values.shape[axis] for axis in inner]
    rest = [axis for axis in range(values.ndim) if axis not in order]
    return values.transpose([*rest, *order]).reshape(-1, *sizes)


def _arranged_tile(tile: Pooled, state: ViewState) -> Pooled:
    return tile.rearranged(lambda layer: _arranged(layer, state))
