"""Makes a finished picture very small, for a terminal or a table, without hiding a NaN."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from ndviz.scene.palettes import RARE_COLOURS

Pixels = NDArray[np.uint8]


def fitted(image: Image.Image, max_width: int, max_height: int, max_element_size: int) -> Pixels:
    """Return at most so many pixels. A NaN or an infinity colours the whole pixel that it is in."""
    pixels = _without_magnification(np.asarray(image.convert("RGBA")))
    height, width = pixels.shape[:2]
    scale = min(max_width / width, max_height / height)
    if scale >= 1:
        factor = min(int(scale), max_element_size)
        return pixels.repeat(factor, axis=0).repeat(factor, axis=1)
    size = (max(1, int(width * scale)), max(1, int(height * scale)))
    small = np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BOX))
    packed = np.ascontiguousarray(pixels).view(np.uint32)[..., 0]
    # The colours of NaN come last, so that they win.
    for colour in reversed(RARE_COLOURS):
        rgba = np.array(ImageColor.getcolor(colour, "RGBA"), np.uint8)
        rows, columns = np.nonzero(packed == rgba.view(np.uint32)[0])
        small[rows * size[1] // height, columns * size[0] // width] = rgba
    return small


def _without_magnification(pixels: Pixels) -> Pixels:
    """Return one pixel for each element, if all elements are drawn as blocks of the same size."""
    changes_down = np.flatnonzero((pixels[1:] != pixels[:-1]).any(axis=(1, 2))) + 1
    changes_across = np.flatnonzero((pixels[:, 1:] != pixels[:, :-1]).any(axis=(0, 2))) + 1
    block = int(np.gcd.reduce([*pixels.shape[:2], *changes_down, *changes_across]))
    return pixels[::block, ::block]
