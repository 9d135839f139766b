"""Arrays that stay in a file or a store, and give NumPy arrays when sliced."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np

from ndviz.sources.archive import blaming
from ndviz.sources.source import EXACT_LIMIT, Block, Source, host_block
from ndviz.sources.stamp import Stamp
from ndviz.sources.windows import Index, Window


class SlicedSource(Source):
    """An array that is read by calling `take(window)`, which must be safe on two threads at once.

    An error from a read names `file`. With a `stamp`, nothing is read from a file that has changed.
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
        self._take = take
        self._file = file
        self.shape = tuple(shape)
        self.dtype = dtype
        self.chunks = chunks
        self.device = "remote" if remote else "on disk"
        # A sample would be no quicker than a scan: it has to decode every chunk too.
        self.lazy = remote or (bool(chunks) and self.size > quick_size)

    def block(self, window: Window) -> Block:
        with ExitStack() as checks:
            if self._file:
                checks.enter_context(blaming(repr(self._file)))
            if self._stamp:
                checks.enter_context(self._stamp.unchanged())
            values = self._take(window)
        if not window:  # An array with no axes gives a scalar, which may have lost its type.
            values = np.asanyarray(values, self.dtype)
        return host_block(values, window)


def guarded(like: Source, take: Callable[[Window], Any], stamp: Stamp, file: str) -> Source:
    """Make a source that is described as `like` is, and reads only while its file is unchanged."""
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
