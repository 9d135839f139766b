"""What a file or a library says of an array beyond its values."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from ndviz.sources.source import Source, usable_names

AnyArray = TypeVar("AnyArray")


class EvenCoordinates(Sequence[float]):
    """Only those that are shown are computed: a sound has one for each sample."""

    def __init__(self, start: float, step: float, size: int) -> None:
        self._start, self._step, self._positions = start, step, range(size)

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[inner] for inner in self._positions[position]]
        # Rounded, so that the third step of 0.1 reads 0.3.
        return float(f"{self._start + self._step * self._positions[position]:.12g}")


@dataclass(frozen=True, slots=True)
class Axis:
    name: str | None = None
    coordinates: Any = None
    step: float | None = None
    unit: str | None = None
    direction: str | None = None

    @classmethod
    def even(
        cls,
        name: str | None,
        size: int,
        step: float | None,
        unit: str | None = None,
        direction: str | None = None,
        start: float = 0,
    ) -> Self:
        """Files write a step of 0 or NaN for one that is not known."""
        if not step or not np.isfinite(step):
            return cls(name, direction=direction)
        return cls(name, EvenCoordinates(start, step, size), abs(step), unit, direction)


def colour_axis(size: int) -> Axis:
    """For the samples of a picture: its name says that they are colours, so nothing is guessed."""
    return Axis({3: "rgb", 4: "rgba"}.get(size, "channel"))


def step_between(coordinates: Any) -> float | None:
    """The distance between neighbours, if they are numbers and evenly spaced."""
    if not isinstance(coordinates, np.ndarray) or coordinates.dtype.kind not in "iuf":
        return None
    if len(coordinates) < 2 or not np.isfinite(coordinates).all():
        return None
    steps = np.diff(coordinates.astype(float))
    is_even = steps[0] != 0 and np.allclose(steps, steps.mean(), rtol=1e-3, atol=0)
    return abs(float(f"{steps.mean():.6g}")) if is_even else None


@dataclass(frozen=True, slots=True)
class Meaning:
    axes: Sequence[Axis] = ()
    name: str | None = None
    unit: str | None = None
    remarks: Sequence[str] = ()
    """What was decoded, for the header."""
    levels: Sequence[Source] = ()

    def given_to(self, source: Source) -> Source:
        source.name, source.unit = self.name or source.name, self.unit or source.unit
        source.reading_notes = (*source.reading_notes, *self.remarks)
        source.levels = self.levels or source.levels
        if self.axes:
            axes = dict(enumerate(self.axes))
            source.names = usable_names([axis.name for axis in self.axes], len(source.shape))
            source.labels = {n: a.coordinates for n, a in axes.items() if a.coordinates is not None}
            source.axis_steps = {n: axis.step for n, axis in axes.items() if axis.step}
            source.axis_units = {n: axis.unit for n, axis in axes.items() if axis.unit}
            source.axis_directions = {n: a.direction for n, a in axes.items() if a.direction}
        return source


# Kept beside the arrays, so that each stays of its library's own class and no slice inherits it.
_MEANINGS: dict[int, tuple[tuple[int, ...], Meaning]] = {}


def described(array: AnyArray, meaning: Meaning) -> AnyArray:
    """The same object, which from now on brings this meaning to every view of it."""
    _MEANINGS[id(array)] = (getattr(array, "shape", ()), meaning)
    weakref.finalize(array, _MEANINGS.pop, id(array), None)
    return array


def meaning_of(array: Any) -> Meaning | None:
    shape, meaning = _MEANINGS.get(id(array), (None, None))
    # NumPy can change an array's shape in place.
    return None if meaning and isinstance(array, np.ndarray) and array.shape != shape else meaning
