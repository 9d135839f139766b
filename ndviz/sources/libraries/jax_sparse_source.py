"""JAX's sparse arrays."""

from typing import Any

import jax
import numpy as np

from ndviz.sources.absent import AbsentSource
from ndviz.sources.source import Source
from ndviz.sources.sparse import SparseSource, Stored


def adapt(array: Any) -> Source:
    def stored() -> Stored:
        with jax.ensure_compile_time_eval():
            cells = array.to_bcoo() if hasattr(array, "to_bcoo") else array
            cells = cells.update_layout(n_batch=0, n_dense=0, on_inefficient=None).sum_duplicates()
        places, values = np.asarray(cells.indices, np.int64), np.asarray(cells.data)
        inside = np.flatnonzero((places < array.shape).all(axis=1))  # The others are padding.
        order = inside[np.lexsort(places[inside].T[::-1])] if array.ndim else inside
        return Stored(places[order].T, values[order])

    source: Source
    if isinstance(array.data, jax.core.Tracer):
        source = AbsentSource(array.shape, array.dtype, "a tracer has only a shape and a type")
    else:
        form = type(array).__name__.lower()
        source = SparseSource(array.shape, array.dtype, form, array.data.size, stored)
    source.library = "jax"
    return source
