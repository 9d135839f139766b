"""The values that no colour scale can place: NaN, the infinities, and masked elements."""

from decimal import Decimal
from typing import Any

import numpy as np

from ndviz.core.kinds import kind_of
from ndviz.sources.source import HostArray

SPECIALS = ("nan", "posinf", "neginf", "masked")
"""If one pixel covers several special values, it shows the one that comes first here."""


def stand_ins(values: HostArray) -> HostArray:
    """Return a float for each value: NaN or an infinity if the value is one, and otherwise 0.

    NaT and a missing string count as NaN. A record takes the special value of its worst field.
    """
    kind = kind_of(values.dtype)
    if kind == "record":
        worst = np.zeros(values.shape)
        for name in values.dtype.names or ():
            field = values[name]
            specials = np.ma.filled(stand_ins(field), 0).reshape(values.size, -1)
            for column in specials.T:
                worst = _worse(worst, column.reshape(values.shape))
        return worst
    plain = np.asarray(values)
    if kind == "complex":
        floats = np.where(np.isnan(plain), np.nan, np.where(np.isinf(plain), np.inf, 0))
    elif kind == "float":
        floats = np.where(np.isfinite(plain), 0, plain.astype(np.float64))
    elif kind == "time":
        floats = np.where(np.isnat(plain), np.nan, 0)
    elif plain.dtype == object or hasattr(plain.dtype, "na_object"):
        missing = getattr(plain.dtype, "na_object", np.nan)
        items = (_stand_in(item, missing) for item in plain.reshape(-1))
        floats = np.fromiter(items, np.float64, plain.size).reshape(plain.shape)
    else:
        floats = np.zeros(plain.shape)
    return with_mask_of(values, floats)


def with_mask_of(original: HostArray, derived: HostArray) -> HostArray:
    mask = mask_of(original)
    if mask is None:
        return np.asarray(derived)
    return np.ma.MaskedArray(derived, mask)


def mask_of(values: Any) -> HostArray | None:
    """Return which elements are masked, or None. A record is masked if any of its fields is."""
    if not isinstance(values, np.ma.MaskedArray) or values.mask is np.ma.nomask:
        return None
    mask = np.asarray(values.mask)
    if mask.dtype.names:
        return np.asarray(mask != np.zeros((), mask.dtype))
    return mask


def _worse(first: HostArray, second: HostArray) -> HostArray:
    return np.where(np.isnan(second) | (first == 0), second, first)


def _stand_in(item: object, missing: object) -> float:
    if item is missing and not isinstance(item, str):
        return np.nan
    if isinstance(item, float | np.floating):
        if np.isfinite(item):
            return 0
        return float(item)
    if isinstance(item, Decimal):
        if item.is_nan():
            return np.nan  # float() refuses a signalling NaN.
        if item.is_finite():
            return 0
        return float(item)
    if isinstance(item, complex | np.generic):
        return float(stand_ins(np.asarray(item)))
    return 0
