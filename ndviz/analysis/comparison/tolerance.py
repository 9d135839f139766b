"""How far apart two values may be, and the defaults that follow from their types."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from numbers import Real
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.formats import FloatFormat, format_of
from ndviz.analysis.kinds import kind_of


@dataclass(frozen=True, slots=True)
class Tolerance:
    """Values match if |actual - expected| <= atol + rtol * |expected|."""

    rtol: float = 0
    atol: float = 0
    equal_nan: bool = True


def coarser_float(*dtypes: np.dtype[Any]) -> FloatFormat | None:
    """The float format with the fewest digits, if any of these types has one."""
    forms = [format_of(dtype) for dtype in dtypes if kind_of(dtype) in ("float", "complex")]
    floats = [form for form in forms if isinstance(form, FloatFormat)]
    return max(floats, key=lambda form: (form.eps, form.smallest), default=None)


def default_rtol(*dtypes: np.dtype[Any]) -> float:
    """Four epsilons, but below 1: at 1, an array of zeros would be close to anything."""
    form = coarser_float(*dtypes)
    return min(max(4 * float(form.eps), 1e-7), 0.5) if form else 0


def own_rounding(*dtypes: np.dtype[Any]) -> Tolerance:
    """What rounding in these types explains. Four steps of a float8 would excuse anything."""
    form = coarser_float(*dtypes)
    if form is None:
        return Tolerance()
    eps = float(form.eps)
    return Tolerance(min(4 * eps, max(eps, 1 / 64), 0.5), float(form.smallest / 2))


def rounded_up(bound: Any) -> str:
    """A number of one digit that is no less, as Python spells it."""
    top, bottom = bound.as_integer_ratio()
    number = Context(1, ROUND_CEILING).divide(top, bottom).normalize(Context())
    return f"{number:f}" if -3 < number.adjusted() < 4 else f"{number:e}".replace("+", "")


def checked_bound(name: str, value: Any) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be one real number, not {type(value).__name__}")
    if not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be finite and not negative, but it is {value}")
    return float(value)
