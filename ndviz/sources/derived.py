"""A Source computed cell by cell from another: a record's field, a complex magnitude."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ndviz.sources.dask_chunks import map_chunks
from ndviz.sources.source import EXACT_LIMIT, Array, Block, Partial, Progress, Source
from ndviz.sources.sparse import SparseSource
from ndviz.sources.windows import Index, Window, origin_of, whole


class Derived(Source):
    """`convert` gives values of `dtype`; if that has a shape, its axes follow the parent's."""

    def __init__(
        self, parent: Source, convert: Callable[[Block], Array], dtype: np.dtype[Any]
    ) -> None:
        self._parent, self._convert, self._rank = parent, convert, len(parent.shape)
        self.shape, self.dtype = parent.shape + dtype.shape, dtype.base
        self.names = parent.names and parent.names + (None,) * dtype.ndim
        self.labels, self.absent = parent.labels, parent.absent
        self.is_broadcast = parent.is_broadcast
        self.read_as(parent)
        self.quick_size = EXACT_LIMIT  # Converting the values takes longer than reading them.
        self.chunks = parent.chunks and parent.chunks + dtype.shape

    @property
    def in_memory(self) -> bool:  # type: ignore[override]
        return self._parent.in_memory

    def block(self, window: Window) -> Block:
        block = self._parent.block(window[: self._rank])
        return _derive(self._convert, block, window[self._rank :])

    def graph(self) -> Array | None:
        parent, inner = self._parent.graph(), self.shape[self._rank :]
        return None if parent is None else map_chunks(self._convert, self.dtype, inner, parent)

    def axis_order(self) -> Index:
        return (*self._parent.axis_order(), *range(self._rank, len(self.shape)))

    def block_size(self) -> int:
        return self._parent.block_size()

    def windows(self, within: Window) -> Iterator[Window]:
        inner = within[self._rank :]
        return (part + inner for part in self._parent.windows(within[: self._rank]))

    def reduce(
        self,
        kernel: Callable[..., Partial],
        *others: Source,
        window: Window | None = None,
        progress: Progress | None = None,
    ) -> Partial:
        if len(self.shape) > self._rank:
            return super().reduce(kernel, *others, window=window, progress=progress)
        # The parent knows best how to scan itself: on a device, or on a cluster.
        convert = self._convert  # A kernel that held `self` would take the whole array with it.
        return self._parent.reduce(
            lambda block, *rest: kernel(_derive(convert, block), *rest),
            *others,
            window=whole(self.shape) if window is None else window,
            progress=progress,
        )


def _derive(convert: Callable[[Block], Array], block: Block, inner: Window = ()) -> Block:
    with np.errstate(all="ignore"):
        values = convert(block)
    if inner:
        values = values[(..., *inner)]
    if block.xp is not np and isinstance(values, np.ndarray):  # The device could not hold them.
        block = Block(values, block.origin)
    return replace(block, values=values, origin=block.origin + origin_of(inner))


def masking(source: Source, missing: Any) -> Source:
    """The source with every cell masked that holds `missing`, a value that stands for no data."""
    if missing is None:
        return source
    dtype, given = source.dtype, np.asarray(missing)
    kinds = "biufc" if dtype.kind in "biufc" or dtype.type.__module__ == "ml_dtypes" else dtype.kind
    if given.ndim or dtype.names or given.dtype.kind not in kinds.replace("T", "U"):
        raise TypeError(f"missing must be one value such as {dtype} holds, not {missing!r}")
    if source.size > EXACT_LIMIT and isinstance(source, SparseSource):
        raise ValueError("missing= would visit every cell of this sparse array: pass a slice of it")
    # A Python number is rounded to the array's type, as it was when the array was written.
    value = given.item() if given.dtype.kind in "biufc" else given
    return Derived(source, partial(_mask_equal, value), dtype)


def _mask_equal(missing: Any, block: Block) -> Array:
    values = block.to_host(block.values)
    plain = np.asarray(values)
    matches = plain == missing if missing == missing else plain != plain  # NaN, or NaT.
    return np.ma.MaskedArray(plain, matches | np.ma.getmaskarray(values))


def fields(source: Source, prefix: str = "") -> Iterator[tuple[str, Source]]:
    """The innermost fields of a record array, by dotted name."""
    for name in source.dtype.names or ():
        field = _field(source, name)
        if field.dtype.names:
            yield from fields(field, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def _field(source: Source, name: str) -> Source:
    return Derived(source, lambda block: block.values[name], source.dtype[name])
