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
"""A float only for what no fraction is: NaN, the infinities and negative zero."""

_LONGEST, _MAX_DECADES, _MAX_DOUBLINGS = 1200, 5000, 17_000  # Past any long double.
_DECIMAL = re.compile(r"(\d+\.?\d*|\.\d+)(?:e([+-]?\d+))?", re.ASCII)
_RATIO = re.compile(r"(\d+)/(0*[1-9]\d*)", re.ASCII)
_POWER = re.compile(r"2(?:\*\*|\^)([+-]?\d+)([+-]\d+)?", re.ASCII)
_BASED = re.compile(r"0x[\da-f]+|0b[01]+", re.ASCII)
_COMPLEX = re.compile(r"(.*?[^e^*])??([+-]?(?:[\d.]+(?:e[+-]?\d+)?|inf|nan))j")
_WORDS: dict[str, Number] = {"nan": np.nan, "true": Fraction(1), "false": Fraction(0)}
_WORDS |= dict.fromkeys(("inf", "infinity", "∞"), np.inf)


def parts_of(value: Any) -> tuple[Number, ...]:
    """The exact value of a scalar or of its text: one part, or a real and an imaginary one."""
    if isinstance(value, str):
        return parse(value)
    if isinstance(value, Decimal):
        return parse(str(value))
    if isinstance(value, int | Fraction):
        return (Fraction(value),)
    scalar = np.asarray(value)
    if scalar.ndim or kind_of(scalar.dtype) not in NUMBER_KINDS:
        raise TypeError(f"expected one number, not {type(value).__name__}")
    with np.errstate(all="ignore"):  # Widening a signalling NaN raises a flag.
        wide = scalar.astype(working_dtype(scalar.dtype))[()]
        parts = (wide.real, wide.imag) if wide.dtype.kind == "c" else (wide,)
        return tuple(
            fraction(part) if np.isfinite(part) and (part or not np.signbit(part)) else float(part)
            for part in parts
        )


def is_finite(number: Number) -> bool:
    return isinstance(number, Fraction) or number == 0


def is_negative(number: Number) -> bool:
    """Whether the sign bit would be set."""
    return number < 0 if isinstance(number, Fraction) else copysign(1, number) < 0


def binary_exponent(size: Fraction) -> int:
    """The floor of the logarithm to base two of a positive number."""
    guess = size.numerator.bit_length() - size.denominator.bit_length()
    return guess - (size < Fraction(2) ** guess)


def parse(text: str) -> tuple[Number, ...]:
    """Read typed text exactly. It is matched, never evaluated."""
    if len(text) > _LONGEST:
        raise ValueError(f"a number may have at most {_LONGEST} characters, not {len(text):,}")
    plain = re.sub(r"(?<=\d)_(?=\d)| *([-+*/^]) *", r"\1", text.strip().lower().replace("−", "-"))
    if both := _COMPLEX.fullmatch(plain.strip("()")):
        return _signed(both[1] or "0", text), _signed(both[2], text)
    return (_signed(plain, text),)


def _signed(plain: str, typed: str) -> Number:
    sign = -1 if plain.startswith("-") else 1
    body = plain[1:] if plain.startswith(("+", "-")) else plain
    if power := _POWER.fullmatch(body):
        return sign * _raised(2, power[1], _MAX_DOUBLINGS) + int(power[2] or 0)
    size: Number
    if body in _WORDS:
        size = _WORDS[body]
    elif decimal := _DECIMAL.fullmatch(body):
        size = Fraction(decimal[1]) * _raised(10, decimal[2] or "0", _MAX_DECADES)
    elif _RATIO.fullmatch(body):
        size = Fraction(body)
    elif _BASED.fullmatch(body):
        size = Fraction(int(body, 0))
    else:
        raise ValueError(
            f"{typed[:40]!r} is not a number. Try 0.1, -3e8, 1/3, 2**53+1, 0xff, inf or nan."
        )
    return size if sign > 0 else -size or -0.0


def _raised(base: int, exponent: str, most: int) -> Fraction:
    if abs(int(exponent)) > most:
        raise ValueError(f"no type comes near that: keep the exponent within ±{most:,}")
    return Fraction(base) ** int(exponent)


def in_full(number: Number) -> str:
    """Every decimal digit of a number that a binary type can store."""
    if isinstance(number, float):
        return "-0" if number == 0 else str(number)
    places = number.denominator.bit_length() - 1
    # Decimal, because str() refuses an integer of thousands of digits.
    sign, digits, _ = Decimal(number.numerator * 5**places).as_tuple()
    exact = Decimal((sign, digits, -places))
    return f"{exact:f}" if not number or -7 <= exact.adjusted() < 40 else f"{exact:e}"


def distance(a: Any, b: Any) -> Any:
    """How far apart two finite scalars are: an exact int between integers, else a float."""
    firsts, seconds = ((*parts_of(value), Fraction(0))[:2] for value in (a, b))
    if not all(map(is_finite, firsts + seconds)):
        return None
    real, imaginary = (Fraction(x) - Fraction(y) for x, y in zip(firsts, seconds, strict=True))
    if all(kind_of(value.dtype) in ("bool", "int") for value in (a, b)):
        return int(abs(real))
    if imaginary:
        return nearest_float(real**2 + imaginary**2, root=True)
    return nearest_float(abs(real))
