"""Reads values under the pointer that take too long to wait for, as in a Dask projection."""

from collections import deque
from collections.abc import Hashable
from functools import partial
from math import ceil

from ndviz.scene.reader import Reader
from ndviz.scene.view import View
from ndviz.sources.cache import Cache
from ndviz.sources.source import Progress, Source
from ndviz.sources.windows import Window
from ndviz.widgets.slices.jobs import Job

_MAX_TILE_SIDE = 512
_KEPT_TILES = 16


class Lookups:
    """Reads the tile around a value in the background, so that its neighbours come at once.

    One tile is read at a time, however fast the pointer moves. The page asks again meanwhile.
    """

    def __init__(self) -> None:
        self._tiles: deque[tuple[Hashable, Cache]] = deque(maxlen=_KEPT_TILES)
        self._job: Job[Cache] | None = None

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def collect(self) -> None:
        """Keep the tile that has been read, or raise the error of its read."""
        job = self._job
        if job is None or job.is_running:
            return
        self._job = None
        if job.error:
            raise job.error
        if job.value is not None:
            self._tiles.append((job.key, job.value))

    def source(self, reader: Reader, view: View, window: Window, may_read: bool) -> Source | None:
        """Return the values of `window`, collapsed or as stored, or None until they are read."""
        if reader.is_quick(view, window):
            return _values(reader, view, window)
        key = (reader, view.layer.part, *view.collapse.items())
        for tile_key, tile in self._tiles:
            if tile_key == key and tile.holds(window):
                return tile
        if may_read and self._job is None:
            work = partial(_read_tile, reader, view, _tile_around(reader, view, window))
            self._job = Job(key, "Read the value", 1, work, is_quick=False)
            self._job.start()
        return None

    def close(self) -> None:
        if self._job:
            self._job.cancel()


def _values(reader: Reader, view: View, window: Window, progress: Progress | None = None) -> Source:
    if view.collapse:
        return reader.drawn(view, window, progress)
    return reader.stored


def _read_tile(reader: Reader, view: View, tile: Window, progress: Progress) -> Cache:
    cache = Cache(_values(reader, view, tile, progress))
    cache.hold(tile)
    return cache


def _tile_around(reader: Reader, view: View, window: Window) -> Window:
    """Widen a window on the plane, within the chunks that have to be read for it anyway."""
    chunks = reader.stored.chunks
    if not chunks:
        return window
    tile = list(window)
    for axis in view.plane:
        chunk = chunks[axis]
        span = window[axis]
        chunks_start = span.start // chunk * chunk
        chunks_stop = min(view.shape[axis], ceil(span.stop / chunk) * chunk)
        margin = chunk
        if chunk > _MAX_TILE_SIDE:
            margin = _MAX_TILE_SIDE // 2
        start = max(chunks_start, span.start - margin)
        stop = min(chunks_stop, span.stop + margin)
        tile[axis] = slice(start, stop)
    return tuple(tile)
