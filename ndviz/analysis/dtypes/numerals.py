"""Numbers as exact fractions: from any scalar, from typed text, and back to all their digits."""

import re
from decimal import Decimal
from fractions import Fraction
from math import copysign
from typing import Any, TypeAlias

import numpy as np

from ndviz.analysis.moments import fraction, nearest_float
from ndviz.core.kinds import NUMBER_KINDS, kind_of, working_dtype

Number: TypeAlias = Fraction | float
"""This is a float only for what no fraction can be: NaN, the infinities and negative zero."""

_MAX_LENGTH = 1200
# These exponents are beyond the range of any long double.
_MAX_DECIMAL_EXPONENT = 5000
_MAX_BINARY_EXPONENT = 17_000
_DECIMAL = re.compile(r"(\d+\.?\d*|\.\d+)(?:e([+-]?\d+))?", re.ASCII)
_RATIO = re.compile(r"(\d+)/(0*[1-9]\d*)", re.ASCII)
_POWER = re.compile(r"2(?:\*\*|\^)([+-]?\d+)([+-]\d+)?", re.ASCII)
_BASED = re.compile(r"0x[\da-f]+|0b[01]+", re.ASCII)
_COMPLEX = re.compile(r"(.*?[^e^*])??([+-]?(?:[\d.]+(?:e[+-]?\d+)?|inf|nan))j")
_WORDS: dict[str, Number] = {"nan": np.nan, "true": Fraction(1), "false": Fraction(0)}
_WORDS |= dict.fromkeys(("inf", "infinity", "∞"), np.inf)


def parts_of(value: Any) -> tuple[Number, ...]:
    """Return the exact value of a scalar or of its text, as one part or as two complex parts."""
    if isinstance(value, str):
        return parse(value)
    if isinstance(value, Decimal):
        return parse(str(value))
    if isinstance(value, int | Fraction):
        return (Fraction(value),)
    scalar = np.asarray(value)
    if scalar.ndim or kind_of(scalar.dtype) not in NUMBER_KINDS:
        raise TypeError(f"One number is needed here, not a value of type {type(value).__name__}.")
    with np.errstate(all="ignore"):  # Widening a signalling NaN raises a flag.
        wide = scalar.astype(working_dtype(scalar.dtype))[()]
        if wide.dtype.kind == "c":
            return _exact(wide.real), _exact(wide.imag)
        return (_exact(wide),)


def _exact(value: Any) -> Number:
    is_negative_zero = not value and np.signbit(value)
    if is_negative_zero or not np.isfinite(value):
        return float(value)
    return fraction(value)


def negated(number: Number) -> Number:
    """Return `-number`. For zero that is -0.0, which a fraction cannot be."""
    return -number or -0.0


def is_finite(number: Number) -> bool:
    return isinstance(number, Fraction) or number == 0


def is_negative(number: Number) -> bool:
    """Return whether the sign bit would be set."""
    if isinstance(number, Fraction):
        return number < 0
    return copysign(1, number) < 0


def binary_exponent(size: Fraction) -> int:
    """Return the floor of log2 of a positive number."""
    guess = size.numerator.bit_length() - size.denominator.bit_length()
    return guess - (size < Fraction(2) ** guess)


def parse(text: str) -> tuple[Number, ...]:
    """Read a typed number exactly. The text is matched with patterns, and never evaluated."""
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"A number may have at most {_MAX_LENGTH} characters, not {len(text):,}.")
    cleaned = re.sub(r"(?<=\d)_(?=\d)| *([-+*/^]) *", r"\1", text.strip().lower().replace("−", "-"))
    if both := _COMPLEX.fullmatch(cleaned.strip("()")):
        return _parse_real(both[1] or "0", text), _parse_real(both[2], text)
    return (_parse_real(cleaned, text),)


def _parse_real(cleaned: str, typed: str) -> Number:
    sign = -1 if cleaned.startswith("-") else 1
    body = cleaned[1:] if cleaned.startswith(("+", "-")) else cleaned
    if power := _POWER.fullmatch(body):
        return sign * _power(2, power[1], _MAX_BINARY_EXPONENT) + int(power[2] or 0)
    size: Number
    if body in _WORDS:
        size = _WORDS[body]
    elif decimal := _DECIMAL.fullmatch(body):
        size = Fraction(decimal[1]) * _power(10, decimal[2] or "0", _MAX_DECIMAL_EXPONENT)
    elif _RATIO.fullmatch(body):
        size = Fraction(body)
    elif _BASED.fullmatch(body):
        size = Fraction(int(body, 0))
    else:
        raise ValueError(
            f"{typed[:40]!r} is not a number. Try 0.1, -3e8, 1/3, 2**53+1, 0xff, inf or nan."
        )
    if sign > 0:
        return size
    return negated(size)


def _power(base: int, exponent: str, limit: int) -> Fraction:
    if abs(int(exponent)) > limit:
        raise ValueError(f"No type can hold such a number. Keep the exponent within ±{limit:,}.")
    return Fraction(base) ** int(exponent)


def in_full(number: Number) -> str:
    """Return every decimal digit of a number that a binary type can store."""
    if isinstance(number, float):
        if number == 0:
            return "-0"
        return str(number)
    places = number.denominator.bit_length() - 1
    # Decimal is used because str() refuses an integer of thousands of digits.
    sign, digits, _ = Decimal(number.numerator * 5**places).as_tuple()
    exact = Decimal((sign, digits, -places))
    if not number or -7 <= exact.adjusted() < 40:
        return f"{exact:f}"
    return f"{exact:e}"


def distance(a: Any, b: Any) -> Any:
    """Return how far apart two scalars are: an int for integers, a float, or None if not finite."""
    firsts, seconds = ((*parts_of(value), Fraction(0))[:2] for value in (a, b))
    if not all(map(is_finite, firsts + seconds)):
        return None
    real, imaginary = (Fraction(x) - Fraction(y) for x, y in zip(firsts, seconds, strict=True))
    if all(kind_of(value.dtype) in ("bool", "int") for value in (a, b)):
        return int(abs(real))
    if imaginary:
        return nearest_float(real**2 + imaginary**2, root=True)
    return nearest_float(abs(real))
