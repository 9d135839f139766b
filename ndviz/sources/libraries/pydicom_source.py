"""pydicom's datasets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, pixel_array

from ndviz.sources.files.limits import check_whole
from ndviz.sources.files.packing import scaling_remarks
from ndviz.sources.grid import PATIENT, Grid
from ndviz.sources.meaning import Axis, Meaning, colour_axis, step_between
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source

_DIRECTIONS = (("right", "left"), ("anterior", "posterior"), ("inferior", "superior"))
_PIXEL_ELEMENTS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_LPS_TO_RAS = (-1, -1, 1)
_MIN_TILT = 0.5  # Degrees. Less may come from the rounding of positions.
PADDING_MASKED = "padding masked"


def adapt(dataset: Any) -> Source:
    values, meaning = image_of(dataset, decode=True)
    source = NumpySource(values)
    source.library = "pydicom"
    return meaning.given_to(source)


def image_of(dataset: Any, decode: bool) -> tuple[HostArray, Meaning]:
    if not any(name in dataset for name in _PIXEL_ELEMENTS):
        raise ValueError("the DICOM dataset has no pixel data: it is not an image, or is cut short")
    check_whole(stored_bytes(dataset))
    _check_decoder(dataset)
    values = pixel_array(dataset, raw=not decode)
    has_colours = (dataset.get("SamplesPerPixel") or 1) > 1
    frames = len(values) if values.ndim - has_colours == 3 else 0
    remarks: list[str] = []
    if decode:
        values, remarks = _decoded(dataset, values, frames)
    axes = [_frame_axis(dataset, frames)] if frames else []
    axes += _plane_axes(dataset)
    if values.ndim > len(axes):
        is_ybr = not decode and str(dataset.get("PhotometricInterpretation")).startswith("YBR")
        axes.append(Axis("ybr") if is_ybr else colour_axis(values.shape[-1]))
    corners = [corner_of(dataset, frame) for frame in range(frames or 1)]
    if decode:
        remarks += _real_world_remarks(dataset)
    positions = {position_of(dataset, frame) for frame in range(frames)}
    if len(positions) > 1 and None not in positions and axes[0].name == "frame":
        remarks.append("frames are in the file's order, which is not that of their positions")
    meaning = Meaning(
        axes,
        unit=_unit(dataset) if decode else None,
        remarks=remarks + tilt_remarks(dataset, corners),
        grid=grid_of(dataset, corners),
        least_is_white=decode and dataset.get("PhotometricInterpretation") == "MONOCHROME1",
    )
    return values, meaning


def frame_count(dataset: Any) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def stored_bytes(dataset: Any) -> int:
    sizes = [dataset.get(name) or 1 for name in ("Rows", "Columns", "SamplesPerPixel")]
    width = -(-(dataset.get("BitsAllocated") or 8) // 8)
    return int(sizes[0] * sizes[1] * sizes[2] * width * frame_count(dataset))


def _check_decoder(dataset: Any) -> None:
    syntax = getattr(dataset, "file_meta", {}).get("TransferSyntaxUID")
    if syntax and not (decoder := get_decoder(syntax)).is_available:
        choices = "; or ".join(decoder.missing_dependencies)
        raise ModuleNotFoundError(f"its {syntax.name} needs a plugin of pydicom's: {choices}")


def _stated(dataset: Any, group: str, frame: int = 0) -> Any:
    """What holds a frame's elements of one group. An enhanced image keeps them in sequences."""
    each = (dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    for owner in (*each, *(dataset.get("SharedFunctionalGroupsSequence") or [])):
        if owner.get(group):
            return owner.get(group)[0]
    return dataset


def _decoded(dataset: Any, stored: HostArray, frames: int) -> tuple[HostArray, list[str]]:
    colours = dataset.get("PhotometricInterpretation") or ""
    if colours == "PALETTE COLOR":
        return apply_color_lut(stored, dataset), ["palette as RGB"]
    values, remarks = _rescaled(dataset, stored, frames)
    if colours.startswith("YBR"):
        remarks.insert(0, f"{colours} as RGB")
    if dose := dataset.get("DoseGridScaling"):
        values = values * np.float64(dose)
        remarks += scaling_remarks(float(dose), 0)
    if (padding := padding_of(dataset)) and colours.startswith("MONOCHROME"):
        is_padding = (stored >= padding[0]) & (stored <= padding[1])
        if is_padding.any():
            values = np.ma.MaskedArray(values, is_padding)
            remarks.append(PADDING_MASKED)
    return values, remarks


def _real_world_remarks(dataset: Any) -> list[str]:
    """A file may map its stored values to quantities, such as flow, apart from its usual scale."""
    name = "RealWorldValueMappingSequence"
    mapping = _stated(dataset, name)
    if mapping is dataset:
        if not dataset.get(name):
            return []
        mapping = dataset.get(name)[0]
    slope = mapping.get("RealWorldValueSlope")
    intercept = mapping.get("RealWorldValueIntercept")
    if slope is None or intercept is None:
        return ["the file's table of real-world values is not applied"]
    rule = _stated(dataset, "PixelValueTransformationSequence")
    applied = [float(rule.get("RescaleSlope") or 1), float(rule.get("RescaleIntercept") or 0)]
    if np.allclose([slope, intercept], applied, atol=0):
        return []
    return [f"the file's real-world scale, stored × {slope:g} + {intercept:g}, is not applied"]


def padding_of(dataset: Any) -> tuple[Any, Any] | None:
    """The least and the greatest stored value of the pixels that lie outside the image."""
    for kind in ("", "Float", "DoubleFloat"):
        ends = [dataset.get(f"{kind}PixelPadding{part}") for part in ("Value", "RangeLimit")]
        if given := [_as_pixel(dataset, end) for end in ends if end is not None]:
            return min(given), max(given)
    return None


def _as_pixel(dataset: Any, value: Any) -> Any:
    """Scanners often write a signed pixel's value, such as -2000, as an unsigned one."""
    if isinstance(value, bytes):
        value = int.from_bytes(value, "little")
    is_signed = dataset.get("PixelRepresentation") == 1 and isinstance(value, int)
    return value - 2**16 if is_signed and value >= 2**15 else value


def _rescaled(dataset: Any, stored: HostArray, frames: int) -> tuple[HostArray, list[str]]:
    rules = _rules(dataset, frames)
    scalings = {tuple(_scaling(rule)) for rule in rules}
    if scalings == {()}:
        return stored, []
    if all(rule is rules[0] for rule in rules):
        values = apply_modality_lut(stored, rules[0])
    else:
        values = np.stack([apply_modality_lut(*pair) for pair in zip(stored, rules, strict=True)])
    return values, list(scalings.pop()) if len(scalings) == 1 else ["decoded: each frame's scale"]


def _rules(dataset: Any, frames: int) -> list[Any]:
    return [_stated(dataset, "PixelValueTransformationSequence", n) for n in range(frames or 1)]


def scaling_of(dataset: Any) -> str:
    """A text that is the same for two images if their stored values are scaled alike."""
    rules = _rules(dataset, frame_count(dataset))
    lines = {(rule.get("RescaleSlope"), rule.get("RescaleIntercept")) for rule in rules}
    return str((sorted(map(str, lines)), dataset.get("DoseGridScaling")))


def _scaling(rule: Any) -> list[str]:
    if rule.get("ModalityLUTSequence"):
        return ["decoded: the modality's table"]
    slope, intercept = rule.get("RescaleSlope"), rule.get("RescaleIntercept")
    return [] if slope is None or intercept is None else scaling_remarks(slope, intercept)


def _unit(dataset: Any) -> str | None:
    """A CT that names no unit is in Hounsfield's. "US" stands for unspecified."""
    rule = _stated(dataset, "PixelValueTransformationSequence")
    usual = "HU" if dataset.get("Modality") == "CT" and "RescaleSlope" in rule else None
    if dataset.get("DoseGridScaling"):
        return {"GY": "Gy"}.get(dataset.get("DoseUnits"), dataset.get("DoseUnits"))
    if rule.get("ModalityLUTSequence"):
        usual = rule.ModalityLUTSequence[0].get("ModalityLUTType") or None
    unit = dataset.get("Units") or rule.get("RescaleType") or usual
    return None if unit in (None, "US") else str(unit)


def _numbers(holder: Any, name: str, count: int) -> HostArray | None:
    try:
        numbers = np.array(holder.get(name), float)
    except ValueError:
        return None
    return numbers if numbers.shape == (count,) and np.isfinite(numbers).all() else None


def _bearings(dataset: Any) -> list[HostArray] | None:
    """Unit vectors in the patient's space: across the slices, down a column, and along a row."""
    cosines = _numbers(_stated(dataset, "PlaneOrientationSequence"), "ImageOrientationPatient", 6)
    if cosines is None:
        return None
    normal = np.cross(cosines[:3], cosines[3:])
    vectors = [normal * np.sign(normal[np.abs(normal).argmax()]), cosines[3:], cosines[:3]]
    return vectors if len({np.abs(vector).argmax() for vector in vectors}) == 3 else None


def _named(vector: HostArray) -> tuple[str, str]:
    """The name of the patient's nearest axis, and the direction along it."""
    nearest = int(np.abs(vector).argmax())
    return "xyz"[nearest], _DIRECTIONS[nearest][int(vector[nearest] > 0)]


def _plane_axes(dataset: Any) -> list[Axis]:
    steps = _numbers(_stated(dataset, "PixelMeasuresSequence"), "PixelSpacing", 2)
    unit: str | None = "mm"
    # An image with no spacing, such as an ultrasound, may still have pixels that are not square.
    aspect = _numbers(dataset, "PixelAspectRatio", 2)
    if steps is None and aspect is not None and aspect.min() > 0 and aspect[0] != aspect[1]:
        steps = aspect / aspect.min()
        unit = None
    bearings = _bearings(dataset)
    names = map(_named, bearings[1:]) if bearings else (("y", None), ("x", None))
    return [
        Axis.even(name, size, None if steps is None else float(steps[number]), unit, direction)
        for number, ((name, direction), size) in enumerate(
            zip(names, (dataset.Rows, dataset.Columns), strict=True)
        )
    ]


def corner_of(dataset: Any, frame: int = 0) -> HostArray | None:
    """Where the centre of a slice's first pixel lies, in mm."""
    corner = _numbers(_stated(dataset, "PlanePositionSequence", frame), "ImagePositionPatient", 3)
    bearings = _bearings(dataset)
    # A dose grid gives one position, and how far each frame is from it.
    offsets = _numbers(dataset, "GridFrameOffsetVector", frame_count(dataset))
    if corner is None or not bearings or offsets is None:
        return corner
    moved: HostArray = corner + (offsets[frame] - offsets[0]) * np.cross(bearings[2], bearings[1])
    return moved


def position_of(dataset: Any, frame: int = 0) -> float | None:
    """How far along the normal a slice lies, in mm."""
    corner, bearings = corner_of(dataset, frame), _bearings(dataset)
    return None if corner is None or not bearings else round(float(corner @ bearings[0]), 4)


def grid_of(dataset: Any, corners: Sequence[HostArray | None]) -> Grid | None:
    """That of one slice, or of a stack of slices with these corners."""
    spacing = _numbers(_stated(dataset, "PixelMeasuresSequence"), "PixelSpacing", 2)
    bearings, first, last = _bearings(dataset), corners[0], corners[-1]
    if spacing is None or not bearings or first is None or last is None:
        return None
    is_stack = len(corners) > 1
    steps = {is_stack + axis: bearings[1 + axis] * spacing[axis] for axis in (0, 1)}
    if (first != last).any():  # The frames of a film all lie in one place.
        steps[0] = (last - first) / (len(corners) - 1)
    in_ras = {axis: step * _LPS_TO_RAS for axis, step in steps.items()}
    return Grid.checked(PATIENT, "mm", first * _LPS_TO_RAS, in_ras)


def tilt_remarks(dataset: Any, corners: Sequence[HostArray | None]) -> list[str]:
    """With a tilted gantry, the slices are not stacked along their normal."""
    first, last, bearings = corners[0], corners[-1], _bearings(dataset)
    if first is None or last is None or not bearings:
        return []
    along = abs((last - first) @ bearings[0])
    across = np.linalg.norm(np.cross(last - first, bearings[0]))
    tilt = np.degrees(np.arctan2(across, along))
    if tilt < _MIN_TILT or along < 0.01:
        return []
    return [f"gantry tilt of {tilt:.3g}° is not corrected: planes across the slices are sheared"]


def slice_axis(dataset: Any, positions: Sequence[float | None]) -> Axis | None:
    """The axis across slices, if each has a position past the last one's."""
    bearings = _bearings(dataset)
    if not bearings or None in positions:
        return None
    coordinates = np.array(positions, float)
    signs = set(np.sign(np.diff(coordinates)))
    if signs not in ({1}, {-1}):
        return None
    name, direction = _named(bearings[0] * signs.pop())
    return Axis(name, coordinates, step_between(coordinates), "mm", direction)


def _frame_axis(dataset: Any, frames: int) -> Axis:
    if axis := slice_axis(dataset, [position_of(dataset, frame) for frame in range(frames)]):
        return axis
    if dataset.get("FrameTime"):
        return Axis.even("time", frames, float(dataset.FrameTime), "ms")
    return Axis("frame")
