"""From pooled values to a raster: a heat map, a map of labels, a photograph or a line plot."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.pooling import Pooled
from ndviz.analysis.quantities import NO_QUANTITY
from ndviz.analysis.scan import Scan
from ndviz.scene.labels import Labels, find_labels
from ndviz.scene.layout import Layout
from ndviz.scene.legend import label_legend, scale_labeller, scale_legend
from ndviz.scene.lines import INSET, line_codes
from ndviz.scene.palettes import (
    LINE_PALETTE,
    SEQUENTIAL,
    SPECIAL_CODES,
    Codes,
    Palette,
    paint_specials,
    palette,
)
from ndviz.scene.raster import RING_NOTE, Raster, rings_around
from ndviz.scene.reading import Reading
from ndviz.scene.scale import Scale, as_float, fit_exposure, fit_line_scale, fit_scale
from ndviz.scene.text import count_text, counted
from ndviz.scene.ticks import Tick, edge_ticks, facet_labels
from ndviz.scene.view import View
from ndviz.sources.source import HostArray

_SAMPLED = "one value"
_LONGEST_TICK = 8  # Characters. The ends of a line's scale go in the caption if they are longer.


class Clipping(NamedTuple):
    below: int
    above: int
    notes: list[str]


@np.errstate(all="ignore")
def paint(view: View, reading: Reading, array_scan: Scan | None, foot: int = 0) -> Raster:
    """Colours span the whole array, if its scan is given. `foot` is room for text under a line."""
    spans_view = array_scan is None or view.has_own_range
    scan = reading.scan if array_scan is None or spans_view else array_scan
    layout, pooled, dtype = reading.layout, reading.pooled, scan.drawn.dtype
    sampled = _SAMPLED if reading.steps else None
    if reading.labels:
        return _label_map(view, layout, pooled, reading.labels, sampled)
    scale = scale_for(view, scan)
    if scan.drawn.min is not None and scan.drawn.min == scan.drawn.max:
        # Rounding in the sums must not texture a constant array.
        pooled = replace(pooled, mean=np.full_like(pooled.mean, as_float(scan.drawn.min)))
    if view.is_line:
        raster = line_plot(view, layout, pooled, scale, dtype, foot, bool(sampled))
    elif view.layer.channel_axis is not None:
        raster = _photograph(view, layout, pooled, scale, scan, sampled or "mean")
    else:
        raster = heat_map(view, layout, pooled, scale, dtype, sampled or "mean")
    if spans_view and raster.legend and None in (view.layer.vmin, view.layer.vmax):
        raster = raster.noting("range of this view")
    name = view.layer.quantity.name
    if name == NO_QUANTITY:
        return replace(raster, legend=None)
    return raster if name == "value" else raster.noting(f"showing {name}")


def scale_basis(scan: Scan) -> HostArray:
    """A sample of the values that includes their extremes."""
    if scan.sample.size == scan.drawn.size:
        return scan.sample
    ends = [as_float(end) for end in (scan.drawn.min, scan.drawn.max) if end is not None]
    return np.append(scan.sample, ends)


def scale_for(view: View, scan: Scan) -> Scale:
    """It depends on the values and never on the pixels, so it is the same at every size."""
    layer, values = view.layer, scale_basis(scan)
    if view.is_line:
        return fit_line_scale(values, vmin=layer.vmin, vmax=layer.vmax, log=layer.log_scale)
    if layer.channel_axis is not None:
        return fit_exposure(values, scan.drawn.dtype, layer.vmin, layer.vmax)
    return fit_scale(values, cmap=layer.cmap, vmin=layer.vmin, vmax=layer.vmax, log=layer.log_scale)


def palette_for(view: View, scan: Scan) -> Palette:
    """The palette of this view's raster, for the keys to its special values."""
    if view.is_line or view.layer.channel_axis is not None:
        return palette(SEQUENTIAL)
    return palette(None) if find_labels(view, scan) else scale_for(view, scan).palette


def coded_map(
    view: View, layout: Layout, codes: Codes, colours: Palette, how: str | None
) -> Raster:
    """A raster of given codes. `how` says what a pixel shows of the cells that it covers."""
    most = codes.max()
    specials = {code: codes == code for code in SPECIAL_CODES.values() if code <= most}
    rings = rings_around(layout, specials)
    notes = facet_notes(view, layout)
    if how and prod(layout.factors) > 1:
        cover = "×".join(count_text(layout.factors[axis]) for axis in view.plane)
        notes.append(f"each pixel: {how} of {cover}")
    if how == _SAMPLED and prod(layout.factors) > 1:
        notes[-1] = f"sampled: {notes[-1]}, so a NaN may be missed"
    if rings:
        notes.append(RING_NOTE)
    ticks = edge_ticks(view, layout, 0), edge_ticks(view, layout, 1)
    labels = facet_labels(view, layout)
    return Raster(layout, codes, colours, None, rings, ticks, labels, None, tuple(notes))


def facet_notes(view: View, layout: Layout) -> list[str]:
    if not view.facets or view.bare:
        return []
    notes = [f"each facet: {' by '.join(map(view.name, view.plane))}"] if view.plane else []
    drawn, total = len(layout.positions), prod(view.shape[axis] for axis in view.facets)
    if drawn < total:
        beyond = len(layout.windows) - 1
        rare = f", the last {count_text(beyond)} for what they hold" if beyond else ""
        notes.append(f"{count_text(drawn)} of {count_text(total)} facets are drawn{rare}")
    return notes


def drawn_values(pooled: Pooled, values: HostArray) -> HostArray:
    """Those of the pixels' `values` that stand for at least one ordinary cell."""
    return values[pooled.count > 0] if pooled.specials else values.reshape(-1)


def _clipping(pooled: Pooled, ends: Sequence[HostArray], scale: Scale, unit: str) -> Clipping:
    """`ends` are the least and the greatest value that each pixel draws."""
    below = int(np.count_nonzero(drawn_values(pooled, ends[0]) < scale.low))
    above = int(np.count_nonzero(drawn_values(pooled, ends[1]) > scale.high))
    notes = ["log scale"] if scale.log else []
    if below or above:
        notes.append(f"{counted(below + above, unit)} beyond the scale, clipped")
    return Clipping(below, above, notes)


def heat_map(
    view: View, layout: Layout, pooled: Pooled, scale: Scale, dtype: np.dtype[Any], how: str
) -> Raster:
    codes = paint_specials(scale.codes(pooled.mean), pooled.specials)
    raster = coded_map(view, layout, codes, scale.palette, how)
    unit = "pixel" if prod(layout.factors) > 1 else "value"
    below, above, notes = _clipping(pooled, (pooled.mean, pooled.mean), scale, unit)
    legend = scale_legend(scale, dtype, below, above) if pooled.count.any() else None
    return replace(raster, legend=legend, scale=scale).noting(*notes)


def _label_map(
    view: View, layout: Layout, pooled: Pooled, labels: Labels, sampled: str | None
) -> Raster:
    is_bool = view.layer.quantity.dtype.kind == "b"
    codes = paint_specials(pooled.mean.copy(), pooled.specials)
    how = sampled or ("the rarer value" if is_bool else "the rarest label")
    raster = coded_map(view, layout, codes, palette(None), how)
    return replace(raster, legend=label_legend(labels, codes, is_bool))


def _photograph(
    view: View, layout: Layout, pooled: Pooled, scale: Scale, scan: Scan, how: str
) -> Raster:
    assert view.layer.channel_axis is not None
    colours, channels = palette(SEQUENTIAL), pooled.mean.shape[-1]
    levels = scale.position(pooled.mean)
    light = levels[..., :3]
    if channels == 4:  # Alpha shows as a chequerboard.
        rows, cols = np.ogrid[: levels.shape[1], : levels.shape[2]]
        board = 0.6 + 0.2 * ((rows // 6 + cols // 6) % 2)[..., None]
        light = board + (light - board) * levels[..., 3:]
    rgb = np.array(light * 255 + 0.5, np.uint8, order="C")
    specials = {name: np.asarray(where.any(-1)) for name, where in pooled.specials.items()}
    codes = paint_specials(np.zeros(rgb.shape[:-1], np.uint8), specials)
    if specials:
        rgb[codes > 0] = colours.rgb[codes[codes > 0]]

    guess = " (a guess: channel_axis=None turns it off)" if "channel_axis" in view.guessed else ""
    notes = exposure_notes(scale, scan)
    if not view.bare:
        notes.insert(0, f"{view.name(view.layer.channel_axis)} as {'RGBA'[:channels]}{guess}")
    raster = coded_map(view, layout, codes, colours, how)
    return replace(raster, rgb=rgb, scale=scale).noting(*notes)


def exposure_notes(scale: Scale, scan: Scan) -> list[str]:
    """What is black and what is white, unless that is the usual 0 and 255, or 0 and 1."""
    basis, label = scale_basis(scan), scale_labeller(scale, scan.drawn.dtype)
    is_clipped = basis.size and (basis.min() < scale.low or basis.max() > scale.high)
    if scale.low == 0 and scale.high in (1, 255) and not is_clipped:
        return []
    note = f"{label(scale.low)} is black, {label(scale.high)} is full brightness"
    return [f"{note}, the rest is clipped" if is_clipped else note]


def line_plot(
    view: View,
    layout: Layout,
    pooled: Pooled,
    scale: Scale,
    dtype: np.dtype[Any],
    foot: int = 0,
    sampled: bool = False,
) -> Raster:
    low, high = pooled.ends
    heights = [scale.position(values) for values in (low, pooled.mean, high)]
    zero = float(scale.position(0.0)) if scale.low < 0 < scale.high else None
    codes = line_codes(layout, pooled, heights, zero, foot)

    factor, notes = prod(layout.factors), facet_notes(view, layout)
    if factor > 1:
        values = f"{'a sample of ' if sampled else ''}{count_text(factor)} values"
        notes.append(f"each column: least, mean and greatest of {values}")
    below, above, clipped = _clipping(pooled, pooled.ends, scale, "peak" if factor > 1 else "value")
    notes += clipped
    left = edge_ticks(view, layout, 0)
    if pooled.count.any():
        label = scale_labeller(scale, dtype)
        ends = [
            ("≥ " if above else "") + label(scale.high),
            ("≤ " if below else "") + label(scale.low),
        ]
        is_low = layout.facet[0] < 36 * layout.density
        if left or is_low or max(map(len, ends)) > _LONGEST_TICK:
            notes.append(f"height: from {ends[1]} to {ends[0]}")
        else:
            left = _height_ticks(layout, ends, foot)
    ticks, labels = (left, edge_ticks(view, layout, 1)), facet_labels(view, layout)
    return Raster(
        layout, codes, LINE_PALETTE, None, [], ticks, labels, None, (), tuple(notes), scale
    )


def _height_ticks(layout: Layout, ends: Sequence[str], foot: int) -> list[Tick]:
    inset = INSET * layout.density
    tops = (layout.corner(n)[0] for n in range(0, len(layout.positions), layout.columns))
    offsets = (inset, layout.facet[0] - foot - inset)
    return [Tick(top + at, text) for top in tops for at, text in zip(offsets, ends, strict=True)]
