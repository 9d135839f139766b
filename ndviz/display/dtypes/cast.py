"""The picture and the text of a cast's report."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.candidates import width_of
from ndviz.analysis.dtypes.casts import CastCounts, Change, PlainCast, sample_step
from ndviz.analysis.dtypes.formats import Fate, format_of
from ndviz.analysis.dtypes.numerals import in_full, parts_of
from ndviz.analysis.dtypes.quantisation import SCALE_BYTES, Quantisation
from ndviz.analysis.dtypes.rounding import MASKED
from ndviz.analysis.pooling import Pooled, Pooling
from ndviz.core.formatting import (
    axis_name,
    brief,
    byte_size,
    count_text,
    counted,
    exact,
    index_text,
    shape_text,
    share_text,
)
from ndviz.core.kinds import kind_of
from ndviz.display.dtypes.errors import error_text, size_words
from ndviz.display.dtypes.magnitudes import magnitude_chart
from ndviz.display.figure import Figure, raster_figure
from ndviz.display.header import header_of
from ndviz.display.markup import render
from ndviz.display.progress import progress_bar
from ndviz.scene.defaults import panel_view
from ndviz.scene.layout import Layout, Screen, lay_out
from ndviz.scene.legend import Swatch
from ndviz.scene.maps import coded_map
from ndviz.scene.palettes import SPECIAL_CODES, palette_with
from ndviz.scene.reading import joined
from ndviz.scene.view import View
from ndviz.sources.windows import whole

FATE_COLOURS = ("#c3c9d2", "#56b4e9", "#f0c020", "#d55e00", "#7a3cff")
_MASK_COLOUR = "#666b73"
# Harm takes the codes of special values, so that a rare case is ringed. Index -1 is `MASKED`.
_CODES = (0, 1, SPECIAL_CODES["neginf"], SPECIAL_CODES["posinf"], SPECIAL_CODES["nan"], 2)
_PALETTE = palette_with(dict(zip(_CODES, (*FATE_COLOURS, _MASK_COLOUR), strict=True)))
_SCREEN = Screen(largest_cell=28)
_HEIGHT = 190
_MAP_LIMIT = 70_000
_WORST_OVERFLOW = "worst overflow"


@dataclass(frozen=True, slots=True)
class CastView:
    html: str
    text: str
    counts: CastCounts
    worst: Change | None
    shape: str
    sizes: tuple[int, int]
    """The bytes before and after, packed and with any scales."""
    left_out: int
    """How many values have no counterpart, and so no part in the relative error."""


def memory_text(size: int, dtype: np.dtype[Any], target: np.dtype[Any], scales: int = 0) -> str:
    before, after = size * dtype.itemsize, size * target.itemsize + scales * SCALE_BYTES
    change = f"saves {byte_size(before - after)}"
    if after >= before:
        change = f"takes {byte_size(after - before)} more" if after > before else "the same memory"
    sizes = f"{byte_size(before)} → {byte_size(after)}"
    if width_of(target) < 8:
        sizes += f" ({byte_size(_packed(size, target, scales))} if packed)"
    return f"{sizes}, {change}"


def _packed(size: int, target: np.dtype[Any], scales: int) -> int:
    bits = width_of(target) if width_of(target) < 8 else 8 * target.itemsize
    return -(-size * bits // 8) + scales * SCALE_BYTES


def loss_text(cast: CastCounts, left_out: int) -> str:
    """The relative error, and what it means."""
    if not (error := cast.norms.rel_error):
        return ""
    without = f", without the {count_text(left_out)} that cannot be stored" * bool(left_out)
    return f"relative error {error_text(error)}{without}: {size_words(error)}"


def _scales_text(view: View, cast: Quantisation) -> str:
    axis, group = cast.grouping.axis, cast.grouping.group
    if axis is None and not group:
        return f"scale {brief(cast.scales[0])}"
    sharers = [f"{count_text(group)} values"] if group else []
    sharers += [] if axis is None else [f"position of {axis_name(view.names, axis)}"]
    return f"{counted(cast.scales.size, 'scale')}, one for each {' at each '.join(sharers)}"


def _advice(cast: PlainCast | Quantisation, counts: CastCounts) -> str:
    if not counts.vanishes:
        return ""
    if isinstance(cast, Quantisation):
        return "every value becomes 0, so the scale is too large: try scale='absmax'"
    is_narrow = cast.target.itemsize <= 2 and kind_of(cast.source.dtype) != "complex"
    return "every value becomes 0: " + (
        "try scale='absmax'" if is_narrow else "scale them up first"
    )


def distinct_texts(*values: Any) -> list[str]:
    """Values of different types, as text that is the same only if they are.

    The shortest digits that identify a float32 are not its value, and mislead beside a float64.
    """
    if len({getattr(value, "dtype", None) for value in values if value is not np.ma.masked}) == 1:
        return [exact(value, 60) for value in values]
    return [_widened(value) for value in values]


def _widened(value: Any) -> str:
    kind = kind_of(value.dtype) if isinstance(value, np.generic) else None
    if kind == "float" and len(full := in_full(parts_of(value)[0])) <= 24:
        return full
    if kind in ("float", "complex") and value.itemsize <= 8:
        value = value.astype(np.float64 if kind == "float" else np.complex128)
    return exact(value, 60)


def _change_row(label: str, change: Change, is_scaled: bool) -> list[str]:
    before, after = distinct_texts(change.before, change.after)
    if change.after is None:
        after = "undefined"
    elif label == _WORST_OVERFLOW and (is_scaled or kind_of(change.after.dtype) == "int"):
        after += " (clipped)" if is_scaled else " (wraps)"
    error = "" if change.error is None else brief(change.error)
    return [label, index_text(change.index), before, after, error]


def _fate_map(
    view: View, cast: PlainCast | Quantisation, layout: Layout, counts: CastCounts
) -> Figure:
    """The worst fate in each pixel. If only some facets fit, those of the first harm are drawn."""

    def pooled(pooling: Pooling, counts: CastCounts | None = None) -> Pooled:
        counts = counts or cast.count(pooling, window=pooling.window)
        assert counts.patch
        return pooling.finish(counts.patch)

    if layout.window == whole(view.shape):
        parts = [pooled(Pooling(layout.window, layout.factors, True), counts)]
    else:
        layout = lay_out(view, _SCREEN, counts.notable)
        parts = [pooled(Pooling(window, layout.factors, True)) for window in layout.windows]
    fates = joined(view, parts).ends[1].astype(np.intp)
    raster = coded_map(view, layout, np.array(_CODES, np.uint8)[fates], _PALETTE, "the worst")
    return raster_figure(view, raster, _MAP_LIMIT)


def cast_view(view: View, target: np.dtype[Any], scaled: Quantisation | None = None) -> CastView:
    source, half = view.layer.source, max(200, view.width // 2 - 20)
    view, layout, pooling = replace(panel_view(view, half + 19, _HEIGHT), lines=False), None, None
    if source.size:
        layout, window = lay_out(view, _SCREEN), whole(source.shape)
        pooling = Pooling(window, layout.factors if layout.window == window else source.shape, True)
    how = scaled or PlainCast(source, target)
    with progress_bar(source) as progress:
        cast = how.count(pooling, progress)
    places = {
        _WORST_OVERFLOW: cast.furthest.index if cast.furthest else None,
        "largest error": cast.worst.index if cast.worst else None,
        "first underflowed": cast.firsts.get(Fate.underflowed),
        "first invalid": cast.firsts.get(Fate.invalid),
    }
    changes = {label: how.change_at(index) for label, index in places.items() if index is not None}
    rows = [_change_row(label, change, bool(scaled)) for label, change in changes.items()]

    total = source.size - cast.counts[MASKED]
    counts = [
        Swatch(FATE_COLOURS[fate], f"{count_text(count)} {fate.name} ({share_text(count, total)})")
        for fate in Fate
        if (count := cast.counts[fate])
    ]
    if masked := cast.counts[MASKED]:
        counts.append(Swatch(_MASK_COLOUR, f"{count_text(masked)} masked, left out"))

    where, chart, notes = None, None, [] if layout else ["empty: there are no values"]
    if layout and len(counts) > 1:  # One fate is everywhere.
        figure = _fate_map(view, how, layout, cast)
        where, notes = figure.html, list(figure.notes)
    if cast.magnitudes:
        chart = magnitude_chart(cast.magnitudes, format_of(target), FATE_COLOURS, half)
        sampled = ", from a sample and the extremes" if sample_step(source.size) > 1 else ""
        notes.append(f"bars count finite values other than zero{sampled}; low ones are enlarged")

    count = scaled.scales.size if scaled else 0
    left_out = cast.counts[Fate.invalid] + (0 if scaled else cast.counts[Fate.overflowed])
    header, shape = header_of(source, view.names), shape_text(source.shape, view.names)
    scales = _scales_text(view, scaled) if scaled else ""
    memory = memory_text(source.size, source.dtype, target, count)
    loss, advice = loss_text(cast, left_out), _advice(how, cast)
    parts = {"header": header, "target": target.name, "scales": scales, "memory": memory}
    findings = {"counts": counts, "loss": loss, "advice": advice, "rows": rows}
    html = render("cast.html", **parts, **findings, where=where, chart=chart, notes=notes)
    lines = [
        "  ".join(filter(None, (f"{header.dtype} → {target.name}", shape, scales, memory))),
        ", ".join(count.text for count in counts) or notes[0],
        *filter(None, (loss, advice)),
    ]
    for label, index, before, after, error in rows:
        line = f"{label} at {index}: {before} → {after}"
        lines.append(f"{line}, off by {error}" if error else line)
    sizes = (source.nbytes, _packed(source.size, target, count))
    worst = changes.get("largest error")
    return CastView(str(html), "\n".join(lines), cast, worst, shape, sizes, left_out)
