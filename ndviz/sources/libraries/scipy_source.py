"""SciPy's sparse arrays and matrices."""

from typing import Any

import numpy as np

from ndviz.sources.source import Source
from ndviz.sources.sparse import SparseSource, Stored


def adapt(array: Any) -> Source:
    def stored() -> Stored:
        cells = array.tocoo(copy=True)  # Sorting works in place.
        cells.has_canonical_format = False  # Or another format's order might be taken on trust.
        cells.sum_duplicates()
        return Stored(np.array(cells.coords, np.int64), cells.data)

    shape = tuple(map(int, array.shape))
    source = SparseSource(shape, array.dtype, array.format, int(array.nnz), stored)
    source.library = "scipy"
    return source
