"""HDF5 and netCDF-4 files. The library refuses one that is shorter than its header says."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import h5py

from ndviz.sources.archive import Archive, Member, cause_of
from ndviz.sources.conventions import text_attribute
from ndviz.sources.files.matlab_hdf5 import matlab_members
from ndviz.sources.files.packing import netcdf_fill
from ndviz.sources.files.variables import Variable, opened
from ndviz.sources.libraries.h5py_source import missing_filter

_EXTERNAL = "it is a link to another file, which is not followed"
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_RENAMED = "_nc4_non_coord_"  # netCDF's prefix for a variable that has a dimension's name.


def read(path: Path, decode: bool) -> Archive:
    with ExitStack() as stack:
        file = stack.enter_context(h5py.File(path, "r"))
        is_matlab = file.userblock_size and _begins_as_matlab(path)
        members = matlab_members(file) if decode and is_matlab else _members(file, decode)
        return Archive(path, members, stack.pop_all().close)


def _begins_as_matlab(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6) == b"MATLAB"


def _members(file: Any, decode: bool) -> dict[str, Member]:
    links: dict[bytes, int] = {}
    # `visititems_links` fails on a name that is not UTF-8.
    file.id.links.visit(lambda name, link: links.update({name: link.type}), info=True)
    members = {}
    for name, kind in links.items():
        key = name.decode(errors="backslashreplace").replace(_RENAMED, "")
        if kind == h5py.h5l.TYPE_EXTERNAL:
            members[key] = Member.failed(_EXTERNAL)
            continue
        try:
            node = file.get(name) if kind == h5py.h5l.TYPE_SOFT else file[name]
            if isinstance(node, h5py.Dataset) and not _is_bare_dimension(node):
                members[key] = Member(partial(_dataset, file, name, key, decode))
        except Exception as error:  # Such as a link to itself.
            members[key] = Member.failed(cause_of(error))
    return members


def _is_bare_dimension(dataset: Any) -> bool:
    return (text_attribute(dataset.attrs, "NAME") or "").startswith(_BARE_DIMENSION)


def _dataset(file: Any, name: bytes, key: str, decode: bool) -> Any:
    dataset = file[name]
    if dataset.shape is None or dataset.dtype.shape or missing_filter(dataset):
        return dataset
    return opened(_variable(dataset, PurePosixPath(key).name), decode)


def _variable(dataset: Any, name: str) -> Variable:
    attrs = dataset.attrs
    fill = netcdf_fill(dataset.dtype)
    unwritten = fill if fill is not None and dataset.fillvalue == fill else None
    if dataset.is_scale and dataset.ndim == 1:
        return Variable(name, dataset, attrs, [name], unwritten=unwritten)
    scales = [_scale(axis) for axis in dataset.dims]
    names = [
        axis.label or (None if scale is None else PurePosixPath(scale.name).name)
        for axis, scale in zip(dataset.dims, scales, strict=True)
    ]

    def coordinate(axis: int) -> Variable | None:
        scale = scales[axis]
        return None if scale is None or _is_bare_dimension(scale) else _variable(scale, "")

    return Variable(name, dataset, attrs, names, coordinate, unwritten)


def _scale(axis: Any) -> Any:
    try:
        return axis[0] if len(axis) and axis[0].name else None
    except (RuntimeError, KeyError):  # A copied dataset still refers to its old file's scales.
        return None
