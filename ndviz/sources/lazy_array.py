"""What `load` gives for values that are decoded as they are read."""

from math import prod
from typing import Any

import numpy as np

from ndviz.sources.source import HostArray, Source
from ndviz.sources.windows import Index, Window

# Its other attributes and methods would describe or give the stored values.
_BORROWED = ("attrs", "name", "path", "file", "parent", "dims", "compression")


class LazyArray:
    """Index it, or call `np.asarray`, to get NumPy values. `stored` lends it its `attrs`."""

    def __init__(self, source: Source, stored: Any = None) -> None:
        self._source, self._stored = source, stored
        self.shape, self.dtype, self.chunks = source.shape, source.dtype, source.chunks
        self.ndim, self.size, self.nbytes = len(self.shape), prod(self.shape), source.nbytes

    def __getattr__(self, name: str) -> Any:
        if name not in _BORROWED or not hasattr(self._stored, name):
            raise AttributeError(f"a lazy array has no {name!r}: np.asarray(x) reads its values")
        return getattr(self._stored, name)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of no axes has no length")
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        window, rest = _window_around(key if isinstance(key, tuple) else (key,), self.shape)
        values = self._source.read(window)[rest].copy()
        is_all_there = np.ma.isMaskedArray(values) and not values.mask.any()
        return values.data if is_all_there else values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise ValueError("a lazy array cannot be read without a copy")
        values: HostArray = np.asanyarray(self[...], dtype)
        return values

    def __repr__(self) -> str:
        return f"<lazy array: {self.dtype} {self.shape}>"


def _window_around(key: tuple[Any, ...], shape: Index) -> tuple[Window, tuple[Any, ...]]:
    """A window that holds the cells of a NumPy index, and the index of them in that window."""
    np.broadcast_to(False, shape)[key]  # NumPy's own errors for a bad index.
    parts: list[Any] = []
    for part in key:
        is_mask = np.ndim(part) > 0 and np.asarray(part).dtype == bool
        parts += np.nonzero(part) if is_mask else [part]
    unmentioned = len(shape) - sum(part is not None and part is not ... for part in parts)
    window, rest, axis = [slice(0, size) for size in shape], [], 0
    for part in parts:
        if part is None or part is ...:
            rest.append(part)
            axis += 0 if part is None else unmentioned
            continue
        window[axis], inner = _run_around(part, shape[axis])
        rest.append(inner)
        axis += 1
    return tuple(window), tuple(rest)


def _run_around(part: Any, size: int) -> tuple[slice, Any]:
    if isinstance(part, slice):
        run = range(size)[part]
        if not run:
            return slice(0, 0), slice(None)
        first, last = sorted((run[0], run[-1]))
        return slice(first, last + 1, abs(run.step)), slice(None, None, np.sign(run.step))
    positions = np.asarray(part, np.intp) % max(1, size)
    first, last = (int(positions.min()), int(positions.max())) if positions.size else (0, -1)
    return slice(first, last + 1), positions - first
