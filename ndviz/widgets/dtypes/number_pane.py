"""The explorer's pane for one number: its bits, its stored value, and its neighbours in a type."""

from dataclasses import asdict, dataclass, replace
from decimal import Context
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ndviz.analysis.dtypes.formats import (
    Fate,
    Format,
    IntFormat,
    as_dtype,
    format_of,
    part_count,
    patterns_of,
)
from ndviz.analysis.dtypes.numerals import Number, in_full, is_finite, parse, parts_of
from ndviz.core.formatting import printable
from ndviz.display.dtypes.bits import bit_fields, rounded_text, short_text

_OTHER_TYPES = (
    "float64", "float32", "float16", "bfloat16", "float8_e5m2", "float8_e4m3fn",
    "int32", "int8", "uint8",
)  # fmt: skip
_NEIGHBOURS = 2


@dataclass(frozen=True, slots=True)
class NumberPane:
    dtype: np.dtype[Any]
    text: str
    wanted: tuple[Number, ...]
    """The number that was asked for, as one part or as a real and an imaginary part."""
    patterns: tuple[int, ...] | None = None
    """The bits, if they were set directly. Otherwise they follow from `wanted`."""
    part: int = 0

    @property
    def _form(self) -> Format:
        return format_of(self.dtype)

    @property
    def _parts(self) -> tuple[Number, ...]:
        return (*self.wanted, Fraction(0))[: part_count(self.dtype)]

    @property
    def _bits(self) -> tuple[int, ...]:
        return self.patterns or tuple(_store(self._form, part).pattern for part in self._parts)

    def typed(self, text: str) -> "NumberPane":
        return replace(self, text=text, wanted=parse(text), patterns=None)

    def retyped(self, dtype: np.dtype[Any]) -> "NumberPane":
        if dtype == self.dtype:
            return self
        return NumberPane(dtype, self.text, self.wanted)

    def holding(self, scalar: Any) -> "NumberPane":
        return replace(self, dtype=scalar.dtype, part=0)._with_bits(patterns_of(scalar))

    def with_part(self, part: int) -> "NumberPane":
        return replace(self, part=part % len(self._parts))

    def flipped(self, bit: int) -> "NumberPane":
        if not 0 <= bit < self._form.bits - self._form.fields.get("unused", 0):
            raise ValueError(f"{self.dtype.name} has no bit {bit} to flip.")
        return self._with_pattern(self._bits[self.part] ^ 1 << bit)

    def stepped(self, steps: int) -> "NumberPane":
        value = self._form.decode(self._bits[self.part])
        neighbour = _neighbours(self._form, value).get(steps)
        if neighbour is None:
            return self
        return self._with_pattern(_store(self._form, neighbour).pattern)

    def _with_pattern(self, pattern: int) -> "NumberPane":
        bits = self._bits
        return self._with_bits((*bits[: self.part], pattern, *bits[self.part + 1 :]))

    def _with_bits(self, patterns: tuple[int, ...]) -> "NumberPane":
        values = tuple(map(self._form.decode, patterns))
        text = "+".join(map(in_full, values)).replace("+-", "-")
        if len(values) > 1:
            text += "j"
        return replace(self, text=text, wanted=values, patterns=patterns)

    def frame(self) -> dict[str, Any]:
        form = self._form
        wanted = self._parts[self.part]
        storing = _store(form, wanted)
        note = storing.word
        if not storing.is_defined:
            note += f": {form.dtype} has no bits for this number"
        if len(self._parts) == 1 and any(self.wanted[1:]):
            note += ", and the imaginary part is lost"
        frame = {
            "dtype": self.dtype.name,
            "text": printable(self.text, 20_000),
            "part": self.part if len(self._parts) > 1 else None,
            "fields": [],
            "label": "stored",
            "stored": "undefined",
            "note": note,
            "error": "",
            "line": None,
            "others": [_other_row(as_dtype(name), wanted) for name in _OTHER_TYPES],
        }
        if not storing.is_defined:
            return frame
        pattern = self._bits[self.part]
        stored = form.decode(pattern)
        return frame | {
            "fields": [asdict(field) for field in bit_fields(form, pattern)],
            "stored": in_full(stored),
            "error": _error(stored, wanted),
            "line": _number_line(form, stored, wanted),
        }


class _Storing(NamedTuple):
    pattern: int
    word: str
    """What happened to the number, such as "rounded"."""
    is_defined: bool = True
    """If no standard says what is stored, `pattern` is only a nearby value to continue from."""


def _store(form: Format, number: Number) -> _Storing:
    fate, pattern = form.store(number)
    is_integer_type = isinstance(form, IntFormat) and form.dtype.kind != "b"
    if pattern is not None:
        is_truncated = is_integer_type and fate == Fate.rounded
        return _Storing(pattern, "truncated" if is_truncated else fate.name)
    if is_integer_type and is_finite(number) and number == int(number):
        return _Storing(int(number) % 2**form.bits, "wraps around")
    nearby = Fraction(1)
    if number > form.max:
        nearby = Fraction(form.max)
    elif number < form.min:
        nearby = Fraction(form.min)
    return _Storing(form.store(nearby)[1] or 0, fate.name, is_defined=False)


def _error(stored: Number, wanted: Number) -> str:
    if not (is_finite(stored) and is_finite(wanted)):
        return ""
    error = Fraction(stored) - Fraction(wanted)
    if error:
        return short_text(error, 3)
    return "0"


def _neighbours(form: Format, value: Number) -> dict[int, Fraction]:
    """Return the values around one, by their steps from it. An infinity is just past a limit."""
    if is_finite(value):
        rank = int(form.rank(Fraction(value)))
    elif value > 0:
        rank = int(form.rank(Fraction(form.max))) + 1
    elif value < 0:
        rank = int(form.rank(Fraction(form.min))) - 1
    else:
        return {}
    nearby = {step: form.at_rank(rank + step) for step in range(-_NEIGHBOURS, _NEIGHBOURS + 1)}
    return {step: number for step, number in nearby.items() if number is not None}


def _tick_labels(neighbours: dict[int, Fraction]) -> dict[int, str]:
    """Return the exact values if all are short. Long ones look alike, so they get distances."""
    labels = {step: rounded_text(number, 7) for step, number in neighbours.items()}
    if all(len(text) <= 7 and Fraction(text) == neighbours[at] for at, text in labels.items()):
        return labels
    origin = min(neighbours, key=abs)
    for step, number in neighbours.items():
        gap = number - neighbours[origin]
        labels[step] = f"{Context(3).divide(gap.numerator, gap.denominator):+g}".replace("e+", "e")
    return labels | {origin: {0: "stored", -1: "max", 1: "min"}[origin]}


def _number_line(form: Format, stored: Number, wanted: Number) -> dict[str, Any] | None:
    neighbours = _neighbours(form, stored)
    if len(neighbours) < 2:
        return None
    low = min(neighbours.values())
    high = max(neighbours.values())
    labels = _tick_labels(neighbours)

    def tick(step: int, number: Fraction) -> dict[str, Any]:
        label = labels[step]
        at = float((number - low) / (high - low))
        return {"step": step, "at": at, "label": label, "exact": printable(in_full(number), 200)}

    inside = is_finite(wanted) and low <= wanted <= high and wanted != stored
    return {
        "ticks": [tick(*item) for item in neighbours.items()],
        "wanted": float((Fraction(wanted) - low) / (high - low)) if inside else None,
    }


def _other_row(dtype: np.dtype[Any], wanted: Number) -> list[str]:
    form = format_of(dtype)
    storing = _store(form, wanted)
    if not storing.is_defined:
        return [dtype.name, "", "", storing.word]
    stored = form.decode(storing.pattern)
    text = in_full(stored)
    if len(text) > 30:
        text = short_text(stored, 17)
    return [dtype.name, text, _error(stored, wanted), storing.word]


def pane_of(value: Any, dtype: np.dtype[Any]) -> NumberPane:
    """Return the pane of a number. A Python float stands for the digits that were typed for it."""
    if isinstance(value, np.generic):
        return NumberPane(dtype, "", ()).holding(value).retyped(dtype)
    wanted = parts_of(value)
    if isinstance(value, int):
        return NumberPane(dtype, in_full(wanted[0]), wanted)
    return NumberPane(dtype, "", ()).typed(str(value))
