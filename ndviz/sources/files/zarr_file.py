"""Zarr folders and zip files, in formats 2 and 3."""

import base64
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore, ZipStore

from ndviz.sources.absent import AbsentSource
from ndviz.sources.adapters import as_source
from ndviz.sources.archive import Archive, Member, cause_of
from ndviz.sources.files.formats import ZARR_MARKS
from ndviz.sources.files.limits import is_small
from ndviz.sources.files.ome import zarr_axes, zarr_levels
from ndviz.sources.files.variables import Variable, as_variable, opened
from ndviz.sources.lazy_array import LazyArray
from ndviz.sources.libraries.zarr_source import MAX_LISTED, adapt, dimension_names, files_under
from ndviz.sources.meaning import Meaning
from ndviz.sources.sliced import guarded
from ndviz.sources.source import Source
from ndviz.sources.stamp import FileState, Stamp, refuse_changed, state_of

_PICKLED = "its chunks are pickles, which can run code, and ndviz never unpickles"


class _Folder(LocalStore):  # type: ignore[misc]
    """A store that refuses a changed chunk. Zarr would give new values, or the fill value."""

    def watch(self, place: str) -> None:
        """Note the state of an array's files. Of very many, the rest are noted when first read."""
        listed = list(islice(files_under(self.root / place), MAX_LISTED))
        self._states.update({Path(file): state_of(file) for file in listed})
        if len(listed) < MAX_LISTED:
            self._fully_listed.append(self.root / place)

    @cached_property
    def _states(self) -> dict[Path, FileState | None]:
        return {}

    @cached_property
    def _fully_listed(self) -> list[Path]:
        return []

    async def get(self, key: str, *args: Any, **options: Any) -> Any:
        file = self.root / key
        if file not in self._states:
            is_new = any(map(file.is_relative_to, self._fully_listed))
            self._states[file] = None if is_new else state_of(file)
        chunk = await super().get(key, *args, **options)
        if state_of(file) != self._states[file]:
            refuse_changed(self.root)
        return chunk


def read(path: Path, decode: bool) -> Any:
    path = path.absolute()
    if path.is_dir():
        store = _Folder(path, read_only=True)
        places = list(_places_in_folder(path))
    elif zipfile.is_zipfile(path):
        store = ZipStore(path, mode="r")
        places = _places_in_zip(path)
    else:
        raise ValueError("it is neither a Zarr folder nor a zip file of one")
    root, *places = places
    # Consolidated metadata is a copy, which may be out of date.
    nodes = {"": zarr.open(store, path=root, mode="r", use_consolidated=False)}
    members = {}
    for place in places:
        name = place.removeprefix(root).lstrip("/")
        try:
            nodes[name] = zarr.open(store, path=place, mode="r", use_consolidated=False)
        except Exception as error:  # Zarr may lack the array's type or codec.
            members[name] = Member.failed(cause_of(error))
    arrays = {name: node for name, node in nodes.items() if isinstance(node, zarr.Array)}
    at_once = is_small(sum(array.nbytes for array in arrays.values()))
    sources = {name: adapt(array) for name, array in arrays.items()}
    stored = {name: _stored(path, arrays[name], sources[name], at_once) for name in arrays}
    variables = _Variables(nodes, stored, {name: sources[name].reading_notes for name in arrays})
    if at_once:
        store.close()
    if "" in arrays:
        return variables.array("", decode)
    members |= {name: variables.member(name, decode) for name in arrays}
    return Archive(path, dict(sorted(members.items())))


def _stored(path: Path, array: Any, like: Source, at_once: bool) -> Any:
    """Return a NumPy array, a lazy array, or a source that says why there are no values."""
    if _is_pickled(array):
        return AbsentSource(array.shape, array.dtype, _PICKLED)
    if at_once:
        try:
            return like.read()
        except Exception as error:  # A chunk may be damaged.
            return AbsentSource(array.shape, array.dtype, cause_of(error))
    if path.is_dir():
        marks = (path / array.path / mark for mark in ZARR_MARKS)
        stamp = Stamp(next(filter(Path.exists, marks)))
        array.store.watch(array.path)
    else:
        stamp = Stamp(path)
    return LazyArray(guarded(like, like.read, stamp, str(path)))


def _places_in_folder(folder: Path, place: str = "", above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Yield the path of each group and array. Zarr's own listing stops at a damaged one."""
    if folder.resolve() in above or not any((folder / mark).exists() for mark in ZARR_MARKS):
        return
    yield place
    if not (folder / ".zarray").exists():
        for inner in filter(Path.is_dir, folder.iterdir()):
            name = f"{place}/{inner.name}".lstrip("/")
            yield from _places_in_folder(inner, name, (*above, folder.resolve()))


def _places_in_zip(path: Path) -> list[str]:
    """Return the path of each group and array, with the root first. A zipped folder is the root."""
    with zipfile.ZipFile(path) as archive:
        parts = [name.rpartition("/") for name in archive.namelist()]
    return sorted({place for place, _, name in parts if name in ZARR_MARKS}, key=len)


def _is_pickled(array: Any) -> bool:
    """Format 2 takes any of numcodecs' codecs. Format 3 has none that unpickles."""
    codecs = (*array.filters, *array.compressors)
    return any(getattr(codec, "codec_id", None) == "pickle" for codec in codecs)


@dataclass(frozen=True, slots=True)
class _Variables:
    nodes: dict[str, Any]
    """Zarr's groups and arrays, by path. Only their metadata is used."""
    stored: dict[str, Any]
    remarks: dict[str, tuple[str, ...]]

    def member(self, name: str, decode: bool) -> Member:
        if isinstance(self.stored[name], Source):
            return Member.unreadable(self.stored[name])
        return Member(cache(partial(self.array, name, decode)))

    def array(self, name: str, decode: bool) -> Any:
        variable = self._variable(name)
        parent, _, level = name.rpartition("/")
        attrs = getattr(self.nodes.get(parent), "attrs", {})
        axes = zarr_axes(attrs, level, variable.stored.shape) if name else []
        if not axes:
            return opened(variable, decode)
        paths = (f"{parent}/{path}".lstrip("/") for path in zarr_levels(attrs, level))
        coarser = [self.stored.get(path) for path in paths]
        levels = [as_source(one) for one in coarser if _is_level_of(one, variable.stored)]
        return as_variable(variable.stored, variable, Meaning(axes, levels=levels))

    def _variable(self, name: str) -> Variable:
        array = self.nodes[name]
        place = PurePosixPath(name)
        attrs = dict(array.attrs)
        dimensions = dimension_names(array) or (None,) * array.ndim
        # xarray keeps _FillValue as Zarr's fill value in format 2, and a float's in base64 in 3.
        if "_ARRAY_DIMENSIONS" in attrs and array.metadata.fill_value is not None:
            attrs["_FillValue"] = array.metadata.fill_value
        elif isinstance(attrs.get("_FillValue"), str) and attrs["_FillValue"].endswith("="):
            attrs["_FillValue"] = np.frombuffer(base64.b64decode(attrs["_FillValue"]), "<f8")

        def coordinate(axis: int) -> Variable | None:
            key = str(place.parent / (dimensions[axis] or ""))
            return self._variable(key) if key in self.stored and key != name else None

        facts = {"attrs": dict(array.attrs), "name": array.name, "path": array.path}
        variable = Variable(place.name, self.stored[name], attrs, dimensions, coordinate)
        return replace(variable, facts=facts, remarks=self.remarks[name])


def _is_level_of(level: Any, finest: Any) -> bool:
    has_values = isinstance(level, np.ndarray | LazyArray) and level.size > 0
    return has_values and (level.ndim, level.dtype) == (finest.ndim, finest.dtype)
