"""A large array as one image of facets that covers every value."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np
from markupsafe import Markup
from PIL import Image

from ndviz.analysis.pooling import Pooled
from ndviz.analysis.quantities import Quantity
from ndviz.analysis.scan import Scan
from ndviz.display.colour import fit_exposure
from ndviz.display.histogram import as_float
from ndviz.display.look.layout import Layout, lay_out
from ndviz.display.look.picture import Picture, categorical, colouring, has_regions, unmarked
from ndviz.display.look.rings import RING_NOTE, draw_rings
from ndviz.display.look.ticks import has_words, ruler
from ndviz.display.markup import render
from ndviz.display.png import coarsened, data_url, palette_png
from ndviz.display.settings import Settings
from ndviz.scene.palettes import CLEAR, LEVELS, SEQUENTIAL, palette
from ndviz.scene.scale import Codes, paint_specials
from ndviz.scene.text import axis_name
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index, long_axes

_HEIGHT, _LABELLED_HEIGHT, _MARGIN = 340, 560, 70
# Pooled cells that fit the size limit even when they are noise: as PNG, and as WebP.
_HEAT_BUDGET, _PHOTO_BUDGET = 120_000, 200_000
GUESS_NOTE = " (a guess: channel_axis=None turns it off)"


@dataclass(frozen=True, slots=True)
class Mosaic:
    shape: Index
    layout: Layout
    channel: int | None
    settings: Settings

    @property
    def factors(self) -> Index:
        return self.layout.factors

    def pictures(self, found: Scan, tile: Pooled, quantity: Quantity) -> Iterator[Picture]:
        """The same picture in fewer and fewer bytes."""
        if self.channel is None:
            return self._heat_maps(found, tile, quantity)
        return self._photographs(found, tile, self.channel)

    def _heat_maps(self, found: Scan, tile: Pooled, quantity: Quantity) -> Iterator[Picture]:
        values, how, scale = tile.mean, "mean", None
        if found.steps or prod(self.factors) == 1:
            scale = categorical(unmarked(tile, values), quantity, self.settings)
        elif tile.high is not None and has_regions(tile):
            scale = categorical(unmarked(tile, tile.high), quantity, self.settings)
            values, how = (tile.high, "largest") if scale else (values, how)
        unit = "value" if prod(self.factors) == 1 else "pixel"
        colours = colouring(unmarked(tile, values), quantity, self.settings, unit, scale)
        canvas = self._arranged(colours.scale.codes(values, tile.specials), CLEAR)
        notes = self._notes(found, how)
        if tile.specials and draw_rings(canvas, self._zoom):
            notes.append(RING_NOTE)
        # Noise does not compress, so start with as many colours as its bytes would allow.
        ladder = (LEVELS, 64, 24, 8) if values.size < 80_000 else (96, 48, 24, 8)
        for levels in ladder:
            codes = canvas if scale or levels == LEVELS else coarsened(canvas, levels)
            html = self._html(palette_png(codes, colours.scale.palette.rgb), canvas.shape)
            yield colours.picture(html, *notes, *[f"in {levels} colours"] * (levels < 48))

    def _photographs(self, found: Scan, tile: Pooled, channel: int) -> Iterator[Picture]:
        settings, figures = self.settings, found.statistics
        ends = [as_float(end) for end in (figures.min, figures.max) if end is not None]
        known = np.append(found.sample, ends)
        exposure = fit_exposure(known, figures.dtype, settings.vmin, settings.vmax)
        spaces = "RGBA"[: self.shape[channel]]
        guess = GUESS_NOTE * (settings.channel is None)
        notes = [f"{axis_name(settings.names, channel)} as {spaces}{guess}"]
        if not exposure.natural:
            clipped = ends and (ends[0] < exposure.scale.low or ends[1] > exposure.scale.high)
            notes.append(exposure.note(figures.dtype) + ", the rest is clipped" * bool(clipped))
        notes += self._notes(found, "mean")

        rgb = exposure.rgb(self._arranged(tile.mean, 0, channel))
        marks = {n: np.asarray(at.any(channel, keepdims=True)) for n, at in tile.specials.items()}
        blank = np.zeros(np.take(tile.mean, [0], channel).shape, np.uint8)
        overlay = self._arranged(paint_specials(blank, marks), CLEAR)
        if marks and draw_rings(overlay, self._zoom):
            notes.append(RING_NOTE)
        for url in _encodings(rgb, overlay, lossless=bool(marks)):
            yield Picture(self._html(url, overlay.shape), notes=tuple(notes))

    @property
    def _zoom(self) -> tuple[int, int]:
        return self.layout.down.zoom, self.layout.across.zoom

    def _arranged(self, values: HostArray, blank: int, channel: int | None = None) -> HostArray:
        """A tile's values as screen pixels, with `blank` between facets."""
        down, across = self.layout.down, self.layout.across
        outer = down.outer if self.layout.wraps else down.outer + across.outer
        order = [a for a in (*outer, down.axis, across.axis, channel) if a is not None]
        values = values.transpose(*order, *(a for a in range(values.ndim) if a not in order))
        depth = () if channel is None else (self.shape[channel],)
        facets = values.reshape(-1, down.cells, across.cells, *depth)
        lines, columns = prod(down.counts), prod(across.counts)
        # One more row and column than are needed: index -1, the gap, finds `blank` there.
        size = (lines * down.cells + 1, columns * across.cells + 1, *depth)
        sheet = np.full(size, blank, values.dtype)
        places = sheet[:-1, :-1].reshape(lines, down.cells, columns, across.cells, *depth)
        line, column = np.divmod(np.arange(len(facets)), columns)
        places[line, :, column] = facets
        return sheet.take(across.strip(), 1).take(down.strip(), 0)

    def _notes(self, found: Scan, how: str) -> list[str]:
        down, across, names = self.layout.down, self.layout.across, self.settings.names
        plane = [axis for axis in (down.axis, across.axis) if axis is not None]
        notes = []
        if down.outer or across.outer:
            notes.append(f"each facet: {' by '.join(axis_name(names, axis) for axis in plane)}")
        if prod(self.factors) > 1:
            within = [self.factors[axis] for axis in plane]
            covers = ["×".join(map(str, within))] * (prod(within) > 1)
            for axis, factor in enumerate(self.factors):
                if factor > 1 and axis not in plane:
                    covers.append(f"{factor} along {axis_name(names, axis)}")
            cover = " and ".join(covers)
            notes.append(f"each pixel: {'one value' if found.steps else how} of {cover}")
        return notes

    def _html(self, url: str, size: Index) -> Markup:
        down, across, wraps = self.layout.down, self.layout.across, self.layout.wraps
        common = (self.shape, self.factors, self.settings)
        return render(
            "mosaic.html",
            url=url,
            size=size,
            backed=True,
            left=ruler(
                down, size[0], *common, upright=True, lines_of=across.counts[0] if wraps else 1
            ),
            top=ruler(across, size[1], *common, upright=False, prefix="+" * wraps),
        )


def mosaic_for(shape: Index, channel: int | None, settings: Settings) -> Mosaic:
    axes = [axis for axis in long_axes(shape) if axis != channel]
    plane = settings.plane(axes)
    outer = [axis for axis in axes if axis not in plane]
    labelled = plane[0] in settings.labels and not outer
    worded = labelled and has_words(settings, plane[0])
    height = _LABELLED_HEIGHT if worded else _HEIGHT * max(700, settings.style.width) // 700
    room = (height, settings.style.width - _MARGIN * (1 + labelled))
    budget, stretch = (_HEAT_BUDGET, 3) if channel is None else (_PHOTO_BUDGET, 8)
    return Mosaic(shape, lay_out(shape, plane, outer, room, budget, stretch), channel, settings)


def _encodings(rgb: HostArray, overlay: Codes, *, lossless: bool) -> Iterator[str]:
    """A colour image under its marks and gaps, in fewer and fewer bytes."""
    marks = palette(SEQUENTIAL).rgb
    covered = overlay >= LEVELS
    rgba = np.dstack([rgb, np.where(overlay == CLEAR, 0, 255).astype(np.uint8)])
    rgba[covered, :3] = marks[overlay[covered]]
    image = Image.fromarray(rgba)
    repeats = np.array_equal(rgb[0], rgb[1 % len(rgb)])  # Enlarged rows compress well.
    if repeats or overlay.size < 30_000:
        yield data_url(image, compress_level=3)
    if not lossless:
        for quality in (88, 70, 40, 10):
            yield data_url(image, "webp", quality=quality, method=1)
    for colours in (LEVELS, 48, 16, 4):
        reduced = Image.fromarray(rgb).quantize(colours, Image.Quantize.FASTOCTREE)
        table = marks.copy()
        own = np.reshape(reduced.getpalette() or (), (-1, 3))[:colours]
        table[: len(own)] = own
        yield palette_png(np.where(covered, overlay, np.asarray(reduced)), table)
