"""Arrays that stay in a file or a store, and give NumPy arrays when sliced."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from ndviz.sources.archive import blaming
from ndviz.sources.source import EXACT_LIMIT, Block, Source, host_block
from ndviz.sources.stamp import Stamp
from ndviz.sources.windows import Index, Window


class SlicedSource(Source):
    """`take` must be safe to call from two threads. `file` is named if a read fails.

    With a `stamp`, nothing is read from a file that has changed.
    """

    def __init__(
        self,
        take: Callable[[Window], Any],
        shape: Index,
        dtype: np.dtype[Any],
        chunks: Index | None = None,
        *,
        remote: bool = False,
        file: str | None = None,
        stamp: Stamp | None = None,
        quick_size: int = EXACT_LIMIT,
    ) -> None:
        self._stamp = stamp
        self.quick_size = quick_size
        self._take, self.shape, self.dtype, self.chunks = take, tuple(shape), dtype, chunks
        self._file, self.device = file, "remote" if remote else "on disk"
        # A sample would be no quicker than a scan: it has to decode every chunk too.
        self.lazy = remote or (bool(chunks) and self.size > quick_size)

    def block(self, window: Window) -> Block:
        with (
            blaming(repr(self._file)) if self._file else nullcontext(),
            self._stamp.unchanged() if self._stamp else nullcontext(),
        ):
            values = self._take(window)
        # A scalar, which is what an array of no axes gives, may have forgotten its type.
        return host_block(values if window else np.asanyarray(values, self.dtype), window)


def guarded(like: Source, take: Callable[[Window], Any], stamp: Stamp, file: str) -> Source:
    """A source that describes itself as `like` does, and reads only while its file is unchanged."""
    source = SlicedSource(
        take,
        like.shape,
        like.dtype,
        like.chunks,
        file=file,
        stamp=stamp,
        quick_size=like.quick_size,
    )
    source.library = like.library
    source.remarks = like.remarks
    return source
