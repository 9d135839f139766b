"""Common image formats, through Pillow."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageSequence, UnidentifiedImageError

from ndviz.sources.files.limits import DEFLATE_RATIO, check_claim
from ndviz.sources.libraries.pillow_source import NOT_RGB, pixels_of
from ndviz.sources.loaded_array import described
from ndviz.sources.meaning import Axis, Meaning, colour_axis
from ndviz.sources.source import HostArray

# Pillow knows others, some of which it reads by running a program.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP", "PPM")
_MAX_PIXELS = 2**29  # This counts all the frames of an animation.
# Pillow keeps only the high byte of these. Read in other modes, they give up both.
_DEEP_COLOURS = {
    "RGB;16B": ("RGB;16B", "RGB;16L"),
    "RGBA;16B": ("RGBA;16B", "RGBA;16L"),
    "LA;16B": ("RGBA",),
}
# Pillow multiplies a PNG's greys of 2 or 4 bits by these, so that the largest is 255.
_STRETCHES = {"L;2": 85, "L;4": 17}
TURNED = {
    2: "mirrored upright",
    3: "turned upright by 180°",
    4: "flipped upright",
    5: "transposed upright",
    6: "turned upright by 90°",
    7: "transposed upright",
    8: "turned upright by 90°",
}
"""What is done for each of Exif's orientations."""


def read(path: Path, decode: bool) -> HostArray:
    with warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        try:
            image = Image.open(path, formats=_FORMATS)
        except UnidentifiedImageError:
            raise ValueError("it is damaged, or is not the image that its name says") from None
    with image:
        # A JPEG's further frames are previews or depth maps.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        stretch = _STRETCHES.get(str(image.tile[0].args)) if image.format == "PNG" else None
        mode = image.mode
        values = _pixels(path, image, count, decode)
        if stretch:
            values = values // stretch
        # A palette's transparency becomes an alpha channel. Other images can name one clear colour.
        is_keyed = image.format == "PNG" and mode != "P"
        clear = image.info.get("transparency") if is_keyed else None
        orientation = image.getexif().get(ExifTags.Base.Orientation) if decode else None
    names = ["frame", "y", "x"] if count > 1 else ["y", "x"]
    remarks = []
    if decode and mode in NOT_RGB:
        remarks.append(f"{'palette' if mode.startswith('P') else mode} as RGB")
    if decode and clear is not None:
        remarks.append(f"the file marks {clear} as transparent, which is not applied")
    if orientation in TURNED:
        values = upright(values, orientation, names.index("y"), names.index("x"))
        remarks.append(TURNED[orientation])
    samples = Axis("ink") if mode == "CMYK" and not decode else colour_axis(values.shape[-1])
    return described(values, Meaning([*map(Axis, names), samples][: values.ndim], remarks=remarks))


def upright(values: Any, orientation: int, rows: int, columns: int) -> Any:
    """Apply one of Exif's eight orientations to the axes `rows` and `columns`."""
    if orientation >= 5:
        values = values.swapaxes(rows, columns)
    flipped = {rows: orientation in (3, 4, 7, 8), columns: orientation in (2, 3, 6, 7)}
    return np.flip(values, tuple(axis for axis in flipped if flipped[axis]))


def _pixels(path: Path, image: ImageFile.ImageFile, count: int, decode: bool) -> HostArray:
    pixels = image.width * image.height
    if image.format not in ("GIF", "WEBP"):  # These can fill any canvas from a few bytes.
        check_claim(pixels // 8, path.stat().st_size * DEFLATE_RATIO)
    if image.format == "PNG" and image.tile[0].args in _DEEP_COLOURS:
        if count > 1:
            raise ValueError("Pillow would cut this animation's 16-bit colours to 8 bits")
        return _deep_png(path, _DEEP_COLOURS[str(image.tile[0].args)])
    if image.format == "PPM":
        return _unstretched(image)
    if count == 1:
        return pixels_of(image, decode)
    if count * pixels > _MAX_PIXELS:
        raise ValueError(f"its {count:,} frames have more than {_MAX_PIXELS:,} pixels in all")
    frames = ImageSequence.Iterator(image)
    if image.format != "GIF":
        return np.stack([pixels_of(frame, decode) for frame in frames])
    if not decode:
        raise ValueError("each frame of a GIF is drawn over the last, so it has only colours")
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return np.stack([pixels_of(frame.convert(mode)) for frame in frames])


def _deep_png(path: Path, modes: tuple[str, ...]) -> HostArray:
    """Read 16-bit colours by decoding the file once for the high bytes and once for the low."""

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
    stated_max = int(str(tile.args[-1]))
    limits = np.iinfo(np.uint16 if image.mode == "I" else np.uint8)
    if stated_max > limits.max:
        raise ValueError("Pillow would cut its 16-bit colours to 8 bits. Save it as PNG or TIFF")
    stored: HostArray = np.rint(pixels_of(image) * (stated_max / limits.max)).astype(limits.dtype)
    return stored
