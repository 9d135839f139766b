"""Show which values a dtype can hold."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.candidates import width_of
from ndviz.analysis.dtypes.casts import stored_scalar
from ndviz.analysis.dtypes.formats import Fate, FloatFormat, as_dtype, format_of, patterns_of
from ndviz.analysis.dtypes.numerals import parts_of
from ndviz.analysis.moments import nearest_float
from ndviz.api.result import Result
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.core.type_flags import TypeFlag, type_flag_of
from ndviz.display.dtypes.bits import short_text
from ndviz.display.dtypes.card import card_of, time_range


@dataclass(frozen=True, repr=False)
class DtypeInfo(Result):
    """The result of `dtype_info`. An attribute that does not apply to the type is None.

    Attributes
    ----------
    dtype : numpy.dtype
        The type.
    bits : int
        The width of one value.
    type_flag : TypeFlag or None
        MXNet's number for the type.
    min, max
        The lowest and the highest finite value.
    exponent_bits, mantissa_bits : int or None
        The widths of a float's fields.
    eps : float or None
        The step from 1 to the next value. For a complex type, this and the four attributes above
        describe each of the two parts.

    Examples
    --------
    >>> import ndviz as nv
    >>> info = nv.dtype_info("int8")
    >>> info.bits, info.min, info.max, info.eps
    (8, -128, 127, None)
    """

    dtype: np.dtype[Any]
    bits: int
    type_flag: TypeFlag | None
    min: Any = None
    max: Any = None
    exponent_bits: int | None = None
    mantissa_bits: int | None = None
    eps: float | None = None

    def bits_of(self, value: Any) -> str:
        """Return the bits that store a number in this type.

        Parameters
        ----------
        value : number or str
            A number, or its text such as "0.1", which is read exactly. A float type rounds it once.

        Returns
        -------
        str
            The bits, the highest first. A complex type gives the real part first.

        Raises
        ------
        ValueError
            If the type has no bits for the value.

        Examples
        --------
        >>> import ndviz as nv
        >>> nv.dtype_info("int8").bits_of(-2)
        '11111110'
        """
        form = format_of(self.dtype)
        kind = kind_of(self.dtype)
        parts = parts_of(value)
        if kind != "complex" and any(parts[1:]):
            raise ValueError(f"{self.dtype.name} has no imaginary part.")
        scalar = value
        if not isinstance(value, self.dtype.type):  # A conversion would lose a NaN's payload.
            scalar = stored_scalar(parts, self.dtype)
        fate, _ = form.store(parts[0])
        if scalar is None or (kind in ("bool", "int") and fate != Fate.exact):
            held = "values" if self.eps else "whole numbers"
            raise ValueError(
                f"{self.dtype.name} has no bits for {short_text(parts[0])}. "
                f"It holds {held} from {self.min} to {self.max}."
            )
        return "".join(f"{pattern:0{form.bits}b}" for pattern in patterns_of(scalar))

    def _repr_html_(self) -> str:
        return card_of(self.dtype).html()

    def __repr__(self) -> str:
        return card_of(self.dtype).text()


def dtype_info(dtype: Any) -> DtypeInfo:
    """Show the card of a type: its bit fields, range and precision, or a record's byte layout.

    Parameters
    ----------
    dtype : dtype or str
        Anything that `np.dtype` takes, including the types of ml_dtypes and their names.

    Returns
    -------
    DtypeInfo
        The facts about the type, and its card.

    Examples
    --------
    >>> import ndviz as nv
    >>> d = nv.dtype_info("bfloat16")
    >>> d.exponent_bits, d.mantissa_bits, d.eps, d.bits_of(1.5)
    (8, 7, 0.0078125, '0011111111000000')
    """
    dtype = as_dtype(dtype)
    flag = type_flag_of(dtype)
    if kind_of(dtype) == "time":
        return DtypeInfo(dtype, 8 * dtype.itemsize, flag, *time_range(dtype))
    if kind_of(dtype) not in NUMBER_KINDS:
        return DtypeInfo(dtype, 8 * dtype.itemsize, flag)
    form = format_of(dtype)
    if not isinstance(form, FloatFormat):
        return DtypeInfo(dtype, width_of(dtype), flag, form.min, form.max)
    return DtypeInfo(
        dtype,
        width_of(dtype),
        flag,
        min=_as_float(form.min, form),
        max=_as_float(form.max, form),
        exponent_bits=form.exponent_bits,
        mantissa_bits=form.mantissa_bits,
        eps=float(form.eps),
    )


def _as_float(limit: Fraction, form: FloatFormat) -> Any:
    if form.bits > 64:  # A Python float cannot hold the limits of a long double.
        return stored_scalar((limit,), form.dtype)
    return nearest_float(limit)
