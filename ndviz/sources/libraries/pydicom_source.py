"""Reads the pixels of pydicom's datasets, and applies what a dataset states about their values.

`dicom_geometry` says where the pixels lie in the patient.
"""

from dataclasses import replace
from math import ceil, prod
from typing import Any

import numpy as np
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, pixel_array

from ndviz.sources.files.limits import check_whole
from ndviz.sources.files.packing import scaling_remarks
from ndviz.sources.libraries.dicom_geometry import (
    corner_of,
    frame_count,
    grid_of,
    group_of,
    image_axes,
    order_remarks,
    tilt_remarks,
)
from ndviz.sources.meaning import Axis, Meaning, colour_axis
from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source

_PIXEL_ELEMENTS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
PADDING_MASKED = "padding masked"


def adapt(dataset: Any) -> Source:
    values, meaning = image_of(dataset, decode=True)
    source = NumpySource(values)
    source.library = "pydicom"
    return meaning.given_to(source)


def image_of(dataset: Any, decode: bool) -> tuple[HostArray, Meaning]:
    """Return a dataset's pixels, and what it states about them."""
    if not any(name in dataset for name in _PIXEL_ELEMENTS):
        raise ValueError("the DICOM dataset has no pixel data: it is not an image, or is cut short")
    check_whole(stored_bytes(dataset))
    _check_decoder(dataset)
    values = pixel_array(dataset, raw=not decode)
    frames = _length_of_frame_axis(dataset, values)
    meaning = Meaning()
    if decode:
        values, remarks = _decoded(dataset, values, frames)
        meaning = Meaning(
            unit=_unit(dataset),
            remarks=remarks + _real_world_remarks(dataset),
            min_is_white=dataset.get("PhotometricInterpretation") == "MONOCHROME1",
        )
    axes = image_axes(dataset, frames)
    if values.ndim > len(axes):
        axes.append(_sample_axis(dataset, values.shape[-1], decode))
    corners = [corner_of(dataset, frame) for frame in range(frames or 1)]
    remarks = [*meaning.remarks, *order_remarks(dataset, frames), *tilt_remarks(dataset, corners)]
    return values, replace(meaning, axes=axes, remarks=remarks, grid=grid_of(dataset, corners))


def _length_of_frame_axis(dataset: Any, values: HostArray) -> int:
    """Return the number of frames, or 0 if the array has no axis for frames."""
    axes_of_one_frame = 2
    if (dataset.get("SamplesPerPixel") or 1) > 1:
        axes_of_one_frame = 3
    if values.ndim > axes_of_one_frame:
        return len(values)
    return 0


def _sample_axis(dataset: Any, size: int, decode: bool) -> Axis:
    if not decode and str(dataset.get("PhotometricInterpretation")).startswith("YBR"):
        return Axis("ybr")
    return colour_axis(size)


def stored_bytes(dataset: Any) -> int:
    sizes = [dataset.get(name) or 1 for name in ("Rows", "Columns", "SamplesPerPixel")]
    bytes_per_sample = ceil((dataset.get("BitsAllocated") or 8) / 8)
    return int(prod(sizes) * bytes_per_sample * frame_count(dataset))


def _check_decoder(dataset: Any) -> None:
    syntax = getattr(dataset, "file_meta", {}).get("TransferSyntaxUID")
    if not syntax:
        return
    decoder = get_decoder(syntax)
    if not decoder.is_available:
        choices = "; or ".join(decoder.missing_dependencies)
        raise ModuleNotFoundError(f"its {syntax.name} needs a plugin of pydicom's: {choices}")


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
    padding = padding_of(dataset)
    if padding and colours.startswith("MONOCHROME"):
        is_padding = (stored >= padding[0]) & (stored <= padding[1])
        if is_padding.any():
            values = np.ma.MaskedArray(values, is_padding)
            remarks.append(PADDING_MASKED)
    return values, remarks


def _real_world_remarks(dataset: Any) -> list[str]:
    """A file may map its stored values to quantities, such as flow, apart from its usual scale."""
    name = "RealWorldValueMappingSequence"
    mapping = group_of(dataset, name)
    if mapping is dataset:
        if not dataset.get(name):
            return []
        mapping = dataset.get(name)[0]
    slope = mapping.get("RealWorldValueSlope")
    intercept = mapping.get("RealWorldValueIntercept")
    if slope is None or intercept is None:
        return ["the file's table of real-world values is not applied"]
    rule = group_of(dataset, "PixelValueTransformationSequence")
    applied = [float(rule.get("RescaleSlope") or 1), float(rule.get("RescaleIntercept") or 0)]
    if np.allclose([slope, intercept], applied, atol=0):
        return []
    return [f"the file's real-world scale, stored × {slope:g} + {intercept:g}, is not applied"]


def padding_of(dataset: Any) -> tuple[Any, Any] | None:
    """Return the min and max stored value of the pixels that lie outside the scanned area."""
    for kind in ("", "Float", "DoubleFloat"):
        limits = [dataset.get(f"{kind}PixelPadding{part}") for part in ("Value", "RangeLimit")]
        if given := [_as_pixel(dataset, limit) for limit in limits if limit is not None]:
            return min(given), max(given)
    return None


def _as_pixel(dataset: Any, value: Any) -> Any:
    """Scanners often write a signed pixel's value, such as -2000, as an unsigned one."""
    if isinstance(value, bytes):
        value = int.from_bytes(value, "little")
    is_signed = dataset.get("PixelRepresentation") == 1 and isinstance(value, int)
    if is_signed and value >= 2**15:
        return value - 2**16
    return value


def _rescaled(dataset: Any, stored: HostArray, frames: int) -> tuple[HostArray, list[str]]:
    rules = _scaling_rules(dataset, frames)
    scalings = {tuple(_scaling(rule)) for rule in rules}
    if scalings == {()}:
        return stored, []
    if all(rule is rules[0] for rule in rules):
        values = apply_modality_lut(stored, rules[0])
    else:
        values = np.stack([apply_modality_lut(*pair) for pair in zip(stored, rules, strict=True)])
    if len(scalings) > 1:
        return values, ["decoded: each frame's scale"]
    return values, list(scalings.pop())


def _scaling_rules(dataset: Any, frames: int) -> list[Any]:
    return [group_of(dataset, "PixelValueTransformationSequence", n) for n in range(frames or 1)]


def scaling_of(dataset: Any) -> str:
    """Return a text that is the same for two images if their stored values are scaled alike."""
    rules = _scaling_rules(dataset, frame_count(dataset))
    lines = {(rule.get("RescaleSlope"), rule.get("RescaleIntercept")) for rule in rules}
    return str((sorted(map(str, lines)), dataset.get("DoseGridScaling")))


def _scaling(rule: Any) -> list[str]:
    if rule.get("ModalityLUTSequence"):
        return ["decoded: the modality's table"]
    slope = rule.get("RescaleSlope")
    intercept = rule.get("RescaleIntercept")
    if slope is None or intercept is None:
        return []
    return scaling_remarks(slope, intercept)


def _unit(dataset: Any) -> str | None:
    if dataset.get("DoseGridScaling"):
        return {"GY": "Gy"}.get(dataset.get("DoseUnits"), dataset.get("DoseUnits"))
    rule = group_of(dataset, "PixelValueTransformationSequence")
    default = None
    if rule.get("ModalityLUTSequence"):
        default = rule.ModalityLUTSequence[0].get("ModalityLUTType")
    elif dataset.get("Modality") == "CT" and "RescaleSlope" in rule:
        default = "HU"  # A CT that names no unit is in Hounsfield units.
    unit = dataset.get("Units") or rule.get("RescaleType") or default
    if not unit or unit == "US":  # "US" stands for unspecified.
        return None
    return str(unit)
