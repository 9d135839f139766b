"""Colour maps, and the colours outside them for NaN, infinity and masked cells."""

import logging
from collections.abc import Mapping
from colorsys import hls_to_rgb, hsv_to_rgb
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from ndviz.analysis.specials import SPECIALS

Codes = NDArray[np.uint8]
LEVELS = 248
"""Codes below this are a scale's colours. The rest of a byte is for what is not on the scale."""
SPECIAL_CODES = {name: LEVELS + number for number, name in enumerate(SPECIALS)}
FRAME = 252
"""The line round each facet."""
OUTLIER = 253
HALO = 254
CLEAR = 255

INK_LEVELS = 16
ZERO_LINE = INK_LEVELS

SEQUENTIAL = "viridis"
DIVERGING = "vik"
GREY = "gray"
HEAT = "inferno"
# A dark background, then Okabe and Ito's colours, which stay apart for colour-blind readers.
_FIRST_LABELS = (
    *("#2f3b52", "#f0e442", "#56b4e9", "#009e73", "#e69f00", "#0072b2", "#d55e00", "#cc79a7"),
    *("#9be564", "#7a4fc9", "#8c4a2f", "#ffc2cf", "#1f6b3a", "#b5173f", "#9ff0dc", "#8a8f1e"),
    *("#c9b6ff", "#ff8a70", "#2b2fb0", "#e3c08c", "#6e1f6b"),
)
_IGNORED_LABELS = ("#cfc8b4", "#e8112d")  # 255 and -1.
# Each special value takes the first of its colours that is clear of the map and of the others.
_SPECIAL_CHOICES = {
    "nan": ("#ff1fc8", "#12e012", "#ffffff", "#000000", "#ff9100"),
    "posinf": ("#ff2a00", "#b6ff00", "#7a3cff", "#ffd9a8", "#5a2d00"),
    "neginf": ("#00f0ff", "#2a3cff", "#00663c", "#c8c8ff", "#3c005a"),
    "masked": ("#8c8c8c", "#4d4d4d", "#c4c4c4", "#8a7a55", "#5f8f9b"),
}
# And a common one, such as the sea in a map of the land, the first such of these.
_CALM_CHOICES = ("#a3a6ab", "#66696f", "#bfb49f", "#a89bb5", "#7f9bb0", "#94ad94", "#8a7a55")
_FURNITURE = {FRAME: "#808080b0", OUTLIER: "#d81b1b", CLEAR: "#00000000"}
# Green and magenta stay apart for colour-blind readers.
_USUAL_COLOURS = {
    2: ("green", "magenta"),
    3: ("red", "green", "blue"),
    4: ("#0060ff", "green", "red", "#ff00c0"),
}
_FULL_COLOURS = {"green": "lime", "gray": "white", "grey": "white"}  # CSS has them half as bright.
_CLEAR_DISTANCE = 55
_NAN_DISTANCE = 107  # It matters most, and magenta is too like the middle of magma or plasma.


@dataclass(frozen=True)
class Palette:
    rgba: Codes
    """The colour of each of the 256 codes."""
    common: frozenset[str] = frozenset()
    """The special values that have a calm colour, and get no rings."""

    @property
    def rgb(self) -> Codes:
        return self.rgba[:, :3]

    @cached_property
    def fills(self) -> tuple[str, ...]:
        """The same, as CSS."""
        return tuple(f"#{bytes(colour).hex()}" for colour in self.rgb)

    @cached_property
    def inks(self) -> tuple[str, ...]:
        """Black or white, whichever reads better on each fill."""
        luminance = ((self.rgb / 255 + 0.055) / 1.055) ** 2.4 @ (0.2126, 0.7152, 0.0722)
        return tuple("#000" if light > 0.179 else "#fff" for light in luminance)

    @cached_property
    def cell_styles(self) -> tuple[str, ...]:
        """Each fill with its ink, as CSS."""
        return tuple(map("background:{};color:{}".format, self.fills, self.inks))


def palette_with(colours: Mapping[int, str]) -> Palette:
    """A palette in which these codes have these colours, and the others are white."""
    rgba = np.full((256, 4), 255, np.uint8)
    for code, colour in {**_FURNITURE, **colours}.items():
        rgba[code] = bytes_of(colour.ljust(9, "f"))
    return Palette(rgba)


@lru_cache(maxsize=64)
def palette(cmap: str | tuple[str, ...] | None, common: frozenset[str] = frozenset()) -> Palette:
    """That of a named colour map, of labels, or of mixtures of several channels' maps.

    `common` special values are calm in it.
    """
    colours = Palette(palette_with({}).rgba, common)
    rgb, used = colours.rgb, list(range(LEVELS))
    if isinstance(cmap, tuple):
        levels = np.random.default_rng(0).integers(0, 5, (len(cmap), LEVELS)) * (LEVELS - 1) // 4
        mixed = np.sum([_colour_map(name)[at] for name, at in zip(cmap, levels, strict=True)], 0)
        rgb[:LEVELS] = mixed.clip(max=255)
    else:
        rgb[:LEVELS] = _label_colours() if cmap is None else _colour_map(cmap)
    for name in SPECIAL_CODES:
        is_calm = name in common and name != "masked"
        choices = np.array(
            [bytes_of(c) for c in (_CALM_CHOICES if is_calm else _SPECIAL_CHOICES[name])]
        )
        distances = np.linalg.norm(choices[:, None] - rgb[used], axis=-1).min(axis=1)
        enough = _NAN_DISTANCE if name == "nan" and not is_calm else _CLEAR_DISTANCE
        rgb[SPECIAL_CODES[name]] = choices[np.minimum(distances, enough).argmax()]
        used.append(SPECIAL_CODES[name])
    return colours


@lru_cache(maxsize=16)
def line_palette(common: frozenset[str] = frozenset()) -> Palette:
    """A line's ink, from none to full, on a faint ground."""
    inks = {level: f"#3d8bdc{17 * level:02x}" for level in range(1, INK_LEVELS)}
    fills = palette(SEQUENTIAL, common).fills
    specials = {c: fills[c] + ("80" if n in common else "") for n, c in SPECIAL_CODES.items()}
    ground = {0: "#80808012", ZERO_LINE: "#8a8f98"}
    return Palette(palette_with({**ground, **inks, **specials}).rgba, common)


def paint_specials(codes: Codes, specials: Mapping[str, NDArray[np.bool_]]) -> Codes:
    for name in reversed(SPECIAL_CODES):
        if name in specials:
            codes[specials[name]] = SPECIAL_CODES[name]
    return codes


def _label_colours() -> list[list[int]]:
    """After the first, hues a golden angle apart, so that neighbouring ids differ most."""
    rest = range(len(_FIRST_LABELS), LEVELS - len(_IGNORED_LABELS))
    shades = (hls_to_rgb(n * 0.381966 % 1, 0.42 + 0.11 * (n % 4), 0.6) for n in rest)
    spread = [[round(255 * part) for part in shade] for shade in shades]
    return [*map(bytes_of, _FIRST_LABELS), *spread, *map(bytes_of, _IGNORED_LABELS)]


def bytes_of(colour: str) -> list[int]:
    """The bytes of "#rrggbb" or "#rrggbbaa"."""
    return list(bytes.fromhex(colour[1:]))


def channel_cmaps(given: object, count: int) -> tuple[str, ...]:
    """The colour map of each channel. One map for all is none of theirs."""
    names = given if isinstance(given, tuple) else (None,) * count
    chosen = (name or _usual_colour(number, count) for number, name in enumerate(names))
    return tuple(ramp_name(name) or name for name in chosen)


def _usual_colour(number: int, count: int) -> str:
    if count in _USUAL_COLOURS:
        return _USUAL_COLOURS[count][number]
    hue = (2 / 3 - number / count) % 1  # From blue, as wavelengths go.
    return "#" + bytes(round(255 * part) for part in hsv_to_rgb(hue, 1, 1)).hex()


def ramp_name(name: str) -> str | None:
    """A colour's name as "#rrggbb", which names the ramp from black to it. None if it is none."""
    try:
        colour = ImageColor.getrgb(_FULL_COLOURS.get(name.lower(), name))
    except ValueError:
        return None
    return f"#{bytes(min(255, part) for part in colour[:3]).hex()}"


@lru_cache(maxsize=64)
def _colour_map(name: str) -> NDArray[np.uint8]:
    from cmap import Colormap  # It takes longer to import than the rest of ndviz.

    def quiet(_: logging.LogRecord) -> bool:
        return False

    # It logs a warning for a name that two collections have, such as "RdBu".
    logging.getLogger("cmap").addFilter(quiet)
    try:
        colours = Colormap(name)(np.linspace(0, 1, LEVELS))
    except ValueError:
        if ramp := ramp_name(name):
            return np.asarray(np.linspace(0.5, np.add(bytes_of(ramp), 0.5), LEVELS), np.uint8)
        raise ValueError(
            f"there is no colour map named {name!r}. Try 'viridis', 'gray', 'magma' or 'vik'."
        ) from None
    finally:
        logging.getLogger("cmap").removeFilter(quiet)
    return np.asarray(np.round(colours[:, :3] * 255), np.uint8)
