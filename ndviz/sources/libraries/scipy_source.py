"""SciPy's sparse arrays and matrices."""

from typing import Any

import numpy as np

from ndviz.sources.source import Source
from ndviz.sources.sparse import SparseSource, Stored


def adapt(array: Any) -> Source:
    def stored() -> Stored:
        coo = array.tocoo(copy=True)  # Sorting works in place.
        coo.has_canonical_format = False  # The flag may describe another format's order.
        coo.sum_duplicates()
        return Stored(np.array(coo.coords, np.int64), coo.data)

    shape = tuple(map(int, array.shape))
    source = SparseSource(shape, array.dtype, array.format, int(array.nnz), stored)
    source.library = "scipy"
    return source
