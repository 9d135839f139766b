"""What the controls around the picture offer. Its keys are those of `Controls` in types.js."""

from itertools import groupby, islice
from typing import Any

from ndviz.analysis.collapse import folds_of
from ndviz.analysis.scan import Scan, bin_size
from ndviz.display import theme
from ndviz.display.colour import can_be_colour
from ndviz.display.header import header_of
from ndviz.display.legend import special_swatches
from ndviz.display.look.picture import Picture
from ndviz.display.look.statistics import statistics_of
from ndviz.display.markup import render
from ndviz.scene.palettes import SEQUENTIAL, SPECIAL_CODES, palette
from ndviz.scene.text import axis_name, printable
from ndviz.sources.source import Source
from ndviz.widgets.slices.geometry import facet_pages
from ndviz.widgets.slices.state import ViewState

_COLOUR_MAPS = ("viridis", "gray", "magma", "inferno", "cividis", "vik", "coolwarm", "twilight")
_MOST_PARTS = 500
_SHOWN = ("rows", "cols", "part", "cmap", "vmin", "vmax", "per_slice", "log_scale", "width")


def role_of(state: ViewState, axis: int) -> str:
    single = {state.rows: "rows", state.cols: "cols", state.channel_axis: "colour"}
    return single.get(axis) or state.collapse.get(
        axis, "facets" if axis in state.facets else "slider"
    )


def paging_of(state: ViewState) -> list[int]:
    """For each axis, how many of its positions share a frame; 0 if all do."""
    pages = dict.fromkeys(state.sliders, 1) | facet_pages(state)
    return [pages.get(axis, 0) for axis in range(len(state.index))]


def controls_of(source: Source, state: ViewState, found: Scan | None) -> dict[str, Any]:
    shape, names = source.shape, state.subject.names
    colours = palette(state.cmap or SEQUENTIAL)
    folds = folds_of(state.quantity.dtype)
    axes = [
        {
            "name": axis_name(names, axis),
            "size": size,
            "accent": theme.accent(axis),
            "role": role_of(state, axis),
            "roles": [
                "slider",
                *folds,
                "facets",
                *["colour"] * can_be_colour(shape, source.dtype, axis),
            ],
            "marks": [
                [colours.fills[SPECIAL_CODES[mark]], *run]
                for mark in reversed(SPECIAL_CODES)
                for run in _runs(found, mark, axis, size)
            ],
        }
        for axis, size in enumerate(shape)
    ]
    head = render(
        "look.html",
        title=state.title,
        header=header_of(source, names),
        statistics=found and statistics_of(found, state.quantity, source.size),
        marks=special_swatches(found.statistics, colours) if found else [],
        picture=Picture(),
        **dict.fromkeys(("extras", "edges", "memory"), ""),
    )
    parts = islice(state.subject.parts, _MOST_PARTS)
    return {
        "head": str(head),
        "axes": axes,
        "paging": paging_of(state),
        "parts": [[part, printable(part, 40)] for part in dict.fromkeys([*parts, state.part])],
        "cmaps": [*dict.fromkeys([*_COLOUR_MAPS, state.cmap or SEQUENTIAL])],
        "zoomed": bool(state.viewport.keys() & set(state.plane)),
        "settings": {name: getattr(state, name) for name in _SHOWN},
    }


def _runs(found: Scan | None, mark: str, axis: int, size: int) -> list[tuple[int, int]]:
    """The stretches of an axis, each a start and a stop, that hold a mark."""
    places = found.special_bins if found else ()
    bins = sorted(number for name, along, number in places if (name, along) == (mark, axis))
    runs = ([b for _, b in run] for _, run in groupby(enumerate(bins), lambda p: p[1] - p[0]))
    step = bin_size(size)
    return [(run[0] * step, min(size, (run[-1] + 1) * step)) for run in runs]
