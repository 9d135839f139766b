"""What a type can hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ndviz.analysis.dtypes.candidates import width_of
from ndviz.analysis.dtypes.casts import stored_scalar
from ndviz.analysis.dtypes.formats import FloatFormat, as_dtype, format_of, patterns_of
from ndviz.analysis.dtypes.numerals import parts_of
from ndviz.analysis.moments import nearest_float
from ndviz.api.result import Result
from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.core.type_flags import TypeFlag, type_flag_of
from ndviz.display.dtypes.bits import short
from ndviz.display.dtypes.card import card_of, time_range


@dataclass(frozen=True, repr=False)
class DtypeInfo(Result):
    """What `dtype_info` found. A fact that does not apply to the type is `None`.

    `bits` is the width of one value. For a complex type, `exponent_bits`, `mantissa_bits`, `min`,
    `max` and `eps` describe each part.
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
        """The bits that store a number, or text such as "0.1", highest first.

        A float type rounds it, once. A complex type gives the real part, then the imaginary one.

        >>> import ndviz as nv
        >>> nv.dtype_info("int8").bits_of(-2)
        '11111110'
        """
        form, parts, kind = format_of(self.dtype), parts_of(value), kind_of(self.dtype)
        if kind != "complex" and any(parts[1:]):
            raise ValueError(f"{self.dtype.name} has no imaginary part")
        is_stored = isinstance(value, self.dtype.type)  # Unconverted, a NaN keeps its payload.
        scalar = value if is_stored else stored_scalar(parts, self.dtype)
        if scalar is None or (kind in ("bool", "int") and form.store(parts[0])[0]):
            raise ValueError(
                f"{self.dtype.name} has no bits for {short(parts[0])}: it holds "
                f"{'values' if self.eps else 'whole numbers'} from {self.min} to {self.max}"
            )
        return "".join(f"{pattern:0{form.bits}b}" for pattern in patterns_of(scalar))

    def _repr_html_(self) -> str:
        return card_of(self.dtype).html()

    def __repr__(self) -> str:
        return card_of(self.dtype).text()


def dtype_info(dtype: Any) -> DtypeInfo:
    """The card of a type: its bit fields, range and precision, or a record's byte layout.

    `dtype` is anything that `np.dtype` takes, the types of ml_dtypes and their names included.

    >>> import ndviz as nv
    >>> d = nv.dtype_info("bfloat16")
    >>> d.exponent_bits, d.mantissa_bits, d.eps, d.bits_of(1.5)
    (8, 7, 0.0078125, '0011111111000000')
    """
    dtype = as_dtype(dtype)
    flag = type_flag_of(dtype)
    if kind_of(dtype) not in NUMBER_KINDS:
        ends = time_range(dtype) if kind_of(dtype) == "time" else (None, None)
        return DtypeInfo(dtype, 8 * dtype.itemsize, flag, *ends)
    form = format_of(dtype)
    if not isinstance(form, FloatFormat):
        return DtypeInfo(dtype, width_of(dtype), flag, form.min, form.max)
    low, high = (
        stored_scalar((end,), form.dtype) if form.bits > 64 else nearest_float(end)
        for end in (form.min, form.max)
    )
    widths = form.exponent_bits, form.mantissa_bits
    return DtypeInfo(dtype, width_of(dtype), flag, low, high, *widths, float(form.eps))
