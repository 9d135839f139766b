"""The values along one axis through the cursor, as a line plot."""

from ndviz.scene.expressions import part_words, window_code
from ndviz.scene.layout import Screen, lay_out
from ndviz.scene.paint import paint
from ndviz.scene.raster import Raster
from ndviz.scene.reader import Reader
from ndviz.scene.reading import read
from ndviz.scene.view import View
from ndviz.sources.source import Progress

_HEIGHT = 110  # CSS pixels for each line.


def profile_view(view: View, axis: int) -> View:
    """It plots what is drawn: the part, the collapsed values, or a line for each channel."""
    channel = view.layer.channel_axis
    facets = () if channel in (None, axis) else (channel,)
    return view.with_fields(
        layers=view.layers[:1],
        mode="slice",
        depth=None,
        cmap=None,
        rows=None,
        cols=axis,
        channel_axis=None,
        facets=facets,
        collapse={other: fold for other, fold in view.collapse.items() if other != axis},
        viewport={},
        region={},
        vmin=None,
        vmax=None,
        log_scale=False,
        per_slice=True,
        pool="auto",
        scale_by=None,
        is_profile=True,
        guessed=frozenset(),
        height=2 * _HEIGHT if facets else _HEIGHT,
    )


def profile_raster(reader: Reader, lane: View, screen: Screen, progress: Progress | None) -> Raster:
    return paint(lane, read(reader, lane, lay_out(lane, screen), None, progress))


def lane_code(lane: View) -> str:
    """Such as `max over z of phase of x[:, 5, :]`."""
    *folds, code = window_code(lane, lane.window).rsplit(" of ", 1)
    return " of ".join((*folds, *part_words(lane), code))
