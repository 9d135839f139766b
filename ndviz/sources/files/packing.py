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
    """What netCDF leaves in a cell that was masked or never written, unless told another."""
    return dtype.type(_NETCDF_FILLS[dtype.name]) if dtype.name in _NETCDF_FILLS else None


@dataclass(frozen=True, slots=True)
class Packing:
    dtype: np.dtype[Any]
    """Of the result. A fill is NaN in a float type, and masked in any other."""
    scale: Any = 1
    offset: Any = 0
    fills: tuple[Any, ...] = ()
    """In the stored type."""
    stored_as: np.dtype[Any] | None = None
    """The type that the stored bits really have."""
    unwritten: Any = None
    """The fill that is the default of the format, whose number would tell nobody anything."""
    least: Any = None
    most: Any = None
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
        if self.least is not None:
            tests.append(numbers < self.least)
        if self.most is not None:
            tests.append(numbers > self.most)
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
        fate = "as NaN" if self.dtype.kind == "f" else "masked"
        for fill in self.fills:
            is_unwritten = fill == self.unwritten
            remarks.append(
                f"any unwritten cell {fate}" if is_unwritten else f"fill {fill!s} {fate}"
            )
        bounds = {"below": self.least, "above": self.most}
        if sides := [f"{side} {end:g}" for side, end in bounds.items() if end is not None]:
            remarks.append(f"stored values {' or '.join(sides)} {fate}")
        return remarks


def scaling_remarks(scale: Any, offset: Any) -> list[str]:
    steps = [f"× {scale:g}"] if scale != 1 else []
    if offset != 0:
        steps.append(f"{'−' if offset < 0 else '+'} {abs(offset):g}")
    return [f"decoded: stored {' '.join(steps)}"] if steps else []


def storable(fills: Any, dtype: np.dtype[Any]) -> tuple[Any, ...]:
    """Stated fill values in the stored type. NaN needs no decoding, and some can never occur."""
    with np.errstate(all="ignore"):
        pairs = [(fill, np.asarray(fill).astype(dtype)[()]) for fill in fills if fill == fill]
    return tuple(dict.fromkeys(cast for fill, cast in pairs if dtype.kind == "f" or cast == fill))
