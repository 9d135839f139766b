"""The interface through which every view reads values."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from math import lcm, prod
from operator import add
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from ndviz.sources.threads import in_order, thread_count
from ndviz.sources.windows import Index, Window, cell, origin_of, shape_of, split, whole

if TYPE_CHECKING:
    from ndviz.sources.grid import Grid
    from ndviz.sources.sparse import Stored

Array: TypeAlias = Any
"""An array of any library that follows the array API."""
HostArray: TypeAlias = NDArray[Any]
Progress: TypeAlias = Callable[[int], object]
"""Told how many more values have been read. It cancels the scan by raising."""

BLOCK_VALUES = 2**19  # Large enough to hide Python's overhead, small enough for the cache.
BLOCK_BYTES = 2**21  # Wide types make blocks of fewer values.
_STREAMED_BLOCKS = 8  # How many blocks a `Streaming` kernel takes as one.
_STREAMED_READS = 4  # The same where each thread holds a copy of its blocks, read from a file.
_MAX_READ_AHEAD = 2**24  # Bytes that may be read while the blocks before them are worked on.
_MAX_WITH_MEMORY = 4  # Threads for a kernel that needs megabytes for each block.
_MAX_REPEATED = 2**34  # Values of a broadcast or sparse array that may be read one by one.
_MAX_SHARED = 2**24  # Values in a block that has to suit two grids of chunks.
_DTYPE_NAMES = {dtype: str(dtype) for dtype in map(np.dtype, "?bhiqBHIQefd")}  # str() is slow.
EXACT_LIMIT = 2**27
"""A picture reads all of a larger array only if that is known to be quick, or is asked for."""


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

    def moved(self, offset: Index) -> Block:
        """The block of a part of an array, as one of the whole. The part starts at `offset`."""
        return replace(self, origin=tuple(map(add, self.origin, offset)))


@dataclass(frozen=True, slots=True)
class Streaming(Generic[Partial]):
    """A kernel that keeps no copy of a block's values, so that larger blocks suit it better."""

    kernel: Callable[..., Partial]
    needs_memory: bool = False
    """It may keep a flag for each value, so that fewer threads should run it."""

    def __call__(self, *blocks: Block) -> Partial:
        return self.kernel(*blocks)


def moved_kernel(kernel: Callable[..., Partial], offset: Index) -> Callable[..., Partial]:
    """The kernel, for the blocks of a part of the array that starts at `offset`."""

    def moved(*blocks: Block) -> Partial:
        return kernel(*(block.moved(offset) for block in blocks))

    return replace(kernel, kernel=moved) if isinstance(kernel, Streaming) else moved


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
    grid: Grid | None = None
    """Where its elements lie in space, if its file says so."""
    levels: Sequence[Source] = ()
    """The coarser copies in its file's pyramid, the finest first."""
    name: str | None = None
    """The variable's name."""
    unit: str | None = None
    """The unit of the values."""
    holds_integers: bool = False
    """Its floats were stored as integers, so they may be labels."""
    least_is_white: bool = False
    """Its file says that it is drawn so, as an X-ray film is."""
    reading_notes: tuple[str, ...] = ()
    """What was decoded, turned or left out when the file was read."""
    library: str | None = None
    """Named in the header unless it is NumPy or ndviz."""
    device: str = "cpu(0)"
    chunks: Index | None = None
    """The shape of a chunk; of the largest, if they differ."""
    lazy: bool = False
    """Reading starts a computation or a download, so it waits until the user asks."""
    in_memory: bool = False
    """Each value has a place of its own in memory: it is not in a file, nor repeated."""
    is_broadcast: bool = False
    is_sparse: bool = False
    gives_views: bool = False
    """A block is a plain NumPy view, which costs nothing however large it is."""
    reads_on_any_thread: bool = False
    """Several threads can read blocks at once, and gain by it."""
    quick_size: int = EXACT_LIMIT
    """How many values of this kind can be read in about two seconds."""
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
        return self.own_dtype or _DTYPE_NAMES.get(self.dtype) or str(self.dtype)

    def read_as(self, parent: Source) -> None:
        """Say that reading this costs what reading the parent does, since it is made from that."""
        self.device = parent.device
        self.lazy = parent.lazy
        self.quick_size = parent.quick_size
        self.reads_on_any_thread = parent.reads_on_any_thread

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

    def stored_cells(self) -> Stored:
        """Of a source that `is_sparse`."""
        raise NotImplementedError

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
        if self.size > _MAX_REPEATED and self.is_broadcast:
            raise ValueError(
                f"{role} is broadcast to {self.size:,} values, and each would be read. "
                "Pass the array that it repeats."
            )
        if self.size > _MAX_REPEATED and self.is_sparse:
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
        `progress` is told on this thread, and most sources are read on it. The kernel may run on
        others, but the blocks and the order in which they are added do not depend on how many.
        With a Dask array among the sources, the kernel and its results may be pickled.
        """
        sources, within = (self, *others), whole(self.shape) if window is None else window
        graphs = [source.graph() for source in sources]
        if any(graph is not None for graph in graphs):
            from ndviz.sources.dask_scan import reduce_graphs

            return reduce_graphs(kernel, sources, graphs, within, progress)

        if isinstance(kernel, Streaming) and (joined := _blocks_streamed_as_one(sources)) > 1:
            limit = joined * min([source.block_size() for source in sources])
            windows = split(within, (1,) * len(within), self.axis_order(), limit)
        else:
            windows = _shared_windows(sources, within)
        with np.errstate(all="ignore"), closing(_results(kernel, sources, windows)) as results:
            return add_pairwise(_told(results, progress))


def _can_stream(source: Source) -> bool:
    return source.gives_views and not source.chunks


def _blocks_streamed_as_one(sources: Sequence[Source]) -> int:
    if all(map(_can_stream, sources)):
        return _STREAMED_BLOCKS
    is_plain_file = all(source.reads_on_any_thread and not source.chunks for source in sources)
    return _STREAMED_READS if is_plain_file else 1


def _threads_for(kernel: Callable[..., Partial], sources: Sequence[Source]) -> int:
    """Only a scan that needs no memory takes every core: another's would grow with the machine."""
    if isinstance(kernel, Streaming) and not kernel.needs_memory and all(map(_can_stream, sources)):
        return thread_count()
    return min(thread_count(), _MAX_WITH_MEMORY)


def _results(
    kernel: Callable[..., Partial], sources: Sequence[Source], windows: Iterator[Window]
) -> Generator[tuple[Partial, int]]:
    """The kernel's result for each window, and how many values that covers."""

    def work(blocks: list[Block]) -> tuple[Partial, int]:
        return kernel(*blocks), prod(blocks[0].values.shape)

    def read_and_work(window: Window) -> tuple[Partial, int]:
        return work([source.block(window) for source in sources])

    first_two = list(islice(windows, 2))
    windows = chain(first_two, windows)
    reads = ([source.block(part) for source in sources] for part in windows)
    if len(first_two) < 2 or (threads := _threads_for(kernel, sources)) < 2:
        yield from map(work, reads)
        return
    ahead = 2 * threads
    if all(source.reads_on_any_thread for source in sources):
        # Copying from a file takes as long as the kernel does, so the threads share that too.
        yield from in_order(((partial(read_and_work, w), False) for w in windows), threads, ahead)
        return
    if not all(source.gives_views for source in sources):
        yield work(next(reads))  # Reading costs: see whether the scan goes on before reading ahead.
        cell_bytes = sum(max(1, source.dtype.itemsize) for source in sources)
        ahead = min(ahead, max(2, _MAX_READ_AHEAD // (cell_bytes * prod(shape_of(first_two[0])))))
    # A device's context belongs to this thread, and the device has threads of its own.
    jobs = ((partial(work, blocks), any(b.xp is not np for b in blocks)) for blocks in reads)
    yield from in_order(jobs, threads, ahead)


def _told(results: Iterable[tuple[Partial, int]], progress: Progress | None) -> Iterator[Partial]:
    for result, size in results:
        if progress:
            progress(size)
        yield result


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
        if prod(grain) <= _MAX_SHARED:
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
    for count, result in enumerate(partials, start=1):
        stack.append(result)
        for _ in range((count & -count).bit_length() - 1):
            stack[-2:] = [stack[-2] + stack[-1]]
    return sum(stack[1:], stack[0])
