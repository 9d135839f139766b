"""Where the pixels of a DICOM image lie in the patient."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ndviz.sources.grid import PATIENT, Grid
from ndviz.sources.meaning import Axis, step_between
from ndviz.sources.source import HostArray

_DIRECTIONS = (("right", "left"), ("anterior", "posterior"), ("inferior", "superior"))
_LPS_TO_RAS = (-1, -1, 1)
_MIN_TILT = 0.5  # A tilt of fewer degrees may come from the rounding of positions.


def frame_count(dataset: Any) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def group_of(dataset: Any, group: str, frame: int = 0) -> Any:
    """Return the dataset that holds a frame's attributes of one functional group.

    An enhanced image keeps them in sequences, for each frame or shared. Others have no groups.
    """
    each = (dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    for owner in (*each, *(dataset.get("SharedFunctionalGroupsSequence") or [])):
        if owner.get(group):
            return owner.get(group)[0]
    return dataset


def _numbers(holder: Any, name: str, count: int) -> HostArray | None:
    """Return an attribute as `count` finite numbers, or None if it is missing or malformed."""
    try:
        numbers = np.array(holder.get(name), float)
    except ValueError:
        return None
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        return None
    return numbers


class _Directions(NamedTuple):
    """Unit vectors in the patient's space."""

    across_slices: HostArray
    down_column: HostArray
    along_row: HostArray


def _directions_of(dataset: Any) -> _Directions | None:
    cosines = _numbers(group_of(dataset, "PlaneOrientationSequence"), "ImageOrientationPatient", 6)
    if cosines is None:
        return None
    normal = np.cross(cosines[:3], cosines[3:])
    # Of the two normals, take the one that points towards greater coordinates.
    normal *= np.sign(normal[np.abs(normal).argmax()])
    directions = _Directions(normal, cosines[3:], cosines[:3])
    nearest_axes = {np.abs(vector).argmax() for vector in directions}
    if len(nearest_axes) < 3:
        return None
    return directions


def _name_and_direction(vector: HostArray) -> tuple[str, str]:
    """Return the name of the patient's axis that is nearest to a vector, and its direction."""
    nearest = int(np.abs(vector).argmax())
    return "xyz"[nearest], _DIRECTIONS[nearest][int(vector[nearest] > 0)]


def image_axes(dataset: Any, frames: int) -> list[Axis]:
    """Return the axes of the frames, if there are several, and of the rows and the columns."""
    axes = []
    if frames:
        axes.append(_frame_axis(dataset, frames))
    steps, unit = _pixel_steps(dataset)
    directions = _directions_of(dataset)
    names: list[tuple[str, str | None]] = [("y", None), ("x", None)]
    if directions:
        names = [_name_and_direction(vector) for vector in directions[1:]]
    sizes = (dataset.Rows, dataset.Columns)
    for (name, direction), size, step in zip(names, sizes, steps, strict=True):
        axes.append(Axis.even(name, size, step, unit, direction))
    return axes


def _pixel_steps(dataset: Any) -> tuple[list[float | None], str | None]:
    """Return the distances between rows and between columns, and their unit."""
    spacing = _numbers(group_of(dataset, "PixelMeasuresSequence"), "PixelSpacing", 2)
    if spacing is not None:
        return spacing.tolist(), "mm"
    # An image with no spacing, such as an ultrasound, may still have pixels that are not square.
    aspect = _numbers(dataset, "PixelAspectRatio", 2)
    if aspect is not None and aspect.min() > 0 and aspect[0] != aspect[1]:
        return (aspect / aspect.min()).tolist(), None
    return [None, None], None


def order_remarks(dataset: Any, frames: int) -> list[str]:
    positions = [position_of(dataset, frame) for frame in range(frames)]
    if len(set(positions)) < 2 or None in positions:
        return []
    if _frame_axis(dataset, frames).name != "frame":
        return []
    return ["frames are in the file's order, which is not that of their positions"]


def corner_of(dataset: Any, frame: int = 0) -> HostArray | None:
    """Return where the centre of a slice's first pixel lies, in mm."""
    corner = _numbers(group_of(dataset, "PlanePositionSequence", frame), "ImagePositionPatient", 3)
    directions = _directions_of(dataset)
    # A dose grid gives one position, and how far each frame is from it.
    offsets = _numbers(dataset, "GridFrameOffsetVector", frame_count(dataset))
    if corner is None or not directions or offsets is None:
        return corner
    normal = np.cross(directions.along_row, directions.down_column)
    moved: HostArray = corner + (offsets[frame] - offsets[0]) * normal
    return moved


def position_of(dataset: Any, frame: int = 0) -> float | None:
    """Return how far along the normal a slice lies, in mm."""
    corner = corner_of(dataset, frame)
    directions = _directions_of(dataset)
    if corner is None or not directions:
        return None
    return round(float(corner @ directions.across_slices), 4)


def grid_of(dataset: Any, corners: Sequence[HostArray | None]) -> Grid | None:
    """Return the grid of one slice, or of a stack of slices that have these corners."""
    spacing = _numbers(group_of(dataset, "PixelMeasuresSequence"), "PixelSpacing", 2)
    directions = _directions_of(dataset)
    first = corners[0]
    last = corners[-1]
    if spacing is None or not directions or first is None or last is None:
        return None
    row_axis = 1 if len(corners) > 1 else 0
    steps = {
        row_axis: directions.down_column * spacing[0],
        row_axis + 1: directions.along_row * spacing[1],
    }
    if (first != last).any():  # The frames of a film all lie in one place, so they get no step.
        steps[0] = (last - first) / (len(corners) - 1)
    in_ras = {axis: step * _LPS_TO_RAS for axis, step in steps.items()}
    return Grid.checked(PATIENT, "mm", first * _LPS_TO_RAS, in_ras)


def tilt_remarks(dataset: Any, corners: Sequence[HostArray | None]) -> list[str]:
    """With a tilted gantry, the slices are not stacked along their normal."""
    first = corners[0]
    last = corners[-1]
    directions = _directions_of(dataset)
    if first is None or last is None or not directions:
        return []
    along = abs((last - first) @ directions.across_slices)
    across = np.linalg.norm(np.cross(last - first, directions.across_slices))
    tilt = np.degrees(np.arctan2(across, along))
    if tilt < _MIN_TILT or along < 0.01:
        return []
    return [f"gantry tilt of {tilt:.3g}° is not corrected: planes across the slices are sheared"]


def slice_axis(dataset: Any, positions: Sequence[float | None]) -> Axis | None:
    """Return the axis across slices, if their positions all increase or all decrease."""
    directions = _directions_of(dataset)
    if not directions or None in positions:
        return None
    coordinates = np.array(positions, float)
    signs = set(np.sign(np.diff(coordinates)))
    if signs not in ({1}, {-1}):
        return None
    name, direction = _name_and_direction(directions.across_slices * signs.pop())
    return Axis(name, coordinates, step_between(coordinates), "mm", direction)


def _frame_axis(dataset: Any, frames: int) -> Axis:
    if axis := slice_axis(dataset, [position_of(dataset, frame) for frame in range(frames)]):
        return axis
    if dataset.get("FrameTime"):
        return Axis.even("time", frames, float(dataset.FrameTime), "ms")
    return Axis("frame")
