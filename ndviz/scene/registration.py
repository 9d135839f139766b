"""Checks that an overlay lies where the array does, as far as their files and coordinates say.

Two grids are compared as a whole, which covers an origin, a rotation and a shear. Without them,
each axis is compared by its direction and its coordinates.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NoReturn

import numpy as np

from ndviz.core.formatting import brief, printable
from ndviz.scene.geometry import AxisStep
from ndviz.scene.view import View
from ndviz.sources.grid import Grid
from ndviz.sources.meaning import EvenCoordinates
from ndviz.sources.source import Source


def check_placement(view: View, overlay: Source, axes: Sequence[int]) -> bool:
    """Raise if the overlay lies elsewhere, and return whether that could be checked.

    `axes` has the array's axis for each axis of the overlay.
    """
    array = view.layer.source
    pairs = [(own, axis) for own, axis in enumerate(axes) if overlay.shape[own] > 1]
    for own, axis in pairs:
        theirs = overlay.axis_directions.get(own)
        ours = array.axis_directions.get(axis)
        if theirs and ours and theirs != ours:
            _refuse(f"{view.name(axis)} runs towards {theirs}, but the array's runs towards {ours}")
        if overlay.shape[own] == array.shape[axis]:
            _check_dates_and_names(view.name(axis), overlay.labels.get(own), array.labels.get(axis))
    if array.grid and overlay.grid:
        _check_grids(array, array.grid, overlay, overlay.grid, axes)
        # A grid says nothing of time, and has only the mean step of uneven slices.
        for own, axis in pairs:
            is_even = own in overlay.axis_steps and axis in array.axis_steps
            if own not in overlay.grid.steps or not is_even:
                _check_coordinates(view, axis, overlay, own, from_start=True)
        return True
    # Beside a grid, a file that has only steps does not say where they start.
    gridless = overlay if array.grid else array
    has_only_steps = bool(array.grid or overlay.grid) and all(
        isinstance(labels, EvenCoordinates) for labels in gridless.labels.values()
    )
    checked = [_check_coordinates(view, axis, overlay, own, has_only_steps) for own, axis in pairs]
    return any(checked) and not has_only_steps


def has_geometry(source: Source) -> bool:
    return bool(source.grid or source.axis_steps or source.axis_directions)


def _refuse(how: str) -> NoReturn:
    raise ValueError(
        f"The overlay's {how}. Resample it to the array's grid. To match the two by position "
        "anyway, pass np.asarray(overlay)."
    )


def _check_dates_and_names(name: str, their_labels: Any, our_labels: Any) -> None:
    """Refuse dates that differ by half a step, and the same names in another order."""
    for labels in (their_labels, our_labels):
        if labels is None or isinstance(labels, EvenCoordinates | range):
            return
    theirs = np.asarray(their_labels)
    ours = np.asarray(our_labels)
    if theirs.shape != ours.shape or theirs.ndim != 1:
        return
    if theirs.dtype.kind == ours.dtype.kind and theirs.dtype.kind in "mM":
        gaps = np.abs(theirs - ours)
        differs = (theirs != ours) & (2 * gaps >= np.abs(np.diff(theirs)).min())
    elif theirs.dtype.kind in "UTO" and ours.dtype.kind in "UTO":
        theirs = np.array([str(label) for label in theirs])
        ours = np.array([str(label) for label in ours])
        differs = (theirs != ours) & np.array_equal(np.sort(theirs), np.sort(ours))
    else:
        return
    if differs.any():
        at = int(differs.argmax())
        their_label = printable(str(theirs[at]), 40)
        our_label = printable(str(ours[at]), 40)
        _refuse(f"{name} is {their_label} at [{at}], but the array's is {our_label}")


def _check_grids(
    array: Source, ours: Grid, overlay: Source, theirs: Grid, axes: Sequence[int]
) -> None:
    """Refuse an overlay whose corners do not lie on the array's corners."""
    is_named = ours.space and theirs.space
    if len(ours.origin) != len(theirs.origin) or (is_named and ours.space != theirs.space):
        spaces = [printable(grid.space or "a map", 40) for grid in (theirs, ours)]
        _refuse(f"positions are those of {spaces[0]}, but the array's are those of {spaces[1]}")
    own_axis = {axis: own for own, axis in enumerate(axes)}
    in_space = sorted({*ours.steps, *(axes[own] for own in theirs.steps)})
    gaps = []
    for ends in product((0, 1), repeat=len(in_space)):
        corner = dict(zip(in_space, ends, strict=True))
        index = {axis: end * (array.shape[axis] - 1) for axis, end in corner.items()}
        own_index = {
            own: corner.get(axis, 0) * (overlay.shape[own] - 1) for axis, own in own_axis.items()
        }
        gaps.append(theirs.position(own_index) - ours.position(index))

    steps = np.array(list(theirs.steps.values())).T
    in_elements = np.linalg.lstsq(steps, np.transpose(gaps))[0]
    allowed = [_tolerance(overlay.shape[own], array.shape[axes[own]]) for own in theirs.steps]
    is_shifted = (np.abs(in_elements).max(axis=1) >= allowed).any()
    # A single slice can also miss the array's plane.
    off_plane = np.linalg.norm(np.transpose(gaps) - steps @ in_elements, axis=0).max()
    if is_shifted or off_plane >= np.linalg.norm(steps, axis=0).min() / 2:
        distance = brief(np.linalg.norm(gaps, axis=1).max())
        _refuse(f"corners lie up to {distance} {printable(ours.unit, 16)} from the array's")


def _tolerance(own_size: int, size: int) -> float:
    """Return the allowed shift, measured in the overlay's elements."""
    if own_size in (size, 1):
        return 0.5
    # A coarser overlay may share either the array's edge or the centre of its first element.
    return 1.0


def _check_coordinates(view: View, axis: int, overlay: Source, own: int, from_start: bool) -> bool:
    """Refuse other coordinates along an axis, and return whether both have any.

    With `from_start`, only the distances from the first coordinate are compared.
    """
    array = view.layer.source
    is_same_size = overlay.shape[own] == array.shape[axis]
    theirs = _coordinates(overlay, own, every=is_same_size)
    ours = _coordinates(array, axis, every=is_same_size)
    scale = _ratio_of_units(overlay.axis_units.get(own), array.axis_units.get(axis))
    if theirs is None or ours is None or scale is None:
        return False
    theirs = theirs * scale
    if from_start:
        gaps = np.abs(abs(theirs - theirs[0]) - abs(ours - ours[0]))
    else:
        gaps = np.abs(theirs - ours)
    if is_same_size:
        step = np.abs(np.diff(theirs)).min()
    else:
        step = np.ptp(theirs) / (overlay.shape[own] - 1)
    if gaps.max() == 0 or gaps.max() < step * _tolerance(overlay.shape[own], array.shape[axis]):
        return True
    if max(gaps[0], gaps[-1]) < gaps.max() / 2:
        at = int(gaps.argmax())
        theirs_there = f"{view.name(axis)} is {brief(theirs[at])} at [{at}]"
        _refuse(f"{theirs_there}, but the array's is {brief(ours[at])}")
    spans = [f"{brief(one[0])} to {brief(one[-1])}" for one in (theirs, ours)]
    _refuse(f"{view.name(axis)} runs from {spans[0]}, but the array's runs from {spans[1]}")


def _coordinates(source: Source, axis: int, *, every: bool) -> Any:
    """Return every coordinate or only the first and the last, if they are finite numbers."""
    labels = source.labels.get(axis)
    if isinstance(labels, EvenCoordinates):
        count = len(labels) if every else 2
        return np.linspace(labels[0], labels[-1], count)
    if not isinstance(labels, np.ndarray) or labels.dtype.kind not in "iuf":
        return None
    if not every:
        labels = labels[[0, -1]]
    numbers = np.asarray(labels, float)
    if not np.isfinite(numbers).all():
        return None
    return numbers


def _ratio_of_units(theirs: str | None, ours: str | None) -> float | None:
    """Return None if the units cannot be compared. A missing unit is taken as the other."""
    if not theirs or not ours:
        return 1.0
    their_metres = AxisStep(1, theirs).metres
    our_metres = AxisStep(1, ours).metres
    if their_metres and our_metres:
        return their_metres / our_metres
    is_same = theirs == ours or (theirs.startswith("deg") and ours.startswith("deg"))
    if is_same:
        return 1.0
    return None
