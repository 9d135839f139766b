"""A line plot of the values along one axis. `lines.py` makes its pixels, for comparisons too."""

from collections.abc import Sequence
from dataclasses import replace

from ndviz.analysis.scan import Scan
from ndviz.core.kinds import kind_of
from ndviz.scene import thresholds
from ndviz.scene.colouring import scale_basis
from ndviz.scene.kinds.plane import PlaneKind
from ndviz.scene.layout import SAMPLES_PER_POINT, Screen
from ndviz.scene.lines import MIN_MEAN_MAX, line_plot
from ndviz.scene.palettes import Palette, line_palette
from ndviz.scene.raster import Raster
from ndviz.scene.reading import Reading
from ndviz.scene.scale import Scale, fit_line_scale
from ndviz.scene.view import View

_ASPECT = 0.25
# These two lengths are in CSS pixels.
_MAX_HEIGHT = 200
_TEXT_ROOM = 16


class Line(PlaneKind):
    has_value_axis = True
    needs_extremes = True
    max_stacked_facets = thresholds.MAX_LINES
    outlier_nouns = ("dip", "peak")

    def suits(self, view: View, has_labels: bool) -> bool:
        has_numbers = kind_of(view.layer.source.dtype) not in ("text", "object")
        return view.lines and len(view.plane) == 1 and has_numbers

    def facet_aspect(self, view: View, counts: Sequence[int]) -> float:
        return _ASPECT

    def element_size(self, view: View, space: Sequence[float], screen: Screen) -> list[float]:
        height, width = space
        point_count = len(view.positions(view.cols))
        return [min(height, _MAX_HEIGHT * screen.density, width / 2), width / point_count]

    def sample_step(self, factor: int) -> int:
        """Take many elements for each point, so that the band still shows their spread."""
        if factor % SAMPLES_PER_POINT:
            return factor
        return factor // SAMPLES_PER_POINT

    def text_room(self, screen: Screen) -> int:
        return round(_TEXT_ROOM * screen.density)

    def fit_colours(self, view: View, scan: Scan, common: frozenset[str]) -> tuple[Scale, Palette]:
        layer = view.layer
        values = scale_basis(scan)
        scale = fit_line_scale(values, vmin=layer.vmin, vmax=layer.vmax, log=layer.log_scale)
        return scale, line_palette(common)

    def paint_layer(self, view: View, reading: Reading, text_room: int) -> Raster:
        colouring = reading.colouring
        scale = colouring.scale
        pooled = replace(reading.pooled, mean=reading.highlights.shown)
        how = MIN_MEAN_MAX
        if view.layer.pool != "auto":
            pooled = replace(pooled, low=None, high=None)
            how = f"the {view.layer.pool}"
        if reading.is_sampled:
            how += " of a sample"

        facet_scales = None
        if ranges := reading.ranges:
            limits = zip(ranges.low.reshape(-1), ranges.high.reshape(-1), strict=True)
            facet_scales = [Scale(low, high, log=ranges.log) for low, high in limits]
            low, high = map(ranges.position, pooled.ends)
            pooled = replace(pooled, mean=ranges.position(pooled.mean), low=low, high=high)
            scale = Scale(0.0, 1.0)

        raster = line_plot(
            view,
            reading.layout,
            pooled,
            scale,
            colouring.scan.drawn.dtype,
            how=how,
            common=colouring.palette.common,
            text_room=text_room,
            facet_scales=facet_scales,
        )
        if "rows" in view.guessed and view.facets:
            series = view.facets[0]
            return raster.with_notes(
                f"There is a line for each position along {view.phrase(series)}. "
                f"Use rows={series} for a heat map."
            )
        return raster
