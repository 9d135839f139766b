"""Pooled values as what the canvas paints: palette codes, colours, or a line."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ndviz.analysis.pooling import Pooled
from ndviz.analysis.quantities import Quantity
from ndviz.analysis.scan import Scan
from ndviz.display.colour import fit_exposure
from ndviz.display.histogram import as_float, bin_counts
from ndviz.display.legend import Legend, scale_labeller
from ndviz.display.look.picture import colouring, ends_of, has_regions, unmarked
from ndviz.display.settings import Settings
from ndviz.scene.palettes import CATEGORIES, LEVELS, SEQUENTIAL, Palette, palette
from ndviz.scene.scale import BOOL_SCALE, Scale, fit_scale, paint_specials
from ndviz.scene.text import axis_name
from ndviz.sources.source import HostArray
from ndviz.widgets.slices.lines import line_of, line_scale
from ndviz.widgets.slices.state import ViewState

_BINS = 64
_LONGEST_TICK = 7  # Characters. The ends of a line's scale go in the caption if they are longer.


@dataclass(frozen=True, slots=True)
class Paint:
    layers: dict[str, Any]
    """For the script: `codes`, or `rgb`, or `line`."""
    scale: Scale
    basis: HostArray
    """The values that the scale was fitted to."""
    colours: Palette
    pooled_by: str = "mean"
    legend: Legend | None = None
    notes: list[str] = field(default_factory=list)


def basis_of(found: Scan) -> HostArray:
    """A sample of the whole array that includes its extremes."""
    ends = [as_float(end) for end in (found.drawn.min, found.drawn.max) if end is not None]
    return np.append(found.sample, ends)


def heat_map(tile: Pooled, quantity: Quantity, state: ViewState, whole: Scan | None) -> Paint:
    """`whole` describes the array, if its range is to be used rather than the tile's."""
    values, pooled_by, labels = tile.mean, "mean", None
    if tile.high is not None and has_regions(tile):
        labels = _label_scale(quantity, state, basis_of(whole) if whole else ends_of(tile))
        values, pooled_by = (tile.high, "largest") if labels else (values, pooled_by)
    shown = unmarked(tile, values)
    basis = basis_of(whole) if whole else shown
    scale = labels or _fitted(basis, state)
    unit = "value" if tile.count.max() <= 1 else "pixel"
    key = colouring(shown, quantity, Settings(), unit, scale)
    layers = {"codes": scale.codes(values, tile.specials).tobytes()}
    return Paint(layers, scale, basis, scale.palette, pooled_by, key.legend, list(key.notes))


def whole_scale(state: ViewState, whole: Scan) -> Scale | None:
    """The colour scale that all slices share, unless the values may be labels."""
    basis = basis_of(whole)
    may_be_labels = state.quantity.dtype.kind in "biu" and _label_scale(
        state.quantity, state, basis
    )
    return None if may_be_labels else _fitted(basis, state)


def _fitted(basis: HostArray, state: ViewState) -> Scale:
    return fit_scale(basis, cmap=state.cmap, vmin=state.vmin, vmax=state.vmax, log=state.log_scale)


def _label_scale(quantity: Quantity, state: ViewState, values: HostArray) -> Scale | None:
    """A colour for every integer in the range, since a sample may have missed one of them."""
    if (
        (state.cmap, state.vmin, state.vmax) != (None, None, None)
        or state.log_scale
        or not values.size
    ):
        return None
    if quantity.dtype.kind == "b":
        return BOOL_SCALE
    low, high = values.min(), values.max()
    most = min(len(CATEGORIES), int(np.prod(state.subject.shape, dtype=float)) // 3)
    if high - low >= most or max(-low, high) >= 2**53:
        return None
    return Scale(low, high, categories=tuple(np.arange(low, high + 1)))


def photograph(tile: Pooled, quantity: Quantity, state: ViewState, whole: Scan | None) -> Paint:
    """The tile's last axis is the channel."""
    assert state.channel_axis is not None
    shown = unmarked(tile, tile.mean)
    basis = basis_of(whole) if whole else shown
    exposure = fit_exposure(basis, quantity.dtype, state.vmin, state.vmax)
    rgb, colours = exposure.rgb(tile.mean), palette(SEQUENTIAL)
    marks = {name: np.asarray(where.any(-1)) for name, where in tile.specials.items()}
    codes = paint_specials(np.zeros(rgb.shape[:-1], np.uint8), marks)
    rgb[codes > 0] = colours.rgb[codes[codes > 0]]
    spaces = "RGBA"[: tile.mean.shape[-1]]
    notes = [f"{axis_name(state.subject.names, state.channel_axis)} as {spaces}"]
    if not exposure.natural:
        clipped = (shown < exposure.scale.low).any() or (shown > exposure.scale.high).any()
        notes.append(exposure.note(quantity.dtype) + ", the rest is clipped" * bool(clipped))
    return Paint(
        {"rgb": rgb.tobytes()}, replace(exposure.scale, cmap="gray"), basis, colours, notes=notes
    )


def line_plot(tile: Pooled, quantity: Quantity, state: ViewState, whole: Scan | None) -> Paint:
    shown = ends_of(tile)
    basis = basis_of(whole) if whole else shown
    scale = line_scale(basis, state)
    notes = [f"showing {quantity.name}"] * (quantity.name != "value") + ["log scale"] * scale.log
    if (shown < scale.low).any() or (shown > scale.high).any():
        notes.append("values beyond the scale are drawn at its ends")
    line = line_of(tile, scale, quantity.dtype)
    low, high = line["ends"]
    if low and (state.facets or max(len(low), len(high)) > _LONGEST_TICK):
        notes.insert(0, f"height: from {low} to {high}")
    return Paint({"line": line}, scale, basis, scale.palette, "least to greatest", notes=notes)


def histogram_of(paint: Paint, dtype: np.dtype[Any]) -> dict[str, Any]:
    """Bars in the colours that their values get, and where the scale's ends lie among them."""
    scale = paint.scale
    sample = paint.basis[:: paint.basis.size // 2**14 | 1]
    domain = fit_scale(paint.basis, log=scale.log)
    stops = np.linspace(0, 1, 2 * _BINS + 1)
    warp, unwarp = (np.log, np.exp) if scale.log else (np.asarray, np.asarray)
    values = unwarp(warp(domain.low) * (1 - stops) + warp(domain.high) * stops)
    codes = np.minimum(scale.codes(values[1::2]), LEVELS - 1)
    label = scale_labeller(domain, dtype)
    limit = np.finfo(float).max
    return {
        "counts": bin_counts(sample, domain, _BINS).tolist(),
        "fills": [scale.palette.fills[code] for code in codes],
        "domain": [float(np.clip(end, -limit, limit)) for end in (domain.low, domain.high)],
        "labels": [label(domain.low), label(domain.high)],
        "handles": domain.position(np.array([scale.low, scale.high])).astype(float).tolist(),
        "ends": [scale_labeller(scale, dtype)(end) for end in (scale.low, scale.high)],
    }
