"""HDF5 and netCDF-4 files. The library refuses one that is shorter than its header says."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import h5py
import numpy as np

from ndviz.sources.archive import Archive, Member, cause_of
from ndviz.sources.conventions import text_attribute
from ndviz.sources.files.hdf5_datasets import Datasets, attributes_of
from ndviz.sources.files.matlab_hdf5 import matlab_members
from ndviz.sources.files.packing import netcdf_fill
from ndviz.sources.files.variables import Variable, member_of
from ndviz.sources.libraries.h5py_source import unstored_notes
from ndviz.sources.stamp import Stamp

_EXTERNAL = "it is a link to another file, which is not followed"
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_RENAMED = "_nc4_non_coord_"  # netCDF's prefix for a variable that has a dimension's name.


def read(path: Path, decode: bool) -> Archive:
    stamp = Stamp(path)
    with h5py.File(path, "r") as file:
        found = _datasets_in(file)
        readable = {key: one for key, one in found.items() if not isinstance(one, Member)}
        datasets = Datasets(stamp, list(set(readable.values())))
        if decode and file.userblock_size and _begins_as_matlab(path):
            return Archive(path, matlab_members(file, datasets))
        variables = _Variables(datasets)
        for key, dataset in readable.items():
            try:
                found[key] = member_of(variables.of(dataset, PurePosixPath(key).name), decode)
            except Exception as error:
                found[key] = Member.failed(cause_of(error))
    return Archive(path, found)


def _begins_as_matlab(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6) == b"MATLAB"


def _datasets_in(file: Any) -> dict[str, Any]:
    """Return each dataset by its path. One that cannot be opened is a member that says why."""
    links: dict[bytes, int] = {}
    # `visititems_links` fails on a name that is not UTF-8.
    file.id.links.visit(lambda name, link: links.update({name: link.type}), info=True)
    found: dict[str, Any] = {}
    for name, kind in links.items():
        key = name.decode(errors="backslashreplace").replace(_RENAMED, "")
        if kind == h5py.h5l.TYPE_EXTERNAL:
            found[key] = Member.failed(_EXTERNAL)
            continue
        try:
            node = file.get(name) if kind == h5py.h5l.TYPE_SOFT else file[name]
            if isinstance(node, h5py.Dataset) and not _is_bare_dimension(node):
                _ = node.dtype  # This fails for a type that NumPy does not have.
                found[key] = node
        except Exception as error:  # A link may point to itself, for example.
            found[key] = Member.failed(cause_of(error))
    return found


def _is_bare_dimension(dataset: Any) -> bool:
    return (text_attribute(dataset.attrs, "NAME") or "").startswith(_BARE_DIMENSION)


class _Variables:
    """Takes from an open file all that its variables will need. Each dataset is read only once."""

    def __init__(self, datasets: Datasets) -> None:
        self._datasets = datasets
        self._without_axes: dict[Any, Variable] = {}

    def of(self, dataset: Any, name: str) -> Variable:
        variable = replace(self._variable_without_axes(dataset), name=name)
        if dataset.shape is None or dataset.dtype.shape:
            return variable
        if dataset.is_scale and dataset.ndim == 1:
            return replace(variable, dimensions=[name])
        scales = [_scale(axis) for axis in dataset.dims]
        if all(scale is None for scale in scales):
            scales = _nexus_axes(dataset) or scales
        names = list(map(_axis_name, dataset.dims, scales))
        coordinates = list(map(self._coordinate, scales))
        return replace(variable, dimensions=names, coordinate=coordinates.__getitem__)

    def _coordinate(self, scale: Any) -> Variable | None:
        if scale is None or _is_bare_dimension(scale):
            return None
        return self._variable_without_axes(scale)

    def _variable_without_axes(self, dataset: Any) -> Variable:
        if dataset not in self._without_axes:
            fill = netcdf_fill(dataset.dtype)
            is_default_fill = fill is not None and dataset.fillvalue == fill
            self._without_axes[dataset] = Variable(
                "",
                self._datasets.stored(dataset),
                attributes_of(dataset),
                (),
                unwritten=fill if is_default_fill else None,
                facts={"name": dataset.name, "compression": dataset.compression},
                remarks=unstored_notes(dataset),
            )
        return self._without_axes[dataset]


def _axis_name(axis: Any, scale: Any) -> str | None:
    if axis.label:
        return str(axis.label)
    if scale is None:
        return None
    return PurePosixPath(scale.name).name


def _nexus_axes(dataset: Any) -> list[Any]:
    """In NeXus a group names its `signal`, and the datasets that are the `axes` of that one.

    Older files put `axes` on the dataset, as one text with colons or commas.
    """
    group = dataset.parent
    is_signal = text_attribute(group.attrs, "signal") == PurePosixPath(str(dataset.name)).name
    stated = dataset.attrs.get("axes")
    if is_signal and "axes" in group.attrs:
        stated = group.attrs["axes"]
    if stated is None:
        return []
    texts = [text_attribute({"axis": one}, "axis") or "." for one in np.ravel(stated).tolist()]
    names = [name.strip() for text in texts for name in re.split("[:,]", text)]
    if len(names) != dataset.ndim:
        return []
    nodes = [group.get(name) if name else None for name in names]  # A dot is the group itself.
    return [node if isinstance(node, h5py.Dataset) else None for node in nodes]


def _scale(axis: Any) -> Any:
    try:
        return axis[0] if len(axis) and axis[0].name else None
    except (RuntimeError, KeyError):  # A copied dataset still refers to its old file's scales.
        return None
