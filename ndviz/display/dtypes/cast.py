"""The picture and the text of a cast's report."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.candidates import width_of
from ndviz.analysis.dtypes.casts import CastCounts, Change, change_at, count_cast, sample_step
from ndviz.analysis.dtypes.formats import Fate, format_of
from ndviz.analysis.dtypes.numerals import in_full, parts_of
from ndviz.analysis.dtypes.rounding import MASKED
from ndviz.analysis.kinds import kind_of
from ndviz.display.dtypes.magnitudes import magnitude_chart
from ndviz.display.dtypes.sheet import coloured, sheet_for
from ndviz.display.header import header_of
from ndviz.display.legend import Swatch
from ndviz.display.look.rings import RING_NOTE
from ndviz.display.markup import render
from ndviz.display.progress import progress_bar
from ndviz.display.settings import Settings
from ndviz.scene.palettes import SPECIAL_CODES
from ndviz.scene.text import brief, byte_size, count_text, exact, index_text, shape_text
from ndviz.sources.source import Source

FATE_COLOURS = ("#c3c9d2", "#56b4e9", "#f0c020", "#d55e00", "#7a3cff")
_MASK_COLOUR = "#666b73"
# Harm takes the codes of marks, so that a rare case of it is ringed. Index -1 is `MASKED`.
_CODES = (0, 1, SPECIAL_CODES["neginf"], SPECIAL_CODES["posinf"], SPECIAL_CODES["nan"], 2)
_HEIGHT, _BUDGET = 150, 60_000


@dataclass(frozen=True, slots=True)
class CastView:
    html: str
    text: str
    tally: CastCounts
    worst: Change | None


def share_text(count: int, total: int) -> str:
    """A percentage that says 0 or 100 only if it is so."""
    share = 100 * count / total
    if 0 < count < total and not 0.1 <= share <= 99.9:
        return "<0.1%" if share < 1 else ">99.9%"
    return f"{share:.1f}".removesuffix(".0") + "%"


def memory_text(size: int, dtype: np.dtype[Any], target: np.dtype[Any]) -> str:
    before, after = size * dtype.itemsize, size * target.itemsize
    change = f"{'saves' if after < before else 'takes'} {byte_size(abs(before - after))}"
    change = "the same memory" if before == after else change + " more" * (after > before)
    packed = f" ({byte_size(-(-size * width_of(target) // 8))} if packed)" * (width_of(target) < 8)
    return f"{byte_size(before)} → {byte_size(after)}{packed}, {change}"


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


def cast_view(source: Source, target: np.dtype[Any], settings: Settings) -> CastView:
    half = max(200, settings.style.width // 2 - 20)
    sheet = (
        sheet_for(source.shape, settings, (_HEIGHT, half - 45), _BUDGET) if source.size else None
    )
    pooling = sheet.pooling(extremes=True) if sheet else None
    with progress_bar(source) as progress:
        tally = count_cast(source, target, pooling, progress)
    worst = change_at(source, target, tally.worst.index) if tally.worst else None
    rows = [_change_row("largest error", worst)] if worst else []
    for fate in (Fate.underflowed, Fate.overflowed, Fate.invalid):
        if fate in tally.firsts:
            rows.append(
                _change_row(f"first {fate.name}", change_at(source, target, tally.firsts[fate]))
            )

    total = source.size - tally.counts[MASKED]
    counts = [
        Swatch(FATE_COLOURS[fate], f"{count_text(count)} {fate.name} ({share_text(count, total)})")
        for fate in Fate
        if (count := tally.counts[fate])
    ]
    if masked := tally.counts[MASKED]:
        counts.append(Swatch(_MASK_COLOUR, f"{count_text(masked)} masked, left out"))

    where, chart, notes = None, None, [] if sheet else ["empty: there are no values"]
    if sheet and pooling and tally.patch and len(counts) > 1:  # One fate is everywhere.
        fates = np.asarray(pooling.finish(tally.patch).high).astype(np.intp)
        rgb = coloured(dict(zip(_CODES, (*FATE_COLOURS, _MASK_COLOUR), strict=True)))
        where, ringed = sheet.painted(np.asarray(np.array(_CODES, np.uint8)[fates]), rgb)
        notes = sheet.notes("the worst") + [RING_NOTE] * ringed
    if tally.magnitudes:
        chart = magnitude_chart(tally.magnitudes, format_of(target), FATE_COLOURS, half)
        sampled = ", from a sample and the extremes" * (sample_step(source.size) > 1)
        notes.append(f"bars count finite values other than zero{sampled}; low ones are enlarged")

    header, memory = (
        header_of(source, settings.names),
        memory_text(source.size, source.dtype, target),
    )
    parts = {"header": header, "target": target.name, "memory": memory, "counts": counts}
    html = render("cast.html", **parts, where=where, chart=chart, notes=notes, rows=rows)
    lines = [
        f"{header.dtype} → {target.name}  {shape_text(source.shape, settings.names)}  {memory}",
        ", ".join(count.text for count in counts) or notes[0],
    ]
    for label, index, before, after, error in rows:
        lines.append(f"{label} at {index}: {before} → {after}" + f", off by {error}" * bool(error))
    return CastView(str(html), "\n".join(lines), tally, worst)
