"""Zarr folders and zip files, in formats 2 and 3."""

import base64
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore, ZipStore

from ndviz.sources.absent import AbsentSource
from ndviz.sources.archive import Archive, Member, cause_of
from ndviz.sources.files.formats import ZARR_MARKS
from ndviz.sources.files.ome import zarr_axes, zarr_levels
from ndviz.sources.files.variables import Variable, opened
from ndviz.sources.libraries.zarr_source import adapt, dimension_names
from ndviz.sources.mapped import Stamp
from ndviz.sources.meaning import Meaning, described

_PICKLED = "its chunks are pickles, which can run code, and ndviz never unpickles"


class _Watching:
    """A store whose chunks must not be read under the metadata of what it held before."""

    stamp: Stamp

    async def get(self, *args: Any, **options: Any) -> Any:
        self.stamp.check()
        return await super().get(*args, **options)  # type: ignore[misc]


class _Folder(_Watching, LocalStore):  # type: ignore[misc]
    pass


class _Zip(_Watching, ZipStore):  # type: ignore[misc]
    pass


def read(path: Path, decode: bool) -> Any:
    if path.is_dir():
        store, places = _Folder(path, read_only=True), list(_places_in_folder(path))
        store.stamp = Stamp(next(path / mark for mark in ZARR_MARKS if (path / mark).exists()))
    elif zipfile.is_zipfile(path):
        store, places = _Zip(path, mode="r"), _places_in_zip(path)
        store.stamp = Stamp(path)
    else:
        raise ValueError("it is neither a Zarr folder nor a zip file of one")
    root, *places = places
    # Consolidated metadata is a copy, which may be out of date.
    nodes = {"": zarr.open(store, path=root, mode="r", use_consolidated=False)}
    if isinstance(nodes[""], zarr.Array):
        return _array(nodes, "", decode)
    members = {}
    for place in places:
        name = place.removeprefix(root).lstrip("/")
        try:
            node = nodes[name] = zarr.open(store, path=place, mode="r", use_consolidated=False)
        except Exception as error:  # Such as a type or a codec that Zarr does not have.
            members[name] = Member.failed(cause_of(error))
            continue
        if isinstance(node, zarr.Array) and _is_pickled(node):
            members[name] = Member.unreadable(AbsentSource(node.shape, node.dtype, _PICKLED))
        elif isinstance(node, zarr.Array):
            members[name] = Member(partial(_array, nodes, name, decode))
    return Archive(path, dict(sorted(members.items())), store.close)


def _places_in_folder(folder: Path, place: str = "", above: tuple[Path, ...] = ()) -> Iterator[str]:
    """The path of each group and array. Zarr's own listing stops at one that it cannot open."""
    if folder.resolve() in above or not any((folder / mark).exists() for mark in ZARR_MARKS):
        return
    yield place
    if not (folder / ".zarray").exists():
        for inner in filter(Path.is_dir, folder.iterdir()):
            name = f"{place}/{inner.name}".lstrip("/")
            yield from _places_in_folder(inner, name, (*above, folder.resolve()))


def _places_in_zip(path: Path) -> list[str]:
    """The first is the root, which is a folder if the folder itself was zipped."""
    with zipfile.ZipFile(path) as archive:
        parts = [name.rpartition("/") for name in archive.namelist()]
    return sorted({place for place, _, name in parts if name in ZARR_MARKS}, key=len)


def _is_pickled(array: Any) -> bool:
    """Format 2 takes any of numcodecs' codecs. Format 3 has none that unpickles."""
    codecs = (*array.filters, *array.compressors)
    return any(getattr(codec, "codec_id", None) == "pickle" for codec in codecs)


def _array(nodes: dict[str, Any], name: str, decode: bool) -> Any:
    if _is_pickled(array := nodes[name]):
        raise ValueError(_PICKLED)
    parent, _, level = name.rpartition("/")
    attrs = getattr(nodes.get(parent), "attrs", {})
    if name and (axes := zarr_axes(attrs, level, array.shape)):
        coarser = (nodes.get(f"{parent}/{path}".lstrip("/")) for path in zarr_levels(attrs, level))
        levels = [adapt(one) for one in coarser if _is_level_of(one, array)]
        return described(array, Meaning(axes, levels=levels))
    return opened(_variable(nodes, name), decode)


def _is_level_of(node: Any, array: Any) -> bool:
    is_array = isinstance(node, zarr.Array) and not _is_pickled(node)
    return is_array and (node.ndim, node.dtype) == (array.ndim, array.dtype) and node.size > 0


def _variable(nodes: dict[str, Any], name: str) -> Variable:
    array, place = nodes[name], PurePosixPath(name)
    attrs, dimensions = dict(array.attrs), dimension_names(array) or (None,) * array.ndim
    # xarray keeps _FillValue as Zarr's own fill value in format 2, and a float's in base64 in 3.
    if "_ARRAY_DIMENSIONS" in attrs and array.metadata.fill_value is not None:
        attrs["_FillValue"] = array.metadata.fill_value
    elif isinstance(attrs.get("_FillValue"), str) and attrs["_FillValue"].endswith("="):
        attrs["_FillValue"] = np.frombuffer(base64.b64decode(attrs["_FillValue"]), "<f8")

    def coordinate(axis: int) -> Variable | None:
        key = str(place.parent / (dimensions[axis] or ""))
        is_usable = isinstance(nodes.get(key), zarr.Array) and not _is_pickled(nodes[key])
        return _variable(nodes, key) if is_usable and key != name else None

    return Variable(place.name, array, attrs, dimensions, coordinate)
