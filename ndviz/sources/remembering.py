"""Keeps the single cells that were read, since each may cost a whole chunk."""

from collections.abc import Callable

from ndviz.sources.source import Array, Block, Partial, Progress, Source
from ndviz.sources.windows import Index, Window, cell, origin_of


class _Remembering(Source):
    def __init__(self, parent: Source) -> None:
        self._parent, self.shape, self.dtype = parent, parent.shape, parent.dtype
        self.names, self.chunks, self.lazy = parent.names, parent.chunks, parent.lazy
        self._cells: dict[Index, Block] = {}

    def graph(self) -> Array | None:
        return self._parent.graph()

    def block(self, window: Window) -> Block:
        index = origin_of(window)
        if window != cell(index):
            return self._parent.block(window)
        if index not in self._cells:
            block = self._parent.block(window)
            # A view would keep its chunk alive.
            self._cells[index] = Block(block.to_host(block.values).copy(), index)
        return self._cells[index]

    def reduce(
        self,
        kernel: Callable[..., Partial],
        *others: Source,
        window: Window | None = None,
        progress: Progress | None = None,
    ) -> Partial:
        return self._parent.reduce(kernel, *others, window=window, progress=progress)


def remembering(source: Source) -> Source:
    """The same values. It does not follow later changes, so it serves one question only."""
    return _Remembering(source) if source.lazy or source.chunks else source
