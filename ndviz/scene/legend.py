"""The key to a picture's colours."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ndviz.analysis.statistics import Statistics
from ndviz.core.formatting import count_text, index_text, range_format, share_text
from ndviz.core.kinds import kind_of
from ndviz.scene.colouring import common_specials
from ndviz.scene.labels import Labels
from ndviz.scene.palettes import LEVELS, SPECIAL_CODES, Codes, Palette, palette
from ndviz.scene.scale import Scale
from ndviz.sources.windows import Index

_SPECIAL_LABELS = {"nan": "NaN", "posinf": "+inf", "neginf": "−inf", "masked": "masked"}
_LABELS_BY_KIND = {
    "time": {"nan": "NaT"},
    "text": {"nan": "missing"},
    "complex": {"posinf": "infinite"},
    "record": {"nan": "with NaN", "posinf": "with +inf", "neginf": "with −inf"},
}


@dataclass(frozen=True, slots=True)
class Swatch:
    colour: str
    text: str


@dataclass(frozen=True, slots=True)
class Legend:
    """A bar of a colour map between two labels, or a swatch for each category."""

    low: str = ""
    cmap: str = ""
    high: str = ""
    swatches: tuple[Swatch, ...] = ()
    has_more: bool = False
    name: str = ""
    others: tuple["Legend", ...] = ()
    """Those of the channels and the overlays."""


def scale_legend(scale: Scale, dtype: np.dtype[Any], below: int = 0, above: int = 0) -> Legend:
    """`below` and `above` count what lies beyond the scale's ends."""
    label = scale_labeller(scale, dtype)
    if scale.low == scale.high and not below and not above:
        return Legend(swatches=(Swatch(palette(scale.cmap).fills[LEVELS // 2], label(scale.low)),))
    low, high = label(scale.low), label(scale.high)
    return Legend(f"≤ {low}" if below else low, scale.cmap, f"≥ {high}" if above else high)


def label_legend(labels: Labels, codes: Codes, is_bool: bool, rare: Mapping[int, Any]) -> Legend:
    """A swatch for each label that is drawn. `rare` are some that were looked up, by code."""
    fills = palette(None).fills
    if is_bool:
        return Legend(swatches=(Swatch(fills[0], "False"), Swatch(fills[1], "True")))
    drawn = np.flatnonzero(np.bincount(codes.reshape(-1))[:LEVELS]).tolist()
    known = labels.by_code() | {code: [int(one)] for code, one in rare.items()}
    named = sorted((known.get(code, []), code) for code in drawn)
    texts = [(fills[code], " or ".join(map(str, ids[:3])) or "another") for ids, code in named]
    return Legend(swatches=tuple(Swatch(*pair) for pair in texts))


def scale_labeller(scale: Scale, dtype: np.dtype[Any]) -> Callable[[Any], str]:
    """Names a place on a scale in the array's own terms: a date, if it holds dates."""
    rounded, kind = range_format(scale.low, scale.high), kind_of(dtype)

    def label(value: Any) -> str:
        if kind == "time":
            ticks = min(max(int(value), 1 - 2**63), 2**63 - 1)
            return str(np.array(ticks).astype(dtype)[()])
        if kind == "int" and value == np.floor(value) and abs(value) < 2**53:
            return str(int(value))
        return rounded(value)

    return label


def special_labels(dtype: np.dtype[Any]) -> dict[str, str]:
    return _SPECIAL_LABELS | _LABELS_BY_KIND.get(kind_of(dtype), {})


def special_texts(
    statistics: Statistics, firsts: Mapping[str, Index] | None = None
) -> dict[str, str]:
    """A phrase for each special value that occurs: how many, and where the first is."""
    first = {"nan": statistics.first_nan}
    if not (statistics.posinf and statistics.neginf):
        first |= dict.fromkeys(("posinf", "neginf"), statistics.first_inf)
    first |= {name: index for name, index in (firsts or {}).items() if name != "masked"}
    common, texts = common_specials(statistics), {}
    for name, label in special_labels(statistics.dtype).items():
        if count := getattr(statistics, name):
            texts[name] = f"{count_text(count)} {label}"
            if name in common:
                texts[name] += f" ({share_text(count, statistics.size)})"
            if index := first.get(name):
                texts[name] += f"{', first' if count > 1 else ''} at {index_text(index)}"
    return texts


def special_swatches(texts: Mapping[str, str], colours: Palette) -> list[Swatch]:
    return [Swatch(colours.fills[SPECIAL_CODES[name]], text) for name, text in texts.items()]
