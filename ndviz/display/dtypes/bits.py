"""A bit pattern as coloured fields, with words for what each field contributes."""

from dataclasses import dataclass
from decimal import Context
from fractions import Fraction
from math import isnan

from ndviz.analysis.dtypes.formats import FloatFormat, Format, IntFormat
from ndviz.analysis.dtypes.numerals import Number, in_full, is_finite
from ndviz.core.formatting import NumberFormat
from ndviz.display import theme

_FIELD_COLOURS = {
    "sign": theme.accent(4),
    "exponent": theme.accent(2),
    "mantissa": theme.accent(0),
    "value": theme.accent(0),
    "unused": theme.GREY,
}


@dataclass(frozen=True, slots=True)
class BitField:
    name: str
    bits: str
    lowest: int
    """The number of the field's last bit, counted from 0 at the right of the pattern."""
    colour: str
    meaning: str


def rounded_text(number: Number, digits: int = 6) -> str:
    """Return a number with this many significant digits. A 64-bit integer keeps all its digits."""
    if isinstance(number, float):
        return in_full(number)
    if number.denominator == 1 and abs(number) <= 2**64:
        return str(number.numerator)
    if 1e-300 < abs(number) < 1e300 and digits < 16:
        return NumberFormat(digits=digits)(float(number))
    # A float would overflow, underflow, or add false digits.
    rounded = Context(digits).divide(number.numerator, number.denominator)
    return f"{rounded.normalize():g}".replace("e+", "e")


def short_text(number: Number, digits: int = 6, sign_of_rounding: str = "≈") -> str:
    """Return `rounded_text`, with a sign before it if digits were lost."""
    text = rounded_text(number, digits)
    if isinstance(number, float) or Fraction(text) == number:
        return text
    return f"{sign_of_rounding} {text}"


def bit_fields(form: Format, pattern: int) -> list[BitField]:
    if isinstance(form, IntFormat):
        meanings = _integer_meanings(form, pattern)
    else:
        meanings = _float_meanings(form, pattern)
    fields = []
    lowest = form.bits
    for name, width in form.fields.items():
        lowest -= width
        bits = f"{(pattern >> lowest) % 2**width:0{width}b}"
        fields.append(BitField(name, bits, lowest, _FIELD_COLOURS[name], meanings.get(name, "")))
    return fields


def _integer_meanings(form: IntFormat, pattern: int) -> dict[str, str]:
    value = int(form.decode(pattern))
    if not form.min:
        return {"value": str(value)}
    # In two's complement, the sign bit stands for the type's min.
    of_sign_bit = form.min if value < 0 else 0
    return {"sign": str(of_sign_bit), "value": f"{value - of_sign_bit:+}"}


def _float_meanings(form: FloatFormat, pattern: int) -> dict[str, str]:
    value = form.decode(pattern)
    sign, exponent, mantissa = form.split(pattern)
    meanings = {"sign": "−" if sign else "+"}
    if not is_finite(value):
        return meanings | {"exponent": "special", "mantissa": "NaN" if isnan(value) else "inf"}
    is_subnormal = not exponent and form.has_zero
    significand = mantissa * form.eps
    if not is_subnormal and not form.has_explicit_one:
        significand += 1
    meanings["exponent"] = f"2^({exponent} − {form.bias})"
    meanings["mantissa"] = f"× {short_text(significand, 11, 'about')}"
    if is_subnormal:
        meanings["exponent"] = f"2^{form.min_exponent}"
        if mantissa:
            meanings["mantissa"] += ", subnormal"
    return meanings
