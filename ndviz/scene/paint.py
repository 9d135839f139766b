"""From pooled values to a raster: a heat map, a map of labels, a photograph or a line plot."""

from dataclasses import replace
from math import prod

import numpy as np

from ndviz.analysis.pooling import Pooled
from ndviz.analysis.quantities import NO_QUANTITY
from ndviz.analysis.scan import Scan
from ndviz.scene.colouring import Colouring, colouring_for, scale_basis
from ndviz.scene.legend import Legend, label_legend, scale_labeller
from ndviz.scene.lines import line_plot
from ndviz.scene.maps import SAMPLED, coded_map, heat_map, special_pixels
from ndviz.scene.palettes import SEQUENTIAL, paint_specials
from ndviz.scene.raster import Raster
from ndviz.scene.reading import Reading
from ndviz.scene.scale import Scale, as_float
from ndviz.scene.text import brief, exact, index_text
from ndviz.scene.view import View
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index

_POOL_WORDS = {"auto": "mean", "mean": "mean", "max": "largest", "min": "smallest"}
_MOST_SWATCHES = 24


@np.errstate(all="ignore")
def paint(view: View, reading: Reading, foot: int = 0) -> Raster:
    """`foot` is room for text under a line."""
    layer, colouring = view.layer, reading.colouring
    if colouring.labels:
        return _label_map(view, reading)
    statistics, pooled = colouring.scan.drawn, reading.pooled
    if layer.pool in ("max", "min"):
        pooled = replace(pooled, mean=pooled.ends[layer.pool == "max"])
    elif statistics.min is not None and statistics.min == statistics.max:
        # Rounding in the sums must not texture a constant array.
        pooled = replace(pooled, mean=np.full_like(pooled.mean, as_float(statistics.min)))
    how = SAMPLED if reading.is_sampled else _POOL_WORDS[layer.pool]
    reading = replace(reading, pooled=pooled)
    if view.is_line:
        raster = _lines(view, reading, foot)
    elif layer.channel_axis is not None:
        raster = _photograph(view, reading, how)
    elif layer.scale_by in (*view.plane, *view.facets):
        raster = _heat_map_by_position(view, reading, how)
    else:
        raster = _heat_map(view, reading, how)
    name = layer.quantity.name
    if name == NO_QUANTITY:
        return replace(raster, legend=None)
    if not reading.spans_array and raster.legend and None in (layer.vmin, layer.vmax):
        raster = raster.noting("range of this view")
    return raster if name == "value" else raster.noting(f"showing {name}")


def recoloured(view: View, reading: Reading, array_scan: Scan | None) -> Reading:
    """An earlier reading under the view's colours, and under a scan that has ended since."""
    if reading.colouring.labels:  # Its pixels are the codes of labels already.
        return reading
    if array_scan and not view.has_own_range:
        return replace(reading, colouring=colouring_for(view, array_scan), spans_array=True)
    return replace(reading, colouring=colouring_for(view, reading.colouring.scan, array_scan))


def _heat_map(view: View, reading: Reading, how: str) -> Raster:
    colouring, pooled, layout = reading.colouring, reading.pooled, reading.layout
    scale, outliers = colouring.scale, None
    if colouring.outliers:
        if view.layer.pool == "auto" and pooled.low is not None:
            (low, high), (below, above) = pooled.ends, scale.fences
            furthest = np.where(below - low > high - above, low, high)
            pooled = replace(
                pooled, mean=np.where(scale.is_outlier(furthest), furthest, pooled.mean)
            )
            how = f"{how}, or an outlier," if how != SAMPLED else how
        outliers = scale.is_outlier(pooled.mean) & (pooled.count > 0)
    dtype = colouring.scan.drawn.dtype
    raster = heat_map(view, layout, pooled, scale, dtype, how, colouring.palette, outliers)
    is_many = outliers is not None and int(np.count_nonzero(outliers)) > 1
    # Among equal values every other one lies beyond the fences, and only a lone one is news.
    if scale.fences[0] != scale.fences[1] or raster.rings:
        raster = replace(raster, findings=_outlier_texts(view, colouring, "outlier", is_many))
    if scale.cmap == "gray" and view.layer.cmap is None:
        raster = raster.noting("in grey, as a photograph: cmap= changes that")
    return raster


def _outlier_texts(view: View, colouring: Colouring, noun: str, is_many: bool) -> tuple[str, ...]:
    statistics, texts = colouring.scan.drawn, []
    for end, index in colouring.outliers.items():
        what = f"{'highest' if end == 'max' else 'lowest'} {noun}" if is_many else noun
        texts.append(f"{what} {brief(getattr(statistics, end))} at {_place(view, index)}")
    return tuple(texts)


def _place(view: View, index: Index) -> str:
    return index_text([":" if axis in view.collapse else at for axis, at in enumerate(index)])


def _label_map(view: View, reading: Reading) -> Raster:
    labels, pooled, pool = reading.colouring.labels, reading.pooled, view.layer.pool
    assert labels
    is_bool = view.layer.quantity.dtype.kind == "b"
    how = "the rarer value" if is_bool else "the rarest label"
    if pool in ("max", "min"):
        how = _POOL_WORDS[pool]
    if reading.is_sampled or reading.is_mixed:
        how = SAMPLED if reading.is_sampled else "the first value, or a rare one,"
    specials, notes = special_pixels(pooled, reading.layout)
    codes = paint_specials(pooled.mean.copy(), specials)
    rare = {code: codes == code for code in reading.rare_labels}
    raster = coded_map(view, reading.layout, codes, reading.colouring.palette, how, rare)
    findings = []
    for code, (label, index) in reading.rare_labels.items():
        at = "first at" if np.count_nonzero(rare[code]) > 1 else "at"
        name = exact(label) if is_bool else f"label {exact(label)}"
        findings.append(f"{name} {at} {_place(view, index)}")
    legend = label_legend(
        labels, codes, is_bool, {c: one for c, (one, _) in reading.rare_labels.items()}
    )
    if len(legend.swatches) > _MOST_SWATCHES:
        repeats = "; colours repeat past 245" if labels.high > 255 or labels.low < -1 else ""
        notes.append(f"labels from {labels.low} to {labels.high}{repeats}: cmap= gives a scale")
        legend = Legend(swatches=legend.swatches[: _MOST_SWATCHES // 2], has_more=True)
    return replace(raster, legend=legend, findings=tuple(findings)).noting(*notes)


def _own_ranges(view: View, reading: Reading) -> tuple[HostArray, HostArray]:
    """For each pixel, the least and greatest value at its position along `scale_by`."""
    layer, pooled = view.layer, reading.pooled
    assert layer.scale_by is not None
    inner = (view.rows, view.cols, layer.channel_axis)
    kept = inner.index(layer.scale_by) + 1 if layer.scale_by in inner else 0
    others = tuple(axis for axis in range(pooled.mean.ndim) if axis != kept)
    ends = []
    for values, fold, blank, given in (
        (pooled.ends[0], np.minimum, np.inf, layer.vmin),
        (pooled.ends[1], np.maximum, -np.inf, layer.vmax),
    ):
        is_placed = (pooled.count > 0) & ((values > 0) | (not layer.log_scale))
        end = fold.reduce(np.where(is_placed, values, blank), others, keepdims=True)
        if not kept:  # Several facets may share a position along one of their axes.
            along = np.array(reading.layout.positions)[:, view.facets.index(layer.scale_by)]
            end = np.stack([fold.reduce(end[along == at]) for at in along])
        ends.append(end if given is None else np.full_like(end, given))
    return ends[0], ends[1]


def _within_own_ranges(view: View, reading: Reading) -> Pooled:
    """Values from 0 to 1, each within the range of its position along `scale_by`."""
    warp = np.log if view.layer.log_scale else np.asarray
    pooled, (low, high) = reading.pooled, (warp(end) / 2 for end in _own_ranges(view, reading))

    def share(values: HostArray) -> HostArray:
        places = np.nan_to_num((warp(values) / 2 - low) / (high - low)).clip(0, 1)
        return np.where(high > low, places, 0.5)

    return replace(
        pooled, mean=share(pooled.mean), low=share(pooled.ends[0]), high=share(pooled.ends[1])
    )


def _own_range_notes(view: View) -> list[str]:
    assert view.layer.scale_by is not None
    undo = " (scale_by=None turns that off)" if "scale_by" in view.guessed else ""
    note = f"each position along {view.name(view.layer.scale_by)} has its own range{undo}"
    return [note, "log scale"] if view.layer.log_scale else [note]


def _heat_map_by_position(view: View, reading: Reading, how: str) -> Raster:
    layer, cmap = view.layer, view.layer.cmap or SEQUENTIAL
    colours, pooled = reading.colouring.palette, _within_own_ranges(view, reading)
    raster = heat_map(
        view, reading.layout, pooled, Scale(0.0, 1.0, cmap), np.dtype(float), how, colours
    )
    low = "its least" if layer.vmin is None else f"≤ {brief(layer.vmin)}"
    high = "its greatest" if layer.vmax is None else f"≥ {brief(layer.vmax)}"
    return replace(raster, legend=Legend(low, cmap, high)).noting(*_own_range_notes(view))


def _lines(view: View, reading: Reading, foot: int) -> Raster:
    colouring, layout, pooled = reading.colouring, reading.layout, reading.pooled
    scale, dtype, pool = colouring.scale, colouring.scan.drawn.dtype, view.layer.pool
    how = "least, mean and greatest of" if pool == "auto" else f"{_POOL_WORDS[pool]} of"
    how = f"{how} a sample of" if reading.is_sampled else how
    ranges = None
    if view.layer.scale_by in view.facets:
        lows, highs = (end.reshape(-1) for end in _own_ranges(view, reading))
        ranges = [Scale(low, high) for low, high in zip(lows, highs, strict=True)]
        pooled, scale = _within_own_ranges(view, reading), Scale(0.0, 1.0)
    if pool != "auto":
        pooled = replace(pooled, low=None, high=None)
    raster = line_plot(
        view, layout, pooled, scale, dtype, how, colouring.palette.common, foot, ranges
    )
    if "rows" in view.guessed and view.facets:
        raster = raster.noting(f"as lines: rows={view.facets[0]} gives a heat map")
    if ranges:
        return raster.noting(*_own_range_notes(view))
    is_news = scale.fences[0] != scale.fences[1] or prod(layout.factors) > 1
    return replace(
        raster, findings=_outlier_texts(view, colouring, "peak", True) if is_news else ()
    )


def _photograph(view: View, reading: Reading, how: str) -> Raster:
    colouring, pooled, layer = reading.colouring, reading.pooled, view.layer
    assert layer.channel_axis is not None
    scale, channels, notes = colouring.scale, pooled.mean.shape[-1], _exposure_notes(colouring)
    if layer.scale_by is None or layer.scale_by in (*view.fixed, *view.collapse):
        levels = scale.position(pooled.mean)
    else:
        levels, notes = _within_own_ranges(view, reading).mean, _own_range_notes(view)
    light = levels[..., :3]
    if channels == 4:  # Alpha shows as a chequerboard.
        rows, cols = np.ogrid[: levels.shape[1], : levels.shape[2]]
        board = 0.6 + 0.2 * ((rows // 6 + cols // 6) % 2)[..., None]
        light = board + (light - board) * levels[..., 3:]
    rgb = np.array(light * 255 + 0.5, np.uint8, order="C")
    specials, gap_notes = special_pixels(pooled, reading.layout)
    in_any_channel = {name: np.asarray(where.any(-1)) for name, where in specials.items()}
    codes = paint_specials(np.zeros(rgb.shape[:-1], np.uint8), in_any_channel)
    if specials:
        rgb[codes > 0] = colouring.palette.rgb[codes[codes > 0]]
    if not view.bare:
        guess = (
            " (a guess: channel_axis=None turns it off)" if "channel_axis" in view.guessed else ""
        )
        notes.insert(0, f"{view.name(layer.channel_axis)} as {'RGBA'[:channels]}{guess}")
    raster = coded_map(view, reading.layout, codes, colouring.palette, how)
    return replace(raster, rgb=rgb, scale=scale).noting(*notes, *gap_notes)


def _exposure_notes(colouring: Colouring) -> list[str]:
    """What is black and what is white, unless that is the usual 0 and 255, or 0 and 1."""
    scale, basis = colouring.scale, scale_basis(colouring.scan)
    is_clipped = basis.size and (basis.min() < scale.low or basis.max() > scale.high)
    if scale.low == 0 and scale.high in (1, 255) and not is_clipped:
        return []
    label = scale_labeller(scale, colouring.scan.drawn.dtype)
    note = f"{label(scale.low)} is black, {label(scale.high)} is full brightness"
    return [f"{note}, the rest is clipped" if is_clipped else note]
