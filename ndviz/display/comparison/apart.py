"""Two arrays of different shapes, each as `show` draws it, since no cells can be paired."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ndviz.display.comparison.panels import Panel, Panels
from ndviz.display.legend import Legend, special_swatches
from ndviz.display.look.mosaic import GUESS_NOTE
from ndviz.display.look.view import pictures_of
from ndviz.display.settings import Settings, Style
from ndviz.sources.source import Source

_MOST_VALUES = 2**22  # The verdict needed no value, so the picture must not be dear either.
_VERSIONS, _LEAST_WIDTH = 6, 200


def apart(sides: dict[str, Source], style: Style) -> Iterator[Panels]:
    """The same panels in fewer and fewer bytes, and at last none."""
    if all(0 < x.size <= _MOST_VALUES and not (x.lazy or x.chunks) for x in sides.values()):
        half = replace(style, width=max(_LEAST_WIDTH, style.width // 2))
        each = [_versions(role, x, Settings(half, x.names, x.labels)) for role, x in sides.items()]
        for pair in zip(*each, strict=True):
            notes = [note for _, own in pair for note in own]
            yield Panels([panel for panel, _ in pair], ["each on a scale of its own", *notes])
    yield Panels([], [])


def _versions(role: str, source: Source, settings: Settings) -> Iterator[tuple[Panel, list[str]]]:
    found, pictures = pictures_of(source, settings)
    picture = None
    for _ in range(_VERSIONS):
        with np.errstate(all="ignore"):
            picture = next(pictures, picture)
        assert picture
        legend = picture.legend or Legend()
        marks = special_swatches(found.statistics, picture.palette)
        legend = replace(legend, swatches=(*legend.swatches, *marks))
        # The guess cannot be turned off here, so the way to do that is left out.
        notes = "; ".join(picture.notes).replace(GUESS_NOTE, " (a guess)")
        yield Panel(role, picture.html, legend), [f"{role}: {notes}"] * bool(notes)
