"""Common image formats, through Pillow."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageSequence, UnidentifiedImageError

from ndviz.sources.files.claims import DEFLATE_RATIO, check_claim
from ndviz.sources.libraries.pillow_source import pixels_of
from ndviz.sources.source import HostArray

# Pillow knows others, some of which it reads by running a program.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP", "PPM")
_MOST_PIXELS = 2**29  # In all the frames of an animation.
# Pillow keeps only the high byte of these. Read in other modes, they give up both.
_DEEP_COLOURS = {
    "RGB;16B": ("RGB;16B", "RGB;16L"),
    "RGBA;16B": ("RGBA;16B", "RGBA;16L"),
    "LA;16B": ("RGBA",),
}


def read(path: Path) -> HostArray:
    with warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        try:
            image = Image.open(path, formats=_FORMATS)
        except UnidentifiedImageError:
            raise ValueError("it is damaged, or is not the image that its name says") from None
    with image:
        pixels = image.width * image.height
        if image.format not in ("GIF", "WEBP"):  # These can fill any canvas from a few bytes.
            check_claim(pixels // 8, path.stat().st_size * DEFLATE_RATIO)
        # A JPEG's further frames are previews or depth maps.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        if image.format == "PNG" and image.tile[0].args in _DEEP_COLOURS:
            if count > 1:
                raise ValueError("Pillow would cut this animation's 16-bit colours to 8 bits")
            return _deep_png(path, _DEEP_COLOURS[str(image.tile[0].args)])
        if image.format == "PPM":
            return _unstretched(image)
        if count == 1:
            return pixels_of(image)
        if count * pixels > _MOST_PIXELS:
            raise ValueError(f"its {count:,} frames have more than {_MOST_PIXELS:,} pixels in all")
        mode = "RGBA" if image.has_transparency_data else "RGB"
        frames = ImageSequence.Iterator(image)
        return np.stack(
            [pixels_of(f.convert(mode) if image.format == "GIF" else f) for f in frames]
        )


def _deep_png(path: Path, modes: tuple[str, ...]) -> HostArray:
    def decoded(mode: str) -> HostArray:
        with Image.open(path, formats=["PNG"]) as image:
            image.tile = [tile._replace(args=mode) for tile in image.tile]
            return np.asarray(image)

    pairs = np.stack([decoded(mode) for mode in modes], axis=-1)
    return pairs.reshape(*pairs.shape[:2], -1).view(">u2").astype(np.uint16)


def _unstretched(image: ImageFile.ImageFile) -> HostArray:
    """Pillow stretches the values of a PGM or PPM file so that its stated maximum is white."""
    tile = image.tile[0]
    if tile.codec_name == "raw" or not isinstance(tile.args, tuple) or image.mode == "1":
        values = pixels_of(image)
        return values.astype(np.uint16) if image.mode == "I" else values
    top, wide = int(str(tile.args[-1])), np.iinfo(np.uint16 if image.mode == "I" else np.uint8)
    if top > wide.max:
        raise ValueError("Pillow would cut its 16-bit colours to 8 bits. Save it as PNG or TIFF")
    stored: HostArray = np.rint(pixels_of(image) * (top / wide.max)).astype(wide.dtype)
    return stored
