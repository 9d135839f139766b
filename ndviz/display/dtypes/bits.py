"""A bit pattern as coloured fields, and in words what each field contributes."""

from dataclasses import dataclass
from decimal import Context
from fractions import Fraction

from ndviz.analysis.dtypes.formats import Format, IntFormat
from ndviz.analysis.dtypes.numerals import Number, in_full, is_finite
from ndviz.core.formatting import NumberFormat
from ndviz.display import theme

FIELD_COLOURS = {"sign": theme.accent(4), "exponent": theme.accent(2), "unused": theme.GREY}
FIELD_COLOURS |= dict.fromkeys(("mantissa", "value"), theme.accent(0))


@dataclass(frozen=True, slots=True)
class BitField:
    name: str
    bits: str
    lowest: int
    """The number of its last bit, counted from 0 at the right of the pattern."""
    colour: str
    meaning: str


def short(number: Number, digits: int = 6) -> str:
    """A number in full if that is brief, else rounded and marked so."""
    if isinstance(number, float):
        return in_full(number)
    if number.denominator == 1 and abs(number) <= 2**64:
        return str(number.numerator)
    if 1e-300 < abs(number) < 1e300 and digits < 16:
        text = NumberFormat(digits=digits)(float(number))
    else:  # A float would overflow, underflow, or add false digits.
        rounded = Context(digits).divide(number.numerator, number.denominator)
        text = f"{rounded.normalize():g}".replace("e+", "e")
    return text if Fraction(text) == number else f"≈ {text}"


def bit_fields(form: Format, pattern: int) -> list[BitField]:
    meanings, fields, rest = _meanings(form, pattern), [], form.bits
    for name, width in form.fields.items():
        rest -= width
        bits = f"{(pattern >> rest) % 2**width:0{width}b}"
        fields.append(BitField(name, bits, rest, FIELD_COLOURS[name], meanings.get(name, "")))
    return fields


def _meanings(form: Format, pattern: int) -> dict[str, str]:
    value = form.decode(pattern)
    if isinstance(form, IntFormat):
        weight = form.min if value < 0 else 0
        rest = int(value) - weight
        return {"sign": str(weight), "value": f"{rest:+}" if form.min else str(rest)}
    sign, exponent, mantissa = form.split(pattern)
    meanings = {"sign": "−" if sign else "+"}
    if not is_finite(value):
        return meanings | {"exponent": "special", "mantissa": "NaN" if value != value else "inf"}
    is_subnormal = not exponent and form.has_zero
    significand = mantissa * form.eps + (not is_subnormal and not form.spells_one)
    power = f"2^({exponent} − {form.bias})"
    meanings["exponent"] = f"2^{form.least_exponent}" if is_subnormal else power
    factor = "× " + short(significand, 11).replace("≈", "about")
    meanings["mantissa"] = f"{factor}, subnormal" if is_subnormal and mantissa else factor
    return meanings
