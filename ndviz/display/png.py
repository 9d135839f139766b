"""Pixels as `data:` URLs, which survive an untrusted notebook."""

import zlib
from base64 import b64encode
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from io import BytesIO
from math import prod
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, features

from ndviz.scene.palettes import FRAME, LEVELS, Codes, palette
from ndviz.scene.raster import Raster

_MIN_FAITHFUL_LEVELS = 32
_HEADER = 1500  # Bytes of a URL that do not grow with the image: mostly its palette.


class Encoded(NamedTuple):
    url: str
    note: str
    """What was lost to make it small enough."""
    is_faithful: bool


def data_url(image: Image.Image, kind: str = "png", **options: Any) -> str:
    buffer = BytesIO()
    image.save(buffer, kind, **options)
    return f"data:image/{kind};base64,{b64encode(buffer.getbuffer()).decode()}"


@lru_cache(maxsize=64)
def colour_bar(cmap: str) -> str:
    stops = palette(cmap).rgb[np.linspace(0, LEVELS - 1, 48).round().astype(int)]
    return data_url(Image.fromarray(stops[None]))


def encode(raster: Raster, limit: int) -> Encoded:
    """The truest image of at most `limit` bytes, or else the smallest."""
    # A browser may smooth what it enlarges, so it is left to do that only up to twice the size.
    down, across = raster.layout.pixel
    is_worth_it = not raster.rings or prod(raster.layout.size) > 150_000
    is_even = down == across <= 2 and not (raster.sheets or raster.others)
    codes, rgb = raster.compose(down if is_even and is_worth_it else 1)
    *attempts, last = _attempts(raster, codes, rgb)
    bands = np.arange(len(codes)) % 32 < 4  # An eighth, which tells early if the whole can fit.
    may_overflow = codes.size * (1.4 if rgb is None else 5) > limit and len(codes) >= 128
    for make, note, is_faithful in attempts:
        if may_overflow and 8 * (len(make(bands)) - _HEADER) > 0.97 * limit:
            continue
        if len(url := make(slice(None))) <= limit:
            return Encoded(url, note, is_faithful)
    return Encoded(last[0](slice(None)), *last[1:])


def _attempts(
    raster: Raster, codes: Codes, rgb: Codes | None
) -> Iterator[tuple[Callable[[Any], str], str, bool]]:
    """Ways to encode some rows, the truest first. None changes the colour of a special value."""
    rgba = raster.palette.rgba

    def with_levels(levels: int, rows: Any) -> str:
        return _palette_png(_coarsened(codes[rows], levels), rgba)

    def in_full_colour(rows: Any, **options: Any) -> str:
        colours = None if rgb is None else rgb[rows]
        return data_url(raster.coloured(codes[rows], colours), **options)

    def quantized(count: int, rows: Any) -> str:
        assert rgb is not None
        reduced = Image.fromarray(rgb[rows]).quantize(count, Image.Quantize.FASTOCTREE)
        table, chosen = rgba.copy(), np.reshape(reduced.getpalette() or (), (-1, 3))[:count]
        table[: len(chosen), :3] = chosen
        return _palette_png(
            np.where(codes[rows] >= LEVELS, codes[rows], np.asarray(reduced)), table
        )

    if rgb is None:
        yield partial(with_levels, LEVELS), "", True
    else:
        yield partial(in_full_colour, compress_level=3), "", True
    is_grey = raster.legend is not None and raster.legend.cmap == "gray"
    if (
        (rgb is not None or is_grey)
        and not ((codes >= LEVELS) & (codes < FRAME)).any()
        and not any(one.rings for one in (raster, *raster.others))
        and features.check("webp")
    ):
        for quality in (88, 70, 40, 10):
            lossy = partial(in_full_colour, kind="webp", quality=quality, method=1)
            yield lossy, "compressed with loss", True
    if raster.scale and not raster.is_line and rgb is None:
        for levels in (96, 48, 32, 16, 8, 3):
            is_faithful = levels >= _MIN_FAITHFUL_LEVELS
            yield partial(with_levels, levels), f"in {levels} colours", is_faithful
    elif rgb is not None:
        for count in (LEVELS, 48, 16, 4):
            yield partial(quantized, count), f"in {count} colours", count == LEVELS


def _coarsened(codes: Codes, levels: int) -> Codes:
    """Fewer of a scale's colours, which compress better. Its ends and all other codes stay."""
    if levels == LEVELS:
        return codes
    coarse = codes.tobytes().translate(_coarse_codes(levels))
    return np.frombuffer(coarse, np.uint8).reshape(codes.shape)


@cache
def _coarse_codes(levels: int) -> bytes:
    step, table = (LEVELS - 1) / (levels - 1), np.arange(256, dtype=np.uint8)
    table[:LEVELS] = np.round(np.round(table[:LEVELS] / step) * step)
    return table.tobytes()


def _palette_png(codes: Codes, rgba: Codes) -> str:
    rgba = rgba.copy()
    rgba[FRAME] = (150, 150, 150, 255)  # One clear code is the transparency that most tools read.
    image = Image.fromarray(codes)
    image.putpalette(rgba.tobytes(), "RGBA")
    if codes.size < 20_000 or _has_repeats(codes):
        return data_url(image, compress_level=3)
    return data_url(image, compress_type=zlib.Z_RLE)


def _has_repeats(codes: Codes) -> bool:
    """Whether the slow search for them pays, as in an enlarged picture. Gaps are mere runs."""
    pixels, below = codes[:-1:13], codes[1::13]
    is_drawn = pixels < FRAME
    return bool(2 * np.count_nonzero((pixels == below) & is_drawn) >= np.count_nonzero(is_drawn))
