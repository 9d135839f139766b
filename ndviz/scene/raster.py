"""A view's pixels, with all that a page or a canvas needs to present them."""

from dataclasses import dataclass, field, replace
from math import hypot
from typing import NamedTuple

import numpy as np
from PIL import Image

from ndviz.scene.layout import Layout
from ndviz.scene.legend import Legend
from ndviz.scene.palettes import CLEAR, FRAME, HALO, LEVELS, OUTLIER, SPECIAL_CODES, Codes, Palette
from ndviz.scene.scale import Scale
from ndviz.scene.ticks import Tick
from ndviz.sources.source import HostArray

MOST_RINGS = 40
RING_NOTE = "rings mark rare cells"
# In CSS pixels. paint.js draws the same rings.
_LARGEST_RINGED = 6
_RADIUS = 7
_RING_WIDTH = 2.4
_HALO_WIDTH = 4.8


class Ring(NamedTuple):
    """In device pixels."""

    y: float
    x: float
    radius: float
    code: int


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
        """The whole picture's codes, and a photograph's colours. `shrink` divides its sides."""
        codes = self._tiled(self.codes, CLEAR, shrink)
        loud = [c for name, c in SPECIAL_CODES.items() if name not in self.palette.common]
        is_loud, strokes = np.bincount(np.array(loud, int), minlength=256) > 0, []
        for width in (_HALO_WIDTH, _RING_WIDTH):
            for ring in self.rings:
                pixels = _ring_pixels(ring, width * self.layout.density, shrink, codes.shape)
                is_free = ~is_loud[codes[pixels]]  # A ring covers no other rare cell.
                strokes.append((tuple(along[is_free] for along in pixels), width, ring.code))
        for pixels, width, code in strokes:
            codes[pixels] = HALO if width == _HALO_WIDTH else code
        return codes, None if self.rgb is None else self._tiled(self.rgb, 0, shrink)

    def coloured(self, codes: Codes, rgb: HostArray | None) -> Image.Image:
        """What `compose` gave as an image, transparent between its facets."""
        rgba = self.palette.rgba.view(np.uint32)[codes].view(np.uint8)
        if rgb is not None:
            np.copyto(rgba[..., :3], rgb, where=(codes < LEVELS)[..., None])
        return Image.fromarray(rgba)

    def _tiled(self, planes: HostArray, blank: int, shrink: float) -> HostArray:
        layout = self.layout
        for side in (1, 0):
            count, size = planes.shape[side + 1], round(layout.facet[side] / shrink)
            if size != count:
                planes = planes.take((2 * np.arange(size) + 1) * count // (2 * size), side + 1)
        height, width = planes.shape[1:3]
        corners = np.rint(np.divide([layout.corner(n) for n in range(len(planes))], shrink))
        bottom, right = corners.max(axis=0).astype(int) + np.array([height, width])
        canvas = np.full((bottom, right, *planes.shape[3:]), blank, np.uint8)
        for plane, (top, left) in zip(planes, corners.astype(int).tolist(), strict=True):
            if blank == CLEAR and self.is_framed:
                canvas[max(0, top - 1) : top + height + 1, max(0, left - 1) : left + width + 1] = (
                    FRAME
                )
            canvas[top : top + height, left : left + width] = plane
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
    radius = _RADIUS * layout.density
    for code, where in rare.items():
        # An outlier has the colour of the scale's end, so a larger cell needs a ring too.
        largest = _LARGEST_RINGED * layout.density * (4 if code == OUTLIER else 1)
        if min(layout.pixel) < largest and 0 < np.count_nonzero(where) <= MOST_RINGS:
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
