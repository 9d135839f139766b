"""A Source computed cell by cell from another: a record's field, a complex magnitude."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ndviz.core.kinds import NUMBER_KINDS, kind_of
from ndviz.sources.dask_chunks import map_chunks
from ndviz.sources.source import EXACT_LIMIT, Array, Block, Partial, Progress, Source
from ndviz.sources.sparse import SparseSource
from ndviz.sources.windows import Index, Window, origin_of


class Derived(Source):
    """`convert` gives values of `dtype`; if that has a shape, its axes follow the parent's."""

    def __init__(
        self, parent: Source, convert: Callable[[Block], Array], dtype: np.dtype[Any]
    ) -> None:
        self._parent = parent
        self._convert = convert
        self._rank = len(parent.shape)
        self.shape = parent.shape + dtype.shape
        self.dtype = dtype.base
        if parent.names:
            self.names = parent.names + (None,) * dtype.ndim
        self.labels = parent.labels
        self.absent = parent.absent
        self.is_broadcast = parent.is_broadcast
        self.read_as(parent)
        self.quick_size = EXACT_LIMIT  # Converting the values takes longer than reading them.
        if parent.chunks:
            self.chunks = parent.chunks + dtype.shape

    @property
    def in_memory(self) -> bool:  # type: ignore[override]
        return self._parent.in_memory

    def block(self, window: Window) -> Block:
        block = self._parent.block(window[: self._rank])
        return _derive(self._convert, block, window[self._rank :])

    def graph(self) -> Array | None:
        parent = self._parent.graph()
        if parent is None:
            return None
        return map_chunks(self._convert, self.dtype, self.shape[self._rank :], parent)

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
            window=window,
            progress=progress,
        )


def _derive(convert: Callable[[Block], Array], block: Block, inner: Window = ()) -> Block:
    with np.errstate(all="ignore"):
        values = convert(block)
    if inner:
        values = values[(..., *inner)]
    if block.xp is not np and isinstance(values, np.ndarray):
        # The device could not hold the new values, so `convert` moved them to the host.
        block = Block(values, block.origin)
    return replace(block, values=values, origin=block.origin + origin_of(inner))


def masking(source: Source, missing: Any) -> Source:
    """Mask every element that equals `missing`, which is a value that stands for no data."""
    if missing is None:
        return source
    given = np.asarray(missing)
    if given.ndim or not _can_hold(source.dtype, given.dtype):
        raise TypeError(f"missing must be one value that {source.dtype} can hold, not {missing!r}")
    if source.size > EXACT_LIMIT and isinstance(source, SparseSource):
        raise ValueError(
            "missing= would have to visit every element of this sparse array. Pass a slice of it."
        )
    value = given
    if given.dtype.kind in "biufc":
        # A Python number is rounded to the array's type, as it was when the array was written.
        value = given.item()
    return Derived(source, partial(_mask_equal, value), source.dtype)


def _can_hold(dtype: np.dtype[Any], given: np.dtype[Any]) -> bool:
    if dtype.names:
        return False
    if kind_of(dtype) in NUMBER_KINDS:
        return given.kind in "biufc"
    if dtype.kind == "T":  # A Python string arrives as a string of fixed width.
        return given.kind == "U"
    return given.kind == dtype.kind


def _mask_equal(missing: Any, block: Block) -> Array:
    values = block.to_host(block.values)
    plain = np.asarray(values)
    if missing != missing:  # NaN and NaT equal nothing, not even themselves.
        matches = plain != plain
    else:
        matches = plain == missing
    return np.ma.MaskedArray(plain, matches | np.ma.getmaskarray(values))


def fields(source: Source, prefix: str = "") -> Iterator[tuple[str, Source]]:
    """Yield the innermost fields of a structured array, each with its dotted name."""
    for name in source.dtype.names or ():
        field = _field(source, name)
        if field.dtype.names:
            yield from fields(field, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def _field(source: Source, name: str) -> Source:
    return Derived(source, lambda block: block.values[name], source.dtype[name])
