"""Bit patterns and the numbers that they stand for, in exact arithmetic. Nothing here casts.

The rank of a value is the number of steps from zero to it, among the values that a type has. For a
float, the rank is also its bit pattern without the sign, which is how patterns are decoded here.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from fractions import Fraction
from functools import cache
from math import copysign, inf, isnan, nan, trunc
from sys import byteorder
from typing import Any, TypeAlias, cast

import numpy as np

from ndviz.analysis.dtypes.numerals import (
    Number,
    binary_exponent,
    is_finite,
    is_negative,
    negated,
    parts_of,
)
from ndviz.core.extra_dtypes import extra_dtypes, finfo, iinfo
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
    """The layout and the range of an integer type, or of bool."""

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
    def max_exact_integer(self) -> int:
        return self.max

    def decode(self, pattern: int) -> Number:
        value_count = self.max - self.min + 1
        return Fraction((pattern - self.min) % value_count + self.min)

    def store(self, number: Number) -> Stored:
        """Drop the fraction, as a cast does. A bool stores every number but zero as 1."""
        if not is_finite(number):
            return Fate.invalid, None
        if self.dtype.kind == "b":
            whole = int(number != 0)
        else:
            whole = trunc(number)
        if not self.min <= whole <= self.max:
            return Fate.overflowed, None
        fate = Fate.exact if whole == number else Fate.rounded
        return fate, whole % 2**self.bits

    def rank(self, number: Fraction) -> Fraction:
        return number

    def at_rank(self, rank: int) -> Fraction | None:
        if self.min <= rank <= self.max:
            return Fraction(rank)
        return None


@dataclass(frozen=True)
class FloatFormat:
    """The layout and the range of a float type, and which special values it has."""

    dtype: np.dtype[Any]
    bits: int
    exponent_bits: int
    mantissa_bits: int
    min_exponent: int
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
    def has_explicit_one(self) -> bool:
        """Whether the leading 1 has a bit of its own, as in the x87's 80-bit type."""
        return self.mantissa_bits == 63

    @property
    def fields(self) -> dict[str, int]:
        """The width of each field, from the highest bit down."""
        widths = {"sign": int(self.signed), "exponent": self.exponent_bits}
        widths["mantissa"] = self._mantissa_width
        return _fields(self.bits, widths)

    @property
    def _mantissa_width(self) -> int:
        if self.has_explicit_one:
            return self.mantissa_bits + 1
        return self.mantissa_bits

    @property
    def _first_rank(self) -> int:
        """The rank of the pattern 0. In a type that has no zero, that is one step from zero."""
        if self.has_zero:
            return 0
        return 1

    @property
    def bias(self) -> int:
        """The number that is subtracted from the exponent field to give the power of two."""
        if self.has_zero:  # The field 0 is then taken by zero and the subnormal values.
            return 1 - self.min_exponent
        return -self.min_exponent

    @property
    def eps(self) -> Fraction:
        return TWO**-self.mantissa_bits

    @property
    def smallest_normal(self) -> Fraction:
        return TWO**self.min_exponent

    @property
    def smallest(self) -> Fraction:
        """The smallest positive value."""
        return self.smallest_normal * self.eps

    @property
    def max_exact_integer(self) -> int:
        """The type holds every whole number from 1 to this one."""
        return min(int(2 / self.eps), int(self.max))

    def rank(self, number: Fraction) -> Fraction:
        """Return how many steps from zero a number is. Between two values, that is a fraction."""
        size = abs(number)
        exponent = binary_exponent(max(size, self.smallest_normal))
        steps = (exponent - self.min_exponent + size / TWO**exponent) / self.eps
        if number < 0:
            return -steps
        return steps

    def at_rank(self, rank: int) -> Fraction | None:
        """Return the value that is this many steps from zero, or None if it is out of range."""
        doublings, steps = divmod(abs(rank), 2**self.mantissa_bits)
        size = steps * self.smallest
        if doublings:
            size = (size + self.smallest_normal) * TWO ** (doublings - 1)
        number: Fraction = -size if rank < 0 else size
        if self.min <= number <= self.max:
            return number
        return None

    def split(self, pattern: int) -> tuple[int, int, int]:
        """Return the sign, exponent and mantissa fields."""
        rest, mantissa = divmod(pattern, 2**self._mantissa_width)
        sign, exponent = divmod(rest, 2**self.exponent_bits)
        return sign & self.signed, exponent, mantissa

    def decode(self, pattern: int) -> Number:
        """Return the number that a bit pattern stands for."""
        sign, exponent, mantissa = self.split(pattern)
        explicit_one, mantissa = divmod(mantissa, 2**self.mantissa_bits)
        lacks_its_one = self.has_explicit_one and exponent and not explicit_one
        if pattern == self.nan_pattern or lacks_its_one:
            return nan
        # The x87 reads an exponent of 0 as 1 if the explicit one is set.
        exponent = exponent or explicit_one
        rank = self._first_rank + (exponent << self.mantissa_bits) + mantissa
        size: Number | None = self.at_rank(rank)
        if size is None:
            size = inf if self.has_inf and not mantissa else nan
        if sign:
            return negated(size)
        return size

    def store(self, number: Number) -> Stored:
        """Round to the nearest value. A tie goes to the value with an even mantissa."""
        if not is_finite(number):
            return self._store_nonfinite(float(number))
        needs_a_sign = number < 0 and not self.signed
        needs_a_zero = number == 0 and not self.has_zero
        if needs_a_sign or needs_a_zero:
            return Fate.invalid, None
        negative = is_negative(number)
        size = abs(Fraction(number))
        step = TWO ** binary_exponent(max(size, self.smallest_normal)) * self.eps
        nearest = max(round(size / step) * step, self.min)
        if nearest > self.max and self.has_inf:
            return Fate.overflowed, self._infinity(negative)
        if nearest > self.max:
            return Fate.overflowed, None
        if nearest == size:
            fate = Fate.exact
        elif nearest:
            fate = Fate.rounded
        else:
            fate = Fate.underflowed
        keeps_sign = self.has_negative_zero or nearest > 0
        return fate, self._pattern(negative and keeps_sign, int(self.rank(nearest)))

    def _store_nonfinite(self, number: float) -> Stored:
        if isnan(number) and self.nan_pattern is not None:
            if self.signed and is_negative(number):
                return Fate.exact, self.nan_pattern | self._sign_bit
            return Fate.exact, self.nan_pattern
        if not isnan(number) and self.has_inf:
            return Fate.exact, self._infinity(is_negative(number))
        return Fate.invalid, None

    @property
    def _sign_bit(self) -> int:
        return 1 << (self.exponent_bits + self._mantissa_width)

    def _infinity(self, negative: bool) -> int:
        return self._pattern(negative, int(self.rank(self.max)) + 1)

    def _pattern(self, negative: bool, rank: int) -> int:
        """Return the bit pattern of the value that has this sign and this rank."""
        exponent, mantissa = divmod(rank - self._first_rank, 1 << self.mantissa_bits)
        pattern = (exponent << self._mantissa_width) | mantissa
        if self.has_explicit_one and exponent:
            pattern |= 1 << self.mantissa_bits
        if negative:
            pattern |= self._sign_bit
        return pattern


Format: TypeAlias = IntFormat | FloatFormat


def _fields(bits: int, widths: dict[str, int]) -> dict[str, int]:
    """Return the fields that have a width, after the bits that none of them uses."""
    widths = {"unused": bits - sum(widths.values())} | widths
    return {name: width for name, width in widths.items() if width}


def as_dtype(spec: Any) -> np.dtype[Any]:
    """Convert whatever NumPy takes as a dtype, a name of ml_dtypes, or another library's dtype."""
    extra_dtypes()
    if spec is None:
        raise TypeError("None is not a dtype. Give one such as 'float32'.")
    if type(spec).__name__ == "dtype" and not isinstance(spec, np.dtype):
        spec = str(spec).rpartition(".")[2]  # This turns torch.bfloat16 into "bfloat16".
    try:
        return cast("np.dtype[Any]", np.dtype(spec))
    except (TypeError, ValueError, SyntaxError):
        if isinstance(spec, str):
            shown = repr(spec[:60])
        else:
            shown = f"This {type(spec).__name__}"
        raise TypeError(
            f"{shown} is not a dtype. Try 'float32', 'bfloat16', 'uint8' or an array's .dtype."
        ) from None


def as_number_type(spec: Any) -> np.dtype[Any]:
    """Convert like `as_dtype`, but accept only a number type, and give it native byte order."""
    dtype = as_dtype(spec)
    format_of(dtype)  # It refuses any other type.
    return np.dtype(dtype.type)


@cache
def format_of(dtype: np.dtype[Any]) -> Format:
    """Return the format of a number type. For a complex type, that is the format of each part."""
    kind = kind_of(dtype)
    if kind not in NUMBER_KINDS:
        raise TypeError(f"{str(dtype)[:80]} is not a number type.")
    native = np.dtype(dtype.type)
    if kind == "bool":
        return IntFormat(native, 8, 0, 1)
    if kind == "int":
        limits = iinfo(native)
        return IntFormat(native, limits.bits, int(limits.min), int(limits.max))
    info = finfo(native)
    form = FloatFormat(
        np.dtype(info.dtype),
        info.bits,
        exponent_bits=int(info.nexp),
        mantissa_bits=int(info.nmant),
        min_exponent=int(info.minexp),
        min=Fraction(parts_of(info.min)[0]),
        max=Fraction(parts_of(info.max)[0]),
    )
    return _with_special_values(form)


def _with_special_values(form: FloatFormat) -> FloatFormat:
    """Read the patterns where special values would be, since `finfo` says nothing about them."""
    pattern_after_max = form._infinity(False)
    after_max = 0.0
    signed_zero = 0.0
    if pattern_after_max < form._sign_bit:
        after_max = scalar_of(pattern_after_max, form.dtype)
    if np.isinf(after_max):
        quiet_bit = 1 << (form.mantissa_bits - 1)
        return replace(form, nan_pattern=pattern_after_max | quiet_bit)
    if form.signed:
        signed_zero = scalar_of(form._sign_bit, form.dtype)
    nan_pattern = None
    if np.isnan(after_max):
        nan_pattern = pattern_after_max
    elif isnan(signed_zero):
        nan_pattern = form._sign_bit
    has_negative_zero = signed_zero == 0 and copysign(1, signed_zero) < 0
    return replace(
        form, has_inf=False, has_negative_zero=has_negative_zero, nan_pattern=nan_pattern
    )


def part_count(dtype: np.dtype[Any]) -> int:
    """Return 2 for a complex type, and 1 for any other."""
    if kind_of(dtype) == "complex":
        return 2
    return 1


def scalar_of(pattern: int, dtype: np.dtype[Any]) -> Any:
    """Return the NumPy scalar that has these bits."""
    return np.frombuffer(pattern.to_bytes(dtype.itemsize, byteorder), dtype)[0]


def patterns_of(scalar: Any) -> tuple[int, ...]:
    """Return the bits of each part of a NumPy scalar, with a NaN's payload but without padding."""
    form = format_of(scalar.dtype)
    data = np.asarray(scalar, scalar.dtype.type).tobytes()
    size = form.dtype.itemsize
    used_bits = form.bits - form.fields.get("unused", 0)
    parts = (data[start : start + size] for start in range(0, len(data), size))
    return tuple(int.from_bytes(part, byteorder) % 2**used_bits for part in parts)


def holds(target: np.dtype[Any], source: np.dtype[Any]) -> bool:
    """Return whether a cast to `target` keeps every value of `source`."""
    wide = format_of(target)
    narrow = format_of(source)
    if part_count(source) > part_count(target):
        return False
    if not wide.min <= narrow.min <= narrow.max <= wide.max:
        return False
    if isinstance(wide, IntFormat):
        return isinstance(narrow, IntFormat)
    if isinstance(narrow, IntFormat):
        return max(narrow.max, -narrow.min) <= wide.max_exact_integer
    is_as_precise = wide.eps <= narrow.eps and wide.smallest <= narrow.smallest
    keeps_inf = wide.has_inf or not narrow.has_inf
    keeps_nan = wide.nan_pattern is not None or narrow.nan_pattern is None
    return is_as_precise and keeps_inf and keeps_nan


@cache
def number_types() -> tuple[np.dtype[Any], ...]:
    """Return every number type of NumPy and ml_dtypes, by kind and then by width."""
    ml_dtypes = extra_dtypes()
    extra = [getattr(ml_dtypes, name) for name in ml_dtypes.__all__]
    extra = [item for item in extra if isinstance(item, type) and issubclass(item, np.generic)]
    named = {np.dtype(item).name: np.dtype(item) for item in (*"?bBhHiIqQlLegfdGFD", *extra)}
    order = NUMBER_KINDS.index
    return tuple(
        sorted(named.values(), key=lambda t: (order(kind_of(t)), format_of(t).bits, t.name))
    )
