"""What the kinds share that draw numbers on a pair of axes: scatters, histograms and curves."""

from dataclasses import replace
from typing import NamedTuple

from ndviz.core.formatting import printable
from ndviz.core.kinds import kind_of
from ndviz.scene.kinds.interface import Contents, PictureKind
from ndviz.scene.layout import Screen, device_room
from ndviz.scene.legend import Legend
from ndviz.scene.plot_painting import Size, paint_plot
from ndviz.scene.plots import Plot
from ndviz.scene.raster import Raster
from ndviz.scene.view import View

INK = "#3d8bdc"
_ASPECT = 0.45


class Chart(NamedTuple):
    """A plot and its caption. A `ChartKind` keeps this as the data of its contents."""

    plot: Plot
    notes: list[str]
    findings: list[str]
    legend: Legend | None = None


class ChartKind(PictureKind):
    """A kind whose `read` gives a `Chart`."""

    def paint(self, contents: Contents, screen: Screen) -> Raster:
        chart: Chart = contents.data
        view = contents.view
        raster = paint_plot(chart.plot, view, self.size(chart.plot, view, screen), screen.density)
        raster = replace(raster, legend=chart.legend, findings=tuple(chart.findings))
        if view.layers[1:]:
            return raster.with_notes(*chart.notes, "This kind of picture does not show overlays.")
        return raster.with_notes(*chart.notes)

    def size(self, plot: Plot, view: View, screen: Screen) -> Size:
        """Return the height and the width of the axes, in device pixels."""
        height, width = device_room(view, screen)
        return int(min(height, _ASPECT * width)), int(width)


def check_numbers(view: View) -> None:
    """Raise if the elements have no place on an axis."""
    dtype = view.layer.source.dtype
    if kind_of(dtype) in ("text", "object"):
        raise ValueError(f"view={view.kind_keyword!r} needs numbers, but the dtype is {dtype}.")


def value_title(view: View) -> str:
    """Return what the values are called, with their unit."""
    source = view.layer.source
    quantity = view.layer.quantity.name
    title = printable(source.name or quantity, 40)
    if source.name and quantity != "value":
        title = f"{quantity} of {title}"
    if source.dtype.kind == "m":
        return f"{title} ({source.dtype})"
    if source.unit and quantity != "phase":
        return f"{title} ({printable(source.unit, 24)})"
    return title
