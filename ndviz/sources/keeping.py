"""Saves a few small windows as a scan passes them, so that no chunk is read a second time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ndviz.sources.source import Array, Block, HostArray, Partial, Progress, Source, host_block
from ndviz.sources.windows import Window, overlap, relative, shape_of, whole, window_at

Piece = tuple[Window, HostArray]


@dataclass(frozen=True, slots=True)
class _WithPieces:
    partial: Any
    pieces: tuple[Piece, ...]

    def __add__(self, other: _WithPieces) -> _WithPieces:
        return _WithPieces(self.partial + other.partial, self.pieces + other.pieces)


class Keeping(Source):
    """After a `reduce`, the `wanted` windows are read from memory."""

    def __init__(self, parent: Source, wanted: Iterable[Window]) -> None:
        self._parent, self._wanted = parent, tuple(wanted)
        self.shape, self.dtype, self.lazy = parent.shape, parent.dtype, parent.lazy
        self.chunks = parent.chunks
        self._pieces: tuple[Piece, ...] = ()

    def graph(self) -> Array | None:
        return self._parent.graph()

    def reduce(
        self,
        kernel: Callable[..., Partial],
        *others: Source,
        window: Window | None = None,
        progress: Progress | None = None,
    ) -> Partial:
        keeping = partial(_keep, kernel, self._wanted)
        total = self._parent.reduce(keeping, *others, window=window, progress=progress)
        if window in (None, whole(self.shape)):
            self._pieces = total.pieces
        found: Partial = total.partial
        return found

    def block(self, window: Window) -> Block:
        if not self._pieces or window not in self._wanted:
            return self._parent.block(window)
        masked = any(np.ma.isMaskedArray(piece) for _, piece in self._pieces)
        values = (np.ma.zeros if masked else np.zeros)(shape_of(window), self.dtype)
        for place, piece in self._pieces:
            if overlap(place, window) == place:
                values[relative(place, window)] = piece
        return host_block(values, window)


def _keep(
    kernel: Callable[..., Any], wanted: tuple[Window, ...], block: Block, *rest: Block
) -> _WithPieces:
    own = window_at(block.origin, block.values.shape)

    def pieces() -> Iterator[Piece]:
        for window in wanted:
            if place := overlap(window, own):
                # A view would keep the whole block alive.
                yield place, block.to_host(block.values[relative(place, own)]).copy()

    return _WithPieces(kernel(block, *rest), tuple(pieces()))
