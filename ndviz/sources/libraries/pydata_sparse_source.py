"""The arrays of the `sparse` package."""

from typing import Any

import numpy as np

from ndviz.sources.sliced import SlicedSource
from ndviz.sources.source import Source
from ndviz.sources.sparse import SparseSource, Stored


def adapt(array: Any) -> Source:
    def stored() -> Stored:
        cells = array.asformat("coo")  # Always in row order, with each cell once.
        return Stored(cells.coords.astype(np.int64), cells.data)

    shape, form = tuple(map(int, array.shape)), type(array).__name__.lower()
    source: Source = SparseSource(shape, array.dtype, form, int(array.nnz), stored)
    if array.fill_value != 0:  # A SparseSource takes every other cell for zero.
        remarks = (*source.remarks, f"the rest {array.fill_value}")
        source = SlicedSource(lambda window: _dense(array[window]), shape, array.dtype)
        source.remarks, source.device = remarks, Source.device
    source.library = "sparse"
    return source


def _dense(part: Any) -> Any:
    return part.todense() if hasattr(part, "todense") else part
