"""From a reading to a raster: a heat map, a map of labels, a photograph or a line plot."""

from dataclasses import replace

import numpy as np

from ndviz.analysis.quantities import NO_QUANTITY
from ndviz.core.formatting import brief
from ndviz.scene.channels import added, channel_legend, channel_notes
from ndviz.scene.colouring import Colouring, grey_reason, scale_basis
from ndviz.scene.layers import opacities, overlay_views
from ndviz.scene.legend import Legend, label_legend, scale_labeller
from ndviz.scene.lines import line_plot
from ndviz.scene.maps import coded_map, heat_map, special_pixels
from ndviz.scene.overlays import overlaid
from ndviz.scene.palettes import paint_specials
from ndviz.scene.raster import Raster
from ndviz.scene.reading import Reading
from ndviz.scene.scale import Scale
from ndviz.scene.view import View, each_of
from ndviz.sources.source import HostArray

POOL_WORDS = {"auto": "mean", "mean": "mean", "max": "largest", "min": "smallest"}
_MAX_SWATCHES = 24


@np.errstate(all="ignore")
def paint(view: View, reading: Reading, foot: int = 0) -> Raster:
    """`foot` is room for text under a line."""
    raster = _paint_layer(view, reading, foot)
    for over, own, opacity in zip(
        overlay_views(view), reading.overlays, opacities(view), strict=True
    ):
        painted = _paint_layer(replace(over, bare=True), own, 0) if opacity else None
        raster = overlaid(raster, over, painted, opacity)
    return raster


def _paint_layer(view: View, reading: Reading, foot: int) -> Raster:
    layer, name = view.layer, view.layer.quantity.name
    if reading.colouring.labels:
        raster = _label_map(view, reading)
    elif view.is_line:
        raster = _lines(view, reading, foot)
    elif layer.is_composite:
        raster = _composite(view, reading)
    elif layer.channel_axis is not None:
        raster = _photograph(view, reading)
    else:
        raster = _heat_map(view, reading)
    if name == NO_QUANTITY:
        return replace(raster, legend=None)
    notes = []
    if reading.ranges:
        assert layer.scale_by is not None
        undo = " (scale_by=None turns that off)" if "scale_by" in view.guessed else ""
        notes.append(f"each position along {view.name(layer.scale_by)} has its own range{undo}")
        notes += ["log scale"] if reading.ranges.log else []
    elif raster.scale and not reading.spans_array and None in (layer.vmin, layer.vmax):
        notes += [] if view.is_line else ["range of this view"]
    if name != "value":
        notes.append(f"showing {name}")
    if layer.log_scale and any(end is not None and end <= 0 for end in each_of(layer.vmin, 1)):
        notes.append("vmin is left out: a log scale has no place for it")
    if reading.level:
        notes.append(reading.level)
    elif reading.is_sampled and any(factor > 1 for factor in reading.layout.factors):
        notes.append("sampled, so a NaN may be missed")
    findings = reading.exceptions.findings
    return replace(raster, findings=findings).noting(*notes) if findings or notes else raster


def _pixel_words(view: View, reading: Reading) -> str:
    """What a pixel shows of its cells."""
    if reading.is_sampled:
        return "one value"
    has_outliers = any(where.any() for where in reading.exceptions.rare.values())
    if view.layer.pool == "auto" and has_outliers:
        return "mean, or an outlier,"
    return POOL_WORDS[view.layer.pool]


def _heat_map(view: View, reading: Reading) -> Raster:
    layer, colouring, shown = view.layer, reading.colouring, reading.exceptions.shown
    scale, dtype = colouring.scale, colouring.scan.drawn.dtype
    if reading.ranges:
        shown, scale, dtype = (
            reading.ranges.position(shown),
            Scale(0.0, 1.0, scale.cmap),
            np.dtype(float),
        )
    pooled = reading.pooled if shown is reading.pooled.mean else replace(reading.pooled, mean=shown)
    how, rare = _pixel_words(view, reading), reading.exceptions.rare
    raster = heat_map(view, reading.layout, pooled, scale, dtype, how, colouring.palette, rare)
    if reading.ranges:
        low = "its least" if layer.vmin is None else f"≤ {brief(layer.vmin)}"
        high = "its greatest" if layer.vmax is None else f"≥ {brief(layer.vmax)}"
        return replace(raster, legend=Legend(low, scale.cmap, high))
    if layer.cmap is None and (reason := grey_reason(view, colouring.scan.drawn.max)):
        return raster.noting(f"in grey, {reason}: cmap= changes that")
    return raster


def _label_map(view: View, reading: Reading) -> Raster:
    labels, exceptions, pool = reading.colouring.labels, reading.exceptions, view.layer.pool
    assert labels
    is_bool = view.layer.quantity.dtype.kind == "b"
    how = "the rarer value" if is_bool else "the rarest label"
    how = "any True" if is_bool and view.layer.is_overlay else how
    if reading.is_sampled or reading.is_mixed:
        how = "one value"
    elif pool in ("max", "min"):
        how = POOL_WORDS[pool]
    specials, notes = special_pixels(reading.pooled, reading.layout)
    codes = paint_specials(exceptions.shown.copy(), specials)
    raster = coded_map(view, reading.layout, codes, reading.colouring.palette, how, exceptions.rare)
    legend, span = label_legend(labels, codes, is_bool, exceptions.labels), ""
    if len(legend.swatches) > _MAX_SWATCHES:
        legend = Legend(swatches=legend.swatches[: _MAX_SWATCHES // 2], has_more=True)
        span = f" from {labels.low or int(view.layer.is_overlay)} to {labels.high}"
        span += ", whose colours repeat" if labels.high > 255 or labels.low < -1 else ""
    if view.layer.is_overlay:
        notes += [f"labels{span}"] if span else []
    elif not is_bool:
        notes.append(f"as labels{span}: cmap= gives a scale")
    return replace(raster, legend=legend, layout_notes=(*raster.layout_notes, *notes))


def _lines(view: View, reading: Reading, foot: int) -> Raster:
    colouring, pool, ranges = reading.colouring, view.layer.pool, reading.ranges
    pooled, scale = replace(reading.pooled, mean=reading.exceptions.shown), colouring.scale
    how = "least, mean and greatest of"
    if pool != "auto":
        pooled, how = replace(pooled, low=None, high=None), f"{POOL_WORDS[pool]} of"
    if reading.is_sampled:
        how += " a sample of"
    own_scales = None
    if ranges:
        own_scales = list(map(Scale, ranges.low.reshape(-1), ranges.high.reshape(-1)))
        low, mean, high = map(ranges.position, (pooled.ends[0], pooled.mean, pooled.ends[1]))
        pooled, scale = replace(pooled, mean=mean, low=low, high=high), Scale(0.0, 1.0)
    dtype, common = colouring.scan.drawn.dtype, colouring.palette.common
    raster = line_plot(view, reading.layout, pooled, scale, dtype, how, common, foot, own_scales)
    if "rows" in view.guessed and view.facets:
        return raster.noting(f"as lines: rows={view.facets[0]} gives a heat map")
    return raster


def _photograph(view: View, reading: Reading) -> Raster:
    colouring, channel = reading.colouring, view.layer.channel_axis
    assert channel is not None
    levels = (reading.ranges or colouring.scale).position(reading.exceptions.shown)
    light, channels = levels[..., :3], levels.shape[-1]
    if channels == 4:  # Alpha shows as a chequerboard.
        rows, cols = np.ogrid[: levels.shape[1], : levels.shape[2]]
        board = 0.6 + 0.2 * ((rows // 6 + cols // 6) % 2)[..., None]
        light = board + (light - board) * levels[..., 3:]
    notes = [] if reading.ranges else _exposure_notes(colouring)
    if not view.bare:
        notes.insert(0, f"{view.name(channel)} as {'RGBA'[:channels]}{_guess_words(view)}")
    return _in_colour(view, reading, np.array(light * 255 + 0.5, np.uint8, order="C"), notes)


def _composite(view: View, reading: Reading) -> Raster:
    channels, (first, *notes) = reading.channels, channel_notes(view, reading.channels)
    rgb = added(channels, reading.exceptions.shown, reading.pooled.count > 0)
    raster = _in_colour(view, reading, rgb, [first + _guess_words(view), *notes])
    return replace(raster, legend=channel_legend(view, channels))


def _guess_words(view: View) -> str:
    return " (a guess: channel_axis=None turns it off)" if "channel_axis" in view.guessed else ""


def _in_colour(view: View, reading: Reading, rgb: HostArray, notes: list[str]) -> Raster:
    """A pixel with a special value in any channel that is drawn has that value's colour."""
    colouring, is_on = reading.colouring, [one.is_on for one in reading.channels] or slice(None)
    specials, gap_notes = special_pixels(reading.pooled, reading.layout)
    in_any = {name: np.asarray(where[..., is_on].any(-1)) for name, where in specials.items()}
    codes = paint_specials(np.zeros(rgb.shape[:-1], np.uint8), in_any)
    if specials:
        rgb[codes > 0] = colouring.palette.rgb[codes[codes > 0]]
    how, rare = _pixel_words(view, reading), reading.exceptions.rare
    key = {"rgb": rgb, "scale": colouring.scale, "colour_notes": (*notes, *gap_notes)}
    return coded_map(view, reading.layout, codes, colouring.palette, how, rare, **key)


def _exposure_notes(colouring: Colouring) -> list[str]:
    """What is black and what is white, unless that is the usual 0 and 255, or 0 and 1."""
    scale, basis = colouring.scale, scale_basis(colouring.scan)
    is_clipped = basis.size and (basis.min() < scale.low or basis.max() > scale.high)
    if scale.low == 0 and scale.high in (1, 255) and not is_clipped:
        return []
    label = scale_labeller(scale, colouring.scan.drawn.dtype)
    note = f"{label(scale.low)} is black, {label(scale.high)} is full brightness"
    return [f"{note}, the rest is clipped" if is_clipped else note]
