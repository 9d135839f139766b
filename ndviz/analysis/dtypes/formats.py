"""Bit patterns and the numbers they stand for, in exact arithmetic. Nothing here casts."""

from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction
from functools import cache
from math import copysign, inf, isnan, nan, trunc
from typing import Any, TypeAlias, cast

import ml_dtypes
import numpy as np

from ndviz.analysis.dtypes.numerals import Number, binary_exponent, is_finite, is_negative, parts_of
from ndviz.core.kinds import NUMBER_KINDS, kind_of

TWO = Fraction(2)


class Fate(IntEnum):
    """What storing does to a value, from the least harm to the most."""

    exact = 0
    rounded = 1
    underflowed = 2
    overflowed = 3
    invalid = 4


Stored: TypeAlias = tuple[Fate, int | None]
"""A value's fate and its bit pattern, or None where no standard says what is stored."""


@dataclass(frozen=True)
class IntFormat:
    dtype: np.dtype[Any]
    bits: int
    min: int
    max: int

    @property
    def fields(self) -> dict[str, int]:
        """The width of each field, from the highest bit down."""
        widths = {"sign": int(self.min < 0), "value": self.max.bit_length()}
        return _fields(self.bits, widths)

    @property
    def whole_limit(self) -> int:
        return self.max

    def decode(self, pattern: int) -> Number:
        return Fraction((pattern - self.min) % (self.max - self.min + 1) + self.min)

    def store(self, number: Number) -> Stored:
        if not is_finite(number):
            return Fate.invalid, None
        whole = int(number != 0) if self.dtype.kind == "b" else trunc(number)
        if not self.min <= whole <= self.max:
            return Fate.overflowed, None
        return Fate.exact if whole == number else Fate.rounded, whole % 2**self.bits

    def rank(self, number: Fraction) -> Fraction:
        return number

    def at_rank(self, rank: int) -> Fraction | None:
        return Fraction(rank) if self.min <= rank <= self.max else None


@dataclass(frozen=True)
class FloatFormat:
    dtype: np.dtype[Any]
    bits: int
    exponent_bits: int
    mantissa_bits: int
    least_exponent: int
    min: Fraction
    max: Fraction
    has_inf: bool = True
    has_negative_zero: bool = True
    nan_pattern: int | None = None

    @property
    def signed(self) -> bool:
        return self.min < 0

    @property
    def has_zero(self) -> bool:
        return self.min <= 0

    @property
    def spells_one(self) -> bool:
        """Whether the leading 1 has a bit of its own, as in the x87's 80-bit type."""
        return self.mantissa_bits == 63

    @property
    def fields(self) -> dict[str, int]:
        """The width of each field, from the highest bit down."""
        widths = {"sign": int(self.signed), "exponent": self.exponent_bits}
        widths["mantissa"] = self.mantissa_bits + self.spells_one
        return _fields(self.bits, widths)

    @property
    def bias(self) -> int:
        return self.has_zero - self.least_exponent

    @property
    def eps(self) -> Fraction:
        return TWO**-self.mantissa_bits

    @property
    def smallest_normal(self) -> Fraction:
        return TWO**self.least_exponent

    @property
    def smallest(self) -> Fraction:
        """The least positive value."""
        return self.smallest_normal * self.eps

    @property
    def whole_limit(self) -> int:
        """Every whole number from 1 to this one is held."""
        return min(int(2 / self.eps), int(self.max))

    def rank(self, number: Fraction) -> Fraction:
        """How many steps from zero a number is; between two values, part of a step."""
        size = abs(number)
        exponent = binary_exponent(max(size, self.smallest_normal))
        steps = (exponent - self.least_exponent + size / TWO**exponent) / self.eps
        return -steps if number < 0 else steps

    def at_rank(self, rank: int) -> Fraction | None:
        """The value that many steps from zero, if the type has it."""
        doublings, steps = divmod(abs(rank), 2**self.mantissa_bits)
        size = steps * self.smallest
        if doublings:
            size = (size + self.smallest_normal) * TWO ** (doublings - 1)
        number = -size if rank < 0 else size
        return number if self.min <= number <= self.max else None

    def split(self, pattern: int) -> tuple[int, int, int]:
        """The sign, exponent and mantissa fields."""
        rest, mantissa = divmod(pattern, 2 ** (self.mantissa_bits + self.spells_one))
        sign, exponent = divmod(rest, 2**self.exponent_bits)
        return sign & self.signed, exponent, mantissa

    def decode(self, pattern: int) -> Number:
        sign, exponent, mantissa = self.split(pattern)
        one, mantissa = divmod(mantissa, 2**self.mantissa_bits)
        if pattern == self.nan_pattern or (self.spells_one and exponent and not one):
            return nan
        rank = ((exponent or one) << self.mantissa_bits) + mantissa + (not self.has_zero)
        size: Number | None = self.at_rank(rank)
        if size is None:
            size = inf if self.has_inf and not mantissa else nan
        return -size or -0.0 if sign else size

    def store(self, number: Number) -> Stored:
        """Round to the nearest value, and from halfway to the one with an even mantissa."""
        negative = is_negative(number)
        if isinstance(number, float) and isnan(number):
            if self.nan_pattern is None:
                return Fate.invalid, None
            return Fate.exact, self.nan_pattern | self._sign_bit * (negative and self.signed)
        if not is_finite(number):
            return (Fate.exact, self._infinity(negative)) if self.has_inf else (Fate.invalid, None)
        if (number < 0 and not self.signed) or (number == 0 and not self.has_zero):
            return Fate.invalid, None
        size = abs(Fraction(number))
        step = TWO ** binary_exponent(max(size, self.smallest_normal)) * self.eps
        nearest = max(round(size / step) * step, self.min)
        if nearest > self.max:
            return Fate.overflowed, self._infinity(negative) if self.has_inf else None
        fate = Fate.exact if nearest == size else Fate.rounded if nearest else Fate.underflowed
        negative = negative and (self.has_negative_zero or nearest > 0)
        return fate, self._pattern(negative, int(self.rank(nearest)))

    @property
    def _sign_bit(self) -> int:
        return 1 << self.exponent_bits + self.mantissa_bits + self.spells_one

    def _infinity(self, negative: bool) -> int:
        return self._pattern(negative, int(self.rank(self.max)) + 1)

    def _pattern(self, negative: bool, rank: int) -> int:
        exponent, mantissa = divmod(rank - (not self.has_zero), 1 << self.mantissa_bits)
        if self.spells_one:
            exponent = 2 * exponent + (exponent > 0)
        return self._sign_bit * negative | exponent << self.mantissa_bits | mantissa


Format: TypeAlias = IntFormat | FloatFormat


def _fields(bits: int, widths: dict[str, int]) -> dict[str, int]:
    """The fields that have a width, after the bits that none of them uses."""
    widths = {"unused": bits - sum(widths.values())} | widths
    return {name: width for name, width in widths.items() if width}


def as_dtype(spec: Any) -> np.dtype[Any]:
    """Whatever NumPy takes for a dtype, the names of ml_dtypes, or another library's dtype."""
    if spec is None:
        raise TypeError("expected a dtype such as 'float32', not None")
    if type(spec).__name__ == "dtype" and not isinstance(spec, np.dtype):
        spec = str(spec).rpartition(".")[2]  # As in torch.bfloat16.
    try:
        return cast("np.dtype[Any]", np.dtype(spec))
    except (TypeError, ValueError, SyntaxError):
        shown = repr(spec[:60]) if isinstance(spec, str) else f"this {type(spec).__name__}"
        raise TypeError(
            f"{shown} is not a dtype. Try 'float32', 'bfloat16', 'uint8' or an array's .dtype."
        ) from None


def as_number_type(spec: Any) -> np.dtype[Any]:
    """Like `as_dtype`, but only a number type is taken, and it comes in native byte order."""
    dtype = as_dtype(spec)
    format_of(dtype)  # It refuses any other type.
    return np.dtype(dtype.type)


@cache
def format_of(dtype: np.dtype[Any]) -> Format:
    """The format of a number type; of a complex one, that of each part."""
    kind = kind_of(dtype)
    if kind not in NUMBER_KINDS:
        raise TypeError(f"{str(dtype)[:80]} is not a number type")
    native = np.dtype(dtype.type)
    if kind == "bool":
        return IntFormat(native, 8, 0, 1)
    if kind == "int":
        whole = ml_dtypes.iinfo(native)
        return IntFormat(native, whole.bits, int(whole.min), int(whole.max))
    info = ml_dtypes.finfo(native)
    part = np.dtype(info.dtype)
    low, high = (Fraction(parts_of(end)[0]) for end in (info.min, info.max))
    shape = (part, info.bits, int(info.nexp), int(info.nmant), int(info.minexp), low, high)
    ieee = FloatFormat(*shape)
    # finfo is silent on special values, so look at the patterns where they would be.
    beyond = ieee._infinity(False)
    after_max = scalar_of(beyond, part) if beyond < ieee._sign_bit else 0.0
    minus_zero = scalar_of(ieee._sign_bit, part) if ieee.signed else 0.0
    if np.isinf(after_max):
        return FloatFormat(*shape, nan_pattern=beyond | 1 << ieee.mantissa_bits - 1)
    nan_pattern = beyond if np.isnan(after_max) else ieee._sign_bit if isnan(minus_zero) else None
    return FloatFormat(*shape, False, minus_zero == 0 and copysign(1, minus_zero) < 0, nan_pattern)


def scalar_of(pattern: int, dtype: np.dtype[Any]) -> Any:
    """The NumPy scalar that has these bits."""
    data = pattern.to_bytes(dtype.itemsize, "little" if np.little_endian else "big")
    return np.frombuffer(data, dtype)[0]


def patterns_of(scalar: Any) -> tuple[int, ...]:
    """The bits of each part of a NumPy scalar, with a NaN's payload and without padding."""
    form, data = format_of(scalar.dtype), np.asarray(scalar, scalar.dtype.type).tobytes()
    size, used = form.dtype.itemsize, form.bits - form.fields.get("unused", 0)
    order: Any = "little" if np.little_endian else "big"
    parts = (data[start : start + size] for start in range(0, len(data), size))
    return tuple(int.from_bytes(part, order) % 2**used for part in parts)


def holds(target: np.dtype[Any], source: np.dtype[Any]) -> bool:
    """Whether every value of one type survives in another."""
    wide, narrow = format_of(target), format_of(source)
    if kind_of(source) == "complex" != kind_of(target):
        return False
    if not wide.min <= narrow.min <= narrow.max <= wide.max:
        return False
    if isinstance(narrow, IntFormat):
        return max(narrow.max, -narrow.min) <= wide.whole_limit + isinstance(wide, IntFormat)
    return (
        isinstance(wide, FloatFormat)
        and (wide.eps <= narrow.eps and wide.smallest <= narrow.smallest)
        and wide.has_inf >= narrow.has_inf
        and (wide.nan_pattern is not None or narrow.nan_pattern is None)
    )


@cache
def number_types() -> tuple[np.dtype[Any], ...]:
    """Every number type of NumPy and ml_dtypes, by kind and then by width."""
    extra = [getattr(ml_dtypes, name) for name in ml_dtypes.__all__]
    extra = [item for item in extra if isinstance(item, type) and issubclass(item, np.generic)]
    named = {np.dtype(item).name: np.dtype(item) for item in (*"?bBhHiIqQlLegfdGFD", *extra)}
    order = NUMBER_KINDS.index
    return tuple(
        sorted(named.values(), key=lambda t: (order(kind_of(t)), format_of(t).bits, t.name))
    )
