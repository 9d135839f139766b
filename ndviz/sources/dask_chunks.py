"""The chunks of a Dask array as sources. Nothing here imports Dask."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ndviz.sources.adapters import as_source
from ndviz.sources.source import Array, Source
from ndviz.sources.windows import Index, whole


def chunk_source(chunk: Array, dtype: np.dtype[Any]) -> Source:
    """A computed chunk, in the type that its Dask array declares. Dask never checks that."""
    if np.isscalar(chunk) or dtype.kind == "O":  # A scalar may have forgotten its type.
        chunk = np.asanyarray(chunk, None if dtype.kind in "biufc" else dtype)
    source = as_source(chunk)
    if source.dtype == dtype:
        return source
    values = source.read()
    with np.errstate(all="ignore"):
        cast = (values if dtype.kind == "c" else values.real).astype(dtype)
    # Some of Dask's own functions are loose about types. That is harmless if no value moves.
    before, after = np.asarray(values), np.asarray(cast)
    moved = (after != before) & ((after == after) | (before == before))
    if (moved & ~np.ma.getmask(values)).any():
        raise ValueError(
            f"the Dask array declares {dtype}, but computes {source.dtype} values that {dtype} "
            "cannot hold. Give the right dtype where it is made, as in map_blocks(..., dtype=)."
        )
    return as_source(cast)


def map_chunks(
    convert: Callable[..., Array], dtype: np.dtype[Any], inner: Index, first: Array, *rest: Array
) -> Array:
    """A Dask array of `convert(*blocks)`, for Dask arrays of one shape. It adds `inner` axes."""
    types = [array.dtype for array in (first, *rest)]

    def converted(*chunks: Array, block_info: Any = None) -> Array:
        origin = tuple(start for start, _ in block_info[0]["array-location"])
        blocks = (source.block(whole(source.shape)) for source in map(chunk_source, chunks, types))
        with np.errstate(all="ignore"):
            return convert(*(replace(block, origin=origin) for block in blocks))

    rank = first.ndim + len(inner)
    return first.map_blocks(
        converted,
        *(other.rechunk(first.chunks) for other in rest),
        chunks=(*first.chunks, *((size,) for size in inner)),
        new_axis=list(range(first.ndim, rank)),
        meta=np.empty((0,) * rank, dtype),
    )
