"""How a dataset is to be drawn, if it follows HDF5's Image and Palette Specification."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ndviz.sources.conventions import text_attribute
from ndviz.sources.meaning import Axis, Meaning, colour_axis
from ndviz.sources.windows import Index


def as_image(meaning: Meaning, attrs: Mapping[str, Any], shape: Index) -> Meaning:
    """Add what an image's attributes say about drawing. Leave other datasets as they are."""
    if text_attribute(attrs, "CLASS") != "IMAGE" or len(shape) < 2:
        return meaning
    # The origin is one of UL, LL, UR and LR: upper or lower, and then left or right.
    origin = text_attribute(attrs, "DISPLAY_ORIGIN") or "UL"
    axes = _image_axes(attrs, shape, "up" if origin.startswith("L") else None)
    if not axes or any(axis.name for axis in meaning.axes):  # Its own scales say more.
        axes = list(meaning.axes)
    remarks = list(meaning.remarks)
    if origin.endswith("R"):
        remarks.append("the file puts column 0 on the right, which is not applied")
    if "PALETTE" in attrs:
        remarks.append("its palette is not applied")
    min_is_white = bool(np.any(attrs.get("IMAGE_WHITE_IS_ZERO", 0) == 1))
    return replace(meaning, axes=axes, remarks=remarks, min_is_white=min_is_white)


def _image_axes(attrs: Mapping[str, Any], shape: Index, direction: str | None) -> list[Axis]:
    """Return the axes, or none if the attributes do not tell which are rows and columns."""
    plane = [Axis("y", direction=direction), Axis("x")]
    kind = text_attribute(attrs, "IMAGE_SUBCLASS")
    if len(shape) == 2:
        return plane
    if len(shape) == 3 and kind == "IMAGE_TRUECOLOR":
        if text_attribute(attrs, "INTERLACE_MODE") == "INTERLACE_PLANE":
            return [colour_axis(shape[0]), *plane]
        return [*plane, colour_axis(shape[2])]
    if len(shape) == 3 and shape[2] == 1:
        return [*plane, Axis()]
    if len(shape) == 3 and kind == "IMAGE_GRAYSCALE":  # Cameras store their frames so.
        return [Axis("frame"), *plane]
    return []
