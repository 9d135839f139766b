"""The arrays of the `sparse` package."""

from typing import Any

import numpy as np

from ndviz.sources.sliced import SlicedSource
from ndviz.sources.source import Source
from ndviz.sources.sparse import SparseSource, Stored


def adapt(array: Any) -> Source:
    def stored() -> Stored:
        coo = array.asformat("coo")  # It is always in row-major order, with each element once.
        return Stored(coo.coords.astype(np.int64), coo.data)

    shape = tuple(map(int, array.shape))
    form = type(array).__name__.lower()
    source: Source = SparseSource(shape, array.dtype, form, int(array.nnz), stored)
    if array.fill_value != 0:  # A SparseSource would read the other elements as zero.
        remarks = (*source.remarks, f"the rest {array.fill_value}")
        source = SlicedSource(lambda window: _dense(array[window]), shape, array.dtype)
        source.remarks = remarks
        source.device = Source.device
    source.library = "sparse"
    return source


def _dense(part: Any) -> Any:
    return part.todense() if hasattr(part, "todense") else part
