"""Draws plots in matplotlib. This is the only module that imports it."""

import textwrap
from collections.abc import Sequence
from io import BytesIO
from math import ceil, sqrt
from typing import Any

import numpy as np
from matplotlib import colors, dates, rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ndviz.core.formatting import counted, printable
from ndviz.scene.plots import Mesh, Plot, PlotAxis, Series
from ndviz.sources.source import HostArray

_MAX_IN_ONE_ROW = 3
_MAX_SWATCHES = 12
_MAX_LEVEL_LETTERS = 40
"""Words along the bottom are turned upright if together they have more letters than this."""
_CAPTION_LETTERS_PER_INCH = 14


def draw(plots: Sequence[Plot], ax: Any = None) -> Any:
    """Draw each plot on its own Axes, and return the Axes, or an array of them."""
    if ax is None:
        from matplotlib import pyplot

        axes = _new_axes(pyplot.figure(layout="constrained"), plots)
    else:
        axes = _checked_axes(ax, len(plots))
    _draw_all(plots, axes)
    if len(axes) == 1:
        return axes[0]
    return np.array(axes, object)


def svg_of(plots: Sequence[Plot], notes: Sequence[str]) -> bytes:
    """Return an SVG file of the plots above their caption. pyplot does not see its figure."""
    figure = Figure(layout="constrained")
    _draw_all(plots, _new_axes(figure, plots))
    if notes:
        letters = int(figure.get_figwidth() * _CAPTION_LETTERS_PER_INCH)
        figure.supxlabel(_plain(textwrap.fill(" ".join(notes), letters)), fontsize=8)
    file = BytesIO()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg", dpi=200, bbox_inches="tight")
    return file.getvalue()


def _checked_axes(ax: Any, count: int) -> list[Axes]:
    axes = list(np.array(ax, object).flat)
    if not all(isinstance(one, Axes) for one in axes):
        raise TypeError(f"ax must be matplotlib's Axes, or several, not {type(ax).__name__}.")
    if len(axes) != count:
        raise ValueError(
            f"This picture has {counted(count, 'panel')}, so it needs {count} Axes, but ax has "
            f"{len(axes)}. Leave ax out to get a new figure."
        )
    return axes


def _new_axes(figure: Figure, plots: Sequence[Plot]) -> list[Axes]:
    count = len(plots)
    if count == 1:
        return [figure.add_subplot()]
    columns = count if count <= _MAX_IN_ONE_ROW else ceil(sqrt(count))
    width = max(2.2, min(4.5, 13 / columns))
    height = 0.8 * width
    if all(plot.series and plot.aspect is None for plot in plots) and count <= 8:
        # Lines are wide and flat, so they lie one under the other.
        columns = 1
        width = 6.4
        height = 2.0
    rows = ceil(count / columns)
    figure.set_size_inches(columns * width, rows * height)
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _draw_all(plots: Sequence[Plot], axes: Sequence[Axes]) -> None:
    """Draw the plots. Those with the same colour scale get one colour bar."""
    by_scale: dict[Any, list[tuple[Any, Mesh, Axes]]] = {}
    explained = set()
    for plot, ax in zip(plots, axes, strict=True):
        mesh = plot.mesh
        if mesh and mesh.values is not None and mesh.colours is not None:
            image = _draw_image(ax, mesh, mesh.values, cmap=_colour_map(mesh), norm=_norm(mesh))
            scale = (mesh.low, mesh.high, mesh.log, mesh.title, mesh.colours.tobytes(), ax.figure)
            by_scale.setdefault(scale, []).append((image, mesh, ax))
        _draw_marks(ax, plot)
        _set_up_axes(ax, plot)
        if plot.swatches and plot.swatches not in explained:
            explained.add(plot.swatches)
            _draw_legend(ax, plot)
    for group in by_scale.values():
        images, meshes, sharing = zip(*group, strict=True)
        label = _plain(meshes[0].title)
        extend = _clipped_ends(meshes)
        sharing[0].figure.colorbar(images[0], ax=list(sharing), label=label, extend=extend)


def _colour_map(mesh: Mesh) -> colors.Colormap:
    # ndviz takes the nearest colour, so its first and last each cover only half a step.
    halves = np.asarray(mesh.colours).repeat(2, axis=0)[1:-1]
    return colors.ListedColormap(halves / 255)


def _norm(mesh: Mesh) -> colors.Normalize:
    if mesh.low == mesh.high:
        # A constant has the middle colour, as it has in ndviz's own picture.
        room = abs(mesh.low) / 10 or 1
        return colors.Normalize(mesh.low - room, mesh.high + room)
    if mesh.linear_width:
        return colors.AsinhNorm(mesh.linear_width, mesh.low, mesh.high)
    if mesh.log:
        # Without clipping, matplotlib would leave zeros blank.
        return colors.LogNorm(mesh.low, mesh.high, clip=True)
    return colors.Normalize(mesh.low, mesh.high)


def _clipped_ends(meshes: Sequence[Mesh]) -> str:
    is_below = any((np.asarray(mesh.values) < mesh.low).any() for mesh in meshes)
    is_above = any((np.asarray(mesh.values) > mesh.high).any() for mesh in meshes)
    names = {(True, True): "both", (True, False): "min", (False, True): "max"}
    return names.get((is_below, is_above), "neither")


def _draw_image(ax: Axes, mesh: Mesh, pixels: HostArray, **colouring: Any) -> Any:
    height, width = pixels.shape[:2]
    x_edges = _stretched(mesh.x_edges, width)
    y_edges = _stretched(mesh.y_edges, height)
    if _is_even(x_edges) and _is_even(y_edges):
        extent = (x_edges[0], x_edges[-1], y_edges[0], y_edges[-1])
        placement: dict[str, Any] = {"origin": "lower", "extent": extent, "aspect": "auto"}
        return ax.imshow(pixels, interpolation="none", **placement, **colouring)
    return ax.pcolormesh(x_edges, y_edges, pixels, rasterized=True, **colouring)


def _stretched(edges: HostArray, count: int) -> HostArray:
    """Return the edges of `count` pixels that cover the same rectangles."""
    return np.interp(np.linspace(0, len(edges) - 1, count + 1), np.arange(len(edges)), edges)


def _is_even(edges: HostArray) -> bool:
    """Return whether even steps would move no edge by more than a fraction of a pixel."""
    even = np.linspace(edges[0], edges[-1], len(edges))
    step = abs(even[1] - even[0])
    # The last pixel of a downsampled axis may be narrower than the others.
    allowed = step if len(edges) > 200 else step / 50
    return bool(abs(edges - even).max() <= allowed)


def _draw_marks(ax: Axes, plot: Plot) -> None:
    if plot.mesh:
        for cover in plot.mesh.covers:
            _draw_image(ax, plot.mesh, cover)
    for series in plot.series:
        _draw_series(ax, series)
    if plot.gaps:
        x, colours = zip(*plot.gaps, strict=True)
        ax.vlines(x, 0, 1, colors=list(colours), transform=ax.get_xaxis_transform(), zorder=1)
    if plot.rings:
        x, y, colours = zip(*plot.rings, strict=True)
        ax.scatter(x, y, s=120, facecolors="none", edgecolors=list(colours), linewidths=1.8)


def _draw_series(ax: Axes, series: Series) -> None:
    if series.style == "points":
        ax.scatter(series.x, series.y, s=12, color=series.colour, alpha=0.75, linewidths=0)
    elif series.style == "bars":
        ax.bar(series.x[:-1], series.y, np.diff(series.x), align="edge", color=series.colour)
    else:
        if series.band is not None:
            low, high = series.band
            ax.fill_between(series.x, low, high, color=series.colour, alpha=0.4, linewidth=0.8)
        # A value between two gaps has no line, so it needs a dot.
        has_value = np.pad(np.isfinite(series.y), 1)
        is_alone = has_value[1:-1] & ~has_value[:-2] & ~has_value[2:]
        dots = {"marker": ".", "markevery": is_alone.tolist()} if is_alone.any() else {}
        ax.plot(series.x, series.y, color=series.colour, label=_plain(series.name), **dots)


def _set_up_axes(ax: Axes, plot: Plot) -> None:
    for name, axis in (("x", plot.x), ("y", plot.y)):
        set_scale = getattr(ax, f"set_{name}scale")
        if axis.linear_width:
            set_scale("asinh", linear_width=axis.linear_width)
        elif axis.log:
            set_scale("log")
        ax.set(**{f"{name}lim": (axis.start, axis.stop), f"{name}label": _plain(axis.title)})
        _set_ticks(getattr(ax, f"{name}axis"), axis)
    if sum(map(len, plot.x.words.values())) > _MAX_LEVEL_LETTERS:
        ax.tick_params("x", labelrotation=90)
    if plot.aspect:
        ax.set_box_aspect(plot.aspect)
    if plot.title:
        ax.set_title(_plain(printable(plot.title)), fontsize="medium")


def _set_ticks(target: Axis, axis: PlotAxis) -> None:
    if axis.words:
        target.set_ticks(list(axis.words), [_plain(word) for word in axis.words.values()])
    elif axis.is_date:
        target.axis_date()
        target.set_major_formatter(dates.ConciseDateFormatter(target.get_major_locator()))  # type: ignore[no-untyped-call]
    elif axis.is_whole and not axis.log:
        target.set_major_locator(ticker.MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def _draw_legend(ax: Axes, plot: Plot) -> None:
    handles = [Patch(color=colour) for colour, _ in plot.swatches[:_MAX_SWATCHES]]
    texts = [_plain(text) for _, text in plot.swatches[:_MAX_SWATCHES]]
    if len(plot.swatches) > _MAX_SWATCHES:
        handles.append(Patch(color="none"))
        texts.append("…")
    ax.legend(handles, texts, fontsize="small", loc="upper right")


def _plain(text: str) -> str:
    """Keep matplotlib from reading a user's text as a formula."""
    return text.replace("$", r"\$")
