"""The interface through which every view reads values."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import lcm, prod
from types import MappingProxyType
from typing import Any, Protocol, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ndviz.sources.windows import Index, Window, cell, origin_of, shape_of, split, whole

Array: TypeAlias = Any
"""An array of any library that follows the array API."""
HostArray: TypeAlias = NDArray[Any]
Progress: TypeAlias = Callable[[int], object]
"""Told how many more values have been read. It cancels the scan by raising."""

BLOCK_VALUES = 2**19  # Large enough to hide Python's overhead, small enough for the cache.
BLOCK_BYTES = 2**21  # Wide types make blocks of fewer values.
_MOST_REPEATED = 2**34  # Values of a broadcast or sparse array that may be read one by one.
_MOST_SHARED = 2**24  # Values in a block that has to suit two grids of chunks.
EXACT_LIMIT = 2**27
"""A picture reads all of a larger array only if the user asks for that."""


class _UnknownSize(int):
    def __str__(self) -> str:
        return "?"

    __repr__ = __str__


UNKNOWN = _UnknownSize(0)
"""The size of an axis that is not known yet. Only an `absent` source has one."""


class Mergeable(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


Partial = TypeVar("Partial", bound=Mergeable)


@dataclass(frozen=True, slots=True)
class Block:
    """Some values where they live, and the index of the first of them in the whole array."""

    values: Array
    """On the host this is a NumPy array, masked if the source is."""
    origin: Index
    xp: Any = np
    """The array namespace that works on `values`."""
    to_host: Callable[[Array], HostArray] = np.asanyarray
    """The one way for anything computed from `values` to reach NumPy."""

    def on_host(self) -> Block:
        return self if self.xp is np else Block(self.to_host(self.values), self.origin)


class Source(ABC):
    """An array seen from outside: what it is, what reading costs, and how to read it."""

    shape: Index
    dtype: np.dtype[Any]
    """The NumPy type of what `read` gives."""
    names: tuple[str | None, ...] | None = None
    labels: Mapping[int, Sequence[Any]] = MappingProxyType({})
    """Tick labels, or coordinates, by axis."""
    axis_steps: Mapping[int, float] = MappingProxyType({})
    """The distance between positions, in the axis's unit, where they are evenly spaced."""
    axis_units: Mapping[int, str] = MappingProxyType({})
    axis_directions: Mapping[int, str] = MappingProxyType({})
    """Where the later positions lie: "north", "up", "anterior", "left" and the like."""
    name: str | None = None
    """The variable's name."""
    unit: str | None = None
    """The unit of the values."""
    reading_notes: tuple[str, ...] = ()
    """What was decoded, turned or left out when the file was read."""
    library: str | None = None
    """Named in the header unless it is NumPy or ndviz."""
    device: str = "cpu(0)"
    chunks: Index | None = None
    """The shape of a chunk; of the largest, if they differ."""
    lazy: bool = False
    """Reading starts a computation or a download, so it waits until the user asks."""
    absent: str | None = None
    """Why there are no values to read, if there are none."""
    own_dtype: str | None = None
    """The type as its own library spells it, if NumPy spells it otherwise."""
    remarks: tuple[str, ...] = ()
    """The library's words for the header, such as "requires_grad"."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def dtype_name(self) -> str:
        """The type as its own library spells it."""
        return self.own_dtype or str(self.dtype)

    def tags(self) -> list[str]:
        """A few words for the header, such as "view" or "read-only"."""
        return list(self.remarks)

    def layout(self) -> dict[str, str]:
        """Facts about how the values are stored, by heading."""
        return {}

    def chunk_starts(self, axis: int) -> Sequence[int]:
        """Where each chunk begins along an axis."""
        return range(0, self.shape[axis], max(1, (self.chunks or self.shape)[axis]))

    def graph(self) -> Array | None:
        """The same values as a Dask array, if they come from one."""
        return None

    @abstractmethod
    def block(self, window: Window) -> Block:
        """The values in a window, left on their device. The window may have steps."""

    def read(self, window: Window | None = None) -> HostArray:
        """The values in a window, on the host. This may be a view: never write to it."""
        block = self.block(whole(self.shape) if window is None else window)
        return block.to_host(block.values)

    def value_at(self, index: Index) -> Any:
        return self.read(cell(index))[(0,) * len(index)]

    def check_readable(self, role: str) -> None:
        """Refuse what cannot be read value by value in a person's time."""
        if self.absent:
            raise ValueError(f"{role} has no values to read: {self.absent}")
        if self.size > _MOST_REPEATED and "broadcast" in self.tags():
            raise ValueError(
                f"{role} is broadcast to {self.size:,} values, and each would be read. "
                "Pass the array that it repeats."
            )
        if self.size > _MOST_REPEATED and "sparse" in self.tags():
            raise ValueError(
                f"{role} is sparse, but each of its {self.size:,} values would be read. "
                "Pass a slice of it, or its stored values."
            )

    def axis_order(self) -> Index:
        """The axes from slowest to fastest in storage."""
        return tuple(range(len(self.shape)))

    def windows(self, within: Window) -> Iterator[Window]:
        """The blocks in which a scan reads a window: whole chunks, in storage order."""
        return split(
            within, self.chunks or (1,) * len(self.shape), self.axis_order(), self.block_size()
        )

    def block_size(self) -> int:
        """How many values a scan should take at a time."""
        return min(BLOCK_VALUES, BLOCK_BYTES // max(1, self.dtype.itemsize))

    def reduce(
        self,
        kernel: Callable[..., Partial],
        *others: Source,
        window: Window | None = None,
        progress: Progress | None = None,
    ) -> Partial:
        """Add up `kernel(block)` over a window that is not empty, reading each value once.

        Each of `others` has this shape, and gives the kernel its own block of the same cells.
        Blocks may come in any order, so the sum must not depend on it.
        With a Dask array among them, the kernel and its results may be pickled.
        """
        sources, within = (self, *others), whole(self.shape) if window is None else window
        graphs = [source.graph() for source in sources]
        if any(graph is not None for graph in graphs):
            from ndviz.sources.dask_scan import reduce_graphs

            return reduce_graphs(kernel, sources, graphs, within, progress)

        def partials() -> Iterator[Partial]:
            for part in _shared_windows(sources, within):
                yield kernel(*(source.block(part) for source in sources))
                if progress:
                    progress(prod(shape_of(part)))

        with np.errstate(all="ignore"):
            return add_pairwise(partials())


def _shared_windows(sources: Sequence[Source], within: Window) -> Iterator[Window]:
    """Blocks that divide no source's chunks, if those fit in memory; else that divide few."""
    chunked = [source for source in sources if source.chunks]
    lead, grids = (chunked or sources)[0], {source.chunks or () for source in chunked}
    if len(grids) <= 1:
        return lead.windows(within)
    for merge in (lcm, max):
        grain = tuple(
            min(size, merge(*sizes)) for size, *sizes in zip(lead.shape, *grids, strict=True)
        )
        if prod(grain) <= _MOST_SHARED:
            return split(within, grain, lead.axis_order(), lead.block_size())
    return lead.windows(within)


def usable_names(names: Iterable[object], rank: int) -> tuple[str | None, ...] | None:
    """Another library's axis names, if there is one for each axis and no two are the same."""
    texts = tuple(None if name is None else str(name) or None for name in names)
    given = [text for text in texts if text]
    return texts if len(texts) == rank and 0 < len(given) == len(set(given)) else None


def host_block(values: Any, window: Window) -> Block:
    """Wrap what a library read from a window. Some give a scalar for an array of no axes."""
    return Block(np.asanyarray(values), origin_of(window))


def add_pairwise(partials: Iterable[Partial]) -> Partial:
    """Add like a binary counter: results that grow as they merge are copied log(n) times."""
    stack: list[Partial] = []
    for count, partial in enumerate(partials, start=1):
        stack.append(partial)
        for _ in range((count & -count).bit_length() - 1):
            stack[-2:] = [stack[-2] + stack[-1]]
    return sum(stack[1:], stack[0])
