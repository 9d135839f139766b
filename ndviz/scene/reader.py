"""Gives the values under a view: the part of each element that is drawn, with axes collapsed."""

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

QUICK_SIZE = 2**24
"""This many elements are read in about the time of a round trip to the kernel."""
SAMPLE_SIZE = 2**20
"""A sample that stands for a whole array has about this many elements."""
_MAX_QUICK_CHUNKS = 8
"""Each chunk of a lazy array may be a computation or a download, so only a few are quick."""
_MAX_HELD_SIZE = 2**22
Result = TypeVar("Result")


def is_sampled(source: Source) -> bool:
    """Return whether a picture that need not be exact reads only a sample of the array."""
    return needs_sampling(source) and source.size > source.quick_size


class Reader:
    """Reads one array, and keeps what was expensive, so that pointing and zooming are not.

    It does not notice changes to the array. `wanted` are windows that will be needed later, and
    that a lazy array can give cheaply while it is read anyway.
    """

    def __init__(
        self, source: Source, wanted: Iterable[Window] = (), quick_size: int = QUICK_SIZE
    ) -> None:
        self.stored = cached(source, wanted)
        self._source = source
        self._quick_size = quick_size
        self._collapsed: dict[Hashable, Cache] = {}
        self._companions: dict[Hashable, Reader] = {}
        self._results: dict[Hashable, tuple[Hashable, Any]] = {}

    def companion(self, role: Hashable, source: Source) -> "Reader":
        """Return a reader with a cache of its own, for an overlay or for another plane."""
        reader = self._companions.get(role)
        if reader is None or reader._source is not source:
            reader = Reader(source, quick_size=self._quick_size)
            if source is self._source:
                reader._results = self._results
            self._companions[role] = reader
        return reader

    def for_plane(self, number: int) -> "Reader":
        """Return the reader for one of a picture's planes. The first plane uses this one."""
        if number == 0:
            return self
        return self.companion(("plane", number), self._source)

    def remembered(self, role: Hashable, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Return what `compute` gives. Each role keeps its last result until the key changes."""
        kept = self._results.get(role)
        if kept is None or kept[0] != key:
            kept = (key, compute())
            self._results[role] = kept
        result: Result = kept[1]
        return result

    def remembers(self, role: Hashable, key: Hashable) -> bool:
        return role in self._results and self._results[role][0] == key

    def drawn(self, view: View, window: Window, progress: Progress | None = None) -> Source:
        """Return the real numbers that are drawn. A collapsed axis has size 1, in `window` too."""
        source = view.layer.quantity.of(self.stored)
        if not view.collapse:
            return source
        if cache := self._cache_holding(view, window):
            return cache
        for axis in sorted(view.collapse, reverse=True):
            source = Collapsed(source, axis, view.collapse[axis], progress)
            # Only the first reduction reads the array, so only it reports progress.
            progress = None
        return source

    def printed(self, view: View, window: Window) -> Source:
        """Return the values to print: the stored ones, unless they are collapsed or a part."""
        is_text = kind_of(self.stored.dtype) in ("text", "object")
        if not view.collapse and (view.layer.part is None or is_text):
            return self.stored
        return self.drawn(view, window)

    def hold(self, view: View, window: Window, progress: Progress | None = None) -> None:
        """Keep a window in memory, if it is expensive to read and not too large."""
        if prod(shape_of(window)) > _MAX_HELD_SIZE or self._cache_holding(view, window):
            return
        if view.collapse:
            cache = Cache(self.drawn(view, window, progress))
            cache.hold(window)
            self._collapsed = {_collapse_key(view): cache}
        elif isinstance(self.stored, Cache):
            self.stored.hold(window)

    def cost(self, view: View, window: Window) -> int:
        """Return how many elements must be read to draw a window."""
        if not self._cache_holding(view, window):
            window = _uncollapsed(view, window)
        return prod(shape_of(window))

    def is_quick(self, view: View, window: Window) -> bool:
        """Return whether a window can be read while the user waits. Chunks are read whole."""
        chunks = self.stored.chunks
        if not chunks or self._cache_holding(view, window):
            return self.cost(view, window) <= self._quick_size
        pairs = zip(_uncollapsed(view, window), chunks, strict=True)
        count = prod((span.stop - 1) // size - span.start // size + 1 for span, size in pairs)
        if self.stored.lazy and count > _MAX_QUICK_CHUNKS:
            return False
        return bool(count * prod(chunks) <= QUICK_SIZE)

    def is_at_hand(self, view: View, window: Window) -> bool:
        """Return whether a window can be read again without computing or fetching a chunk."""
        if self._cache_holding(view, window):
            return True
        if self.stored.lazy or self.stored.chunks:
            return False
        return self.is_quick(view, window) or self.stored.in_memory

    def _cache_holding(self, view: View, window: Window) -> Cache | None:
        cache: Source | None = self.stored
        if view.collapse:
            cache = self._collapsed.get(_collapse_key(view))
        if isinstance(cache, Cache) and cache.holds(window):
            return cache
        return None


def _collapse_key(view: View) -> Hashable:
    return (view.layer.part, *view.collapse.items())


def _uncollapsed(view: View, window: Window) -> Window:
    """Return the window with the whole of each collapsed axis."""
    spans = list(window)
    for axis in view.collapse:
        spans[axis] = slice(0, view.shape[axis])
    return tuple(spans)
