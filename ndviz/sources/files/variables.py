"""The variables of netCDF, HDF5 and Zarr files, decoded as the CF conventions say."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from ndviz.sources.adapters import as_source
from ndviz.sources.archive import Member
from ndviz.sources.conventions import (
    calendar_texts,
    coarsest_times,
    coordinate_axis,
    holds_integers,
    text_attribute,
)
from ndviz.sources.files.hdf5_images import as_image
from ndviz.sources.files.limits import check_whole
from ndviz.sources.files.packing import Packing, storable
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Axis, Meaning
from ndviz.sources.source import Source

_MAX_COORDINATES = 2**22  # They are read whenever the variable is opened.


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    stored: Any
    """A NumPy array or a lazy one; or else a source that says why there are no values."""
    attrs: Mapping[str, Any]
    dimensions: Sequence[str | None]
    coordinate: Callable[[int], "Variable | None"] = lambda axis: None
    unwritten: Any = None
    """The fill of the format itself, which holds if the attributes name none."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What its own library tells of it besides `attrs`, such as its `name`.

    `chunks` is not among them, since xarray would then take it for a Dask array.
    """
    remarks: Sequence[str] = ()
    """On how it is stored."""


def member_of(variable: Variable, decode: bool) -> Member:
    """It is decoded when it is first asked for."""
    if isinstance(variable.stored, Source):
        return Member.unreadable(variable.stored)
    return Member(cache(lambda: opened(variable, decode)))


def opened(variable: Variable, decode: bool) -> Any:
    if isinstance(variable.stored, Source):
        raise ValueError(variable.stored.absent)
    values, remarks = _decoded(variable) if decode else (variable.stored, [])
    axes = [_axis(variable, axis) for axis in range(len(variable.dimensions))]
    is_as_stated = values.dtype.kind not in "mM" and (decode or not _is_scaled(variable.attrs))
    unit = text_attribute(variable.attrs, "units") if is_as_stated else None
    meaning = Meaning(axes, variable.name, unit, remarks)
    if holds_integers(variable.stored.dtype, values.dtype, variable.attrs):
        meaning = replace(meaning, holds_integers=True)
    if decode:
        meaning = as_image(meaning, variable.attrs, values.shape)
    return as_variable(values, variable, meaning)


def as_variable(values: Any, variable: Variable, meaning: Meaning) -> Any:
    """Like its library's own object, it has `attrs` and is read-only."""
    if isinstance(values, np.ndarray):
        values.flags.writeable = False
    facts = {"attrs": variable.attrs, **variable.facts}
    return described(
        values, replace(meaning, dataset=facts, remarks=(*meaning.remarks, *variable.remarks))
    )


def _axis(variable: Variable, axis: int) -> Axis:
    name, size = variable.dimensions[axis], variable.stored.shape[axis]
    try:
        coordinate = variable.coordinate(axis) if size <= _MAX_COORDINATES else None
        if name is None or coordinate is None or coordinate.stored.shape != (size,):
            return Axis(name)
        values = coarsest_times(np.asarray(as_source(_decoded(coordinate)[0]).read()))
    except (ValueError, ModuleNotFoundError):  # The coordinate's own row of the table says why.
        return Axis(name)
    if dates := _calendar_dates(values, coordinate.attrs):
        return Axis(name, dates)
    return coordinate_axis(name, values, coordinate.attrs)


def _calendar_dates(numbers: Any, attrs: Mapping[str, Any]) -> Any:
    """Labels for times that stayed numbers, as in a 360-day calendar. They need cftime."""
    unit = text_attribute(attrs, "units") or ""
    if numbers.dtype.kind not in "iuf" or " since " not in unit or not np.isfinite(numbers).all():
        return None
    try:
        import cftime

        calendar = text_attribute(attrs, "calendar") or "standard"
        with warnings.catch_warnings(action="ignore"):
            return calendar_texts(cftime.num2date(numbers, unit, calendar))
    except (ImportError, ValueError, OverflowError):
        return None


def _is_scaled(attrs: Mapping[str, Any]) -> bool:
    return "scale_factor" in attrs or "add_offset" in attrs


def _decoded(variable: Variable) -> tuple[Any, list[str]]:
    stored, attrs = variable.stored, variable.attrs
    if stored.dtype.kind not in "iuf" or isinstance(stored, Source):
        return stored, []
    packing = _packing(stored.dtype, attrs, variable.unwritten)
    values, remarks = (
        (packing.applied_to(stored), packing.remarks) if packing.remarks else (stored, [])
    )
    unit, meant = text_attribute(attrs, "units") or "", text_attribute(attrs, "dtype") or ""
    if meant == "bool":  # xarray's mark: netCDF has no such type.
        return Packing(np.dtype(bool)).applied_to(stored), ["decoded: bools"]
    is_time = " since " in unit or meant.startswith("timedelta64")
    if is_time and (times := _times(values, attrs)) is not None:
        return times, [f"decoded: {unit}"]
    if " since " in unit:
        calendar = text_attribute(attrs, "calendar") or "standard"
        remarks = [*remarks, f"times stay numbers, in the {calendar} calendar"]
    return values, remarks


def _numbers(attrs: Mapping[str, Any], name: str) -> list[Any]:
    values = np.ravel([] if attrs.get(name) is None else attrs[name])
    if values.dtype.kind not in "iuf":
        try:
            values = values.astype(float)  # Some programs write them as text.
        except (TypeError, ValueError):
            raise ValueError(f"its {name} is not a number; decode=False ignores it") from None
    return list(values)


def _packing(stored: np.dtype[Any], attrs: Mapping[str, Any], unwritten: Any) -> Packing:
    """The result has the type that xarray gives it, but 64-bit integers stay exact."""
    scales, offsets = _numbers(attrs, "scale_factor"), _numbers(attrs, "add_offset")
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
    packing = Packing(dtype, (scales or [1])[0], (offsets or [0])[0], fills, stored_as, unwritten)
    return _with_valid_range(packing, stored, attrs)


def _with_other_sign(stored: np.dtype[Any], attrs: Mapping[str, Any]) -> np.dtype[Any] | None:
    """The type that the integers really have. Classic netCDF can store only signed ones."""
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
    """CF gives the range in stored values. Older files give it as floats, in unpacked ones."""
    ends = _numbers(attrs, "valid_range")
    if len(ends) != 2:
        ends = [(_numbers(attrs, name) or [None])[0] for name in ("valid_min", "valid_max")]
    is_packed = stored.kind in "iu" and _is_scaled(attrs) and packing.scale != 0
    are_unpacked = is_packed and any(isinstance(end, np.floating) for end in ends)

    def as_stored(end: Any) -> Any:
        if end is None:
            return None
        if are_unpacked:
            return np.round((float(end) - packing.offset) / packing.scale)
        if packing.stored_as and end.dtype.kind == stored.kind and end < 0:
            return end.astype(stored).astype(packing.stored_as)[()]
        return end.astype(stored.type) if stored.kind == "f" else end

    with np.errstate(over="ignore"):
        least, most = map(as_stored, ends[::-1] if are_unpacked and packing.scale < 0 else ends)
    if least is not None and most is not None and least > most:
        return packing  # No value would be left, so the range is what is wrong.
    return replace(packing, least=least, most=most)


def _times(values: Any, attrs: Mapping[str, Any]) -> Any:
    """None for a calendar or a unit that NumPy's times cannot follow: those stay numbers."""
    try:
        import xarray as xr
    except ImportError as error:
        advice = "its times need xarray. Install that, or ndviz's extra [netcdf]"
        raise ModuleNotFoundError(advice, name="xarray") from error
    check_whole(values.size * 8)
    numbers = as_source(values).read()
    if np.ma.isMaskedArray(numbers):  # xarray reads the least integer as no time.
        numbers = np.ma.filled(numbers.astype(np.int64), np.iinfo(np.int64).min)
    texts = {name: text_attribute(attrs, name) for name in ("units", "calendar", "dtype")}
    stated = {name: text for name, text in texts.items() if text}
    coder = xr.coders.CFDatetimeCoder(use_cftime=False)
    try:
        with warnings.catch_warnings(action="ignore"):
            flat = xr.Dataset({"times": ("cell", numbers.ravel(), stated)})
            times = xr.decode_cf(flat, decode_times=coder, decode_timedelta=True)["times"].values
    except (ValueError, OverflowError):
        return None
    return times.reshape(numbers.shape) if times.dtype.kind in "mM" else None
