"""A small bar chart: an image over a row of ticks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from PIL import Image

from ndviz.display.png import data_url
from ndviz.scene.palettes import Codes


@dataclass(frozen=True, slots=True)
class Chart:
    url: str
    width: int
    height: int
    ticks: list[tuple[str, int]]
    """Each label, and the pixels from its place to the next one's."""
    key: str
    levels: Sequence[tuple[str, int]] = ()
    """The same down the left side."""


def spans(marks: Sequence[tuple[str, int]], length: int) -> list[tuple[str, int]]:
    """From each label and its place."""
    ends = pairwise([("", 0), *marks, ("", length)])
    return [(text, stop - start) for (text, start), (_, stop) in ends if stop > start]


def chart_of(
    rgba: Codes, ticks: list[tuple[str, int]], key: str, levels: Sequence[tuple[str, int]] = ()
) -> Chart:
    url = data_url(Image.fromarray(rgba.repeat(2, 0).repeat(2, 1)))
    return Chart(url, rgba.shape[1], rgba.shape[0], ticks, key, levels)


def decade_text(exponent: int) -> str:
    return f"1e{exponent}" if abs(exponent) > 2 else f"{10.0**exponent:g}"
