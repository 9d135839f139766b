"""Pillow images."""

import numpy as np
from PIL import Image

from ndviz.sources.numpy_source import NumpySource
from ndviz.sources.source import HostArray, Source

# Drawn as they are stored, these would have the wrong colours.
NOT_RGB = ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB", "RGBa", "RGBX")


def pixels_of(image: Image.Image, as_rgb: bool = True) -> HostArray:
    if as_rgb and image.mode in NOT_RGB:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    values = np.asarray(image)
    # Pillow's true is the byte 255, which NumPy's arithmetic does not expect of a bool.
    if image.mode == "1":
        return np.not_equal(values.view(np.uint8), 0)
    return values


def adapt(image: Image.Image) -> Source:
    values = pixels_of(image)
    source = NumpySource(values, ("y", "x", "channel")[: values.ndim])
    source.library = "Pillow"
    source.remarks = (f"mode {image.mode}",)
    if image.mode in NOT_RGB:
        source.remarks = (f"mode {image.mode}, as RGB",)
    return source
