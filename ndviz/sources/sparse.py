"""Arrays that store only some stored. The rest are zero, and exist only in the blocks read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ndviz.sources.source import Block, HostArray, Source, host_block
from ndviz.sources.windows import Index, Window, shape_of


@dataclass(frozen=True, slots=True)
class Stored:
    """Stored elements in row-major order, each once. `places` has a row for each axis."""

    places: HostArray
    values: HostArray

    def at(self, places: HostArray, shape: Index) -> "Stored":
        """Return the same values at other indices, in an array of this shape."""
        order = np.argsort(np.ravel_multi_index(tuple(places), shape), kind="stable")
        return Stored(places[:, order], self.values[order])

    def within(self, window: Window) -> "Stored":
        """Return the elements in a window, with their indices in the window's own values."""
        if not window:
            return self
        # The elements are sorted, so those in the window's rows are next to each other.
        first, last = np.searchsorted(self.places[0], [window[0].start, window[0].stop])
        starts = np.array([[part.start] for part in window])
        steps = np.array([[part.step or 1] for part in window])
        sizes = np.array(shape_of(window))[:, None]
        places, remainders = np.divmod(self.places[:, first:last] - starts, steps)
        is_inside = (remainders == 0) & (places >= 0) & (places < sizes)
        kept = is_inside.all(axis=0)
        return Stored(places[:, kept], self.values[first:last][kept])


class SparseSource(Source):
    is_sparse = True

    def __init__(
        self, shape: Index, dtype: np.dtype[Any], form: str, count: int, fetch: Callable[[], Stored]
    ) -> None:
        self.shape = shape
        self.dtype = dtype
        self._count = count
        self._fetch = fetch
        self.remarks = ("sparse", form, f"{count:,} stored")

    @cached_property
    def stored(self) -> Stored:
        return self._fetch()

    def stored_elements(self) -> Stored:
        return self.stored

    @property
    def nbytes(self) -> int:
        return self._count * self.dtype.itemsize

    def block(self, window: Window) -> Block:
        stored = self.stored.within(window)
        dense = np.zeros((1, *shape_of(window)), self.dtype)  # The extra axis serves 0-d arrays.
        dense[(np.zeros(stored.values.size, np.intp), *stored.places)] = stored.values
        return host_block(dense[0, ...], window)
