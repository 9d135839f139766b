"""How far apart two values may be, and the defaults that follow from their types."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Context
from numbers import Real
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.formats import FloatFormat, format_of
from ndviz.analysis.elements import Elements
from ndviz.core.kinds import kind_of
from ndviz.sources.source import Array, HostArray


@dataclass(frozen=True, slots=True)
class Tolerance:
    """Values match if |actual - expected| <= atol + rtol * |expected|."""

    rtol: float = 0
    atol: float = 0
    equal_nan: bool = True

    @property
    def min_atol(self) -> float:
        return self.atol

    def atol_of(self, elements: Elements) -> Array:
        """Return one `atol`, or one for each of a block's elements."""
        return self.atol


@dataclass(frozen=True, slots=True)
class LocalTolerance(Tolerance):
    """A tolerance whose `atol` is smaller in the rows and columns that hold only small values."""

    atols: Mapping[int, HostArray] = field(default_factory=dict, compare=False)
    """Some axes have an `atol` for each index. An element gets the smallest that applies."""

    @property
    def min_atol(self) -> float:
        return min([self.atol, *(float(atols.min()) for atols in self.atols.values())])

    def atol_of(self, elements: Elements) -> Array:
        allowed = np.full(elements.shape, self.atol)
        for axis, atols in self.atols.items():
            start = elements.origin[axis]
            along_axis = np.moveaxis(allowed, axis, -1)
            np.minimum(along_axis, atols[start : start + elements.shape[axis]], out=along_axis)
        flat = allowed.transpose(elements.axis_order).reshape(-1)
        widest = elements.widen(elements.xp.abs(elements.flat[:1]))
        return elements.xp.asarray(flat, dtype=widest.dtype, device=widest.device)


def coarser_float(*dtypes: np.dtype[Any]) -> FloatFormat | None:
    """Return the float format with the fewest digits, or None if these are not float types."""
    forms = [format_of(dtype) for dtype in dtypes if kind_of(dtype) in ("float", "complex")]
    floats = [form for form in forms if isinstance(form, FloatFormat)]
    return max(floats, key=lambda form: (form.eps, form.smallest), default=None)


def own_rounding(*dtypes: np.dtype[Any]) -> Tolerance:
    """Return what four roundings explain. A float8 gets less, or it would excuse anything."""
    form = coarser_float(*dtypes)
    if form is None:
        return Tolerance()
    eps = float(form.eps)
    return Tolerance(min(4 * eps, max(eps, 1 / 64), 0.5), float(form.smallest / 2))


def rounded_up(bound: Any) -> str:
    """Round a number up to one significant digit, and return it as Python code."""
    number = Context(1, ROUND_CEILING).divide(*bound.as_integer_ratio()).normalize(Context())
    if -3 < number.adjusted() < 4:
        return f"{number:f}"
    return f"{number:e}".replace("+", "")


def checked_bound(name: str, value: Any) -> float:
    if not isinstance(value, Real):
        raise TypeError(
            f"{name} must be one real number, but it has the type {type(value).__name__}."
        )
    if not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be finite and not negative, but it is {value}.")
    return float(value)
