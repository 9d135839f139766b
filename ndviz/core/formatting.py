"""The one way that values, counts and shapes become text.

There are two ways to print a number. `exact` gives digits that identify the stored value, for
tooltips and verdicts. A `NumberFormat` rounds it for reading, for grids and statistics.
"""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, isfinite, log10
from typing import Any

import numpy as np

from ndviz.core.kinds import kind_of, working_dtype

Names = Sequence[str | None] | None

_PLAIN_RANGE = (1e-3, 1e6)  # Outside it, an exponent is shorter than a row of zeros.
_MAX_FIXED_POINT = 1e15  # Above it, a float64 has no digits after the point.
_MAX_INNER_ARRAY = 12  # A larger array inside an object array is shown by its shape.
_ZERO_WIDTH_JOINER = "\u200d"
_OBJECTS = reprlib.Repr()
_OBJECTS.maxlevel = 2
_OBJECTS.maxlong = 200
_OBJECTS.maxother = 200


def printable(text: object, limit: int = 200) -> str:
    """Cut a text to a length, and spell out its control and direction characters."""
    shown = str(text)
    if len(shown) > limit:
        shown = shown[: limit - 1] + "…"
    if shown.isprintable():
        return shown
    return "".join(map(_printable_character, shown))


def _printable_character(character: str) -> str:
    # The zero-width joiner is part of many emoji and scripts.
    if character.isprintable() or character == _ZERO_WIDTH_JOINER:
        return character
    return ascii(character)[1:-1]


def one_line(text: object, limit: int = 400) -> str:
    """Return a text as one printable line."""
    return printable(" ".join(str(text).split()), limit)


def exact(value: Any, limit: int = 200) -> str:
    """Return digits that identify a stored value. Only texts and objects are cut to `limit`."""
    if isinstance(value, float):
        return _exact_number(value)
    if value is np.ma.masked:
        return "masked"
    if isinstance(value, str):
        return f"'{printable(value, limit)}'"
    if isinstance(value, bytes):
        return printable(repr(bytes(value[: limit + 1])), limit + 3)
    if isinstance(value, np.void | np.ma.mvoid):
        return _exact_record(value, limit)
    if isinstance(value, np.generic):
        if kind_of(value.dtype) in ("time", "bool"):
            return str(value)
        return _exact_number(working_dtype(value.dtype).type(value))
    if isinstance(value, np.ndarray):
        if value.size > _MAX_INNER_ARRAY or value.dtype == object:
            return f"<array {value.shape} {value.dtype}>"
        return one_line(value, limit)
    try:
        return printable(_OBJECTS.repr(value), limit)
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return f"<{type(value).__name__}>"


def _exact_record(record: Any, limit: int) -> str:
    if not record.dtype.names:
        return printable(record.tobytes()[:limit].hex(" "), limit)
    fields = ", ".join(exact(record[name], limit) for name in record.dtype.names)
    return printable(f"({fields})", limit)


def exact_texts(values: Any, limit: int = 200) -> list[str]:
    """Return `exact` of each element of an array, in row-major order."""
    return [exact(value, limit) for value in values.reshape(-1)]


def _exact_number(value: Any) -> str:
    """Return the shortest digits that identify a number, whatever np.set_printoptions says."""
    if isinstance(value, float):
        return float.__repr__(value)
    if isinstance(value, np.integer):
        return str(value)
    if isinstance(value, np.complexfloating):
        return _complex_text(_exact_number(value.real), _exact_number(value.imag))
    if 1e-4 <= abs(float(value)) < 1e7 or value == 0:
        return np.format_float_positional(value, trim="0")
    return np.format_float_scientific(value, trim="-")


def _complex_text(real: str, imaginary: str) -> str:
    if imaginary.startswith("-"):
        return f"{real}{imaginary}j"
    return f"{real}+{imaginary}j"


@dataclass(frozen=True, slots=True)
class NumberFormat:
    """Rounds floats for reading. Other values stay exact, and a non-zero never becomes 0."""

    decimals: int | None = None
    """The number of digits after the point, so that a column lines up. If None, `digits` rules."""
    digits: int = 3
    """The number of significant digits."""

    def __call__(self, value: Any, limit: int = 24) -> str:
        if isinstance(value, complex | np.complexfloating):
            return _complex_text(self(value.real), self(value.imag))
        if not _is_float(value):
            return exact(value, limit)
        number = float(value)
        # A long double may be finite, or non-zero, beyond the range of a Python float.
        if not isfinite(number) and not isinstance(value, np.longdouble):
            return str(number)
        if value == 0:
            return f"{number:.0f}"
        if self.decimals is not None and abs(number) < _MAX_FIXED_POINT:
            return _with_decimals(value, self.decimals)
        if _PLAIN_RANGE[0] <= abs(number) < max(_PLAIN_RANGE[1], 10.0**self.digits):
            return _positional(number, self.digits)
        return _scientific(value, self.digits)

    def texts(self, values: Any, limit: int = 24) -> list[str]:
        """Return the text of each element of an array, in row-major order."""
        return [self(value, limit) for value in values.flat]


def _is_float(value: Any) -> bool:
    if isinstance(value, np.generic):
        return kind_of(value.dtype) == "float"
    return isinstance(value, float)


def _with_decimals(value: Any, decimals: int) -> str:
    """Round to `decimals` places. A value below the last place keeps one significant digit."""
    number = float(value)
    if abs(number) >= 10.0**-decimals:
        return f"{number:.{decimals}f}"
    if abs(number) >= _PLAIN_RANGE[0]:
        return _positional(number, digits=1)
    return _scientific(value, digits=1)


def _positional(number: float, digits: int) -> str:
    decimals = max(0, digits - 1 - _exponent(abs(number)))
    return _without_trailing_zeros(f"{number:.{decimals}f}")


def _scientific(value: Any, digits: int) -> str:
    if not isinstance(value, np.longdouble):
        value = float(value)
    text = np.format_float_scientific(value, digits - 1, unique=False)
    mantissa, _, exponent = text.partition("e")
    if not exponent:  # It is a long double's NaN or infinity.
        return text
    return f"{_without_trailing_zeros(mantissa)}e{int(exponent)}"


def _without_trailing_zeros(digits: str) -> str:
    if "." not in digits:
        return digits
    return digits.rstrip("0").rstrip(".")


brief = NumberFormat()


def range_format(low: Any, high: Any) -> NumberFormat:
    """Return a format with enough digits to tell apart values between `low` and `high`."""
    if not isinstance(low, float | np.floating) or low == high:
        return brief
    if not isinstance(low, np.longdouble):
        low = float(low)
        high = float(high)
    nearest, farthest = sorted((abs(low), abs(high)))
    spread = farthest - nearest
    if low < 0 < high or nearest < spread:
        return brief
    # The values share their leading digits, so that many more are needed.
    shared_digits = _exponent(farthest / spread)
    return NumberFormat(digits=min(17, brief.digits + shared_digits))


def column_format(numbers: list[Any], precision: int | None = None) -> NumberFormat:
    """Return one format for finite real numbers that are read together."""
    if precision is not None:
        return NumberFormat(precision, precision + 1)
    magnitudes = sorted(abs(number) for number in numbers if number)
    if not magnitudes:
        return NumberFormat(0)
    largest = magnitudes[-1]
    if largest < _MAX_FIXED_POINT and all(magnitude % 1 == 0 for magnitude in magnitudes):
        return NumberFormat(0)
    digits = range_format(min(numbers), max(numbers)).digits
    typical = magnitudes[(3 * len(magnitudes)) // 4]
    is_moderate = 0.01 <= typical < max(_PLAIN_RANGE[1], 10.0**digits)
    if not is_moderate or largest > 1e4 * typical:
        # A fixed number of decimals would give long rows of zeros or of digits.
        return NumberFormat(digits=digits)
    decimals = digits - 1 - max(0, _exponent(typical))
    if typical < 0.1:
        decimals += 1
    return NumberFormat(max(1, decimals), digits)


def element_format(values: Any, precision: int | None) -> NumberFormat:
    """Return one format for all the elements of an array."""
    if kind_of(values.dtype) not in ("float", "complex"):
        return NumberFormat(precision)
    if isinstance(values, np.ma.MaskedArray):
        values = values.compressed()
    with np.errstate(invalid="ignore"):  # Casting a signalling NaN would warn.
        wide = values.astype(np.promote_types(working_dtype(values.dtype), np.float64))
    if wide.dtype.kind == "c":
        wide = np.append(wide.real, wide.imag)
    return column_format(wide[np.isfinite(wide)].tolist(), precision)


def _exponent(magnitude: Any) -> int:
    if isinstance(magnitude, np.longdouble):
        return int(np.floor(np.log10(magnitude)))
    return floor(log10(magnitude))


def count_text(count: int) -> str:
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 element" or "2,048 elements"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count_text(count)} {noun}s"


def share_text(count: int, total: int) -> str:
    """Return a percentage. It says 0% or 100% only if that is exactly true."""
    share = 100 * count / total
    if count > 0 and share < 0.1:
        return "<0.1%"
    if count < total and share > 99.9:
        return ">99.9%"
    return f"{share:.1f}".removesuffix(".0") + "%"


def index_text(index: Sequence[object]) -> str:
    return f"[{', '.join(map(str, index))}]"


def byte_size(count: int) -> str:
    units = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    power = 0
    while abs(count) >= 1024 ** (power + 1) and power < len(units) - 1:
        power += 1
    return f"{round(count / 1024**power, 1):g} {units[power]}"


def axis_name(names: Names, axis: int) -> str:
    """Return an axis's name, or "axis 2" if it has none."""
    if names and names[axis]:
        return printable(names[axis], 40)
    return f"axis {axis}"


def axis_texts(shape: Sequence[int], names: Names) -> list[str]:
    """Return each size with its name, if it has one, as in "batch 8"."""
    texts = []
    for axis, size in enumerate(shape):
        if names and names[axis]:
            texts.append(f"{axis_name(names, axis)} {size}")
        else:
            texts.append(str(size))
    return texts


def shape_text(shape: Sequence[int], names: Names = None) -> str:
    """Return a shape as Python writes a tuple, with any names, as in "(batch 8, 3)"."""
    sizes = ", ".join(axis_texts(shape, names))
    if len(shape) == 1 and not (names and names[0]):
        return f"({sizes},)"
    return f"({sizes})"
