"""A profile: the values along one axis through the cursor, as a line plot."""

from ndviz.scene.driver import paint_contents, read_view
from ndviz.scene.expressions import window_code
from ndviz.scene.kinds import DEFAULT_KEYWORD
from ndviz.scene.kinds.interface import Request
from ndviz.scene.layout import Screen
from ndviz.scene.raster import Raster
from ndviz.scene.reader import Reader
from ndviz.scene.view import View
from ndviz.sources.source import Progress

_HEIGHT = 110
"""A profile is this many CSS pixels high, and twice that if it has a line for each channel."""


def profile_view(view: View, axis: int) -> View:
    """Return a view that plots what `view` draws: its part, its projection or its channels."""
    facets: tuple[int, ...] = ()
    height = _HEIGHT
    channel = view.layer.channel_axis
    if channel is not None and channel != axis:
        facets = (channel,)
        height *= 2
    return view.with_fields(
        layers=view.layers[:1],
        view=DEFAULT_KEYWORD,
        depth=None,
        cmap=None,
        rows=None,
        cols=axis,
        channel_axis=None,
        facets=facets,
        collapse={other: how for other, how in view.collapse.items() if other != axis},
        viewport={},
        region={},
        points=None,
        vmin=None,
        vmax=None,
        log_scale=False,
        per_slice=True,
        pool="auto",
        scale_by=None,
        is_profile=True,
        guessed=frozenset(),
        height=height,
    )


def profile_raster(
    reader: Reader, profile: View, screen: Screen, progress: Progress | None
) -> Raster:
    return paint_contents(read_view(Request(reader, profile, screen, progress=progress)), screen)


def profile_code(profile: View) -> str:
    """Return a text such as `max over z of phase of x[:, 5, :]`."""
    return window_code(profile, profile.window, with_part=True)
