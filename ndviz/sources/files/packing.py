"""Stored numbers that stand for others: scaled, offset, or marking no data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ndviz.sources.adapters import as_source
from ndviz.sources.derived import Derived
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.lazy_indexing import without_empty_mask
from ndviz.sources.source import HostArray

# Those of bytes and unsigned types are too often real values, such as a saturated pixel.
_NETCDF_FILLS = {"int16": -32767, "int32": -2147483647, "int64": -9223372036854775806}
_NETCDF_FILLS |= dict.fromkeys(("float32", "float64"), 15 << 119)


def netcdf_fill(dtype: np.dtype[Any]) -> Any:
    """Return what netCDF stores for an element that was masked or never written, by default."""
    return dtype.type(_NETCDF_FILLS[dtype.name]) if dtype.name in _NETCDF_FILLS else None


@dataclass(frozen=True, slots=True)
class Packing:
    """How to decode stored numbers: `stored * scale + offset`, except for missing values."""

    dtype: np.dtype[Any]
    """The type of the result. A missing value is NaN in a float type, and masked in any other."""
    scale: Any = 1
    offset: Any = 0
    fills: tuple[Any, ...] = ()
    """The stored values that mean "missing"."""
    stored_as: np.dtype[Any] | None = None
    """The type that the stored bits really have."""
    unwritten: Any = None
    """The fill that is the default of the format, whose number would tell nobody anything."""
    valid_min: Any = None
    valid_max: Any = None
    """These two bound the valid stored values, where the file does."""

    def unpack(self, stored: HostArray) -> HostArray:
        numbers = stored.view(self.stored_as) if self.stored_as else stored
        values = numbers.astype(self.dtype)
        with np.errstate(all="ignore"):
            if self.scale != 1:
                values *= self.scale
            if self.offset != 0:
                values += self.offset
        tests = [stored == fill for fill in self.fills]
        if self.valid_min is not None:
            tests.append(numbers < self.valid_min)
        if self.valid_max is not None:
            tests.append(numbers > self.valid_max)
        if not tests:
            return values
        missing = np.logical_or.reduce(tests)
        if self.dtype.kind != "f":
            return np.ma.MaskedArray(values, missing)
        values[missing] = np.nan
        return values

    def applied_to(self, stored: Any) -> Any:
        """A lazy array stays lazy, and a NumPy array is decoded now."""
        if isinstance(stored, np.ndarray):
            return without_empty_mask(self.unpack(stored))
        source = Derived(as_source(stored), lambda block: self.unpack(block.values), self.dtype)
        return LazyArray(source)

    @property
    def remarks(self) -> list[str]:
        remarks = [f"read as {self.stored_as.name}"] if self.stored_as else []
        remarks += scaling_remarks(self.scale, self.offset)
        outcome = "as NaN" if self.dtype.kind == "f" else "masked"
        for fill in self.fills:
            is_unwritten = fill == self.unwritten
            remarks.append(
                f"unwritten elements {outcome}" if is_unwritten else f"fill {fill!s} {outcome}"
            )
        bounds = {"below": self.valid_min, "above": self.valid_max}
        if sides := [f"{side} {limit:g}" for side, limit in bounds.items() if limit is not None]:
            remarks.append(f"stored values {' or '.join(sides)} {outcome}")
        return remarks


def scaling_remarks(scale: Any, offset: Any) -> list[str]:
    formula = "stored"
    if scale != 1:
        formula += f" × {scale:g}"
    if offset < 0:
        formula += f" − {-offset:g}"
    elif offset != 0:
        formula += f" + {offset:g}"
    if formula == "stored":
        return []
    return [f"decoded: {formula}"]


def storable(fills: Any, dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """Cast fill values to the stored type. Drop NaN, and integers that the type cannot hold."""
    kept = []
    for fill in fills:
        with np.errstate(all="ignore"):
            cast = np.asarray(fill).astype(dtype)[()]
        is_nan = fill != fill
        if not is_nan and (dtype.kind == "f" or cast == fill) and cast not in kept:
            kept.append(cast)
    return tuple(kept)
