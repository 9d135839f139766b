"""Both arrays on one scale, their difference, and where it exceeds the tolerance."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from markupsafe import Markup

from ndviz.analysis.comparison.differences import Differences
from ndviz.analysis.comparison.pooling import pooled_pair
from ndviz.analysis.comparison.tolerance import Tolerance
from ndviz.analysis.comparison.views import Difference
from ndviz.analysis.kinds import kind_of
from ndviz.analysis.pooling import Pooled
from ndviz.analysis.quantities import Quantity
from ndviz.display.comparison.photographs import Photographs
from ndviz.display.dtypes.cast import FATE_COLOURS
from ndviz.display.dtypes.sheet import WHOLLY_READ, Sheet, coloured, sheet_for
from ndviz.display.legend import Legend, Swatch, legend_of
from ndviz.display.look.band import Band
from ndviz.display.look.grid import grid_picture
from ndviz.display.look.picture import colouring, ends_of, unmarked
from ndviz.display.look.rings import RING_NOTE
from ndviz.display.progress import progress_bar
from ndviz.display.settings import Settings
from ndviz.scene.palettes import DIVERGING, LEVELS, SPECIAL_CODES, SPECIAL_LABELS
from ndviz.scene.scale import Scale, fit_scale
from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import Index

_BUDGET, _MOST_NUMBERS, _LABELS = 40_000, 60, 45
_MATCH, _SOME, _ALL = FATE_COLOURS[0], "#ee6f5c", "#a81c1c"
_SOME_CODE, _ALL_CODE = SPECIAL_CODES["posinf"], SPECIAL_CODES["nan"]  # A rare mark gets a ring.
_FLOAT = np.dtype(np.float64)


@dataclass(frozen=True, slots=True)
class Panel:
    title: str
    html: Markup
    legend: Legend | None


@dataclass(frozen=True, slots=True)
class Panels:
    items: list[Panel]
    notes: list[str]


def quarter_sheet(shape: Index, settings: Settings) -> tuple[Sheet, int]:
    """The sheet for four panels, and how many go in a row: four if that costs little size."""
    width = settings.style.width
    sheet = sheet_for(shape, settings, (width // 4, max(100, width // 2 - 2 * _LABELS)), _BUDGET)
    if prod(shape) <= _MOST_NUMBERS:
        return sheet, 4  # They wrap if they must.
    has_facets = sheet.layout.across.outer or sheet.layout.down.outer
    if sheet.is_strip or has_facets or sheet.size[1] > width // 3.5:
        return sheet, 2
    return sheet_for(shape, settings, (width // 4, max(60, width // 4 - _LABELS)), _BUDGET), 4


class PairPictures:
    """Reads both arrays once. With `plain`, every panel is an image of the sheet's layout."""

    def __init__(
        self,
        actual: Source,
        expected: Source,
        tolerance: Tolerance,
        sheet: Sheet,
        *,
        plain: bool = False,
    ) -> None:
        self._sheet, self._is_band = sheet, sheet.is_strip and not plain
        self._sources = {"actual": actual, "expected": expected}
        self._tolerance, self._is_small = tolerance, actual.size <= _MOST_NUMBERS and not plain
        self._is_complex = "complex" in (kind_of(actual.dtype), kind_of(expected.dtype))
        self.found: Differences
        with progress_bar(actual) as progress:
            pooling = sheet.pooling(extremes=self._is_band)
            self.found, self._tiles = pooled_pair(actual, expected, tolerance, pooling, progress)
        room = (sheet.settings.style.width // 4, sheet.size[1])
        self._photographs = None if plain else Photographs(actual, expected, sheet.settings, room)

    def versions(self) -> Iterator[Panels]:
        """The same panels in fewer and fewer bytes."""
        for levels in (LEVELS, 64, 24, 8, 3):
            with np.errstate(all="ignore"):
                panels = self._panels(levels)
            yield panels

    def _panels(self, levels: int) -> Panels:
        sheet, pooled = self._sheet, prod(self._sheet.factors) > 1
        share = self._tiles["mismatches"].mean
        codes = np.where(share > 1 - 1e-9, _ALL_CODE, np.where(share > 0, _SOME_CODE, 0))
        if np.count_nonzero(codes) > 24:  # Among many, the last few of one shade are not rare.
            codes = np.where(codes == _ALL_CODE, 1, np.where(codes, 2, 0))
        rgb = coloured({0: _MATCH, 1: _ALL, 2: _SOME, _ALL_CODE: _ALL, _SOME_CODE: _SOME})
        html, ringed = sheet.painted(codes.astype(np.uint8), rgb)
        aids = [RING_NOTE] * ringed
        if not ringed and (thick := sheet.thickened(codes.astype(np.uint8), rgb)):
            html, aids = thick, ["mismatches are drawn thicker, to be seen"]
        keys = (
            {_MATCH: "none", _SOME: "some", _ALL: "all"} if pooled else {_MATCH: "no", _ALL: "yes"}
        )
        where = Panel("mismatch", html, Legend(swatches=tuple(map(Swatch, keys, keys.values()))))
        if "difference" not in self._tiles:
            return Panels([where], sheet.notes("all") + aids)

        items, notes = self._numbers(levels)
        how = "least, mean and greatest" if self._is_band else "mean (difference: the largest)"
        if self._photographs and (pictures := self._photographs.smaller()):
            for place, picture in enumerate(pictures):
                marks = _mark_swatches(self._tiles[items[place].title], Scale(0, 1))
                items[place] = Panel(items[place].title, picture.html, Legend(swatches=marks))
            how, notes = "the largest difference", [self._photographs.note]
        notes = [*sheet.notes(how), *notes, *aids]
        notes += ["colours show magnitudes"] * self._is_complex
        return Panels([*items, where], notes + [f"in {levels} colours"] * (levels < 64))

    def _numbers(self, levels: int) -> tuple[list[Panel], list[str]]:
        settings, tiles = self._sheet.settings, dict(self._tiles)
        del tiles["mismatches"]
        signed = tiles["difference"]
        assert signed.low is not None and signed.high is not None
        largest = np.where(-signed.low > signed.high, signed.low, signed.high)
        reach = np.abs(unmarked(signed, largest)).max(initial=0)
        if not self._is_band:
            tiles["difference"] = replace(signed, mean=largest)

        drawn = np.concatenate([_drawn(tiles[name]) for name in self._sources])
        shared = fit_scale(drawn, cmap=settings.style.cmap, log=False)
        is_whole = all(kind_of(side.dtype) in ("int", "bool") for side in self._sources.values())
        dtype = np.dtype(np.int64) if is_whole else _FLOAT
        unit = "pixel" if prod(self._sheet.factors) > 1 else "value"
        colours = colouring(drawn, Quantity("value", dtype), settings, unit, shared)
        own = Scale(0 * reach, reach) if self._is_complex else Scale(-reach, reach, DIVERGING)
        scales = {"actual": shared, "expected": shared, "difference": own}
        legends: dict[str, Legend | None] = dict.fromkeys(self._sources, colours.legend)
        legends["difference"] = legend_of(own, dtype) if signed.count.any() else None

        grids = {name: self._grid(name, tiles[name], scales[name]) for name in tiles}
        items = []
        for name, tile in tiles.items():
            scale, legend = scales[name], legends[name] or Legend()
            if all(grids.values()):
                html = grids[name] or Markup()
            elif self._is_band:
                html, legend, scale = self._band(tile, scale), Legend(), Scale(0, 1)
            else:
                codes = scale.codes(tile.mean, tile.specials)
                html = self._sheet.painted(codes, scale.palette.rgb, levels)[0]
            marks = _mark_swatches(tile, scale)
            legend = replace(legend, swatches=(*legend.swatches, *marks))
            title = "|actual − expected|" if self._is_complex else "actual − expected"
            items.append(Panel(name if name in self._sources else title, html, legend))
        return items, list(colours.notes)

    def _pinned(self, scale: Scale) -> Settings:
        """Settings under which one of `show`'s pictures takes this scale."""
        settings = self._sheet.settings
        style = replace(settings.style, cmap=scale.cmap)
        return replace(settings, style=style, vmin=scale.low, vmax=scale.high)

    def _grid(self, name: str, tile: Pooled, scale: Scale) -> Markup | None:
        if not self._is_small:
            return None
        actual, expected = self._sources.values()
        source = self._sources.get(name) or Difference(actual, expected, self._tolerance)
        picture = grid_picture(source.read(), tile, Quantity("value", _FLOAT), self._pinned(scale))
        return picture.html if picture else None

    def _band(self, tile: Pooled, scale: Scale) -> Markup:
        sheet, across = self._sheet, self._sheet.layout.across
        band = Band(sheet.shape, across.axis or 0, sheet.factors, across.zoom, self._pinned(scale))
        return next(band.pictures(WHOLLY_READ, tile, Quantity("value", _FLOAT))).html


def _mark_swatches(tile: Pooled, scale: Scale) -> tuple[Swatch, ...]:
    return tuple(
        Swatch(scale.palette.fills[SPECIAL_CODES[m]], SPECIAL_LABELS[m]) for m in tile.specials
    )


def _drawn(tile: Pooled) -> HostArray:
    return unmarked(tile, tile.mean) if tile.low is None else ends_of(tile)
