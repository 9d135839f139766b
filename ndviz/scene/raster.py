"""A view's pixels, with all that a page or a canvas needs to present them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import hypot
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ndviz.scene.layout import Layout
from ndviz.scene.legend import Legend
from ndviz.scene.palettes import CLEAR, FRAME, HALO, LEVELS, OUTLIER, SPECIAL_CODES, Codes, Palette
from ndviz.scene.scale import Scale
from ndviz.scene.ticks import Mark, Tick
from ndviz.sources.source import HostArray

MAX_RINGS = 40
RING_NOTE = "rings mark rare cells"
# In CSS pixels. paint.js draws the same rings.
_LARGEST_RINGED = 6
RADIUS = 7
_RING_WIDTH = 2.4
_HALO_WIDTH = 4.8


class Ring(NamedTuple):
    """In device pixels."""

    y: float
    x: float
    radius: float
    code: int


class Sheet(NamedTuple):
    """An overlay's pixels. paint.js draws the same outlines."""

    codes: Codes
    rgba: Codes
    outline: int = 0
    """How many device pixels of each label's rim are drawn with `outline_alpha`."""
    outline_alpha: int = 0


@dataclass(frozen=True, slots=True)
class Raster:
    layout: Layout
    codes: Codes
    """Palette codes by facet, row and column. Each facet is stretched to its size in the layout."""
    palette: Palette
    rgb: HostArray | None = None
    """A photograph's colours, in the same order. Its codes then mark only special values."""
    rings: list[Ring] = field(default_factory=list)
    ticks: tuple[list[Tick], list[Tick]] = ([], [])
    """Along the left edge and the top."""
    facet_labels: list[str] = field(default_factory=list)
    legend: Legend | None = None
    layout_notes: tuple[str, ...] = ()
    """Whatever was pooled, left out or ringed."""
    colour_notes: tuple[str, ...] = ()
    """Whatever was clipped or guessed, and how colours are spaced."""
    findings: tuple[str, ...] = ()
    """The rare values, each with its index."""
    scale: Scale | None = None
    is_line: bool = False
    sheets: tuple[Sheet, ...] = ()
    marks: tuple[Mark, ...] = ()
    scale_bar: tuple[float, str] | None = None
    """Its length in device pixels, and its text."""
    others: tuple["Raster", ...] = ()
    """The second and third plane of an ortho view. The first has the ticks and caption of all."""

    @property
    def size(self) -> tuple[int, int]:
        heights, widths = zip(*(one.layout.size for one in (self, *self.others)), strict=True)
        return max(heights), max(widths)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.layout_notes + self.colour_notes

    @property
    def is_framed(self) -> bool:
        """Whether a line runs round each facet, whose edge may have the colour of the page."""
        return self.layout.gap >= 4 * self.layout.density and not self.is_line

    def noting(self, *notes: str) -> "Raster":
        return replace(self, colour_notes=(*self.colour_notes, *notes))

    def compose(self, shrink: float = 1) -> tuple[Codes, HostArray | None]:
        """The whole picture's codes, and its colours if a palette cannot give them.

        `shrink` divides its sides.
        """
        planes = (self, *self.others)
        codes = _tiled([(one, one.codes) for one in planes], CLEAR, shrink)
        colours = None
        if self.sheets:
            colours, codes = self._overlaid(codes)
        elif self.rgb is not None:
            colours = _tiled([(one, one.rgb) for one in planes], 0, shrink)
        loud = [c for name, c in SPECIAL_CODES.items() if name not in self.palette.common]
        is_loud, strokes = np.bincount(np.array(loud, int), minlength=256) > 0, []
        for width in (_HALO_WIDTH, _RING_WIDTH):
            for ring in (ring for one in planes for ring in one.rings):
                pixels = _ring_pixels(ring, width * self.layout.density, shrink, codes.shape)
                is_free = ~is_loud[codes[pixels]]  # A ring covers no other rare cell.
                strokes.append((tuple(along[is_free] for along in pixels), width, ring.code))
        for pixels, width, code in strokes:
            codes[pixels] = HALO if width == _HALO_WIDTH else code
        return codes, colours

    def coloured(self, codes: Codes, colours: HostArray | None) -> Image.Image:
        """What `compose` gave as an image, transparent between its facets."""
        rgba = self.palette.rgba.view(np.uint32)[codes].view(np.uint8)
        if colours is not None:
            np.copyto(rgba[..., : colours.shape[-1]], colours, where=(codes < LEVELS)[..., None])
        return Image.fromarray(rgba)

    def _overlaid(self, codes: Codes) -> tuple[HostArray, Codes]:
        """The colours with the sheets over them, and the codes less those that a sheet covers."""
        planes = (self, *self.others)
        rgb = None if self.rgb is None else _tiled([(one, one.rgb) for one in planes], 0, 1)
        image = self.coloured(codes, rgb)
        for number in range(len(self.sheets)):
            over = _tiled([(one, _sheet_pixels(one, one.sheets[number])) for one in planes], 0, 1)
            image.alpha_composite(Image.fromarray(over))
            codes = np.where(over[..., 3], 0, codes)
        return np.asarray(image), codes


def _sheet_pixels(raster: Raster, sheet: Sheet) -> HostArray:
    codes, reach = _enlarged(sheet.codes, raster.layout.facet), sheet.outline
    rgba = sheet.rgba.view(np.uint32)[codes].view(np.uint8)
    if reach:
        is_rim = np.zeros(codes.shape, bool)
        for lanes, rim in ((codes, is_rim), (codes.swapaxes(1, 2), is_rim.swapaxes(1, 2))):
            differs = lanes[:, reach:] != lanes[:, :-reach]
            rim[:, reach:] |= differs
            rim[:, :-reach] |= differs
        rgba[is_rim & (codes != CLEAR), 3] = sheet.outline_alpha
    return rgba


def _enlarged(planes: HostArray, size: Sequence[int]) -> HostArray:
    for side in (1, 0):
        if size[side] != (count := planes.shape[side + 1]):
            places = (2 * np.arange(size[side]) + 1) * count // (2 * size[side])
            planes = planes.take(places, side + 1)
    return planes


def _tiled(parts: Sequence[tuple[Raster, Any]], blank: int, shrink: float) -> HostArray:
    """The facets of some rasters, each at its size and in its place."""
    tiles = []
    for raster, planes in parts:
        height, width = (round(side / shrink) for side in raster.layout.facet)
        for number, plane in enumerate(_enlarged(planes, (height, width))):
            y, x = raster.layout.corner(number)
            top, left = round(y / shrink), round(x / shrink)
            tiles.append((plane, top, left, top + height, left + width))
    *_, bottoms, rights = zip(*tiles, strict=True)
    canvas = np.full((max(bottoms), max(rights), *planes.shape[3:]), blank, np.uint8)
    is_framed = blank == CLEAR and raster.is_framed
    for plane, top, left, bottom, right in tiles:
        if is_framed:
            canvas[max(0, top - 1) : bottom + 1, max(0, left - 1) : right + 1] = FRAME
        canvas[top:bottom, left:right] = plane
    return canvas


def _ring_pixels(
    ring: Ring, width: float, shrink: float, size: tuple[int, ...]
) -> tuple[HostArray, ...]:
    reach = ring.radius + width
    rows, cols = (
        np.arange(max(0, int((at - reach) / shrink)), min(length, int((at + reach) / shrink) + 1))
        for at, length in zip(ring[:2], size, strict=True)
    )
    down, across = (rows + 0.5) * shrink - ring.y, (cols + 0.5) * shrink - ring.x
    inside = np.nonzero(abs(np.hypot(down[:, None], across) - ring.radius) <= width / 2)
    return rows[inside[0]], cols[inside[1]]


def rings_around(layout: Layout, rare: dict[int, HostArray]) -> list[Ring]:
    """A ring of each code's colour round its pixels, if they are few and too small to find."""
    rings: list[Ring] = []
    radius = RADIUS * layout.density
    for code, where in rare.items():
        # An outlier has the colour of the scale's end, so a larger cell needs a ring too.
        largest = _LARGEST_RINGED * layout.density * (4 if code == OUTLIER else 1)
        if min(layout.pixel) < largest and 0 < np.count_nonzero(where) <= MAX_RINGS:
            for number, row, col in zip(
                *np.unravel_index(np.flatnonzero(where), where.shape), strict=True
            ):
                top, left = layout.corner(int(number))
                y = top + (row + 0.5) * layout.facet[0] / where.shape[1]
                x = left + (col + 0.5) * layout.facet[1] / where.shape[2]
                near = (r for r in rings if r.code == code and hypot(r.y - y, r.x - x) < radius - 1)
                if not any(near):  # One ring does for a cluster, which more would bury.
                    rings.append(Ring(float(y), float(x), radius, code))
            radius += 3.5 * layout.density  # Rings of two kinds never cover each other.
    return rings
