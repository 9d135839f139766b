"""The line of figures under an array's header."""

from dataclasses import dataclass

from ndviz.analysis.quantities import NO_QUANTITY, Quantity
from ndviz.analysis.scan import Scan
from ndviz.display.header import Figure, rounded_statistics, statistics_text, zero_text
from ndviz.display.histogram import bar_heights, histogram_image, sparkline
from ndviz.scene.text import count_text


@dataclass(frozen=True, slots=True)
class StatisticsLine:
    range: tuple[Figure, str, Figure] | None
    """The least value, the histogram's URL, and the greatest value."""
    of: str
    """What the range is of, if not the values themselves."""
    moments: list[tuple[str, Figure]]
    zeros: str
    sampled: str
    text: str


def statistics_of(found: Scan, quantity: Quantity, size: int) -> StatisticsLine:
    own = rounded_statistics(found.statistics)
    drawn = own if found.drawn is found.statistics else rounded_statistics(found.drawn)
    ends, text, sampled = None, statistics_text(found.statistics, own), ""
    if "min" in drawn and quantity.name != NO_QUANTITY and quantity.dtype.kind != "b":
        heights = bar_heights(found)
        ends = (drawn["min"], histogram_image(heights), drawn["max"])
        if drawn is own:
            text = f"{sparkline(heights)}  {text}"
    if found.steps:
        missed = "an extreme" if found.statistics.dtype.kind in "biu" else "an extreme or a NaN"
        sampled = (
            f"sampled: {count_text(found.statistics.size)} of {count_text(size)} values, "
            f"so {missed} may be missed. exact=True reads them all."
        )
    return StatisticsLine(
        ends,
        "" if quantity.name == "value" else quantity.name,
        [(name, own[name]) for name in ("mean", "std") if name in own],
        zero_text(found.statistics),
        sampled,
        text,
    )
