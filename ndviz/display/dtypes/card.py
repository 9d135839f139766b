"""The card of a dtype: how its bits or bytes are laid out, and which values it can hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import log10
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.candidates import width_of
from ndviz.analysis.dtypes.formats import FloatFormat, Format, IntFormat, format_of
from ndviz.analysis.dtypes.numerals import in_full
from ndviz.core.formatting import brief, count_text, counted, printable
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.core.phrases import listed
from ndviz.core.type_flags import type_flag_of
from ndviz.display import theme
from ndviz.display.dtypes.bits import BitField, bit_fields, rounded_text, short_text
from ndviz.display.markup import render

_MAX_SPANS = 64
_YEAR = 31_556_952
_SECONDS = {
    "Y": _YEAR, "M": _YEAR / 12, "W": 604_800, "D": 86_400, "h": 3600, "m": 60, "s": 1,
    "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12, "fs": 1e-15, "as": 1e-18,
}  # fmt: skip
_NUMBER_NOUNS = {"bool": "true or false", "float": "floating point", "complex": "complex"}
_OTHER_NOUNS = {
    "U": "text",
    "T": "text",
    "S": "bytes",
    "M": "date and time",
    "m": "duration",
    "O": "Python objects",
    "V": "raw bytes",
}

_Facts = Iterator[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class ByteSpan:
    """Some bytes of a record: a field, or padding, which has no dtype."""

    name: str
    offset: int
    size: int
    dtype: str = ""
    colour: str = theme.GREY


@dataclass(frozen=True, slots=True)
class DtypeCard:
    name: str
    tags: list[str]
    facts: dict[str, str]
    fields: Sequence[BitField] = ()
    example: str = ""
    spans: Sequence[ByteSpan] = ()
    unlisted_spans: int = 0

    @property
    def span_rows(self) -> list[tuple[str, int, int, str]]:
        return [(span.name, span.offset, span.size, span.dtype) for span in self.spans]

    def html(self) -> str:
        return str(render("dtype_card.html", card=self))

    def text(self) -> str:
        lines = ["  ".join((self.name, *self.tags))]
        if self.fields:
            widths = [f"{field.name}: {counted(len(field.bits), 'bit')}" for field in self.fields]
            lines.append(" | ".join(widths))
        for span in self.spans:
            lines.append(f"{span.offset:>6}  {span.name}  {span.dtype}  {span.size} B")
        if self.unlisted_spans:
            lines.append(f"The list leaves out {self.unlisted_spans:,} more.")
        width = max(map(len, self.facts))
        lines += [f"{name:<{width}}  {fact}" for name, fact in self.facts.items()]
        return "\n".join(lines)


def card_of(dtype: np.dtype[Any]) -> DtypeCard:
    kind = kind_of(dtype)
    if kind in NUMBER_KINDS:
        card = _number_card(dtype)
    elif kind == "record":
        card = _record_card(dtype)
    else:
        if dtype.subdtype:
            noun = "subarray"
        else:
            noun = _OTHER_NOUNS.get(dtype.kind, "other")
        card = DtypeCard(printable(dtype, 80), [noun], dict(_other_facts(dtype)))
    facts = dict(card.facts)
    if kind != "record":
        facts["byte order"] = _byte_order(dtype)
    flag = type_flag_of(dtype)
    if flag is None:
        facts["MXNet type flag"] = "none"
    else:
        facts["MXNet type flag"] = str(int(flag))
    return replace(card, tags=[*card.tags, counted(dtype.itemsize, "byte")], facts=facts)


def _number_card(dtype: np.dtype[Any]) -> DtypeCard:
    kind = kind_of(dtype)
    form = format_of(dtype)
    facts = {}
    if kind == "complex":
        facts["parts"] = f"The real part comes first. Each part is a {form.dtype}, as shown here."
    if isinstance(form, FloatFormat):
        facts.update(_float_facts(form))
    else:
        facts.update(_integer_facts(form))
    integer_noun = "signed integer" if form.min else "unsigned integer"
    tags = [_NUMBER_NOUNS.get(kind, integer_noun), counted(width_of(dtype), "bit")]
    return DtypeCard(dtype.name, tags, facts, *_example(form))


def _example(form: Format) -> tuple[list[BitField], str]:
    if isinstance(form, FloatFormat):
        pattern = form.store(Fraction("3.3"))[1] or 0
        stored = in_full(form.decode(pattern))
        return bit_fields(form, pattern), f"For example, 3.3 is stored in these bits, as {stored}."
    number = max(-5, form.min) or min(5, form.max)
    return bit_fields(form, number % 2**form.bits), f"For example, these are the bits of {number}."


def _float_facts(form: FloatFormat) -> _Facts:
    yield "range", f"{short_text(form.min, sign_of_rounding='about')} to {rounded_text(form.max)}"
    smallest = f"{short_text(form.smallest_normal)} with full precision"
    if form.has_zero:
        smallest += f", and {short_text(form.smallest)} with fewer digits (subnormal)"
    yield "smallest above 0", smallest
    yield "precision", f"about {(form.mantissa_bits + 1) * log10(2):.1f} decimal digits"
    yield (
        "eps",
        f"The step from 1 to the next value is 2^−{form.mantissa_bits} ({short_text(form.eps)}).",
    )
    limit = form.max_exact_integer
    limit_text = count_text(limit)
    if limit > 1000 and limit.bit_count() == 1:
        limit_text += f" = 2^{limit.bit_length() - 1}"
    yield "integers", f"Every integer from 1 to {limit_text} is exact."
    yield "special values", _special_values(form)


def _special_values(form: FloatFormat) -> str:
    has = {"NaN": form.nan_pattern is not None, "±inf": form.has_inf, "−0": form.has_negative_zero}
    present = [name for name in has if has[name]]
    has |= {"zero": form.has_zero, "negative values": form.signed}
    missing = [f"no {name}" for name in has if not has[name]]
    sentences = []
    if present:
        sentences.append(f"It has {listed(present)}.")
    if missing:
        sentences.append(f"It has {listed(missing)}.")
    return " ".join(sentences)


def _integer_facts(form: IntFormat) -> _Facts:
    if form.dtype.kind == "b":
        yield "range", "False (0) or True (1). Any other number becomes True."
        return
    yield "range", f"every integer from {form.min:,} to {form.max:,}"
    value_bits = form.bits - 1 if form.min else form.bits
    yield "precision", f"exact, with about {value_bits * log10(2):.1f} decimal digits"
    yield "overflow", f"It wraps around: {form.max} + 1 gives {form.min}."
    yield "special values", "It has no NaN and no infinity."


def time_range(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """Return the min and the max of a time type, or None twice if it has no unit yet."""
    if np.datetime_data(dtype)[0] == "generic":
        return None, None
    low, high = np.array([1 - 2**63, 2**63 - 1]).astype(dtype)
    return low, high


def _other_facts(dtype: np.dtype[Any]) -> _Facts:
    if dtype.subdtype:
        yield "holds", printable(f"an array of {dtype.base} with the shape {dtype.shape}")
    elif dtype.kind == "U":
        yield from _fixed_width_facts(dtype.itemsize // 4, "characters of 4 bytes each")
        yield "range", "U+0000 to U+10FFFF"
    elif dtype.kind == "S":
        yield from _fixed_width_facts(dtype.itemsize, "bytes")
        yield "range", "0 to 255 in each byte"
    elif dtype.kind == "T":
        yield "width", "Any length, in UTF-8. Long text is stored outside the array."
        yield "range", "U+0000 to U+10FFFF"
    elif dtype.kind in "mM":
        yield from _time_facts(dtype)
    elif dtype.kind == "O":
        yield "holds", "a pointer to any Python object"


def _fixed_width_facts(width: int, unit: str) -> _Facts:
    if width:
        yield "width", f"{width:,} {unit}. A longer value is cut off."
    else:
        yield "width", "It is set by the longest value when an array is made."
    yield "padding", "A shorter value is filled with zero bytes, so zero bytes at its end are lost."


def _time_facts(dtype: np.dtype[Any]) -> _Facts:
    unit, count = np.datetime_data(dtype)
    if unit in _SECONDS:
        yield "step", f"{count} {unit}. A value is a 64-bit count of these steps."
        yield "range", _time_span(dtype, 2.0**63 * count * _SECONDS[unit], count)
    else:
        yield "step", "It has no unit yet."
    yield "special values", "It has NaT (not a time)."


def _time_span(dtype: np.dtype[Any], seconds: float, count: int) -> str:
    # NumPy prints a wrong year at the limits of the coarse units, so those get no dates.
    if dtype.kind == "M" and count == 1 and seconds < 1e6 * _YEAR:
        return "{} to {}".format(*time_range(dtype))
    span = f"± {brief(seconds)} seconds"
    if seconds > _YEAR:
        span = f"± {brief(seconds / _YEAR)} years"
    if dtype.kind == "M":
        return f"1970 {span}"
    return span


def _byte_order(dtype: np.dtype[Any]) -> str:
    if dtype.byteorder == "|" or dtype.itemsize == 1:
        return "does not apply"
    if np.little_endian == dtype.isnative:
        order = "little-endian"
    else:
        order = "big-endian"
    if dtype.isnative:
        return f"{order}, as on this machine"
    return f"{order}, unlike this machine"


def _record_card(dtype: np.dtype[Any]) -> DtypeCard:
    spans = list(_spans(dtype, "", 0))
    padding = sum(span.size for span in spans if not span.dtype)
    facts = {"padding": f"{padding:,} of {counted(dtype.itemsize, 'byte')}"}
    facts["alignment"] = "NumPy does not align the fields."
    if dtype.isalignedstruct:
        facts["alignment"] = "The fields are aligned as in a C struct."
    tags = [counted(len(dtype.names or ()), "field")]
    shown = spans[:_MAX_SPANS]
    return DtypeCard("record", tags, facts, spans=shown, unlisted_spans=len(spans) - len(shown))


def _spans(dtype: np.dtype[Any], prefix: str, start: int) -> Iterator[ByteSpan]:
    fields: Any = dtype.fields
    by_offset = sorted(dtype.names or (), key=lambda name: fields[name][1])
    end = 0
    for number, name in enumerate(by_offset):
        field, offset = fields[name][:2]
        if offset > end:
            yield ByteSpan("padding", start + end, offset - end)
        if field.names:
            yield from _spans(field, f"{prefix}{name}.", start + offset)
        else:
            type_text = printable(f"{field.base} {field.shape}" if field.shape else field, 40)
            if offset < end:
                type_text += " (overlaps)"
            label = printable(prefix + name, 40)
            yield ByteSpan(label, start + offset, field.itemsize, type_text, theme.accent(number))
        end = max(end, offset + field.itemsize)
    if dtype.itemsize > end:
        yield ByteSpan("padding", start + end, dtype.itemsize - end)
