"""Classic netCDF files, through SciPy."""

from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from scipy.io import netcdf_file

from ndviz.sources.adapters import as_source
from ndviz.sources.archive import Archive, Member
from ndviz.sources.files.limits import is_small
from ndviz.sources.files.packing import netcdf_fill
from ndviz.sources.files.variables import Variable, opened
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.mapped import Mapped, Stamp


def read(path: Path, decode: bool) -> Archive:
    stamp, is_mapped = Stamp(path), not is_small(path)
    # SciPy leaves the map alone, for the arrays that use it, if the file is closed under it.
    with path.open("rb") as file:
        if file.read(4) == b"CDF\x05":
            raise ValueError("SciPy cannot read the CDF-5 format: nccopy -k nc4 converts it")
        file.seek(0)
        try:
            dataset = netcdf_file(file, mmap=is_mapped)
        except (ValueError, IndexError, KeyError, TypeError) as error:
            raise ValueError(f"it is cut short, damaged or not netCDF: {error}") from error
    stored = {_utf8(name): one for name, one in dataset.variables.items()}

    def variable(name: str) -> Variable:
        values, attrs = stored[name].data, stored[name]._attributes
        dimensions = list(map(_utf8, stored[name].dimensions))
        source = as_source(Mapped.guarding(values, stamp) if is_mapped else values)
        source.library = "netCDF"
        array = LazyArray(source, SimpleNamespace(attrs=attrs, name=name))

        def coordinate(axis: int) -> Variable | None:
            is_other = dimensions[axis] in stored and dimensions[axis] != name
            return variable(dimensions[axis]) if is_other else None

        return Variable(name, array, attrs, dimensions, coordinate, netcdf_fill(values.dtype))

    def array(name: str) -> Any:
        return opened(variable(name), decode)

    return Archive(path, {name: Member(partial(array, name)) for name in stored})


def _utf8(name: str) -> str:
    """netCDF's names are UTF-8, and SciPy reads them as Latin-1."""
    return name.encode("latin1").decode(errors="backslashreplace")
