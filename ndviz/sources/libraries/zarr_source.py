"""Zarr arrays."""

import os
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from zarr.storage import LocalStore, MemoryStore, ZipStore

from ndviz.sources.adapters import is_instance
from ndviz.sources.reading_speeds import ZARR
from ndviz.sources.sliced import SlicedSource
from ndviz.sources.source import EXACT_LIMIT, Source, usable_names
from ndviz.sources.windows import Index, Window, count_chunks

MAX_LISTED = 100_000
"""At most this many files of one array are looked at, which takes about a second."""
_CHUNK_NAME = re.compile(r"(^|[/\\])(c|(c\.)?[0-9.]*[0-9])$")


def adapt(array: Any) -> Source:
    store = array.store
    # A store that we do not know may charge for each request.
    is_local = isinstance(store, LocalStore | MemoryStore | ZipStore)
    is_local = is_local or is_instance(store, "tifffile.zarr.ZarrTiffStore")
    folder = store.root / array.path if isinstance(store, LocalStore) else None

    def take(window: Window) -> Any:
        if folder and not folder.exists():  # Zarr would give the fill value for every chunk.
            raise ValueError("it has been moved or deleted since it was opened")
        return array[window]

    chunks, shards = _chunks_and_shards(array)

    source = SlicedSource(
        take,
        array.shape,
        array.dtype,
        chunks,
        remote=not is_local,
        file=folder and str(folder),
        quick_size=_quick_size(array),
    )
    source.library = "zarr"
    source.names = dimension_names(array)
    if isinstance(store, MemoryStore):
        source.device = "in memory"
    if shards:
        source.remarks = (f"shards {shards}",)
        source.reading_notes = _unstored_notes(array, shards, "shards")
    else:
        source.reading_notes = _unstored_notes(array, chunks, "chunks")
    return source


def _quick_size(array: Any) -> int:
    codecs = [type(codec).__name__ for codec in (*array.filters, *array.compressors)]
    has_fast_codecs = all(name.startswith(("Zstd", "Blosc")) for name in codecs)
    if has_fast_codecs and isinstance(array.store, LocalStore | MemoryStore):
        return ZARR.size_for(array.dtype)
    return EXACT_LIMIT


def _unstored_notes(array: Any, file_shape: Index, noun: str) -> tuple[str, ...]:
    """Zarr need not store a chunk that is all fill, so a lost one cannot be told from that."""
    count = count_chunks(array.shape, file_shape)
    if isinstance(array.store, LocalStore):
        names = list(islice(files_under(array.store.root / array.path), MAX_LISTED))
    elif isinstance(array.store, ZipStore):
        with zipfile.ZipFile(array.store.path) as archive:
            inside = f"{array.path}/".lstrip("/")
            names = list({name for name in archive.namelist() if name.startswith(inside)})
    else:
        return ()
    stored = sum(1 for name in names if _CHUNK_NAME.search(name))
    if len(names) == MAX_LISTED or stored >= count:
        return ()
    # Format 2 may leave the fill value undefined, and Zarr then gives zeros.
    fill = 0 if array.fill_value is None else array.fill_value
    return (f"{stored:,} of {count:,} {noun} stored: the rest read as {fill}",)


def files_under(folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (f"{parent}{os.sep}{name}" for name in names)


def _chunks_and_shards(array: Any) -> tuple[Index, Index | None]:
    """Return the shapes of a chunk and of a shard. If chunks differ, give the largest."""
    try:
        return array.chunks, array.shards
    except NotImplementedError:
        return tuple(max(sizes, default=1) for sizes in array.read_chunk_sizes), None


def dimension_names(array: Any) -> tuple[str | None, ...] | None:
    """Format 2 has no place for names, so xarray keeps them in an attribute."""
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return usable_names(names if isinstance(names, list | tuple) else (), array.ndim)
