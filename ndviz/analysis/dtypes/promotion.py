"""What NumPy makes of two operands, set beside the true answer."""

from dataclasses import dataclass
from fractions import Fraction
from operator import add, mul, sub
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.casts import stored_scalar
from ndviz.analysis.dtypes.formats import Fate, as_dtype, format_of
from ndviz.analysis.dtypes.numerals import Number, is_finite, parse, parts_of
from ndviz.core.kinds import kind_of

_OPERATORS = {"+": (np.add, add), "−": (np.subtract, sub), "×": (np.multiply, mul)}
PYTHON_TYPES = {f"Python {kind.__name__}": kind for kind in (bool, int, float, complex)}


@dataclass(frozen=True, slots=True)
class Promotion:
    result: Any
    """The scalar that NumPy computes from arrays of these types."""
    true: Fraction | None
    """The exact answer for the operands as stored, if they are real and finite."""

    @property
    def is_exact(self) -> bool:
        return self.true is None or parts_of(self.result)[0] == self.true

    @property
    def wraps(self) -> bool:
        return kind_of(self.result.dtype) == "int" and not self.is_exact


def parse_operand(name: str, text: str) -> Any:
    """Read a typed number as the named type: a Python scalar, or an array of one value."""
    parts = parse(text)
    python = PYTHON_TYPES.get(name)
    dtype = as_dtype(python or name)
    if len(parts) > 1 and kind_of(dtype) != "complex":
        raise ValueError(f"{name} has no imaginary part.")
    if python is int and is_finite(parts[0]) and parts[0] == int(parts[0]):
        return int(parts[0])
    scalar = stored_scalar(parts, dtype)
    fate, _ = format_of(dtype).store(parts[0])
    is_inexact_integer = kind_of(dtype) in ("bool", "int") and fate != Fate.exact
    if scalar is None or is_inexact_integer:
        raise ValueError(f"{name} cannot hold {text.strip()[:40]}.")
    if python:
        return scalar.item()
    return np.array([scalar], dtype)


def promote(left: Any, operator: str, right: Any) -> Promotion:
    """Run the operation. If NumPy refuses it, its TypeError or OverflowError is passed on."""
    ufunc, exactly = _OPERATORS[operator]
    with np.errstate(all="ignore"):
        result = np.ravel(ufunc(left, right))[0]
    if not isinstance(result, np.generic):
        raise OverflowError("Python integer too large for any integer type")
    parts: list[Number] = []
    for value in (left, right):
        parts += parts_of(value[0] if isinstance(value, np.ndarray) else value)
    if len(parts) > 2 or not all(map(is_finite, parts)):
        return Promotion(result, None)
    return Promotion(result, exactly(Fraction(parts[0]), Fraction(parts[1])))
