"""What NumPy makes of two operands, set beside the true answer."""

from dataclasses import dataclass
from fractions import Fraction
from operator import add, mul, sub
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.casts import stored_scalar
from ndviz.analysis.dtypes.formats import as_dtype, format_of
from ndviz.analysis.dtypes.numerals import is_finite, parse, parts_of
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


def operand(name: str, text: str) -> Any:
    """A Python scalar, or an array of one value."""
    parts, python = parse(text), PYTHON_TYPES.get(name)
    dtype = as_dtype(python or name)
    if len(parts) > 1 and kind_of(dtype) != "complex":
        raise ValueError(f"{name} has no imaginary part")
    if python is int and is_finite(parts[0]) and parts[0] == int(parts[0]):
        return int(parts[0])
    scalar = stored_scalar(parts, dtype)
    if scalar is None or (
        kind_of(dtype) in ("bool", "int") and format_of(dtype).store(parts[0])[0]
    ):
        raise ValueError(f"{name} cannot hold {text.strip()[:40]}")
    return scalar.item() if python else np.array([scalar], dtype)


def promote(left: Any, operator: str, right: Any) -> Promotion:
    """Run the operation. NumPy's refusal, a TypeError or an OverflowError, is passed on."""
    ufunc, exactly = _OPERATORS[operator]
    with np.errstate(all="ignore"):
        result = np.ravel(ufunc(left, right))[0]
    if not isinstance(result, np.generic):
        raise OverflowError("Python integer too large for any integer type")
    parts = [p for x in (left, right) for p in parts_of(x[0] if isinstance(x, np.ndarray) else x)]
    if len(parts) > 2 or not all(map(is_finite, parts)):
        return Promotion(result, None)
    return Promotion(result, exactly(Fraction(parts[0]), Fraction(parts[1])))
