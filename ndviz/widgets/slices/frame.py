"""One picture of a view, as the script gets it. Its keys are those of `Frame` in types.js."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

import numpy as np

from ndviz.analysis.pooling import Pooled
from ndviz.analysis.scan import Scan
from ndviz.display.legend import Swatch, special_labels
from ndviz.display.look.rings import MOST_RINGS
from ndviz.display.look.ticks import round_steps
from ndviz.display.markup import render
from ndviz.display.settings import Settings
from ndviz.scene.palettes import SPECIAL_CODES
from ndviz.scene.text import axis_name
from ndviz.widgets.slices.geometry import Geometry
from ndviz.widgets.slices.paints import Paint, heat_map, histogram_of, line_plot, photograph
from ndviz.widgets.slices.pooled import DIGIT_WIDTH, TEXT_HEIGHT, Read, is_line
from ndviz.widgets.slices.state import ViewState
from ndviz.widgets.slices.wording import coordinates, window_code


@np.errstate(all="ignore")
def frame_of(
    pooled: Read, state: ViewState, settings: Settings, found: Scan | None
) -> dict[str, Any]:
    """`found` describes the whole array, if that has been read."""
    geometry, tile = pooled.geometry, pooled.tile
    own_range = state.has_own_range or found is None
    painter = (
        line_plot if is_line(state) else heat_map if state.channel_axis is None else photograph
    )
    quantity = replace(state.quantity, dtype=pooled.dtype)
    paint = painter(tile, quantity, state, None if own_range else found)
    notes = [*_pooling_notes(pooled, state, paint), *paint.notes]
    if own_range and None in (state.vmin, state.vmax) and (paint.legend or is_line(state)):
        notes.append("range of this view")
    labels = special_labels(state.subject.dtype if not state.subject.dtype.names else pooled.dtype)
    marks = [
        Swatch(paint.colours.fills[SPECIAL_CODES[name]], labels[name]) for name in tile.specials
    ]
    return {
        **paint.layers,
        "palette": paint.colours.rgb.tobytes(),
        "shape": tile.mean.shape[1:3],
        "size": geometry.size,
        "facet": geometry.facet,
        "pixel": geometry.pixel,
        "density": geometry.density,
        "sides": [_side(geometry, state, settings, side) for side in (0, 1)],
        "facets": list(_facets(geometry, state, settings)),
        "rings": [] if is_line(state) else _rings(tile, geometry),
        "texts": pooled.texts,
        "code": window_code(state, geometry.window),
        "coordinates": coordinates(settings, state.index, state.sliders),
        "caption": str(render("slice_caption.html", key=paint.legend, marks=marks, notes=notes)),
        "histogram": histogram_of(paint, pooled.dtype),
    }


def _pooling_notes(pooled: Read, state: ViewState, paint: Paint) -> list[str]:
    cover = "×".join(str(pooled.geometry.factors[axis]) for axis in state.plane)
    if pooled.sampled:
        return [f"sampled: each pixel is one value of {cover}, so a NaN may be missed"]
    return [f"each pixel: {paint.pooled_by} of {cover}"] * (prod(pooled.geometry.factors) > 1)


def _side(geometry: Geometry, state: ViewState, settings: Settings, side: int) -> Any:
    """The axis that runs down (side 0) or across, its cells in view, and its ticks."""
    axis = (state.rows, state.cols)[side]
    if axis is None:
        return None
    part, cell = geometry.window[axis], geometry.cell(side, axis)
    named = axis in settings.labels

    def text(position: int) -> str:
        return settings.label(axis, position, 12 if side else 8)

    some = range(part.start, part.stop, max(1, (part.stop - part.start) // 32))
    space = max(len(text(at)) for at in some) * DIGIT_WIDTH + 8 if side else TEXT_HEIGHT
    pitch = cell / geometry.density
    if pitch < space and not named:
        space = 1.5 * space + 16
    step = next(step for step in round_steps() if step * pitch >= space)
    first = -(-part.start // step) * step
    positions = range(first, part.stop, step) or [part.start]
    return {
        "axis": axis,
        "start": part.start,
        "stop": part.stop,
        "cell": cell,
        "factor": geometry.factors[axis],
        "ticks": [] if state.facets else [[at, text(at)] for at in positions],
    }


def _facets(geometry: Geometry, state: ViewState, settings: Settings) -> Iterator[dict[str, Any]]:
    spans = [range(geometry.window[a].start, geometry.window[a].stop) for a in state.facets]
    for number, positions in enumerate(product(*spans)):
        line, column = divmod(number, geometry.columns)
        at = dict(zip(state.facets, positions, strict=True))
        label = ", ".join(settings.label(axis, position) for axis, position in at.items())
        if geometry.facet[1] > 110 * geometry.density and len(at) == 1:
            label = f"{axis_name(settings.names, state.facets[0])}: {label}"
        yield {
            "top": line * (geometry.facet[0] + geometry.label + geometry.gap) + geometry.label,
            "left": column * (geometry.facet[1] + geometry.gap),
            "at": at,
            "label": label if geometry.label else "",
        }


def _rings(tile: Pooled, geometry: Geometry) -> list[list[int]]:
    """The facet, row, column and code of each pixel of a rare mark that is too small to find."""
    if min(geometry.pixel) >= 6 * geometry.density:
        return []
    return [
        [*place[:3], SPECIAL_CODES[name]]
        for name, where in tile.specials.items()
        if np.count_nonzero(where) <= MOST_RINGS
        for place in np.argwhere(where).tolist()
    ]
