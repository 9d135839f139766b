"""Where the elements of a scan or a map lie in space."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ndviz.sources.source import HostArray

PATIENT = "a patient"
"""NIfTI's RAS+: x runs to the right, y to the front and z to the head, in mm."""


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    """The centre of an element is at `origin`, plus its index times the step of each axis."""

    space: str | None
    """Positions can be compared only within one space. None is one that its file does not name."""
    unit: str
    origin: HostArray
    steps: Mapping[int, HostArray]
    """A vector for each axis that runs through space."""

    @classmethod
    def checked(
        cls, space: str | None, unit: str, origin: Any, steps: Mapping[int, Any]
    ) -> Self | None:
        """Make a grid, or return None if the numbers locate nothing, as a header's zeros do."""
        vectors = {axis: np.array(step, float) for axis, step in steps.items()}
        matrix = np.array(list(vectors.values()))
        if not (np.isfinite(matrix).all() and np.isfinite(origin).all()):
            return None
        if np.linalg.matrix_rank(matrix) < len(matrix):
            return None
        return cls(space, unit, np.array(origin, float), vectors)

    def position(self, index: Mapping[int, int]) -> HostArray:
        moves = (index.get(axis, 0) * step for axis, step in self.steps.items())
        return sum(moves, self.origin)

    def rearranged(self, order: Sequence[int | None]) -> Self | None:
        """Return the grid of an array whose axes were the axes `order` of this one's array.

        The result is None if an axis that runs through space is gone.
        """
        if not self.steps.keys() <= set(order):
            return None
        return replace(self, steps={order.index(axis): self.steps[axis] for axis in self.steps})

    def is_same_as(self, other: "Grid") -> bool:
        if self.space != other.space or self.steps.keys() != other.steps.keys():
            return False
        # Headers hold float32, so two files of one grid may differ by a rounding.
        tolerance = 1e-4 * min(np.linalg.norm(step) for step in self.steps.values())
        pairs = [(self.steps[axis], other.steps[axis]) for axis in self.steps]
        has_same_steps = all(np.allclose(*pair, rtol=0, atol=tolerance) for pair in pairs)
        return has_same_steps and np.allclose(self.origin, other.origin, 0, 100 * tolerance)
