"""What some blocks contribute to a downsampled array, in a form that adds up.

A pixel can cover elements of several blocks, so the patches of two blocks may overlap.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from operator import add, sub

import numpy as np

from ndviz.analysis.specials import SPECIALS
from ndviz.sources.source import HostArray
from ndviz.sources.windows import Index, window_at

Layers = dict[str, HostArray]
"""Arrays of one shape, by the names in `MERGES`. "share" is the scaled sum, and is always there."""

MERGES: dict[str, tuple[np.ufunc, float]] = {
    "share": (np.add, 0),
    "low": (np.minimum, np.inf),
    "high": (np.maximum, -np.inf),
    **dict.fromkeys(SPECIALS, (np.add, 0)),
}
"""How each layer is merged, and its value where no block has contributed."""


@dataclass(frozen=True, slots=True)
class Patch:
    """Pieces of the box from `corner` to `end`. They are joined at the end, or if they pile up."""

    corner: Index
    end: Index
    pieces: tuple[tuple[Index, Layers], ...]
    """Each piece has its own corner."""
    pixels: int
    """The number of pixels in all the pieces together."""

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
        if both.pixels < 2 * prod(both.shape):
            return both
        return Patch.at(both.corner, both.layers())

    def layers(self) -> Layers:
        """Return the layers of the whole box. They are new arrays, unless there is one piece."""
        if len(self.pieces) == 1:
            return self.pieces[0][1]
        layers: Layers = {}
        # A whole patch covers its box, so with no pixel to spare its pieces do not overlap.
        is_tiled = self.pixels == prod(self.shape)
        for corner, piece in self.pieces:
            place = window_at(tuple(map(sub, corner, self.corner)), piece["share"].shape) or ...
            for name, layer in piece.items():
                merge, initial = MERGES[name]
                # The layer gets the piece's memory order, which is the quickest to copy.
                if name not in layers:
                    layers[name] = np.empty_like(layer, shape=self.shape)
                    if not (is_tiled and name == "share"):
                        layers[name].fill(initial)
                if is_tiled:
                    layers[name][place] = layer
                else:
                    merge(layers[name][place], layer, out=layers[name][place])
        return layers
