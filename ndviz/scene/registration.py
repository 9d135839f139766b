"""Whether an overlay lies where the array does, as far as their files and coordinates say.

Two grids are compared as a whole, which covers an origin, a rotation and a shear. Without them,
each axis is compared by its direction and its coordinates.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NoReturn

import numpy as np

from ndviz.core.formatting import brief, printable
from ndviz.scene.geometry import Step
from ndviz.scene.view import View
from ndviz.sources.grid import Grid
from ndviz.sources.meaning import EvenCoordinates
from ndviz.sources.source import Source


def is_placed(view: View, overlay: Source, axes: Sequence[int]) -> bool:
    """Whether its place could be checked. One that lies elsewhere is refused.

    `axes` has the array's axis for each of the overlay's.
    """
    array = view.layer.source
    pairs = [(own, axis) for own, axis in enumerate(axes) if overlay.shape[own] > 1]
    for own, axis in pairs:
        theirs, ours = overlay.axis_directions.get(own), array.axis_directions.get(axis)
        if theirs and ours and theirs != ours:
            _refuse(f"{view.name(axis)} runs towards {theirs}, and the array's towards {ours}")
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
        f"the overlay's {how}. Resample it to the array's grid. To match the two by position "
        "anyway, pass np.asarray(overlay)."
    )


def _check_dates_and_names(name: str, their_labels: Any, our_labels: Any) -> None:
    """Dates must agree to half a step. Texts may differ, but not be the same in another order."""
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
        _refuse(f"{name} is {their_label} at [{at}], and the array's {our_label}")


def _check_grids(
    array: Source, ours: Grid, overlay: Source, theirs: Grid, axes: Sequence[int]
) -> None:
    """Each corner element of the overlay must lie on the array's corner that it is drawn over."""
    is_named = ours.space and theirs.space
    if len(ours.origin) != len(theirs.origin) or (is_named and ours.space != theirs.space):
        spaces = [printable(grid.space or "a map", 40) for grid in (theirs, ours)]
        _refuse(f"positions are those of {spaces[0]}, and the array's of {spaces[1]}")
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
    """In the overlay's elements. A coarser one may share the array's edge or its first centre."""
    return 0.5 if own_size in (size, 1) else 1.0


def _check_coordinates(view: View, axis: int, overlay: Source, own: int, from_start: bool) -> bool:
    """Whether both have numbers along an axis. With `from_start`, only distances count."""
    array = view.layer.source
    is_same_size = overlay.shape[own] == array.shape[axis]
    theirs = _coordinates(overlay, own, every=is_same_size)
    ours = _coordinates(array, axis, every=is_same_size)
    scale = _ratio_of_units(overlay.axis_units.get(own), array.axis_units.get(axis))
    if theirs is None or ours is None or scale is None:
        return False
    theirs = theirs * scale
    gaps = np.abs(abs(theirs - theirs[0]) - abs(ours - ours[0]) if from_start else theirs - ours)
    step = (
        np.abs(np.diff(theirs)).min() if is_same_size else np.ptp(theirs) / (overlay.shape[own] - 1)
    )
    if gaps.max() == 0 or gaps.max() < step * _tolerance(overlay.shape[own], array.shape[axis]):
        return True
    if max(gaps[0], gaps[-1]) < gaps.max() / 2:
        at = int(gaps.argmax())
        _refuse(
            f"{view.name(axis)} is {brief(theirs[at])} at [{at}], and the array's {brief(ours[at])}"
        )
    spans = [f"{brief(one[0])} to {brief(one[-1])}" for one in (theirs, ours)]
    _refuse(f"{view.name(axis)} runs from {spans[0]}, and the array's from {spans[1]}")


def _coordinates(source: Source, axis: int, *, every: bool) -> Any:
    """All of them or only the first and the last, if they are finite numbers."""
    labels = source.labels.get(axis)
    if isinstance(labels, EvenCoordinates):
        return np.linspace(labels[0], labels[-1], len(labels) if every else 2)
    if not isinstance(labels, np.ndarray) or labels.dtype.kind not in "iuf":
        return None
    numbers = np.asarray(labels if every else labels[[0, -1]], float)
    return numbers if np.isfinite(numbers).all() else None


def _ratio_of_units(theirs: str | None, ours: str | None) -> float | None:
    """None if they cannot be compared. An axis that names no unit has the other's."""
    if not theirs or not ours:
        return 1.0
    their_metres, our_metres = Step(1, theirs).metres, Step(1, ours).metres
    if their_metres and our_metres:
        return their_metres / our_metres
    is_same = theirs == ours or (theirs.startswith("deg") and ours.startswith("deg"))
    return 1.0 if is_same else None
