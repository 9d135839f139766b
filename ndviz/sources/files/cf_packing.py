"""Reads a variable's scale, offset, fill values and valid range from its CF attributes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ndviz.sources.conventions import (
    text_attribute,
)
from ndviz.sources.files.packing import Packing, storable


def is_scaled(attrs: Mapping[str, Any]) -> bool:
    return "scale_factor" in attrs or "add_offset" in attrs


def _numbers(attrs: Mapping[str, Any], name: str) -> list[Any]:
    if attrs.get(name) is None:
        return []
    values = np.ravel(attrs[name])
    if values.dtype.kind not in "iuf":
        try:
            values = values.astype(float)  # Some programs write them as text.
        except (TypeError, ValueError):
            raise ValueError(f"its {name} is not a number; decode=False ignores it") from None
    return list(values)


def cf_packing(stored: np.dtype[Any], attrs: Mapping[str, Any], unwritten: Any) -> Packing:
    """Return how to decode a variable: to xarray's type, except that 64-bit integers stay exact."""
    scales = _numbers(attrs, "scale_factor")
    offsets = _numbers(attrs, "add_offset")
    if len(scales) > 1 or len(offsets) > 1:
        raise ValueError("it has several scale factors or offsets; decode=False ignores them")
    stored_as = _with_other_sign(stored, attrs)
    stated_fills = _numbers(attrs, "_FillValue") + _numbers(attrs, "missing_value")
    if stored_as:  # A fill of unsigned bytes may be written as 255 or as -1.
        stated_fills += [fill.astype(stored) for fill in storable(stated_fills, stored_as)]
    fills = storable(stated_fills, stored)
    dtype = (stored_as or stored).newbyteorder("=")
    if scales or offsets or (fills and dtype.itemsize < 8):
        dtype = np.result_type(dtype, np.float32, *scales, *offsets)
    if unwritten is not None and "_FillValue" not in attrs and not stored_as:
        fills = storable([*fills, unwritten], stored)  # It alone turns no integer into a float.
    scale = next(iter(scales), 1)
    offset = next(iter(offsets), 0)
    packing = Packing(dtype, scale, offset, fills, stored_as, unwritten)
    return _with_valid_range(packing, stored, attrs)


def _with_other_sign(stored: np.dtype[Any], attrs: Mapping[str, Any]) -> np.dtype[Any] | None:
    """Return the type that the integers really have. Classic netCDF stores only signed ones."""
    unsigned = (text_attribute(attrs, "_Unsigned") or "").lower()
    if not unsigned and stored == np.int8 and _has_unsigned_range(attrs):
        unsigned = "true"
    if stored.kind == "i" and unsigned == "true":
        return np.dtype(stored.str.replace("i", "u"))
    if stored.kind == "u" and unsigned == "false":
        return np.dtype(stored.str.replace("u", "i"))
    return None


def _has_unsigned_range(attrs: Mapping[str, Any]) -> bool:
    """CF marks bytes as unsigned by a valid range, such as 0 to 255, in a wider integer type."""
    names = ("valid_range", "valid_min", "valid_max")
    limits = [limit for name in names for limit in _numbers(attrs, name)]
    if not limits or not all(isinstance(limit, np.integer) for limit in limits):
        return False
    return bool(min(limits) >= 0 and 127 < max(limits) <= 255)


def _with_valid_range(packing: Packing, stored: np.dtype[Any], attrs: Mapping[str, Any]) -> Packing:
    """Add the range of valid values, outside which an element counts as missing."""
    limits = _valid_limits(attrs)
    # CF gives the limits as stored values. Older files give floats, which are unpacked values.
    is_packed = stored.kind in "iu" and is_scaled(attrs) and packing.scale != 0
    with np.errstate(over="ignore"):
        if is_packed and any(isinstance(limit, np.floating) for limit in limits):
            limits = [_packed(limit, packing) for limit in limits]
            if packing.scale < 0:
                limits.reverse()
        else:
            limits = [_in_stored_type(limit, stored, packing.stored_as) for limit in limits]
    low, high = limits
    if low is not None and high is not None and low > high:
        return packing  # No value would be left, so it is the range that is wrong.
    return replace(packing, valid_min=low, valid_max=high)


def _valid_limits(attrs: Mapping[str, Any]) -> list[Any]:
    """Return the lowest and the highest valid value. Either may be None."""
    limits = _numbers(attrs, "valid_range")
    if len(limits) == 2:
        return limits
    return [next(iter(_numbers(attrs, name)), None) for name in ("valid_min", "valid_max")]


def _packed(limit: Any, packing: Packing) -> Any:
    if limit is None:
        return None
    return np.round((float(limit) - packing.offset) / packing.scale)


def _in_stored_type(limit: Any, stored: np.dtype[Any], stored_as: np.dtype[Any] | None) -> Any:
    if limit is None:
        return None
    if stored_as and limit.dtype.kind == stored.kind and limit < 0:
        # The limit of unsigned values is written signed, as they are: -1 stands for 255.
        return limit.astype(stored).astype(stored_as)[()]
    if stored.kind == "f":
        return limit.astype(stored.type)
    return limit
