"""Describes a picture that has been painted as plots, which matplotlib can draw again.

Most pictures are never plotted, so the work has two parts. `plots_of` copies the few things that
would otherwise refer to the user's array. The function that it returns does the rest when asked.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from ndviz.scene.kinds.chart import INK, Chart, value_title
from ndviz.scene.kinds.interface import Contents
from ndviz.scene.layout import MAX_FACETS, Layout
from ndviz.scene.legend import Legend, special_labels
from ndviz.scene.palettes import CLEAR, LEVELS, SPECIAL_INDICES
from ndviz.scene.plot_coordinates import Placed, by_pixel, placed
from ndviz.scene.plots import Mesh, Plot, PlotAxis, Series, padded_axis
from ndviz.scene.raster import Raster
from ndviz.scene.reading import Reading
from ndviz.scene.scale import Scale
from ndviz.scene.view import View
from ndviz.sources.source import HostArray

PlotMaker = Callable[[], Sequence[Plot]]


def plots_of(contents: Contents, raster: Raster) -> PlotMaker:
    """Return a function that gives a plot for each facet. It keeps no reference to the array."""
    view = contents.view
    if isinstance(contents.data, Chart):
        return partial(tuple, [replace(contents.data.plot, title=view.title or "")])
    has_planes = view.kind.shows_elements and len(contents.readings) == len(raster.planes)
    if not has_planes or len(raster.indices) > MAX_FACETS:
        return partial(_as_one_image, raster, view.title or "")
    parts = zip(view.kind.planes(view), contents.readings, raster.planes, strict=True)
    return partial(_facet_plots, [_plane_of(*part) for part in parts])


def image_plot(pixels: HostArray, title: str = "") -> Plot:
    """Return a plot of finished pixels, whose axes mean nothing and so have no ticks."""
    height, width = pixels.shape[:2]
    mesh = Mesh(np.arange(width + 1.0), np.arange(height + 1.0), covers=(pixels,))
    x_axis = PlotAxis("", 0, width, words={0: ""})
    y_axis = PlotAxis("", height, 0, words={0: ""})
    return Plot(x_axis, y_axis, mesh=mesh, title=title, aspect=height / width)


def _as_one_image(raster: Raster, title: str) -> list[Plot]:
    return [image_plot(np.asarray(raster.coloured(*raster.compose())), title)]


@dataclass(frozen=True, slots=True)
class _Plane:
    """What the plots of one plane need. Its arrays go by facet, row and column."""

    raster: Raster
    rows: Placed
    cols: Placed
    is_flipped: bool
    titles: list[str]
    value_title: str
    values: HostArray | None
    """Photographs and labels have only colours."""
    scales: list[Scale]
    bands: HostArray | None
    specials: dict[str, HostArray]
    special_labels: dict[str, str]


@np.errstate(all="ignore")
def _plane_of(view: View, reading: Reading, raster: Raster) -> _Plane:
    pooled = reading.pooled
    kind = reading.colouring.kind
    factors = reading.layout.factors
    title = value_title(view)
    scales = [reading.colouring.scale] * len(raster.indices)
    values = None
    bands = None
    if kind.has_value_axis or kind.has_one_colour_map:
        shown = reading.highlights.shown
        ranges = reading.ranges
        if ranges and kind.has_value_axis:
            limits = zip(ranges.low.reshape(-1), ranges.high.reshape(-1), strict=True)
            scales = [Scale(low, high, log=ranges.log) for low, high in limits]
        elif ranges:
            shown = ranges.position(shown)
            scales = [Scale(0.0, 1.0)] * len(scales)
            title = "share of its own range"
        values = np.array(shown, float)
        if pooled.specials or reading.layout.placements:
            values[pooled.count == 0] = np.nan
    if kind.has_value_axis and prod(factors) > 1 and view.layer.pool == "auto":
        bands = np.where(pooled.count > 0, np.array(pooled.ends, float), np.nan)
    return _Plane(
        raster=raster,
        rows=_side(view, reading.layout, 0),
        cols=_side(view, reading.layout, 1),
        is_flipped=view.is_flipped,
        titles=[_facet_title(view, position) for position in reading.layout.positions],
        value_title=title,
        values=values,
        scales=scales,
        bands=bands,
        specials={name: np.array(where) for name, where in pooled.specials.items()},
        special_labels=special_labels(view.layer.source.dtype),
    )


def _side(view: View, layout: Layout, side: int) -> Placed:
    """Return the places of the rows (side 0) or of the columns (side 1)."""
    axis = (view.rows, view.cols)[side]
    if side in layout.placements:
        return by_pixel(view, layout.placements[side])
    if axis is None:
        return placed(view, None, 1)
    return placed(view, axis, layout.factors[axis])


def _facet_title(view: View, position: Sequence[int]) -> str:
    places = zip(view.facets, position, strict=True)
    texts = [f"{view.name(axis)}: {view.coordinate(axis, at)}" for axis, at in places]
    return ", ".join(filter(None, [view.title, *texts]))


def _facet_plots(planes: Sequence[_Plane]) -> list[Plot]:
    plots = []
    for plane in planes:
        fills = plane.raster.palette.fills
        swatches = _swatches(plane.raster.legend)
        for name in plane.specials:
            swatches.append((fills[SPECIAL_INDICES[name]], plane.special_labels[name]))
        plot_of = _line_plot if plane.raster.is_plot else _mesh_plot
        for number, title in enumerate(plane.titles):
            plots.append(replace(plot_of(plane, number), title=title, swatches=tuple(swatches)))
    return plots


def _swatches(legend: Legend | None) -> list[tuple[str, str]]:
    if legend is None:
        return []
    swatches = [(one.colour, f"{legend.name} {one.text}".strip()) for one in legend.swatches]
    for other in legend.others:
        swatches += _swatches(other)
    return swatches


def _line_plot(plane: _Plane, number: int) -> Plot:
    assert plane.values is not None
    scale = plane.scales[number]
    y_axis = PlotAxis(plane.value_title, 0, 1)
    if scale.linear_width:
        y_axis = PlotAxis(plane.value_title, scale.low, scale.high, True, float(scale.linear_width))
    elif scale.low <= scale.high:
        y_axis = padded_axis(plane.value_title, scale.low, scale.high, scale.log)
    band = None
    if plane.bands is not None:
        band = plane.bands[:, number, 0]
    x = plane.cols.middles
    fills = plane.raster.palette.fills
    gaps = [
        (float(place), fills[SPECIAL_INDICES[name]])
        for name, where in plane.specials.items()
        for place in x[where[number, 0]]
    ]
    y = plane.values[number, 0]
    if plane.cols.has_element is not None and plane.cols.is_gap is not None:
        # The line runs straight through the pixels between two elements, but stops at a gap.
        starts_gap = np.diff(plane.cols.is_gap.astype(int), prepend=0) > 0
        is_kept = plane.cols.has_element | starts_gap
        x = x[is_kept]
        y = y[is_kept]
        if band is not None:
            band = band[:, is_kept]
    line = Series("line", x, y, INK, band=band)
    return Plot(plane.cols.axis, y_axis, (line,), gaps=tuple(gaps))


def _mesh_plot(plane: _Plane, number: int) -> Plot:
    raster = plane.raster
    # A raster has its top row first, but a mesh keeps the rows in the array's own order.
    row_order = slice(None, None, -1 if plane.is_flipped else 1)
    covers = tuple(cover[row_order] for cover in _covers(plane, number))
    mesh = Mesh(plane.cols.edges, plane.rows.edges, covers=covers)
    if plane.values is not None:
        scale = plane.scales[number]
        mesh = replace(
            mesh,
            values=plane.values[number][row_order],
            colours=raster.palette.rgb[:LEVELS],
            low=float(scale.low),
            high=float(scale.high),
            log=scale.log,
            linear_width=float(scale.linear_width),
            title=plane.value_title,
        )
    y_axis = plane.rows.axis
    if not plane.is_flipped:
        y_axis = replace(y_axis, start=y_axis.stop, stop=y_axis.start)
    height, width = raster.layout.facet
    rings = tuple(_rings(plane, number, plane.rows.edges[row_order]))
    return Plot(plane.cols.axis, y_axis, mesh=mesh, rings=rings, aspect=height / width)


def _covers(plane: _Plane, number: int) -> list[HostArray]:
    """Return the colours of a facet that its values do not give, from the lowest layer up."""
    raster = plane.raster
    indices = raster.indices[number]
    covers = []
    if raster.rgb is not None:
        covers.append(raster.rgb[number])
    elif plane.values is None:
        covers.append(raster.palette.rgba[indices])
    elif (indices >= LEVELS).any():
        covers.append(raster.palette.rgba[np.where(indices >= LEVELS, indices, CLEAR)])
    if raster.overlays:
        layout = replace(raster.layout, positions=((),), columns=1, gap=0, label=0, offset=(0, 0))
        overlays = [one._replace(indices=one.indices[number][None]) for one in raster.overlays]
        blank = np.full_like(indices[None], CLEAR)
        alone = Raster(layout, blank, raster.palette, overlays=tuple(overlays))
        covers.append(np.asarray(alone.coloured(*alone.compose())))
    return covers


def _rings(plane: _Plane, number: int, edges_down: HostArray) -> list[tuple[float, float, str]]:
    layout = plane.raster.layout
    top, left = layout.corner(number)
    height, width = layout.facet
    edges_across = plane.cols.edges
    rings = []
    for ring in plane.raster.rings:
        if top <= ring.y <= top + height and left <= ring.x <= left + width:
            x = np.interp(ring.x - left, np.linspace(0, width, len(edges_across)), edges_across)
            y = np.interp(ring.y - top, np.linspace(0, height, len(edges_down)), edges_down)
            rings.append((float(x), float(y), plane.raster.palette.fills[ring.colour_index]))
    return rings
