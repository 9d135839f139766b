"""What a view's settings have to fit: an array's shape, type and axis names."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from ndviz.analysis.quantities import Quantity, quantities
from ndviz.core.axes import axis_number
from ndviz.scene.text import Names
from ndviz.sources.windows import Index


@dataclass(frozen=True, slots=True)
class Subject:
    shape: Index
    dtype: np.dtype[Any]
    names: Names = None

    def axis(self, axis: int | str) -> int:
        return axis_number(axis, self.names, len(self.shape))

    @property
    def parts(self) -> Mapping[str, Quantity]:
        """What can be drawn of each value, by name."""
        return _parts_of(self.dtype)

    @property
    def usual_part(self) -> str:
        """A record's numbers say more than the lengths of its texts."""
        numbers = (name for name in self.parts if not name.endswith(".length"))
        return next(numbers, next(iter(self.parts)))


@lru_cache(maxsize=16)  # A field that holds an image has a part for each pixel.
def _parts_of(dtype: np.dtype[Any]) -> Mapping[str, Quantity]:
    found = {quantity.name: quantity for quantity in quantities(dtype)}
    return found or _parts_of(np.dtype(object))
