"""Keeps parts of an array in memory, where reading them again would cost whole chunks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ndviz.sources.source import Array, Block, HostArray, Partial, Progress, Source, host_block
from ndviz.sources.windows import (
    Window,
    element_window,
    origin_of,
    overlap,
    relative,
    whole,
    window_at,
)

Piece = tuple[Window, HostArray]


class Cache(Source):
    """A source that remembers some of its parent's values. It does not see later changes to them.

    It keeps the last window that was given to `hold`, each single element that is read, and the
    small `wanted` windows, which it copies as a scan of the whole array passes them.
    """

    def __init__(self, parent: Source, wanted: Iterable[Window] = ()) -> None:
        self._parent = parent
        self._wanted = tuple(wanted)
        self.shape = parent.shape
        self.dtype = parent.dtype
        self.names = parent.names
        self.chunks = parent.chunks
        self.lazy = parent.lazy
        self._held: tuple[Piece, ...] = ()
        self._pieces: list[Piece] = []

    def hold(self, window: Window) -> None:
        if not self.holds(window):
            self._held = ((window, self._parent.read(window)),)

    def holds(self, window: Window) -> bool:
        return any(_is_inside(window, place) for place, _ in self._held)

    def graph(self) -> Array | None:
        return self._parent.graph()

    def block(self, window: Window) -> Block:
        for place, values in (*self._held, *self._pieces):
            if _is_inside(window, place):
                return host_block(values[relative(window, place) or ...], window)
        block = self._parent.block(window)
        if window == element_window(origin_of(window)):
            # The element is copied, since a view would keep its whole chunk alive.
            self._pieces.append((window, block.to_host(block.values).copy()))
        return block

    def reduce(
        self,
        kernel: Callable[..., Partial],
        *others: Source,
        window: Window | None = None,
        progress: Progress | None = None,
    ) -> Partial:
        if window is None:
            window = whole(self.shape)
        if not others and self.holds(window):
            with np.errstate(all="ignore"):
                return kernel(self.block(window))
        keeping = partial(_run_and_keep, kernel, self._wanted)
        total = self._parent.reduce(keeping, *others, window=window, progress=progress)
        self._pieces += total.pieces
        result: Partial = total.partial
        return result


def cached(source: Source, wanted: Iterable[Window] = ()) -> Source:
    """Put a cache in front of a source, if that is read in chunks or on demand."""
    if source.lazy or source.chunks:
        return Cache(source, wanted)
    return source


def _is_inside(window: Window, outer: Window) -> bool:
    return all(b.start <= a.start and a.stop <= b.stop for a, b in zip(window, outer, strict=True))


@dataclass(frozen=True, slots=True)
class _WithPieces:
    partial: Any
    pieces: tuple[Piece, ...]

    def __add__(self, other: _WithPieces) -> _WithPieces:
        return _WithPieces(self.partial + other.partial, self.pieces + other.pieces)


def _run_and_keep(
    kernel: Callable[..., Any], wanted: tuple[Window, ...], block: Block, *others: Block
) -> _WithPieces:
    """Run the kernel, and also copy the parts of the block that lie in a wanted window."""
    covered = window_at(block.origin, block.values.shape)
    pieces = []
    for window in wanted:
        shared = overlap(window, covered)
        if shared:
            values = block.to_host(block.values[relative(shared, covered)])
            pieces.append((shared, values.copy()))
    return _WithPieces(kernel(block, *others), tuple(pieces))
