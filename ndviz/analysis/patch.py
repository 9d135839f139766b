"""The part that some blocks have in a pooled array, in a form that adds up."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from operator import add, sub

import numpy as np

from ndviz.analysis.specials import SPECIALS
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index, window_at

Layers = dict[str, HostArray]
"""Arrays of one shape, by the names in `MERGES`. There is always a "share"."""

MERGES: dict[str, tuple[np.ufunc, float]] = {
    "share": (np.add, 0),
    "low": (np.minimum, np.inf),
    "high": (np.maximum, -np.inf),
    **dict.fromkeys(SPECIALS, (np.add, 0)),
}
"""How each layer merges, and its value where no block reaches."""


@dataclass(frozen=True, slots=True)
class Patch:
    """Pieces of the box from `corner` to `end`. They are joined once, unless they pile up."""

    corner: Index
    end: Index
    pieces: tuple[tuple[Index, Layers], ...]
    """Each with its own corner."""
    pixels: int
    """Of all the pieces."""

    @staticmethod
    def at(corner: Index, layers: Layers) -> Patch:
        share = layers["share"]
        return Patch(corner, tuple(map(add, corner, share.shape)), ((corner, layers),), share.size)

    @property
    def shape(self) -> Index:
        return tuple(map(sub, self.end, self.corner))

    def __add__(self, other: Patch) -> Patch:
        both = Patch(
            tuple(map(min, self.corner, other.corner)),
            tuple(map(max, self.end, other.end)),
            self.pieces + other.pieces,
            self.pixels + other.pixels,
        )
        return both if both.pixels < 2 * prod(both.shape) else Patch.at(both.corner, both.layers())

    def layers(self) -> Layers:
        """Of the whole box: new arrays, unless there is only one piece."""
        if len(self.pieces) == 1:
            return self.pieces[0][1]
        layers: Layers = {}
        # A whole patch covers its box, so with no pixel to spare its pieces do not overlap.
        is_tiled = self.pixels == prod(self.shape)
        for corner, piece in self.pieces:
            place = window_at(tuple(map(sub, corner, self.corner)), piece["share"].shape) or ...
            for name, layer in piece.items():
                merge, blank = MERGES[name]
                if name not in layers:  # In the piece's own order, which is the quickest to copy.
                    layers[name] = np.empty_like(layer, shape=self.shape)
                    if not (is_tiled and name == "share"):
                        layers[name].fill(blank)
                if is_tiled:
                    layers[name][place] = layer
                else:
                    merge(layers[name][place], layer, out=layers[name][place])
        return layers
