"""The key to a picture's colours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from ndviz.analysis.kinds import kind_of
from ndviz.analysis.statistics import Statistics
from ndviz.display.png import data_url
from ndviz.scene.palettes import LEVELS, SPECIAL_CODES, SPECIAL_LABELS, Palette, palette
from ndviz.scene.scale import Scale
from ndviz.scene.text import count_text, index_text, range_format


@dataclass(frozen=True, slots=True)
class Swatch:
    colour: str
    text: str


@dataclass(frozen=True, slots=True)
class Legend:
    """A colour bar between two labels, or a swatch for each category."""

    low: str = ""
    bar: str = ""
    high: str = ""
    swatches: tuple[Swatch, ...] = ()


def legend_of(scale: Scale, dtype: np.dtype[Any], below: int = 0, above: int = 0) -> Legend:
    """`below` and `above` count what lies beyond the scale's ends."""
    label = scale_labeller(scale, dtype)
    if scale.categories:
        names = ("False", "True") if dtype.kind == "b" else map(label, scale.categories)
        return Legend(swatches=tuple(map(Swatch, scale.palette.fills, names)))
    if scale.low == scale.high and not below and not above:
        return Legend(swatches=(Swatch(scale.palette.fills[LEVELS // 2], label(scale.low)),))
    low, high = label(scale.low), label(scale.high)
    return Legend(f"≤ {low}" if below else low, _bar(scale.cmap), f"≥ {high}" if above else high)


def scale_labeller(scale: Scale, dtype: np.dtype[Any]) -> Callable[[Any], str]:
    """Names a place on a scale in the array's own terms: a date, if it holds dates."""
    rounded = range_format(scale.low, scale.high)

    def label(value: Any) -> str:
        if kind_of(dtype) == "time":
            ticks = min(max(int(value), 1 - 2**63), 2**63 - 1)
            return str(np.array(ticks).astype(dtype)[()])
        if kind_of(dtype) == "int" and value == np.floor(value) and abs(value) < 2**53:
            return str(int(value))
        return rounded(value)

    return label


@lru_cache(maxsize=64)
def _bar(cmap: str) -> str:
    stops = palette(cmap).rgb[np.linspace(0, LEVELS - 1, 48).round().astype(int)]
    return data_url(Image.fromarray(stops[None]))


def special_labels(dtype: np.dtype[Any]) -> dict[str, str]:
    return SPECIAL_LABELS | _OWN_LABELS.get(kind_of(dtype), {})


def special_texts(figures: Statistics) -> dict[str, str]:
    """A phrase for each mark that occurs: how many, and where the first is."""
    first = {"nan": figures.first_nan}
    if not (figures.posinf and figures.neginf):
        first |= dict.fromkeys(("posinf", "neginf"), figures.first_inf)
    texts = {}
    for name, label in special_labels(figures.dtype).items():
        if count := getattr(figures, name):
            texts[name] = f"{count_text(count)} {label}"
            if index := first.get(name):
                texts[name] += f"{', first' if count > 1 else ''} at {index_text(index)}"
    return texts


def special_swatches(figures: Statistics, colours: Palette) -> list[Swatch]:
    return [
        Swatch(colours.fills[SPECIAL_CODES[n]], text) for n, text in special_texts(figures).items()
    ]


_OWN_LABELS = {
    "time": {"nan": "NaT"},
    "text": {"nan": "missing"},
    "complex": {"posinf": "infinite"},
    "record": {"nan": "with NaN", "posinf": "with +inf", "neginf": "with −inf"},
}
