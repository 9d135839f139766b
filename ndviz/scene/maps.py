"""Rasters in which each value is a coloured cell: their codes, rings, ticks and notes."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.pooling import Pooled
from ndviz.core.formatting import count_text, counted
from ndviz.scene.geometry import flip_notes, scale_bar, shape_notes
from ndviz.scene.layout import Layout
from ndviz.scene.legend import scale_legend
from ndviz.scene.palettes import SPECIAL_CODES, Codes, Palette, paint_specials, palette
from ndviz.scene.raster import MAX_RINGS, RING_NOTE, Raster, rings_around
from ndviz.scene.scale import Scale
from ndviz.scene.ticks import edge_ticks, facet_labels, side_letters
from ndviz.scene.view import View
from ndviz.sources.source import HostArray

_LONGEST_BAR = 140  # CSS pixels.
_MAX_COVERED = 0.1  # The share of pixels that a special value may take from the values in them.


def coded_map(
    view: View,
    layout: Layout,
    codes: Codes,
    colours: Palette,
    how: str | None,
    rare: Mapping[int, HostArray] | None = None,
    **more: Any,
) -> Raster:
    """`how` says what a pixel shows of its cells. `rare` pixels are ringed, as special ones are.

    `more` are further fields of the raster.
    """
    most = codes.max()
    loud = (code for name, code in SPECIAL_CODES.items() if name not in colours.common)
    specials = {code: codes == code for code in loud if code <= most}
    rings = rings_around(layout, {**specials, **(rare or {})})
    notes = facet_notes(view, layout)
    if how and prod(layout.factors) > 1:
        cover = "×".join(count_text(layout.factors[axis]) for axis in view.plane)
        notes.append(f"each pixel: {how} of {cover}")
    if rings:
        notes.append(RING_NOTE)
    ticks = edge_ticks(view, layout, 0), edge_ticks(view, layout, 1)
    labels = facet_labels(view, layout)
    marks, bar = tuple(side_letters(view, layout)), None
    if not view.bare:
        notes += [*shape_notes(view), *flip_notes(view)]
        most = min(layout.size[1] / 2, _LONGEST_BAR * layout.density)
        bar = scale_bar(view, layout.cell(1, view.cols), most)
    more |= {"layout_notes": tuple(notes), "marks": marks, "scale_bar": bar}
    return Raster(layout, codes, colours, rings=rings, ticks=ticks, facet_labels=labels, **more)


def heat_map(
    view: View,
    layout: Layout,
    pooled: Pooled,
    scale: Scale,
    dtype: np.dtype[Any],
    how: str,
    colours: Palette | None = None,
    rare: Mapping[int, HostArray] | None = None,
) -> Raster:
    specials, gap_notes = special_pixels(pooled, layout)
    codes = paint_specials(scale.codes(pooled.mean), specials)
    unit = "pixel" if prod(layout.factors) > 1 else "value"
    below, above, notes = clipping(pooled, (pooled.mean, pooled.mean), scale, unit)
    legend = scale_legend(scale, dtype, below, above) if np.count_nonzero(pooled.count) else None
    key = {"legend": legend, "scale": scale, "colour_notes": (*notes, *gap_notes)}
    return coded_map(view, layout, codes, colours or palette(scale.cmap), how, rare, **key)


def special_pixels(pooled: Pooled, layout: Layout) -> tuple[dict[str, HostArray], list[str]]:
    """The pixels that each special value takes, and a note if it gives way to the values.

    One that is scattered over much of the picture takes only the pixels that have no value, and
    whole rows and columns, which chance would not fill.
    """
    taken, notes = dict(pooled.specials), []
    if prod(layout.factors) > 1:
        for name, where in pooled.specials.items():
            if np.count_nonzero(where) > max(MAX_RINGS, _MAX_COVERED * where.size):
                taken[name] = where & (pooled.count == 0)
                for axis in (1, 2):
                    if where.mean() ** where.shape[axis] < 1e-9:
                        taken[name] |= where.all(axis, keepdims=True)
                notes = ["a pixel with gaps shows the values that it has"]
    return taken, notes


def facet_notes(view: View, layout: Layout) -> list[str]:
    if not view.facets or view.bare:
        return []
    notes = (
        [f"each facet: {' by '.join(map(view.name, view.plane))}"] if view.rows is not None else []
    )
    drawn, total = len(layout.positions), prod(view.shape[axis] for axis in view.facets)
    if drawn < total:
        note = f"{count_text(drawn)} of {count_text(total)} facets are drawn"
        if beyond := layout.positions[drawn - len(layout.windows) + 1 :]:
            places = "; ".join(",".join(map(str, position)) for position in beyond)
            note += f", with {places} for what {'they hold' if beyond[1:] else 'it holds'}"
        notes.append(note)
    return notes


def drawn_values(pooled: Pooled, values: HostArray) -> HostArray:
    """Those of the pixels' `values` that stand for at least one ordinary cell."""
    return values[pooled.count > 0] if pooled.specials else values.reshape(-1)


class Clipping(NamedTuple):
    below: int
    above: int
    notes: list[str]


def clipping(pooled: Pooled, ends: Sequence[HostArray], scale: Scale, unit: str) -> Clipping:
    """`ends` are the least and the greatest value that each pixel draws."""
    below, above = (
        int(np.count_nonzero(beyond) and np.count_nonzero(pooled.count[beyond]))
        for beyond in (ends[0] < scale.low, ends[1] > scale.high)
    )
    notes = ["log scale"] if scale.log else []
    if below or above:
        notes.append(f"{counted(below + above, unit)} beyond the scale, clipped")
    return Clipping(below, above, notes)
