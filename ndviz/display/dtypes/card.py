"""A type's card: its layout, and what it can hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from math import log10
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.candidates import width_of
from ndviz.analysis.dtypes.formats import FloatFormat, Format, format_of
from ndviz.analysis.dtypes.numerals import in_full
from ndviz.core.formatting import brief, count_text, counted, printable
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.core.type_flags import type_flag_of
from ndviz.display import theme
from ndviz.display.dtypes.bits import BitField, bit_fields, short
from ndviz.display.markup import render

_MAX_SPANS = 64
_YEAR = 31_556_952
_SECONDS = {"Y": _YEAR, "M": _YEAR / 12, "W": 604_800, "D": 86_400, "h": 3600, "m": 60, "s": 1}
_SECONDS |= {f"{prefix}s": 1000.0**-power for power, prefix in enumerate("munpfa", start=1)}
_NOUNS = {"U": "text", "T": "text", "S": "bytes", "M": "date and time", "m": "duration"}
_NOUNS |= {"O": "Python objects", "V": "raw bytes"}


@dataclass(frozen=True, slots=True)
class Span:
    """Some bytes of a record. Padding has no type."""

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
    fields: list[BitField]
    example: str
    spans: list[Span]
    more: int
    """How many spans are not listed."""

    @property
    def span_rows(self) -> list[tuple[str, int, int, str]]:
        return [(span.name, span.offset, span.size, span.dtype) for span in self.spans]

    def html(self) -> str:
        return str(render("dtype_card.html", card=self))

    def text(self) -> str:
        lines = ["  ".join((self.name, *self.tags))]
        if self.fields:
            lines.append(" | ".join(f"{field.name} {len(field.bits)}" for field in self.fields))
        for span in self.spans:
            lines.append(f"{span.offset:>6}  {span.name}  {span.dtype}  {span.size} B")
        if self.more:
            lines.append(f"{self.more:,} more are not listed")
        return "\n".join(lines + [f"{name:<15}{fact}" for name, fact in self.facts.items()])


def card_of(dtype: np.dtype[Any]) -> DtypeCard:
    kind, flag = kind_of(dtype), type_flag_of(dtype)
    size = counted(dtype.itemsize, "byte")
    fields: list[BitField] = []
    spans: list[Span] = []
    name, example, more = printable(dtype, 80), "", 0
    if kind in NUMBER_KINDS:
        form = format_of(dtype)
        name, tags = dtype.name, [_noun(kind, form), f"{width_of(dtype)} bits", size]
        facts = dict(_float_facts(form) if isinstance(form, FloatFormat) else _int_facts(form))
        fields, example = _example(form)
        if kind == "complex":
            facts = {"parts": f"real, then imaginary: each a {form.dtype} as below"} | facts
    elif kind == "record":
        every = _spans(dtype, "", 0)
        spans, rest = list(islice(every, _MAX_SPANS)), list(every)
        padding = sum(span.size for span in spans + rest if not span.dtype)
        name, tags, more = "record", [f"{len(dtype.names or ()):,} fields", size], len(rest)
        packing = "aligned as a C struct" if dtype.isalignedstruct else "not aligned by NumPy"
        facts = {"padding": f"{padding:,} of {size}", "packing": packing}
    else:
        noun = "subarray" if dtype.subdtype else _NOUNS.get(dtype.kind, "other")
        tags, facts = [noun, size], dict(_other_facts(dtype))
    if kind != "record":
        facts["byte order"] = _byte_order(dtype)
    facts["MXNet flag"] = "none" if flag is None else str(int(flag))
    return DtypeCard(name, tags, facts, fields, example, spans, more)


def _noun(kind: str, form: Format) -> str:
    nouns = {"bool": "truth value", "float": "floating point", "complex": "complex"}
    return nouns.get(kind) or ("signed integer" if form.min else "unsigned integer")


def _example(form: Format) -> tuple[list[BitField], str]:
    if isinstance(form, FloatFormat):
        pattern = form.store(Fraction("3.3"))[1] or 0
        return bit_fields(form, pattern), f"3.3 is stored as {in_full(form.decode(pattern))}"
    whole = max(-5, form.min) or min(5, form.max)
    return bit_fields(form, whole % 2**form.bits), f"the bits of {whole}"


def _float_facts(form: FloatFormat) -> Iterator[tuple[str, str]]:
    yield "range", f"{short(form.min)} to {short(form.max).removeprefix('≈ ')}"
    subnormal = f", {short(form.smallest)} subnormal" if form.has_zero else ""
    yield "smallest", f"{short(form.smallest_normal)} at full precision{subnormal}"
    digits = (form.mantissa_bits + 1) * log10(2)
    yield "precision", f"about {digits:.1f} digits; eps 2^−{form.mantissa_bits}, {short(form.eps)}"
    limit = form.whole_limit
    power = f" = 2^{limit.bit_length() - 1}" if limit > 1000 and limit.bit_count() == 1 else ""
    yield "integers", f"without gaps up to {count_text(limit)}{power}"
    specials = {"NaN": form.nan_pattern is not None, "±inf": form.has_inf}
    specials |= {"−0": form.has_negative_zero}
    present = ", ".join(name for name in specials if specials[name]) or "none"
    specials |= {"zero": form.has_zero, "negative values": form.signed}
    missing = ", ".join(f"no {name}" for name in specials if not specials[name])
    yield "special values", "; ".join(filter(None, (present, missing)))


def _int_facts(form: Format) -> Iterator[tuple[str, str]]:
    if form.dtype.kind == "b":
        yield "range", "False (0) to True (1); any other number becomes True"
        return
    yield "range", f"{int(form.min):,} to {int(form.max):,}, without gaps"
    value_bits = form.bits - 1 if form.min else form.bits
    yield "precision", f"exact, about {value_bits * log10(2):.1f} digits"
    yield "overflow", f"wraps: {form.max} + 1 is {form.min}"
    yield "special values", "none"


def time_range(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The least and greatest time, or None if the type has no unit yet."""
    if np.datetime_data(dtype)[0] == "generic":
        return None, None
    low, high = np.array([1 - 2**63, 2**63 - 1]).astype(dtype)
    return low, high


def _other_facts(dtype: np.dtype[Any]) -> Iterator[tuple[str, str]]:
    if dtype.subdtype:
        yield "holds", printable(f"{dtype.shape} values of {dtype.base}")
    elif dtype.kind in "US":
        width = dtype.itemsize // (4 if dtype.kind == "U" else 1)
        unit = "characters of 4 bytes" if dtype.kind == "U" else "bytes"
        yield "width", f"{width:,} {unit}; longer values are cut" if width else "set by the values"
        yield "range", "U+0000 to U+10FFFF" if dtype.kind == "U" else "0 to 255 in each byte"
        yield "padding", "zeros, so trailing zeros are lost"
    elif dtype.kind == "T":
        yield "width", "any length, in UTF-8; long text is kept outside the array"
        yield "range", "U+0000 to U+10FFFF"
    elif dtype.kind in "mM":
        unit, count = np.datetime_data(dtype)
        yield "step", f"{count} {unit}, counted in 64 bits" if unit in _SECONDS else "no unit yet"
        if unit in _SECONDS:
            yield "range", _time_span(dtype, 2.0**63 * count * _SECONDS[unit], count)
        yield "special values", "NaT"
    elif dtype.kind == "O":
        yield "holds", "a pointer to any Python object"


def _time_span(dtype: np.dtype[Any], seconds: float, count: int) -> str:
    # NumPy prints a wrong year at the ends of the coarse units.
    if dtype.kind == "M" and count == 1 and seconds < 1e6 * _YEAR:
        return "{} to {}".format(*time_range(dtype))
    span = f"{brief(seconds / _YEAR)} years" if seconds > _YEAR else f"{brief(seconds)} seconds"
    return f"1970 ± {span}" if dtype.kind == "M" else f"± {span}"


def _byte_order(dtype: np.dtype[Any]) -> str:
    if dtype.byteorder == "|" or dtype.itemsize == 1:
        return "does not apply"
    order = "little" if np.little_endian == dtype.isnative else "big"
    return f"{order}-endian, {'as on' if dtype.isnative else 'unlike'} this machine"


def _spans(dtype: np.dtype[Any], prefix: str, start: int) -> Iterator[Span]:
    layout: Any = dtype.fields
    end = 0
    for number, name in enumerate(sorted(dtype.names or (), key=lambda name: layout[name][1])):
        inner, offset = layout[name][:2]
        if offset > end:
            yield Span("padding", start + end, offset - end)
        if inner.names:
            yield from _spans(inner, f"{prefix}{name}.", start + offset)
        else:
            spelled = f"{inner.base} {inner.shape}" if inner.shape else inner
            spelled = printable(spelled, 40) + (" (overlaps)" if offset < end else "")
            label = printable(prefix + name, 40)
            yield Span(label, start + offset, inner.itemsize, spelled, theme.accent(number))
        end = max(end, offset + inner.itemsize)
    if dtype.itemsize > end:
        yield Span("padding", start + end, dtype.itemsize - end)
