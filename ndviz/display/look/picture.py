"""What every kind of picture gives to the view around it."""

from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from ndviz.analysis.pooling import Pooled
from ndviz.analysis.quantities import NO_QUANTITY, Quantity
from ndviz.display.legend import Legend, legend_of
from ndviz.display.settings import Settings
from ndviz.scene.palettes import SEQUENTIAL, Palette, palette
from ndviz.scene.scale import BOOL_SCALE, Scale, fit_scale, label_scale
from ndviz.scene.text import counted
from ndviz.sources.source import HostArray


@dataclass(frozen=True, slots=True)
class Picture:
    html: Markup = Markup()  # noqa: RUF009
    legend: Legend | None = None
    notes: tuple[str, ...] = ()
    """Whatever was pooled, clipped or guessed."""
    cmap: str | None = SEQUENTIAL

    @property
    def palette(self) -> Palette:
        return palette(self.cmap)


@dataclass(frozen=True, slots=True)
class Colouring:
    """A scale fitted to what is drawn, and what the caption must say about it."""

    scale: Scale
    legend: Legend | None
    notes: tuple[str, ...]

    def picture(self, html: Markup, *notes: str) -> Picture:
        cmap = None if self.scale.categories else self.scale.cmap
        return Picture(html, self.legend, (*notes, *self.notes), cmap)


def asked_scale(values: HostArray, settings: Settings) -> Scale:
    cmap = settings.style.cmap
    return fit_scale(values, cmap=cmap, vmin=settings.vmin, vmax=settings.vmax, log=settings.log)


def has_regions(tile: Pooled) -> bool:
    """Whether most pixels cover equal integers. At a border, two labels' mean would be a third."""
    return tile.high is not None and bool(np.mean(tile.high == tile.mean) > 0.8)


def categorical(values: HostArray, quantity: Quantity, settings: Settings) -> Scale | None:
    """Bools and a few integer labels get a colour each, unless the user chose a scale."""
    if (settings.style.cmap, settings.vmin, settings.vmax) != (None, None, None) or settings.log:
        return None
    if quantity.dtype.kind == "b":
        return BOOL_SCALE
    return label_scale(values, values.size) if quantity.dtype.kind in "iu" else None


def colouring(
    values: HostArray, quantity: Quantity, settings: Settings, unit: str, scale: Scale | None = None
) -> Colouring:
    """`values` are the finite ones that are drawn, each a `unit`: a "value" or a "pixel"."""
    if scale is None:
        scale = asked_scale(values, settings)
    if not values.size or quantity.name == NO_QUANTITY:
        return Colouring(scale, None, ())
    below, above = np.count_nonzero(values < scale.low), np.count_nonzero(values > scale.high)
    notes = [f"showing {quantity.name}"] * (quantity.name != "value") + ["log scale"] * scale.log
    if clipped := int(below + above):
        notes.append(f"{counted(clipped, unit)} beyond the scale, clipped")
    return Colouring(scale, legend_of(scale, quantity.dtype, int(below), int(above)), tuple(notes))


def unmarked(tile: Pooled, values: HostArray) -> HostArray:
    """Those of a tile's `values` that stand for at least one unmarked cell."""
    return values[tile.count > 0] if tile.specials else values.reshape(-1)


def ends_of(tile: Pooled) -> HostArray:
    """The least and the greatest value of each pixel that has any."""
    assert tile.low is not None and tile.high is not None
    return np.append(unmarked(tile, tile.low), unmarked(tile, tile.high))
