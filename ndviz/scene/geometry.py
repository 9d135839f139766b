"""True shapes: how long a cell is along each axis, and which way the axes point."""

import re
from collections.abc import Sequence
from math import floor, isfinite, log10
from typing import NamedTuple

import numpy as np

from ndviz.core.formatting import printable
from ndviz.scene.view import View
from ndviz.sources.windows import shape_of

_METRES = {"km": 1e3, "m": 1.0, "cm": 1e-2, "mm": 1e-3, "µm": 1e-6, "nm": 1e-9, "Å": 1e-10}
_SPELLINGS = {"um": "µm", "\u03bcm": "µm", "micron": "µm", "microns": "µm", "angstrom": "Å"}
_SPELLINGS |= dict.fromkeys(("meter", "meters", "metre", "metres"), "m")
_ROUND_UNITS = ("km", "m", "mm", "µm")
_SPATIAL_NAMES = ("x", "y", "z")
_THINNEST = 16  # A file's steps are not followed into a plane that is this many times as long.
_THINNEST_SOLID = 8
_PATIENT = (("right", "left"), ("anterior", "posterior"), ("superior", "inferior"))
_UPRIGHTNESS = dict.fromkeys(("north", "south", "anterior", "posterior"), 1)
_UPRIGHTNESS |= dict.fromkeys(("up", "down", "superior", "inferior"), 2)


class Step(NamedTuple):
    size: float
    unit: str | None

    @property
    def metres(self) -> float | None:
        unit = _SPELLINGS.get((self.unit or "").lower(), self.unit or "")
        return self.size * _METRES[unit] if unit in _METRES else None


def parsed_step(given: object) -> Step:
    """From a number, or from a text such as "0.29 µm"."""
    found = re.fullmatch(r"\s*([\d.]+(?:[eE][-+]?\d+)?)\s*(.*?)\s*", str(given))
    try:
        number, unit = found.groups() if found and isinstance(given, str) else (given, None)
        step = Step(float(number), unit or None)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise TypeError(f"a step is a number or a text such as '0.5 mm', not {given!r}") from None
    if not (isfinite(step.size) and step.size > 0):
        raise ValueError(f"a step must be positive and finite, not {given!r}")
    return step


def step_of(view: View, axis: int) -> Step | None:
    """The one that was given, or else the source's. A bare number of another size has no unit."""
    source = view.layer.source
    own = None
    if axis in source.axis_steps:
        own = Step(source.axis_steps[axis], source.axis_units.get(axis))
    if axis not in view.spacing:
        return own
    given = parsed_step(view.spacing[axis])
    return own if own and not given.unit and np.isclose(given.size, own.size, 1e-3, 0) else given


def cell_sides(view: View) -> list[float] | None:
    """A cell's length along each spatial axis, as multiples of the least. None if not known."""
    axes = view.spatial
    if len(axes) < 2 or not (view.spacing or view.layer.source.axis_steps):
        return None
    steps, is_given = [step_of(view, axis) for axis in axes], bool(view.spacing.keys() & set(axes))
    if not is_given and None in steps:
        return None
    known = [step or Step(1, None) for step in steps]
    sides = [step.metres for step in known if step.metres]
    if len(sides) < len(axes):
        is_spatial = all(view.name(axis).lower() in _SPATIAL_NAMES for axis in axes)
        if not is_given and not (is_spatial and len({step.unit for step in known}) == 1):
            return None
        sides = [step.size for step in known]
    extents = [side * view.shape[axis] for side, axis in zip(sides, axes, strict=True)]
    is_sliver = len(axes) == 2 and max(extents) > _THINNEST * min(extents)
    if is_sliver and not is_given and max(sides) > min(sides):
        return None
    return [side / min(sides) for side in sides]


def solid_sides(view: View) -> tuple[list[float], list[str]]:
    """The same for three axes, with notes. A thin stack of no known shape is stretched."""
    if sides := cell_sides(view):
        return sides, shape_notes(view)
    counts = [shape_of(view.window)[axis] for axis in view.spatial]
    sides = [float(max(1, max(counts) // (_THINNEST_SOLID * count))) for count in counts]
    pairs = zip(view.spatial, sides, strict=True)
    return sides, [
        f"{view.name(axis)} is stretched {side:g}×: spacing= gives the true shape"
        for axis, side in pairs
        if side > 1
    ]


def shape_notes(view: View) -> list[str]:
    sides = cell_sides(view)
    if sides is None or max(sides) < 1.005:
        return []
    in_order = (f"{side:.3g}" for _, side in sorted(zip(view.spatial, sides, strict=True)))
    return [f"to scale: cells are {' : '.join(in_order)}"]


def flip_notes(*planes: View) -> list[str]:
    names = {one.name(one.rows): None for one in planes if one.rows is not None and one.is_flipped}
    if not names:
        return []
    note = f"{' and '.join(names)} run{'s' * (len(names) == 1)} upwards"
    return [note if planes[0].origin == "lower" else f"{note} (origin='upper' turns that off)"]


def scale_bar(view: View, cell: float, most: float) -> tuple[float, str] | None:
    """A round length of at most `most` pixels, in which a column is `cell` wide, and its text."""
    step = None if view.cols is None or view.is_line else step_of(view, view.cols)
    is_measured = step and step.unit and (step.metres or view.cols in view.spacing)
    if not step or not is_measured or cell_sides(view) is None:
        return None
    longest = most / cell * step.size
    power = 10.0 ** floor(log10(longest))
    length = next(digit * power for digit in (5, 2, 1) if digit * power <= longest * (1 + 1e-9))
    number, unit = length, step.unit
    if step.metres and not 0.1 <= length < 1000:
        metres = length * step.metres / step.size
        unit = next((one for one in _ROUND_UNITS if metres > 0.999 * _METRES[one]), "nm")
        number = metres / _METRES[unit]
    return length / step.size * cell, f"{number:.3g} {printable(unit, 16)}"


def letters_of(view: View, axis: int | None) -> tuple[str, str] | None:
    """The sides of a patient at an axis's start and its end, such as R and L."""
    towards = None if axis is None else view.layer.source.axis_directions.get(axis)
    for pair in _PATIENT:
        if towards in pair:
            return pair[towards == pair[0]][0].upper(), towards[0].upper()
    return None


def is_scan(view: View) -> bool:
    return any(letters_of(view, axis) for axis in view.layer.source.axis_directions)


def upright_first(view: View, axes: Sequence[int]) -> list[int]:
    """The axes, with those that people hold upright first. Others keep their order."""
    directions = view.layer.source.axis_directions
    return sorted(axes, key=lambda axis: -_UPRIGHTNESS.get(directions.get(axis, ""), 0))


def is_mirrored(view: View) -> bool:
    """Whether columns to the right, rows as drawn and depth away would make a mirror image."""
    directions = [view.layer.source.axis_directions.get(axis) for axis in view.spatial]
    rows, cols, depth = (
        [(towards == ahead) - (towards == behind) for ahead, behind in _PATIENT]
        for towards in directions
    )
    return view.is_flipped != bool(np.linalg.det([cols, rows, depth]) < 0)
