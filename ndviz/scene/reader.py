"""The values under a view: its part of each value, with its axes collapsed."""

from collections.abc import Callable, Hashable, Iterable
from math import prod
from typing import Any, TypeVar

from ndviz.analysis.collapse import Collapsed
from ndviz.analysis.scan import needs_sampling
from ndviz.core.kinds import kind_of
from ndviz.scene.view import View
from ndviz.sources.cache import Cache, cached
from ndviz.sources.source import Progress, Source
from ndviz.sources.windows import Window, shape_of

QUICK = 2**24
"""This many values are read in about the time of a round trip to the kernel."""
_QUICK_CHUNKS = 8  # Of a lazy array, each of which may be a computation or a download.
_MAX_HELD = 2**22
Result = TypeVar("Result")


def is_sampled(source: Source) -> bool:
    """Whether a picture that need not be exact reads only a sample of the values."""
    return needs_sampling(source) and source.size > source.quick_size


class Reader:
    """Keeps the values of the last picture if they were expensive, so that hover and zoom are not.

    It serves views of one array, and does not follow changes to it.
    """

    def __init__(self, source: Source, wanted: Iterable[Window] = (), quick: int = QUICK) -> None:
        self.stored, self._source, self._quick = cached(source, wanted), source, quick
        self._collapsed: dict[Hashable, Cache] = {}
        self._others: dict[Hashable, Reader] = {}
        self._results: dict[Hashable, tuple[Hashable, Any]] = {}

    def other(self, role: Hashable, source: Source | None = None) -> "Reader":
        """One with a cache of its own: for an overlay's source, or another plane of this one."""
        source, reader = source or self._source, self._others.get(role)
        if reader is None or reader._source is not source:
            reader = self._others[role] = Reader(source, quick=self._quick)
            if source is self._source:
                reader._results = self._results
        return reader

    def remembered(self, role: Hashable, key: Hashable, work: Callable[[], Result]) -> Result:
        """What `work` gives. The last result in each role is kept, until its key changes."""
        kept = self._results.get(role)
        if kept is None or kept[0] != key:
            self._results[role] = kept = (key, work())
        result: Result = kept[1]
        return result

    def remembers(self, role: Hashable, key: Hashable) -> bool:
        return role in self._results and self._results[role][0] == key

    def drawn(self, view: View, window: Window, progress: Progress | None = None) -> Source:
        """The real numbers that are drawn. A collapsed axis has size 1, in `window` too."""
        source = view.layer.quantity.of(self.stored)
        if view.collapse and (cache := self._holding(view, window)):
            return cache
        for number, axis in enumerate(sorted(view.collapse, reverse=True)):
            source = Collapsed(source, axis, view.collapse[axis], None if number else progress)
        return source

    def printed(self, view: View, window: Window) -> Source:
        """The values to print in cells: as stored, unless they are collapsed or a part is asked."""
        is_text = kind_of(self.stored.dtype) in ("text", "object")
        is_stored = not view.collapse and (view.layer.part is None or is_text)
        return self.stored if is_stored else self.drawn(view, window)

    def hold(self, view: View, window: Window, progress: Progress | None = None) -> None:
        """Keep a window in memory, if it is expensive to read and not too large."""
        if prod(shape_of(window)) > _MAX_HELD or self._holding(view, window):
            return
        if view.collapse:
            cache = Cache(self.drawn(view, window, progress))
            cache.hold(window)
            self._collapsed = {_key(view): cache}
        elif isinstance(self.stored, Cache):
            self.stored.hold(window)

    def cost(self, view: View, window: Window) -> int:
        """How many values must be read to draw a window."""
        return prod(shape_of(window if self._holding(view, window) else _lanes(view, window)))

    def is_quick(self, view: View, window: Window) -> bool:
        """Whether a window can be read while a person waits. A chunk is always read whole."""
        chunks = self.stored.chunks
        if not chunks or self._holding(view, window):
            return self.cost(view, window) <= self._quick
        pairs = zip(_lanes(view, window), chunks, strict=True)
        count = prod((part.stop - 1) // size - part.start // size + 1 for part, size in pairs)
        return count * prod(chunks) <= QUICK and (count <= _QUICK_CHUNKS or not self.stored.lazy)

    def is_at_hand(self, view: View, window: Window) -> bool:
        """Whether a window can be read again without computing or fetching a chunk."""
        if self._holding(view, window):
            return True
        is_chunked = self.stored.lazy or self.stored.chunks
        return not is_chunked and (self.is_quick(view, window) or self.stored.in_memory)

    def _holding(self, view: View, window: Window) -> Cache | None:
        cache = self._collapsed.get(_key(view)) if view.collapse else self.stored
        return cache if isinstance(cache, Cache) and cache.holds(window) else None


def _key(view: View) -> Hashable:
    return (view.layer.part, *view.collapse.items())


def _lanes(view: View, window: Window) -> Window:
    """The window with all of each collapsed axis."""
    pairs = enumerate(zip(window, view.shape, strict=True))
    return tuple(slice(0, size) if axis in view.collapse else part for axis, (part, size) in pairs)
