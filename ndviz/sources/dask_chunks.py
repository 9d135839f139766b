"""The chunks of a Dask array as sources. Nothing here imports Dask."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ndviz.sources.adapters import as_source
from ndviz.sources.source import Array, Source
from ndviz.sources.windows import Index, whole


def chunk_source(chunk: Array, dtype: np.dtype[Any]) -> Source:
    """Return a computed chunk in the type that its Dask array declares. Dask never checks that."""
    if np.isscalar(chunk) or dtype.kind == "O":
        # A scalar may have lost its type. A number's is checked below, like any other chunk's.
        chunk = np.asanyarray(chunk, None if dtype.kind in "biufc" else dtype)
    source = as_source(chunk)
    if source.dtype == dtype:
        return source
    # Some of Dask's own functions are loose about types. That is harmless if no value changes.
    values = source.read()
    with np.errstate(all="ignore"):
        if dtype.kind == "c":
            cast = values.astype(dtype)
        else:
            cast = values.real.astype(dtype)
    if _any_changed(values, cast):
        raise ValueError(
            f"the Dask array declares {dtype}, but computes {source.dtype} values that {dtype} "
            "cannot hold. Give the right dtype where it is made, as in map_blocks(..., dtype=)."
        )
    return as_source(cast)


def _any_changed(values: Array, cast: Array) -> bool:
    before = np.asarray(values)
    after = np.asarray(cast)
    both_nan = (before != before) & (after != after)
    changed = (after != before) & ~both_nan & ~np.ma.getmask(values)
    return bool(changed.any())


def map_chunks(
    convert: Callable[..., Array], dtype: np.dtype[Any], inner: Index, first: Array, *rest: Array
) -> Array:
    """Return a Dask array of `convert(*blocks)`, for Dask arrays of one shape.

    `inner` is the shape of the axes that `convert` adds at the end.
    """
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
