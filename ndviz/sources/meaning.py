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

    def is_same_as(self, other: "Axis") -> bool:
        if (self.name, self.direction) != (other.name, other.direction):
            return False
        ours, theirs = self.coordinates, other.coordinates
        if ours is theirs or ours is None or theirs is None:
            return ours is theirs
        if isinstance(ours, EvenCoordinates) and len(ours):
            return bool(np.allclose([ours[0], ours[-1]], [theirs[0], theirs[-1]]))
        return np.array_equal(ours, theirs)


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
    grid: Grid | None = None
    holds_integers: bool = False
    least_is_white: bool = False
    dataset: Mapping[str, Any] = field(default_factory=dict)
    """The attributes that its own library gives a variable, such as `attrs`."""

    def of_copy(self) -> Self:
        """A copy may be changed, and would then disagree with the file's coarser levels."""
        return replace(self, levels=(), dataset={})

    def rearranged(self, order: Sequence[int | None]) -> "Meaning | None":
        """The place of an array whose axes were these of the old one. None is a new axis."""
        if not self.axes:
            return None
        axes = [Axis() if number is None else self.axes[number] for number in order]
        return Meaning(axes, grid=self.grid and self.grid.rearranged(order))

    def has_same_place(self, other: "Meaning") -> bool:
        if self.grid and other.grid:
            return self.grid.is_same_as(other.grid)
        return all(map(Axis.is_same_as, self.axes, other.axes))

    def given_to(self, source: Source) -> Source:
        source.name, source.unit = self.name or source.name, self.unit or source.unit
        source.reading_notes = (*source.reading_notes, *self.remarks)
        source.levels = self.levels or source.levels
        source.grid = self.grid or source.grid
        source.holds_integers = self.holds_integers or source.holds_integers
        source.least_is_white = self.least_is_white or source.least_is_white
        if self.axes:
            axes = dict(enumerate(self.axes))
            source.names = usable_names([axis.name for axis in self.axes], len(source.shape))
            source.labels = {n: a.coordinates for n, a in axes.items() if a.coordinates is not None}
            source.axis_steps = {n: axis.step for n, axis in axes.items() if axis.step}
            source.axis_units = {n: axis.unit for n, axis in axes.items() if axis.unit}
            source.axis_directions = {n: a.direction for n, a in axes.items() if a.direction}
        return source


# They are kept beside the arrays, so that no view can inherit one by accident.
_MEANINGS: dict[int, tuple[tuple[int, ...], Meaning]] = {}


def attach(array: AnyArray, meaning: Meaning) -> AnyArray:
    """The same object, which from now on brings this meaning to every view of it."""
    _MEANINGS[id(array)] = (getattr(array, "shape", ()), meaning)
    weakref.finalize(array, _MEANINGS.pop, id(array), None)
    return array


def meaning_of(array: Any) -> Meaning | None:
    shape, meaning = _MEANINGS.get(id(array), (None, None))
    # NumPy can change an array's shape in place.
    return None if meaning and isinstance(array, np.ndarray) and array.shape != shape else meaning


def shared_place(operands: Iterable[Any], shape: Index) -> Meaning | None:
    """The axes and the grid of an elementwise result. It has none if its operands disagree."""
    meanings = [meaning_of(one) for one in operands if getattr(one, "shape", None) == shape]
    placed = [meaning for meaning in meanings if meaning and meaning.axes]
    if not placed or not all(map(placed[0].has_same_place, placed[1:])):
        return None
    # The name, the unit and what was decoded describe the old values.
    return Meaning(placed[0].axes, grid=placed[0].grid)
