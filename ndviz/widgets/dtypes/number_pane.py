"""One number in one type: its bits, what is really stored, its neighbours, and other types."""

from dataclasses import asdict, dataclass, replace
from decimal import Context
from fractions import Fraction
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.formats import Fate, Format, IntFormat, format_of, patterns_of
from ndviz.analysis.dtypes.numerals import Number, in_full, is_finite, parse, parts_of
from ndviz.core.formatting import printable
from ndviz.core.kinds import kind_of
from ndviz.display.dtypes.bits import bit_fields, short

_OTHERS = ("float64", "float32", "float16", "bfloat16", "float8_e5m2", "float8_e4m3fn")
_OTHER_INTEGERS = ("int32", "int8", "uint8")
_NEIGHBOURS = 2


@dataclass(frozen=True, slots=True)
class NumberPane:
    dtype: np.dtype[Any]
    text: str
    wanted: tuple[Number, ...]
    """The number that was asked for: one part, or a real and an imaginary one."""
    patterns: tuple[int, ...] | None = None
    """Bits that were set directly. Otherwise they follow from `wanted`."""
    part: int = 0

    @property
    def _form(self) -> Format:
        return format_of(self.dtype)

    @property
    def _parts(self) -> tuple[Number, ...]:
        return (*self.wanted, Fraction(0))[: 1 + (kind_of(self.dtype) == "complex")]

    @property
    def _bits(self) -> tuple[int, ...]:
        return self.patterns or tuple(_kept(self._form, part)[0] for part in self._parts)

    def typed(self, text: str) -> "NumberPane":
        return replace(self, text=text, wanted=parse(text), patterns=None)

    def retyped(self, dtype: np.dtype[Any]) -> "NumberPane":
        return self if dtype == self.dtype else NumberPane(dtype, self.text, self.wanted)

    def holding(self, scalar: Any) -> "NumberPane":
        return replace(self, dtype=scalar.dtype, part=0)._with_bits(patterns_of(scalar))

    def with_part(self, part: int) -> "NumberPane":
        return replace(self, part=part % len(self._parts))

    def flipped(self, bit: int) -> "NumberPane":
        if not 0 <= bit < self._form.bits - self._form.fields.get("unused", 0):
            raise ValueError(f"{self.dtype.name} has no bit {bit} to flip")
        return self._with_pattern(self._bits[self.part] ^ 1 << bit)

    def stepped(self, steps: int) -> "NumberPane":
        neighbour = _neighbours(self._form, self._form.decode(self._bits[self.part])).get(steps)
        return self if neighbour is None else self._with_pattern(_kept(self._form, neighbour)[0])

    def _with_pattern(self, pattern: int) -> "NumberPane":
        bits = self._bits
        return self._with_bits((*bits[: self.part], pattern, *bits[self.part + 1 :]))

    def _with_bits(self, patterns: tuple[int, ...]) -> "NumberPane":
        values = tuple(map(self._form.decode, patterns))
        text = "+".join(map(in_full, values)).replace("+-", "-") + ("j" if len(values) > 1 else "")
        return replace(self, text=text, wanted=values, patterns=patterns)

    def frame(self) -> dict[str, Any]:
        form, wanted, pattern = self._form, self._parts[self.part], self._bits[self.part]
        stored, note = form.decode(pattern), _kept(form, wanted)[1]
        has_meaning = form.store(wanted)[1] is not None or note.startswith("wraps")
        if len(self._parts) == 1 and any(self.wanted[1:]):
            note += "; the imaginary part is lost"
        others = dict.fromkeys((*_OTHERS, *_OTHER_INTEGERS))
        return {
            "dtype": self.dtype.name,
            "text": printable(self.text, 20_000),
            "part": self.part if len(self._parts) > 1 else None,
            "fields": [asdict(field) for field in bit_fields(form, pattern) if has_meaning],
            "label": "stored",
            "stored": in_full(stored) if has_meaning else "undefined",
            "note": note,
            "error": _error(stored, wanted) if has_meaning else "",
            "line": _number_line(form, stored, wanted) if has_meaning else None,
            "others": [_other_row(np.dtype(name), wanted) for name in others],
        }


def _kept(form: Format, number: Number) -> tuple[int, str]:
    """The bits to show for a number, and in words what became of it."""
    fate, pattern = form.store(number)
    if pattern is not None:
        is_cut = fate == Fate.rounded and isinstance(form, IntFormat) and form.dtype.kind != "b"
        return pattern, "truncated" if is_cut else fate.name
    if isinstance(form, IntFormat) and is_finite(number) and number == int(number):
        return int(number) % 2**form.bits, "wraps around"
    nearest = Fraction(form.max if number > form.max else form.min if number < form.min else 1)
    return form.store(nearest)[1] or 0, f"{fate.name}: {form.dtype} has no bits for this number"


def _error(stored: Number, wanted: Number) -> str:
    if not (is_finite(stored) and is_finite(wanted)):
        return ""
    error = Fraction(stored) - Fraction(wanted)
    return short(error, 3) if error else "0"


def _neighbours(form: Format, value: Number) -> dict[int, Fraction]:
    """The values around one, by their steps from it. An infinity lies one step past the end."""
    if value != value:
        return {}
    end = form.max if value > 0 else form.min
    rank = form.rank(Fraction(value if is_finite(value) else end))
    rank += 0 if is_finite(value) else 1 if value > 0 else -1
    nearby = {step: form.at_rank(int(rank) + step) for step in range(-_NEIGHBOURS, _NEIGHBOURS + 1)}
    return {step: number for step, number in nearby.items() if number is not None}


def _tick_labels(near: dict[int, Fraction]) -> dict[int, str]:
    """Exact values if all are brief. Long ones differ only in their tails, so give distances."""
    labels = {step: short(number, 7) for step, number in near.items()}
    if all(len(label) <= 7 and "≈" not in label for label in labels.values()):
        return labels
    origin = min(near, key=abs)
    for step, number in near.items():
        gap = number - near[origin]
        labels[step] = f"{Context(3).divide(gap.numerator, gap.denominator):+g}".replace("e+", "e")
    return labels | {origin: {0: "stored", -1: "max", 1: "min"}[origin]}


def _number_line(form: Format, stored: Number, wanted: Number) -> dict[str, Any] | None:
    near = _neighbours(form, stored)
    if len(near) < 2:
        return None
    low, high = min(near.values()), max(near.values())
    labels = _tick_labels(near)

    def tick(step: int, number: Fraction) -> dict[str, Any]:
        label = labels[step]
        at = float((number - low) / (high - low))
        return {"step": step, "at": at, "label": label, "exact": printable(in_full(number), 200)}

    inside = is_finite(wanted) and low <= wanted <= high and wanted != stored
    return {
        "ticks": [tick(*item) for item in near.items()],
        "wanted": float((Fraction(wanted) - low) / (high - low)) if inside else None,
    }


def _other_row(dtype: np.dtype[Any], wanted: Number) -> list[str]:
    form = format_of(dtype)
    pattern, note = _kept(form, wanted)
    if ":" in note:
        return [dtype.name, "", "", note.partition(":")[0]]
    stored = form.decode(pattern)
    full = in_full(stored)
    return [
        dtype.name,
        full if len(full) <= 30 else short(stored, 17),
        _error(stored, wanted),
        note,
    ]


def pane_of(value: Any, dtype: np.dtype[Any]) -> NumberPane:
    """A Python float stands for the digits that it prints as, since those are what was typed."""
    if isinstance(value, np.generic):
        return NumberPane(dtype, "", ()).holding(value).retyped(dtype)
    wanted = parts_of(value)
    if isinstance(value, int):
        return NumberPane(dtype, in_full(wanted[0]), wanted)
    return NumberPane(dtype, "", ()).typed(str(value))
