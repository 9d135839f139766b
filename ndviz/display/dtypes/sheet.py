"""A mosaic of any size that is painted with given codes, so that several can lie side by side."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, prod

import numpy as np
from markupsafe import Markup

from ndviz.analysis.partial import PartialStatistics
from ndviz.analysis.pooling import Pooling
from ndviz.analysis.scan import Scan
from ndviz.analysis.statistics import finish_statistics
from ndviz.display.look.layout import Layout, Side, lay_out
from ndviz.display.look.mosaic import Mosaic
from ndviz.display.look.rings import draw_rings
from ndviz.display.png import coarsened, palette_png
from ndviz.display.settings import Settings
from ndviz.scene.palettes import CLEAR, LEVELS, bytes_of
from ndviz.scene.scale import Codes
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index, long_axes, whole

_STRIP_HEIGHT, _STRIP_ZOOM, _SPREAD = 28, 12, 2
_NO_FIGURES = finish_statistics(PartialStatistics(), (), np.dtype(float))
WHOLLY_READ = Scan(_NO_FIGURES, _NO_FIGURES, np.zeros(0), {})
"""For the parts of `show` that ask a survey only whether it was sampled."""


@dataclass(frozen=True, slots=True)
class Sheet(Mosaic):
    @property
    def size(self) -> tuple[int, int]:
        """Height and width in pixels."""
        return self.layout.down.strip().size, self.layout.across.strip().size

    @property
    def is_strip(self) -> bool:
        return self.layout.down.axis is None and self.layout.across.axis is not None

    def pooling(self, *, extremes: bool) -> Pooling:
        return Pooling(whole(self.shape), self.factors, extremes)

    def painted(self, codes: Codes, rgb: HostArray, levels: int = LEVELS) -> tuple[Markup, bool]:
        """The picture, and whether rare marks in it are ringed."""
        canvas = self._arranged(codes, CLEAR)
        ringed = draw_rings(canvas, self._zoom)
        canvas = canvas if levels == LEVELS else coarsened(canvas, levels)
        return self._html(palette_png(canvas, rgb), canvas.shape), ringed

    def thickened(self, codes: Codes, rgb: HostArray) -> Markup | None:
        """Codes other than 0 spread over their neighbours, if they are too thin to be seen."""
        if min(self._zoom) > _SPREAD or not 0 < np.count_nonzero(codes) < codes.size / 20:
            return None
        canvas = self._arranged(codes, CLEAR)
        for _ in range(_SPREAD):
            for view in (canvas, canvas[::-1], canvas.T, canvas.T[::-1]):
                view[1:] = np.where((view[1:] == 0) & (view[:-1] != CLEAR), view[:-1], view[1:])
        return self._html(palette_png(canvas, rgb), canvas.shape)

    def notes(self, how: str) -> list[str]:
        """`how` says what a pixel shows of the cells that it covers."""
        return self._notes(WHOLLY_READ, how)

    def window_at(self, down: float, across: float) -> tuple[slice, ...] | None:
        """The cells under a point, given as shares of the height and width. None in a gap."""
        pooled = tuple(ceil(n / factor) for n, factor in zip(self.shape, self.factors, strict=True))
        places = self._arranged(np.arange(prod(pooled)).reshape(pooled), -1)
        pixel = (
            min(max(int(share * n), 0), n - 1)
            for share, n in zip((down, across), places.shape, strict=True)
        )
        if (place := places[tuple(pixel)]) < 0:
            return None
        spans = zip(np.unravel_index(place, pooled), self.factors, self.shape, strict=True)
        return tuple(slice(int(i) * f, min((int(i) + 1) * f, size)) for i, f, size in spans)


def sheet_for(shape: Index, settings: Settings, room: tuple[int, int], budget: int) -> Sheet:
    axes = long_axes(shape)
    if len(axes) == 1:  # A strip, with the columns that a band of this width has.
        length, factors = shape[axes[0]], tuple(ceil(size / room[1]) for size in shape)
        zoom = max(1, min(_STRIP_ZOOM, room[1] // length))
        across = Side((), (), axes[0], ceil(length / max(factors)), zoom, 0)
        layout = Layout(factors, Side((), (), None, 1, _STRIP_HEIGHT, 0), across)
    else:
        plane = settings.plane(axes)
        if len(axes) == 3 and shape[axes[2]] <= 4 < min(shape[axes[0]], shape[axes[1]]):
            plane = (axes[0], axes[1])  # An image with its channels last: a facet for each.
        outer = [a for a in axes if a not in plane]
        if len(outer) == 1 and shape[outer[0]] <= 4:  # Too low a room for a few facets to wrap.
            height, width = (shape[axis or 0] for axis in plane)
            low = ceil(room[1] / shape[outer[0]] * height / width)
            room = (min(room[0], max(low, _STRIP_HEIGHT)), room[1])
        layout = lay_out(shape, plane, outer, room, budget, 3)
    return Sheet(shape, layout, None, settings)


def coloured(colours: Mapping[int, str]) -> HostArray:
    """A palette in which these codes have these colours."""
    rgb = np.full((256, 3), 255, np.uint8)
    for code, colour in colours.items():
        rgb[code] = bytes_of(colour)
    return rgb
