"""Dask arrays."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from math import isnan
from typing import Any

import numpy as np

from ndviz.sources.absent import AbsentSource
from ndviz.sources.dask_chunks import chunk_source
from ndviz.sources.source import Array, Block, Source
from ndviz.sources.windows import Window, origin_of, whole


class DaskSource(Source):
    lazy = True

    def __init__(self, array: Array) -> None:
        self._array = array
        self.dtype = array.dtype
        self.shape = tuple(map(int, array.shape))
        self.chunks = tuple(map(int, array.chunksize))

    def graph(self) -> Array:
        return self._array

    def chunk_starts(self, axis: int) -> Sequence[int]:
        return list(accumulate(map(int, self._array.chunks[axis][:-1]), initial=0))

    def block(self, window: Window) -> Block:
        computed = chunk_source(self._array[window].compute(), self.dtype)
        return replace(computed.block(whole(computed.shape)), origin=origin_of(window))


def adapt(array: Any) -> Source:
    source: Source
    if hasattr(array, "to_dask_array"):
        reason = "a Dask table's length is not known yet: pass x.to_dask_array(lengths=True)"
        source = AbsentSource(array.shape, np.dtype(object), reason)
    elif any(map(isnan, array.shape)):
        reason = "its size is not known yet: x.compute_chunk_sizes() finds it"
        source = AbsentSource(array.shape, array.dtype, reason)
    else:
        source = DaskSource(array)
    source.library = "dask"
    source.device = "lazy"
    return source
