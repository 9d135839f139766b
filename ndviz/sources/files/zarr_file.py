"""Zarr folders, in formats 2 and 3."""

from pathlib import Path
from typing import Any

import zarr

from ndviz.sources.absent import AbsentSource
from ndviz.sources.archive import Archive, Member

_PICKLED = "its chunks are pickles, which can run code, and ndviz never unpickles"


def read(path: Path) -> Any:
    node = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    if isinstance(node, zarr.Array):
        if _is_pickled(node):
            raise ValueError(_PICKLED)
        return node
    found = dict(node.members(max_depth=None))
    arrays = (name for name in sorted(found) if isinstance(found[name], zarr.Array))
    return Archive(path, {name: _member(found[name]) for name in arrays}, node.store.close)


def _member(array: Any) -> Member:
    if _is_pickled(array):
        return Member.unreadable(AbsentSource(array.shape, array.dtype, _PICKLED))
    return Member(lambda: array)


def _is_pickled(array: Any) -> bool:
    """Format 2 takes any of numcodecs' codecs. Format 3 has none that unpickles."""
    codecs = (*array.filters, *array.compressors)
    return any(getattr(codec, "codec_id", None) == "pickle" for codec in codecs)
