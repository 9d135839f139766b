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
            coo = array.to_bcoo() if hasattr(array, "to_bcoo") else array
            coo = coo.update_layout(n_batch=0, n_dense=0, on_inefficient=None).sum_duplicates()
        indices = np.asarray(coo.indices, np.int64)
        # Indices outside the shape are padding.
        kept = np.flatnonzero((indices < array.shape).all(axis=1))
        if array.ndim:
            kept = kept[np.lexsort(indices[kept].T[::-1])]
        return Stored(indices[kept].T, np.asarray(coo.data)[kept])

    source: Source
    if isinstance(array.data, jax.core.Tracer):
        source = AbsentSource(array.shape, array.dtype, "a tracer has only a shape and a type")
    else:
        form = type(array).__name__.lower()
        source = SparseSource(array.shape, array.dtype, form, array.data.size, stored)
    source.library = "jax"
    return source
