"""The one way that values, counts and shapes become text."""

import re
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, isfinite, log10
from typing import Any

import numpy as np

from ndviz.core.kinds import kind_of, working_dtype

Names = Sequence[str | None] | None

_PLAIN_RANGE = (1e-3, 1e6)  # Outside it, an exponent is shorter than a row of zeros.
_PRINTED_AS_THEY_ARE = {float, np.float32, np.float64, np.int32, np.int64, np.uint8}
_MAY_HAVE_EXPONENT = re.compile(r"e|\d{8}\.")
_OBJECTS = reprlib.Repr()
_OBJECTS.maxlevel, _OBJECTS.maxlong, _OBJECTS.maxother = 2, 200, 200


def printable(text: object, limit: int = 200) -> str:
    """Text, cut to a length, with control and direction characters spelled out."""
    whole = str(text)
    cut = whole if len(whole) <= limit else whole[: limit - 1] + "…"
    if cut.isprintable():
        return cut
    # The zero-width joiner is part of many emoji and scripts.
    return "".join(c if c.isprintable() or c == "\u200d" else ascii(c)[1:-1] for c in cut)


def one_line(text: object, limit: int = 400) -> str:
    return printable(" ".join(str(text).split()), limit)


def exact(value: Any, limit: int = 200) -> str:
    """The stored value, in digits that identify it. Only texts and objects are cut to `limit`."""
    if type(value) in _PRINTED_AS_THEY_ARE:
        return _number(value)
    if value is np.ma.masked:
        return "masked"
    if isinstance(value, str):
        return f"'{printable(value, limit)}'"
    if isinstance(value, bytes):
        return printable(repr(bytes(value[: limit + 1])), limit + 3)
    if isinstance(value, np.void | np.ma.mvoid):
        if not value.dtype.names:
            return printable(value.tobytes()[:limit].hex(" "), limit)
        return printable(f"({', '.join(exact(value[n], limit) for n in value.dtype.names)})", limit)
    if isinstance(value, np.generic):
        if kind_of(value.dtype) in ("time", "bool"):
            return str(value)
        return _number(value.astype(working_dtype(value.dtype)))
    if isinstance(value, np.ndarray):
        if value.size > 12 or value.dtype == object:
            return f"<array {value.shape} {value.dtype}>"
        return one_line(value, limit)
    try:
        return printable(_OBJECTS.repr(value), limit)
    except ValueError:  # Python refuses to print an integer of thousands of digits.
        return f"<{type(value).__name__}>"


def exact_texts(values: Any, limit: int = 200) -> list[str]:
    """`exact` of each value of an array, in row order."""
    flat = values.reshape(-1)
    is_single = type(flat) is np.ndarray and flat.dtype == np.float32
    if is_single and not np.get_printoptions()["legacy"]:
        # str() is three times as quick. It differs only in when it writes an exponent, and how.
        texts = list(map(str, flat))
        if not _MAY_HAVE_EXPONENT.search(" ".join(texts)):
            return texts
    return [exact(value, limit) for value in flat]


def _number(value: Any) -> str:
    """Unlike str(), this ignores np.set_printoptions."""
    if isinstance(value, float):
        return float.__repr__(value)
    if isinstance(value, np.integer):
        return str(value)
    if isinstance(value, np.complexfloating):
        return _complex(_number(value.real), _number(value.imag))
    if 1e-4 <= abs(float(value)) < 1e7 or value == 0:
        return np.format_float_positional(value, trim="0")
    return np.format_float_scientific(value, trim="-")


def _complex(real: str, imaginary: str) -> str:
    return f"{real}{'' if imaginary.startswith('-') else '+'}{imaginary}j"


@dataclass(frozen=True, slots=True)
class NumberFormat:
    """Rounds floats for reading. All else stays exact, and a non-zero never becomes 0."""

    decimals: int | None = None
    """Digits after the point, so that a column lines up. None goes by `digits`."""
    digits: int = 3
    """Significant digits."""

    def __call__(self, value: Any, limit: int = 24) -> str:
        if not isinstance(value, (float, np.floating)):
            if isinstance(value, complex | np.complexfloating):
                return _complex(self(value.real), self(value.imag))
            if not isinstance(value, np.generic) or kind_of(value.dtype) != "float":
                return exact(value, limit)
        number, digits = float(value), self.digits
        size = abs(number)
        if not isfinite(number) and not isinstance(value, np.longdouble):
            return str(number)
        if size == 0 and value == 0:
            return f"{number:.0f}"
        if self.decimals is not None and size < 1e15:
            if size >= 10.0**-self.decimals:
                return f"{number:.{self.decimals}f}"
            digits = 1
            if size >= _PLAIN_RANGE[0]:  # 0.03 is as short as 3e-2, and 0.007 is easier to read.
                return _trimmed(f"{number:.{-floor(log10(size))}f}")
        elif _PLAIN_RANGE[0] <= size < max(_PLAIN_RANGE[1], 10.0**digits):
            return _trimmed(f"{number:.{max(0, digits - 1 - floor(log10(size)))}f}")
        # A long double may be beyond a float's range.
        wide = value if isinstance(value, np.longdouble) else number
        text = np.format_float_scientific(wide, digits - 1, unique=False)
        mantissa, _, exponent = text.partition("e")
        return f"{_trimmed(mantissa)}e{int(exponent)}" if exponent else text

    def texts(self, values: Any, limit: int = 24) -> list[str]:
        """Of each value of an array, in row order."""
        if self.decimals is None or type(values) is not np.ndarray or values.dtype.char not in "fd":
            return [self(value, limit) for value in values.flat]
        least, fixed = 10.0**-self.decimals, f".{self.decimals}f"
        numbers = values.ravel().tolist()
        return [format(one, fixed) if least <= abs(one) < 1e15 else self(one) for one in numbers]


def _trimmed(digits: str) -> str:
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


brief = NumberFormat()


def range_format(low: Any, high: Any) -> NumberFormat:
    """A format with digits enough to tell apart values between `low` and `high`."""
    if not isinstance(low, float | np.floating) or low == high:
        return brief
    if not isinstance(low, np.longdouble):
        low, high = float(low), float(high)
    near, far = sorted((abs(low), abs(high)))
    if low < 0 < high or near < far - near:
        return brief
    return NumberFormat(digits=min(17, 3 + _exponent(far / (far - near))))


def column_format(numbers: list[Any], precision: int | None = None) -> NumberFormat:
    """One format for cells that are read together, from their finite real numbers."""
    if precision is not None:
        return NumberFormat(precision, precision + 1)
    sizes = sorted(map(abs, filter(None, numbers)))
    if not sizes or (sizes[-1] < 1e15 and not any(size % 1 for size in sizes)):
        return NumberFormat(0)
    digits = range_format(min(numbers), max(numbers)).digits
    typical = sizes[(3 * len(sizes)) // 4]
    if not 0.01 <= typical < max(_PLAIN_RANGE[1], 10.0**digits) or sizes[-1] > 1e4 * typical:
        return NumberFormat(digits=digits)
    return NumberFormat(max(1, digits - 1 - max(0, _exponent(typical)) + (typical < 0.1)), digits)


def cell_format(values: Any, precision: int | None) -> NumberFormat:
    """One number format for all of these values."""
    if kind_of(values.dtype) not in ("float", "complex"):
        return NumberFormat(precision)
    numbers = values.compressed() if isinstance(values, np.ma.MaskedArray) else values
    if numbers.dtype.char in "efd":  # There are no more than fit a screen.
        return column_format(list(filter(isfinite, numbers.ravel().tolist())), precision)
    wide = numbers.astype(np.promote_types(working_dtype(values.dtype), np.float64))
    if wide.dtype.kind == "c":
        wide = np.append(wide.real, wide.imag)
    return column_format(wide[np.isfinite(wide)].tolist(), precision)


def _exponent(size: Any) -> int:
    return floor(np.log10(size) if isinstance(size, np.longdouble) else log10(size))


def count_text(count: int) -> str:
    return f"{count:,}"


def counted(count: int, noun: str) -> str:
    """Such as "1 cell" or "2,048 cells"."""
    return f"{count_text(count)} {noun}{'s' * (count != 1)}"


def share_text(count: int, total: int) -> str:
    """A percentage that says 0 or 100 only if it is so."""
    share = 100 * count / total
    if 0 < count < total and not 0.1 <= share <= 99.9:
        return "<0.1%" if share < 1 else ">99.9%"
    return f"{share:.1f}".removesuffix(".0") + "%"


def index_text(index: Sequence[object]) -> str:
    return f"[{', '.join(map(str, index))}]"


def byte_size(count: int) -> str:
    units = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    power = min(max(0, (abs(count).bit_length() - 1) // 10), len(units) - 1)
    return f"{round(count / 1024**power, 1):g} {units[power]}"


def axis_name(names: Names, axis: int) -> str:
    return printable(names[axis], 40) if names and names[axis] else f"axis {axis}"


def axis_texts(shape: Sequence[int], names: Names) -> list[str]:
    """Each size with its name, if it has one: "batch 8"."""
    return [
        f"{printable(names[axis], 40)} {size}" if names and names[axis] else str(size)
        for axis, size in enumerate(shape)
    ]


def shape_text(shape: Sequence[int], names: Names = None) -> str:
    lone = len(shape) == 1 and not (names and names[0])
    return f"({', '.join(axis_texts(shape, names))}{',' * lone})"
