"""Colour maps, and the colours outside them that mark NaN, infinity and masked cells."""

import logging
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ndviz.analysis.specials import SPECIALS

LEVELS = 248
"""Codes below this are a scale's colours. The rest of a byte is for what is not on the scale."""
SPECIAL_CODES = {name: LEVELS + number for number, name in enumerate(SPECIALS)}
HALO, CLEAR = 254, 255

SEQUENTIAL, DIVERGING = "viridis", "vik"
# Okabe and Ito's colours, which stay apart for colour-blind readers, after a dark background.
CATEGORIES = (
    *("#2f3b52", "#f0e442", "#56b4e9", "#009e73", "#e69f00"),
    *("#0072b2", "#d55e00", "#cc79a7", "#f2f2f2"),
)
SPECIAL_LABELS = {"nan": "NaN", "posinf": "+inf", "neginf": "−inf", "masked": "masked"}
# Each mark takes the first of its colours that is clear of the map and of the other marks.
_SPECIAL_CHOICES = {
    "nan": ("#ff1fc8", "#12e012", "#ffffff", "#000000"),
    "posinf": ("#ff2a00", "#b6ff00", "#7a3cff", "#ffd9a8", "#5a2d00"),
    "neginf": ("#00f0ff", "#2a3cff", "#00663c", "#c8c8ff", "#3c005a"),
    "masked": ("#8c8c8c", "#4d4d4d", "#c4c4c4", "#8a7a55", "#5f8f9b"),
}
_CLEAR_DISTANCE = 55
_NAN_DISTANCE = 107  # It matters most, and magenta is too like the middle of magma or plasma.


@dataclass(frozen=True, slots=True)
class Palette:
    rgb: NDArray[np.uint8]
    """The colour of each of the 256 codes."""
    fills: tuple[str, ...]
    """The same, as CSS."""
    inks: tuple[str, ...]
    """Black or white, whichever reads better on each fill."""


@lru_cache(maxsize=64)
def palette(cmap: str | None) -> Palette:
    """The palette of a named colour map, or of the categories."""
    rgb = np.full((256, 3), 255, np.uint8)
    if cmap is None:
        rgb[:LEVELS] = np.resize([bytes_of(colour) for colour in CATEGORIES], (LEVELS, 3))
    else:
        rgb[:LEVELS] = _colour_map(cmap)
    for name, code in SPECIAL_CODES.items():
        choices = np.array([bytes_of(colour) for colour in _SPECIAL_CHOICES[name]])
        distances = np.linalg.norm(choices[:, None] - rgb[:code], axis=-1).min(axis=1)
        enough = _NAN_DISTANCE if name == "nan" else _CLEAR_DISTANCE
        rgb[code] = choices[np.minimum(distances, enough).argmax()]
    luminance = ((rgb / 255 + 0.055) / 1.055) ** 2.4 @ (0.2126, 0.7152, 0.0722)
    return Palette(
        rgb,
        tuple(f"#{bytes(colour).hex()}" for colour in rgb),
        tuple("#000" if light > 0.179 else "#fff" for light in luminance),
    )


def bytes_of(colour: str) -> list[int]:
    """The bytes of "#rrggbb" or "#rrggbbaa"."""
    return list(bytes.fromhex(colour[1:]))


def _colour_map(name: str) -> NDArray[np.uint8]:
    from cmap import Colormap  # It takes longer to import than the rest of ndviz.

    def quiet(_: logging.LogRecord) -> bool:
        return False

    # It logs a warning for a name that two collections have, such as "RdBu".
    logging.getLogger("cmap").addFilter(quiet)
    try:
        colours = Colormap(name)(np.linspace(0, 1, LEVELS))
    except ValueError:
        raise ValueError(
            f"there is no colour map named {name!r}. Try 'viridis', 'gray', 'magma' or 'vik'."
        ) from None
    finally:
        logging.getLogger("cmap").removeFilter(quiet)
    return np.asarray(np.round(colours[:, :3] * 255), np.uint8)
