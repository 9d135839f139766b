"""The report on the cast of one array, as HTML and as text."""

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.downsampling import Downsampled, Downsampling
from ndviz.analysis.dtypes.candidates import width_of
from ndviz.analysis.dtypes.casts import CastCounts, Change, PlainCast, sample_step
from ndviz.analysis.dtypes.formats import Fate, FloatFormat, Format, format_of
from ndviz.analysis.dtypes.numerals import in_full, parts_of
from ndviz.analysis.dtypes.quantisation import SCALE_BYTES, Quantisation
from ndviz.analysis.dtypes.rounding import MASKED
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
from ndviz.display.dtypes.bits import rounded_text
from ndviz.display.dtypes.magnitudes import magnitude_histogram
from ndviz.display.figure import Figure, raster_figure
from ndviz.display.header import header_of
from ndviz.display.markup import render
from ndviz.display.progress import progress_bar
from ndviz.display.relative_error import error_text, meaning_of_error
from ndviz.scene.defaults import panel_view
from ndviz.scene.layout import Layout, Screen, lay_out
from ndviz.scene.legend import Swatch
from ndviz.scene.maps import indexed_map
from ndviz.scene.palettes import SPECIAL_INDICES, palette_with
from ndviz.scene.reading import joined
from ndviz.scene.view import View
from ndviz.sources.windows import whole

Cast = PlainCast | Quantisation

FATE_COLOURS = ("#c3c9d2", "#56b4e9", "#f0c020", "#d55e00", "#7a3cff")
FATE_WORDS = {
    Fate.exact: "exact",
    Fate.rounded: "rounded",
    Fate.underflowed: "underflowed to 0",
    Fate.overflowed: "overflowed",
    Fate.invalid: "invalid",
}
_MASK_COLOUR = "#666b73"
# The harmful fates get the colour indices of special values, so that a rare one is ringed.
# The last entry is for `MASKED`, which is -1.
_COLOUR_INDICES = (
    0,
    1,
    SPECIAL_INDICES["neginf"],
    SPECIAL_INDICES["posinf"],
    SPECIAL_INDICES["nan"],
    2,
)
_PALETTE = palette_with(dict(zip(_COLOUR_INDICES, (*FATE_COLOURS, _MASK_COLOUR), strict=True)))
_SCREEN = Screen(max_element_size=28)
_HEIGHT = 190
_MAP_BYTES = 70_000
_WORST_OVERFLOW = "Worst overflow"
_LARGEST_ERROR = "Largest error"
_UNDEFINED = "undefined"


@dataclass(frozen=True, slots=True)
class CastView:
    html: str
    text: str
    counts: CastCounts
    worst: Change | None
    shape: str
    bytes_before: int
    bytes_after: int
    """This includes any scales, and assumes that values of under 8 bits are packed."""
    unstorable: int
    """How many values the target cannot store. They have no part in the relative error."""


class _ChangeRow(NamedTuple):
    title: str
    place: str
    before: str
    after: str
    error: str


def cast_view(view: View, target: np.dtype[Any], scaled: Quantisation | None = None) -> CastView:
    source = view.layer.source
    cast: Cast = scaled or PlainCast(source, target)
    half_width = max(200, view.width // 2 - 20)
    view = replace(panel_view(view, half_width + 19, _HEIGHT), lines=False)
    layout = lay_out(view, _SCREEN) if source.size else None
    with progress_bar(source) as progress:
        counts = cast.count(_whole_array_pooling(view, layout), progress)

    changes = _notable_changes(cast, counts)
    rows = [_change_row(title, change, cast) for title, change in changes.items()]
    legend = _fate_legend(counts)
    fate_map = chart = None
    if layout and len(legend) > 1:  # A map of a single fate would be one flat colour.
        fate_map = _fate_map(view, cast, layout, counts)
    if counts.magnitudes:
        chart = magnitude_histogram(
            counts.magnitudes,
            format_of(target),
            FATE_COLOURS,
            half_width,
            is_scaled=bool(scaled),
            is_sampled=sample_step(source.size) > 1,
        )

    unstorable = counts.counts[Fate.invalid]
    scale_count = 0
    scales = ""
    if scaled:
        scale_count = scaled.scales.size
        scales = _scales_text(view, scaled)
    else:
        unstorable += counts.counts[Fate.overflowed]
    header = header_of(source, view.names)
    shape = shape_text(source.shape, view.names)
    memory = memory_text(source.size, source.dtype, target, scale_count)
    sentences = _sentences(cast, counts, unstorable)
    advice, advice_code = _advice(cast, counts)
    html = render(
        "cast.html",
        header=header,
        target=target.name,
        scales=scales,
        memory=memory,
        legend=legend,
        sentences=sentences,
        advice=advice,
        advice_code=advice_code,
        fate_map=fate_map,
        chart=chart,
        rows=rows,
    )
    lines = [
        "  ".join(filter(None, (f"{header.dtype} → {target.name}", shape, scales, memory))),
        ", ".join(swatch.text for swatch in legend),
        *sentences,
        advice,
        *map(_change_line, rows),
    ]
    return CastView(
        str(html),
        "\n".join(filter(None, lines)),
        counts,
        changes.get(_LARGEST_ERROR),
        shape,
        bytes_before=source.nbytes,
        bytes_after=_packed_bytes(source.size, target, scale_count),
        unstorable=unstorable,
    )


def _whole_array_pooling(view: View, layout: Layout | None) -> Downsampling | None:
    if layout is None:
        return None
    window = whole(view.shape)
    if layout.window == window:
        return Downsampling(window, layout.factors, extremes=True)
    # The map shows only some facets, and reads them later. One pixel is enough for this pass.
    return Downsampling(window, view.shape, extremes=True)


def _fate_legend(counts: CastCounts) -> list[Swatch]:
    masked = counts.counts[MASKED]
    total = counts.counts.total() - masked
    legend = []
    for fate in Fate:
        if count := counts.counts[fate]:
            text = f"{count_text(count)} {FATE_WORDS[fate]} ({share_text(count, total)})"
            legend.append(Swatch(FATE_COLOURS[fate], text))
    if masked:
        legend.append(Swatch(_MASK_COLOUR, f"{count_text(masked)} masked and not counted"))
    return legend


def _fate_map(view: View, cast: Cast, layout: Layout, counts: CastCounts) -> Figure:
    """Draw the worst fate in each pixel. If only some facets fit, the harmed ones are included."""
    if layout.window == whole(view.shape):
        parts = [_downsampled(Downsampling(layout.window, layout.factors, extremes=True), counts)]
    else:
        layout = lay_out(view, _SCREEN, counts.notable)
        parts = []
        for window in layout.windows:
            pooling = Downsampling(window, layout.factors, extremes=True)
            parts.append(_downsampled(pooling, cast.count(pooling, window=window)))
    _, worst_fates = joined(view, parts).ends
    indices = np.array(_COLOUR_INDICES, np.uint8)[worst_fates.astype(np.intp)]
    raster = indexed_map(view, layout, indices, _PALETTE, "the worst change")
    return raster_figure(view, raster, _MAP_BYTES)


def _downsampled(pooling: Downsampling, counts: CastCounts) -> Downsampled:
    assert counts.patch
    return pooling.finish(counts.patch)


def memory_text(size: int, dtype: np.dtype[Any], target: np.dtype[Any], scales: int = 0) -> str:
    before = size * dtype.itemsize
    after = size * target.itemsize + scales * SCALE_BYTES
    text = f"{byte_size(before)} → {byte_size(after)}"
    if width_of(target) < 8:
        text += f" ({byte_size(_packed_bytes(size, target, scales))} if packed)"
    if after < before:
        return f"{text}, saves {byte_size(before - after)}"
    if after > before:
        return f"{text}, takes {byte_size(after - before)} more"
    return f"{text}, saves nothing"


def _packed_bytes(size: int, target: np.dtype[Any], scales: int) -> int:
    value_bytes = size * target.itemsize
    if width_of(target) < 8:
        value_bytes = (size * width_of(target) + 7) // 8
    return value_bytes + scales * SCALE_BYTES


def _sentences(cast: Cast, counts: CastCounts, unstorable: int) -> list[str]:
    if not cast.source.size:
        return ["The array is empty."]
    sentences = []
    if counts.counts[Fate.overflowed]:
        sentences.append(_overflow_sentence(cast))
    if counts.counts[Fate.invalid]:
        kinds = " and no ".join(_missing_values(format_of(cast.target)))
        sentences.append(f"Some values are invalid because {cast.target.name} has no {kinds}.")
    if loss := loss_text(counts, unstorable):
        sentences.append(loss)
    return sentences


def _overflow_sentence(cast: Cast) -> str:
    form = format_of(cast.target)
    limits = f"{rounded_text(Fraction(form.min))} to {rounded_text(Fraction(form.max))}"
    sentence = f"Some values overflow because {cast.target.name} holds only {limits}"
    if isinstance(cast, Quantisation):
        return f"{sentence}, times the scale."
    return f"{sentence}."


def _missing_values(form: Format) -> list[str]:
    if not isinstance(form, FloatFormat):
        return ["NaN", "infinity"]
    has = {
        "NaN": form.nan_pattern is not None,
        "infinity": form.has_inf,
        "zero": form.has_zero,
        "negative values": form.signed,
    }
    return [name for name in has if not has[name]]


def loss_text(counts: CastCounts, unstorable: int) -> str:
    """Return a sentence on the relative error, or "" if there is none."""
    error = counts.norms.rel_error
    if not error:
        return ""
    subject = "The relative error"
    if unstorable:
        subject = (
            f"Without the {counted(unstorable, 'value')} that cannot be stored, the relative error"
        )
    return f"{subject} is {error_text(error)}, {meaning_of_error(error)}."


def _scales_text(view: View, cast: Quantisation) -> str:
    axis = cast.grouping.axis
    group = cast.grouping.group
    if axis is None and not group:
        return f"scale {brief(cast.scales[0])}"
    sharers = []
    if group:
        sharers.append(f"{count_text(group)} values")
    if axis is not None:
        sharers.append(f"index of {axis_name(view.names, axis)}")
    return f"{counted(cast.scales.size, 'scale')}, one for each {' at each '.join(sharers)}"


def _advice(cast: Cast, counts: CastCounts) -> tuple[str, str]:
    """Return what to try if every value becomes 0, and the code in that sentence."""
    if not counts.vanishes:
        return "", ""
    code = "scale='absmax'"
    if isinstance(cast, Quantisation):
        return f"Every value becomes 0, so the scale is too large. Try {code}.", code
    can_be_scaled = cast.target.itemsize <= 2 and kind_of(cast.source.dtype) != "complex"
    if can_be_scaled:
        return f"Every value becomes 0. Try {code}.", code
    return "Every value becomes 0. Multiply the values by a large number before the cast.", ""


def _notable_changes(cast: Cast, counts: CastCounts) -> dict[str, Change]:
    indices = {
        _WORST_OVERFLOW: counts.furthest.index if counts.furthest else None,
        _LARGEST_ERROR: counts.worst.index if counts.worst else None,
        "First underflow": counts.firsts.get(Fate.underflowed),
        "First invalid value": counts.firsts.get(Fate.invalid),
    }
    return {title: cast.change_at(index) for title, index in indices.items() if index is not None}


def _change_row(title: str, change: Change, cast: Cast) -> _ChangeRow:
    before, after = distinct_texts(change.before, change.after)
    if change.after is None:
        after = _UNDEFINED
    elif title == _WORST_OVERFLOW and isinstance(cast, Quantisation):
        after += " (clipped)"
    elif title == _WORST_OVERFLOW and kind_of(change.after.dtype) == "int":
        after += " (wraps around)"
    error = "" if change.error is None else brief(change.error)
    return _ChangeRow(title, index_text(change.index), before, after, error)


def _change_line(row: _ChangeRow) -> str:
    if row.after == _UNDEFINED:
        return f"{row.title}: at {row.place}, no standard says what {row.before} becomes."
    line = f"{row.title}: at {row.place}, {row.before} becomes {row.after}."
    if row.error:
        line += f" The error is {row.error}."
    return line


def distinct_texts(*values: Any) -> list[str]:
    """Return values of different types as texts that are equal only if the values are.

    The shortest digits that identify a float32 are not its value, and mislead beside a float64.
    """
    dtypes = {getattr(value, "dtype", None) for value in values if value is not np.ma.masked}
    if len(dtypes) == 1:
        return [exact(value, 60) for value in values]
    return [_text_in_widest_type(value) for value in values]


def _text_in_widest_type(value: Any) -> str:
    if not isinstance(value, np.generic):
        return exact(value, 60)
    kind = kind_of(value.dtype)
    if kind == "float":
        all_digits = in_full(parts_of(value)[0])
        if len(all_digits) <= 24:
            return all_digits
    if kind in ("float", "complex") and value.itemsize <= 8:
        value = value.astype(np.float64 if kind == "float" else np.complex128)
    return exact(value, 60)
