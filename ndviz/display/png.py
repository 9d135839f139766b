"""Pixels as `data:` URLs, which survive an untrusted notebook."""

import zlib
from base64 import b64encode
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ndviz.scene.palettes import CLEAR, LEVELS


def data_url(image: Image.Image, kind: str = "png", **options: Any) -> str:
    buffer = BytesIO()
    image.save(buffer, kind, **options)
    return f"data:image/{kind};base64,{b64encode(buffer.getbuffer()).decode()}"


def palette_png(codes: NDArray[np.uint8], rgb: NDArray[np.uint8]) -> str:
    """A picture of palette codes, in which `CLEAR` is transparent."""
    image = Image.fromarray(codes)
    image.putpalette(rgb.tobytes())
    # Searching for repeats is slow, and pays only in an enlarged picture.
    middle = codes[len(codes) // 2 :][:4]
    repeats = codes.size < 20_000 or 2 * (middle[1:] == middle[:-1]).sum() > middle[1:].size
    strategy = zlib.Z_DEFAULT_STRATEGY if repeats else zlib.Z_RLE
    return data_url(image, compress_level=3, compress_type=strategy, transparency=CLEAR)


def coarsened(codes: NDArray[np.uint8], levels: int) -> NDArray[np.uint8]:
    """Fewer of a scale's colours, which compress better. Its ends and all marks stay."""
    table = np.arange(256, dtype=np.uint8)
    step = (LEVELS - 1) / (levels - 1)
    table[:LEVELS] = np.round(np.round(table[:LEVELS] / step) * step)
    return table.take(codes)
