"""Zarr arrays."""

from typing import Any

from zarr.storage import LocalStore, MemoryStore, ZipStore

from ndviz.sources.sliced import SlicedSource
from ndviz.sources.source import Source, usable_names


def adapt(array: Any) -> Source:
    # A store that we do not know may charge for each request.
    remote = not isinstance(array.store, LocalStore | MemoryStore | ZipStore)
    file = str(array.store.root / array.path) if isinstance(array.store, LocalStore) else None
    source = SlicedSource(
        array.__getitem__, array.shape, array.dtype, array.chunks, remote=remote, file=file
    )
    source.library = "zarr"
    if isinstance(array.store, MemoryStore):
        source.device = "in memory"
    if array.shards:
        source.remarks = (f"shards {array.shards}",)
    # Format 2 has no place for names, so xarray keeps them in an attribute.
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    source.names = usable_names(names if isinstance(names, list | tuple) else (), array.ndim)
    return source
