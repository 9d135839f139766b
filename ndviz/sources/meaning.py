"""What a file or a library says of an array beyond its values."""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from ndviz.sources.grid import Grid
from ndviz.sources.source import Source, usable_names
from ndviz.sources.windows import Index

AnyArray = TypeVar("AnyArray")


class EvenCoordinates(Sequence[float]):
    """Evenly spaced coordinates, computed on demand: a sound has one for each of its samples."""

    def __init__(self, start: float, step: float, size: int) -> None:
        self._start = start
        self._step = step
        self._positions = range(size)

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[inner] for inner in self._positions[position]]
        # The value is rounded, so that three steps of 0.1 read 0.3.
        return float(f"{self._start + self._step * self._positions[position]:.12g}")


@dataclass(frozen=True, slots=True)
class Axis:
    """What is known of one axis of an array."""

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
        """Make an evenly spaced axis. Files write a step of 0 or NaN if they do not know it."""
        if not step or not np.isfinite(step):
            return cls(name, direction=direction)
        return cls(name, EvenCoordinates(start, step, size), abs(step), unit, direction)

    def is_same_as(self, other: "Axis") -> bool:
        if (self.name, self.direction) != (other.name, other.direction):
            return False
        ours = self.coordinates
        theirs = other.coordinates
        if ours is theirs or ours is None or theirs is None:
            return ours is theirs
        if isinstance(ours, EvenCoordinates) and len(ours):
            return bool(np.allclose([ours[0], ours[-1]], [theirs[0], theirs[-1]]))
        return np.array_equal(ours, theirs)


def colour_axis(size: int) -> Axis:
    """Return the axis of an image's channels. Its name says what it is, so nothing is guessed."""
    return Axis({3: "rgb", 4: "rgba"}.get(size, "channel"))


def step_between(coordinates: Any) -> float | None:
    """Return the distance between neighbours, if they are numbers and evenly spaced."""
    if not isinstance(coordinates, np.ndarray) or coordinates.dtype.kind not in "iuf":
        return None
    if len(coordinates) < 2 or not np.isfinite(coordinates).all():
        return None
    steps = np.diff(coordinates.astype(float))
    is_even = steps[0] != 0 and np.allclose(steps, steps.mean(), rtol=1e-3, atol=0)
    if not is_even:
        return None
    return abs(float(f"{steps.mean():.6g}"))


@dataclass(frozen=True, slots=True)
class Meaning:
    """What a file says of an array. `Source` describes the fields that have the same names."""

    axes: Sequence[Axis] = ()
    name: str | None = None
    unit: str | None = None
    remarks: Sequence[str] = ()
    """What was decoded, for the header."""
    levels: Sequence[Source] = ()
    grid: Grid | None = None
    holds_integers: bool = False
    min_is_white: bool = False
    dataset: Mapping[str, Any] = field(default_factory=dict)
    """The attributes that its own library gives a variable, such as `attrs`."""

    def of_copy(self) -> Self:
        """Return the meaning of a copy. It has no levels: a copy may change, and they would not."""
        return replace(self, levels=(), dataset={})

    def rearranged(self, order: Sequence[int | None]) -> "Meaning | None":
        """Return the axes and grid of an array whose axes were `order` here. None is a new axis."""
        if not self.axes:
            return None
        axes = [Axis() if number is None else self.axes[number] for number in order]
        return Meaning(axes, grid=self.grid and self.grid.rearranged(order))

    def has_same_place(self, other: "Meaning") -> bool:
        if self.grid and other.grid:
            return self.grid.is_same_as(other.grid)
        return all(map(Axis.is_same_as, self.axes, other.axes))

    def given_to(self, source: Source) -> Source:
        """Write this meaning into a source, and return that source."""
        source.name = self.name or source.name
        source.unit = self.unit or source.unit
        source.reading_notes = (*source.reading_notes, *self.remarks)
        source.levels = self.levels or source.levels
        source.grid = self.grid or source.grid
        source.holds_integers = self.holds_integers or source.holds_integers
        source.min_is_white = self.min_is_white or source.min_is_white
        if not self.axes:
            return source
        axes = list(enumerate(self.axes))
        source.names = usable_names([axis.name for axis in self.axes], len(source.shape))
        source.labels = {n: axis.coordinates for n, axis in axes if axis.coordinates is not None}
        source.axis_steps = {n: axis.step for n, axis in axes if axis.step}
        source.axis_units = {n: axis.unit for n, axis in axes if axis.unit}
        source.axis_directions = {n: axis.direction for n, axis in axes if axis.direction}
        return source


# Meanings are kept by the arrays' ids, not as attributes, so that no view inherits one by accident.
_MEANINGS: dict[int, tuple[tuple[int, ...], Meaning]] = {}


def attach(array: AnyArray, meaning: Meaning) -> AnyArray:
    """Record the meaning of this very object, for as long as it lives, and return the object."""
    _MEANINGS[id(array)] = (getattr(array, "shape", ()), meaning)
    weakref.finalize(array, _MEANINGS.pop, id(array), None)
    return array


def meaning_of(array: Any) -> Meaning | None:
    shape, meaning = _MEANINGS.get(id(array), (None, None))
    # NumPy can change an array's shape in place, and the axes then no longer fit.
    if isinstance(array, np.ndarray) and array.shape != shape:
        return None
    return meaning


def shared_place(operands: Iterable[Any], shape: Index) -> Meaning | None:
    """Return the axes and the grid of an elementwise result, or None if its operands disagree."""
    meanings = [meaning_of(one) for one in operands if getattr(one, "shape", None) == shape]
    placed = [meaning for meaning in meanings if meaning and meaning.axes]
    if not placed or not all(map(placed[0].has_same_place, placed[1:])):
        return None
    # The name, the unit and what was decoded describe the old values.
    return Meaning(placed[0].axes, grid=placed[0].grid)
