"""Classic netCDF files, through SciPy."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import netcdf_file

from ndviz.sources.archive import Archive
from ndviz.sources.files.limits import is_small
from ndviz.sources.files.packing import netcdf_fill
from ndviz.sources.files.variables import Variable, member_of
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.raw import RawSource
from ndviz.sources.source import HostArray
from ndviz.sources.stamp import Stamp


def read(path: Path, decode: bool) -> Archive:
    stamp = Stamp(path)
    at_once = is_small(path)
    with path.open("rb") as file:
        if file.read(4) == b"CDF\x05":
            raise ValueError("SciPy cannot read the CDF-5 format: nccopy -k nc4 converts it")
        file.seek(0)
        try:
            # Only with a map does SciPy leave the values unread. The map is never touched.
            dataset = netcdf_file(file, mmap=not at_once)
        except (ValueError, IndexError, KeyError, TypeError) as error:
            raise ValueError(f"it is cut short, damaged or not netCDF: {error}") from error
    variables: dict[str, Variable] = {}

    def variable(name: str, opened: Any) -> Variable:
        stored = opened.data
        if not at_once:
            stored = _in_file(stored, dataset._mm_buf, stamp)
        dimensions = list(map(_utf8, opened.dimensions))

        def coordinate(axis: int) -> Variable | None:
            return None if dimensions[axis] == name else variables.get(dimensions[axis])

        fill = netcdf_fill(stored.dtype)
        return Variable(
            name, stored, opened._attributes, dimensions, coordinate, fill, {"name": name}
        )

    for name, opened in dataset.variables.items():
        variables[_utf8(name)] = variable(_utf8(name), opened)
    return Archive(path, {name: member_of(one, decode) for name, one in variables.items()})


def _in_file(view: HostArray, whole_file: HostArray, stamp: Stamp) -> Any:
    """Return a lazy array of the values that a view of the mapped file stands for."""
    if not view.size:
        return np.zeros(view.shape, view.dtype)
    offset = view.ctypes.data - whole_file.ctypes.data
    return LazyArray(RawSource(stamp, offset, view.shape, view.dtype, view.strides))


def _utf8(name: str) -> str:
    """netCDF's names are UTF-8, and SciPy reads them as Latin-1."""
    return name.encode("latin1").decode(errors="backslashreplace")
