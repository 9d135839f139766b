"""Both arrays on one scale, their difference, and where it exceeds the tolerance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import prod
from operator import add

import numpy as np
from markupsafe import Markup

from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.pooling import pooled_pair
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.comparison.views import Difference
from ndviz.analysis.pooling import Pooling
from ndviz.core.kinds import kind_of
from ndviz.display.dtypes.cast import FATE_COLOURS
from ndviz.display.figure import Figure, raster_figure
from ndviz.display.look.grid import number_grid
from ndviz.display.look.page import Drawing
from ndviz.display.progress import progress_bar
from ndviz.scene.defaults import open_view, panel_view
from ndviz.scene.guesses import guess_channel
from ndviz.scene.layout import Screen, lay_out
from ndviz.scene.legend import Legend, Swatch, special_labels, special_swatches
from ndviz.scene.lines import line_plot
from ndviz.scene.maps import coded_map, drawn_values, heat_map
from ndviz.scene.palettes import DIVERGING, SPECIAL_CODES, Codes, palette_with
from ndviz.scene.raster import MAX_RINGS, Raster
from ndviz.scene.reading import joined
from ndviz.scene.scale import Scale, fit_line_scale, fit_scale
from ndviz.scene.view import View
from ndviz.sources.source import Source
from ndviz.sources.windows import Index, whole

_MAX_NUMBERS = 60
_MAX_DRAWN_APART = 2**22  # The verdict needed no value, so the picture must not cost much either.
_MATCH = FATE_COLOURS[0]
_SOME = "#ee6f5c"
_ALL = "#a81c1c"
# Few mismatches take the codes of special values, so that they are ringed.
_MISMATCH_PALETTE = palette_with(
    {0: _MATCH, 1: _SOME, 2: _ALL, SPECIAL_CODES["posinf"]: _SOME, SPECIAL_CODES["nan"]: _ALL}
)
_FLOAT = np.dtype(np.float64)


@dataclass(frozen=True, slots=True)
class Panel:
    title: str
    html: Markup
    legend: Legend


@dataclass(frozen=True, slots=True)
class Panels:
    items: list[Panel]
    notes: list[str]


def _panel(title: str, figure: Figure, specials: Sequence[Swatch] = ()) -> Panel:
    legend = figure.legend or Legend()
    return Panel(title, figure.html, replace(legend, swatches=(*legend.swatches, *specials)))


def panels_apart(sides: dict[str, Source], width: int, cmap: str | None, limit: int) -> Panels:
    """Arrays of different shapes, each as `show` draws it, since no cells can be paired."""
    if not all(0 < x.size <= _MAX_DRAWN_APART and not (x.lazy or x.chunks) for x in sides.values()):
        return Panels([], [])
    panels = Panels([], ["each on a scale of its own"] if len(sides) > 1 else [])
    for role, source in sides.items():
        view = open_view(source, channel_axis="auto", width=max(200, width // 2), cmap=cmap)
        view = replace(view, height=view.width, guessed=frozenset())
        drawing = Drawing.of_array(view)
        figure, texts = drawing.figure(limit // 2), drawing.special_texts()
        panels.items.append(_panel(role, figure, special_swatches(texts, drawing.raster.palette)))
        if notes := (*figure.findings, *figure.notes):
            panels.notes.append(f"{role}: {'; '.join(notes)}")
    return panels


def quarter_view(view: View) -> tuple[View, int]:
    """The view for each of four panels, and how many go in a row: four if that costs little."""
    width = view.width
    half = panel_view(view, width // 2 - 20, width // 3)
    if prod(view.shape) <= _MAX_NUMBERS:
        return replace(half, width=width), 4  # They wrap if they must.
    if half.is_line or half.facets or lay_out(half, Screen()).size[1] > width // 3:
        return half, 2
    return panel_view(view, width // 4 + 19, width // 3), 4


class PairPictures:
    """Reads both arrays once. The facets of the `notable` cells are among those drawn."""

    def __init__(
        self,
        view: View,
        actual: Source,
        expected: Source,
        tolerance: Tolerance,
        notable: Sequence[Index] = (),
    ) -> None:
        self._view, self._tolerance = view, tolerance
        self._sources = {"actual": actual, "expected": expected}
        self._is_complex = "complex" in (kind_of(actual.dtype), kind_of(expected.dtype))
        self.layout = layout = lay_out(view, Screen(largest_cell=28), notable)
        with progress_bar(actual) as progress:
            poolings = (Pooling(window, layout.factors, True) for window in layout.windows)
            parts = [pooled_pair(actual, expected, tolerance, one, progress) for one in poolings]
        self._differences: Differences = reduce(add, (differences for differences, _ in parts))
        names = parts[0][1]
        self._pooled = {name: joined(view, [part[name] for _, part in parts]) for name in names}

    def agrees_with(self, differences: Differences) -> bool:
        """Whether the values are still those that gave these differences, as far as was read."""
        if self.layout.window == whole(self._view.shape):
            return self._differences == differences
        return self._differences.mismatches <= differences.mismatches

    @np.errstate(all="ignore")
    def panels(self, limit: int, *, plain: bool = False) -> Panels:
        """With `plain`, every panel is a heat map of the same layout."""
        where, notes = self._mismatches(limit // 4)
        if "difference" not in self._pooled:
            return Panels([where], notes)
        rasters = self._rasters()
        figures = {} if plain else self._grids(rasters)
        figures = figures or {
            n: raster_figure(self._view, r, limit * 3 // 10) for n, r in rasters.items()
        }
        if not plain and (photographs := self._photographs(limit // 4)):
            figures |= photographs
        bars = "|{}|" if self._is_complex else "{}"
        items = []
        for name, figure in figures.items():
            labels = {one: special_labels(_FLOAT)[one] for one in self._pooled[name].specials}
            title = name if name in self._sources else bars.format("actual − expected")
            items.append(_panel(title, figure, special_swatches(labels, rasters[name].palette)))
        notes = [*(note for figure in figures.values() for note in figure.notes), *notes]
        if self._is_complex:
            notes.append("colours show magnitudes")
        return Panels([*items, where], list(dict.fromkeys(notes)))

    def _mismatches(self, limit: int) -> tuple[Panel, list[str]]:
        view, share = replace(self._view, lines=False), self._pooled["mismatches"].mean
        layout = self.layout
        if self._view.is_line:
            layout = replace(layout, facet=(24, layout.facet[1]), pixel=(24, layout.pixel[1]))
        codes, notes = (share > 0).astype(np.uint8) + (share > 1 - 1e-9), []
        count = np.count_nonzero(codes)
        if count <= MAX_RINGS:
            codes = np.array([0, SPECIAL_CODES["posinf"], SPECIAL_CODES["nan"]], np.uint8)[codes]
        elif count < codes.size / 20 and min(layout.pixel) <= 2:
            codes, notes = _thickened(codes), ["mismatches are drawn thicker, to be seen"]
        raster = coded_map(view, layout, codes, _MISMATCH_PALETTE, None)
        is_pooled = prod(layout.factors) > 1
        key = (
            {_MATCH: "none", _SOME: "some", _ALL: "all"}
            if is_pooled
            else {_MATCH: "no", _ALL: "yes"}
        )
        legend = Legend(swatches=tuple(map(Swatch, key, key.values())))
        figure = raster_figure(view, replace(raster, legend=legend), limit)
        return _panel("mismatch", figure), [*figure.notes, *notes]

    def _rasters(self) -> dict[str, Raster]:
        view, layout, signed = self._view, self.layout, self._pooled["difference"]
        low, high = signed.ends
        largest = np.where(-low > high, low, high)
        reach = np.abs(drawn_values(signed, largest)).max(initial=0)
        apart = Scale(0 * reach, reach) if self._is_complex else Scale(0 - reach, reach, DIVERGING)
        is_whole = all(kind_of(side.dtype) in ("int", "bool") for side in self._sources.values())
        dtype = np.dtype(np.int64) if is_whole else _FLOAT
        sides = {name: self._pooled[name] for name in self._sources}
        values = np.concatenate([drawn_values(s, end) for s in sides.values() for end in s.ends])
        if view.is_line:
            shared = fit_line_scale(values, vmin=None, vmax=None, log=False)
            rasters = {n: line_plot(view, layout, side, shared, dtype) for n, side in sides.items()}
            return rasters | {"difference": line_plot(view, layout, signed, apart, dtype)}
        shared = fit_scale(values, cmap=view.layer.cmap, log=False)
        how = "mean (difference: the largest)"
        rasters = {n: heat_map(view, layout, side, shared, dtype, how) for n, side in sides.items()}
        difference = heat_map(view, layout, replace(signed, mean=largest), apart, dtype, how)
        return rasters | {"difference": difference}

    def _grids(self, rasters: dict[str, Raster]) -> dict[str, Figure]:
        """Numbers in every panel, or in none."""
        actual, expected = self._sources.values()
        if actual.size > _MAX_NUMBERS:
            return {}
        sources = self._sources | {"difference": Difference(actual, expected, self._tolerance)}
        grids = {n: number_grid(self._view, sources[n].read(), r) for n, r in rasters.items()}
        return {name: grid for name, grid in grids.items() if grid} if all(grids.values()) else {}

    def _photographs(self, limit: int) -> dict[str, Figure]:
        """Both arrays as they look, since that is where RGB against BGR is plain to see."""
        views = {name: self._view.with_fields(source=x) for name, x in self._sources.items()}
        channel, other = map(guess_channel, views.values())
        if channel is None or channel != other or channel not in self._view.facets:
            return {}
        facets = tuple(axis for axis in self._view.facets if axis != channel)
        drawings = {
            name: Drawing.of_array(view.with_fields(channel_axis=channel, facets=facets))
            for name, view in views.items()
        }
        first, second = (drawing.raster.scale for drawing in drawings.values())
        return (
            {n: drawing.figure(limit) for n, drawing in drawings.items()} if first == second else {}
        )


def _thickened(codes: Codes) -> Codes:
    """Codes other than 0 spread two pixels over their neighbours."""
    for _ in range(2):
        turned = codes.swapaxes(1, 2)
        for facets in (codes, codes[:, ::-1], turned, turned[:, ::-1]):
            facets[:, 1:] = np.where(facets[:, 1:], facets[:, 1:], facets[:, :-1])
    return codes
