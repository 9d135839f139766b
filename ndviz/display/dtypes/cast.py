"""The picture and the text of a cast's report."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.candidates import width_of
from ndviz.analysis.dtypes.casts import CastCounts, Change, change_at, count_cast, sample_step
from ndviz.analysis.dtypes.formats import Fate, format_of
from ndviz.analysis.dtypes.numerals import in_full, parts_of
from ndviz.analysis.dtypes.rounding import MASKED
from ndviz.analysis.kinds import kind_of
from ndviz.analysis.pooling import Pooled, Pooling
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
from ndviz.scene.text import brief, byte_size, count_text, exact, index_text, shape_text, share_text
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


@dataclass(frozen=True, slots=True)
class CastView:
    html: str
    text: str
    counts: CastCounts
    worst: Change | None


def memory_text(size: int, dtype: np.dtype[Any], target: np.dtype[Any]) -> str:
    before, after = size * dtype.itemsize, size * target.itemsize
    change = f"saves {byte_size(before - after)}"
    if after >= before:
        change = f"takes {byte_size(after - before)} more" if after > before else "the same memory"
    sizes = f"{byte_size(before)} → {byte_size(after)}"
    if width_of(target) < 8:
        sizes += f" ({byte_size(-(-size * width_of(target) // 8))} if packed)"
    return f"{sizes}, {change}"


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


def _change_row(label: str, change: Change) -> list[str]:
    before, after = distinct_texts(change.before, change.after)
    if change.after is None:
        after = "undefined"
    elif label == "first overflowed" and kind_of(change.after.dtype) == "int":
        after += " (wraps)"
    error = "" if change.error is None else brief(change.error)
    return [label, index_text(change.index), before, after, error]


def _fate_map(view: View, target: np.dtype[Any], layout: Layout, counts: CastCounts) -> Figure:
    """The worst fate in each pixel. If only some facets fit, those of the first harm are drawn."""

    def pooled(pooling: Pooling, counts: CastCounts | None = None) -> Pooled:
        counts = counts or count_cast(view.layer.source, target, pooling, window=pooling.window)
        assert counts.patch
        return pooling.finish(counts.patch)

    if layout.window == whole(view.shape):
        parts = [pooled(Pooling(layout.window, layout.factors, True), counts)]
    else:
        layout = lay_out(view, _SCREEN, list(counts.firsts.values()))
        parts = [pooled(Pooling(window, layout.factors, True)) for window in layout.windows]
    fates = joined(view, parts).ends[1].astype(np.intp)
    raster = coded_map(view, layout, np.array(_CODES, np.uint8)[fates], _PALETTE, "the worst")
    return raster_figure(view, raster, _MAP_LIMIT)


def cast_view(view: View, target: np.dtype[Any]) -> CastView:
    source, half = view.layer.source, max(200, view.width // 2 - 20)
    view, layout, pooling = replace(panel_view(view, half + 19, _HEIGHT), lines=False), None, None
    if source.size:
        layout, window = lay_out(view, _SCREEN), whole(source.shape)
        pooling = Pooling(window, layout.factors if layout.window == window else source.shape, True)
    with progress_bar(source) as progress:
        cast = count_cast(source, target, pooling, progress)
    worst = change_at(source, target, cast.worst.index) if cast.worst else None
    rows = [_change_row("largest error", worst)] if worst else []
    for fate in (Fate.underflowed, Fate.overflowed, Fate.invalid):
        if fate in cast.firsts:
            rows.append(
                _change_row(f"first {fate.name}", change_at(source, target, cast.firsts[fate]))
            )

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
        figure = _fate_map(view, target, layout, cast)
        where, notes = figure.html, list(figure.notes)
    if cast.magnitudes:
        chart = magnitude_chart(cast.magnitudes, format_of(target), FATE_COLOURS, half)
        sampled = ", from a sample and the extremes" if sample_step(source.size) > 1 else ""
        notes.append(f"bars count finite values other than zero{sampled}; low ones are enlarged")

    header, memory = header_of(source, view.names), memory_text(source.size, source.dtype, target)
    parts = {"header": header, "target": target.name, "memory": memory, "counts": counts}
    html = render("cast.html", **parts, where=where, chart=chart, notes=notes, rows=rows)
    lines = [
        f"{header.dtype} → {target.name}  {shape_text(source.shape, view.names)}  {memory}",
        ", ".join(count.text for count in counts) or notes[0],
    ]
    for label, index, before, after, error in rows:
        line = f"{label} at {index}: {before} → {after}"
        lines.append(f"{line}, off by {error}" if error else line)
    return CastView(str(html), "\n".join(lines), cast, worst)
