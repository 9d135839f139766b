"""The axes of microscopy images, as OME-Zarr, OME-TIFF and ImageJ state them."""

from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

from ndviz.sources.meaning import Axis, colour_axis
from ndviz.sources.windows import Index

_NAMES = {"T": "time", "Z": "z", "C": "channel", "Y": "y", "X": "x"}
_NOT_RGB = {"SEPARATED": "ink", "YCBCR": "ycbcr", "CIELAB": "lab", "ICCLAB": "lab", "ITULAB": "lab"}
_SYMBOLS = {"micrometer": "µm", "micron": "µm", "um": "µm", "\\u00B5m": "µm", "nanometer": "nm"}
_SYMBOLS |= {"millimeter": "mm", "meter": "m", "second": "s", "sec": "s", "millisecond": "ms"}
Steps = dict[str, tuple[float | None, str | None]]
"""The step and the unit, by an axis's letter."""


def _symbol(unit: str | None) -> str | None:
    return unit and _SYMBOLS.get(unit, unit)


def zarr_axes(group_attrs: Mapping[str, Any], level: str, shape: Index) -> list[Axis]:
    """Return the axes of one level of a group's pyramid, or none if the group does not say."""
    try:
        return _stated_zarr_axes(group_attrs, level, shape)
    except (LookupError, TypeError, ValueError, AttributeError):
        return []


def _stated_zarr_axes(group_attrs: Mapping[str, Any], level: str, shape: Index) -> list[Axis]:
    ome = group_attrs.get("ome", group_attrs)  # Version 0.5 moved the metadata there.
    matches = [
        (image, dataset)
        for image in ome["multiscales"]
        for dataset in image["datasets"]
        if dataset["path"] == level
    ]
    ((image, dataset),) = matches
    transforms = [
        *dataset.get("coordinateTransformations", []),
        *image.get("coordinateTransformations", []),
    ]
    axes = []
    for number, (axis, size) in enumerate(zip(image["axes"], shape, strict=True)):
        if isinstance(axis, str):  # Version 0.3 gives only a name.
            axis = {"name": axis}
        name = _NAMES.get(axis["name"].upper(), axis["name"])
        unit = _symbol(axis.get("unit"))
        start, step = _start_and_step(transforms, number)
        if name == "channel":
            axes.append(Axis(name, _channel_labels(ome, size) or None))
        elif unit or step != 1:
            axes.append(Axis.even(name, size, step, unit, start=start))
        else:
            axes.append(Axis(name))
    return axes


def _start_and_step(transforms: list[Any], axis: int) -> tuple[float, float]:
    """Apply scales and translations, in order, to the positions 0, 1, 2 and so on."""
    start = 0.0
    step = 1.0
    for transform in transforms:
        if transform["type"] == "scale":
            start *= transform["scale"][axis]
            step *= transform["scale"][axis]
        elif transform["type"] == "translation":
            start += transform["translation"][axis]
    return start, step


def _channel_labels(ome: Mapping[str, Any], count: int) -> list[str]:
    """Return the channels' labels, or none unless each channel has one."""
    channels = (ome.get("omero") or {}).get("channels") or []
    labels = [channel.get("label") for channel in channels]
    if len(labels) != count or not all(labels):
        return []
    return list(map(str, labels))


def zarr_levels(group_attrs: Mapping[str, Any], level: str) -> list[str]:
    """Return the paths of the levels that are coarser than one for which `zarr_axes` has axes."""
    for image in group_attrs.get("ome", group_attrs)["multiscales"]:
        paths = [dataset["path"] for dataset in image["datasets"]]
        if level in paths:
            return paths[paths.index(level) + 1 :]
    return []


def tiff_axes(file: Any, number: int) -> list[Axis]:
    series = file.series[number]
    steps: Steps = {}
    channels: list[str | None] = []
    if series.kind == "ome":
        pixels = ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")
        if len(pixels) == len(file.series):
            steps = _ome_steps(pixels[number].attrib)
            channels = [channel.get("Name") for channel in pixels[number].findall("{*}Channel")]
    elif file.is_imagej:
        steps = _imagej_steps(file.imagej_metadata, series.keyframe)
    axes = []
    for place, (letter, size) in enumerate(zip(series.axes, series.shape, strict=True)):
        name = _NAMES.get(letter)
        if letter == "S":
            axes.append(_sample_axis(series))
        elif letter in "IQ" and series.axes[place + 1 :] == "YX":
            axes.append(Axis("page"))  # The name stops three pages being taken for colours.
        elif letter == "C" and len(channels) == size and all(channels):
            axes.append(Axis(name, channels))
        else:
            step, unit = steps.get(letter, (None, None))
            axes.append(Axis.even(name, size, step, _symbol(unit)))
    return axes


def _sample_axis(series: Any) -> Axis:
    page = series.keyframe
    kind = getattr(page.photometric, "name", "")
    is_jpeg = "JPEG" in getattr(page.compression, "name", "")
    if kind == "YCBCR" and is_jpeg and page.planarconfig == 1:
        kind = "RGB"  # The decoder converts it.
    # An extra sample of no stated kind is a band, such as infrared.
    if kind == "RGB" and all(page.extrasamples) and page.samplesperpixel <= 4:
        return colour_axis(page.samplesperpixel)
    return Axis(_NOT_RGB.get(kind, "band" if "C" in series.axes else "channel"))


def _ome_steps(pixels: Mapping[str, str]) -> Steps:
    """The schema gives the units that apply where none is written."""
    keys = {letter: (f"PhysicalSize{letter}", "µm") for letter in "XYZ"}
    return {
        letter: (float(pixels[key]), pixels.get(f"{key}Unit", unit))
        for letter, (key, unit) in (keys | {"T": ("TimeIncrement", "s")}).items()
        if key in pixels
    }


def _imagej_steps(stated: Mapping[str, Any], page: Any) -> Steps:
    steps: Steps = {"T": (stated.get("finterval"), stated.get("tunit", "s"))}
    unit = stated.get("unit", "pixel")
    if unit != "pixel":
        # ImageJ writes no spacing when it is 1.
        steps["Z"] = (stated.get("spacing", 1.0), stated.get("zunit", unit))
        for letter in "XY":
            pixels, length = page.tags.valueof(f"{letter}Resolution", (0, 1))
            if pixels:
                steps[letter] = (length / pixels, stated.get(f"{letter.lower()}unit", unit))
    return steps
