"""The one way from a view to its picture. `show` and the explorer both go through here.

    Request --read_view--> Contents --paint_contents--> Raster

The view's kind of picture does both steps. `kinds/interface.py` says what a kind is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ndviz.analysis.scan import scan_array
from ndviz.scene.defaults import open_view
from ndviz.scene.kinds.interface import Contents, Request
from ndviz.scene.layout import Screen, covers_array
from ndviz.scene.raster import Raster
from ndviz.scene.reader import Reader
from ndviz.scene.ticks import axis_title
from ndviz.scene.view import View
from ndviz.sources.adapters import as_source
from ndviz.sources.source import HostArray


def read_view(request: Request) -> Contents:
    """Read what the picture of a view needs. This is the step that may be slow."""
    return request.view.kind.read(request)


def paint_contents(contents: Contents, screen: Screen) -> Raster:
    """Return the pixels of what has been read."""
    return contents.view.kind.paint(contents, screen)


def paint_static(contents: Contents, screen: Screen) -> Raster:
    """Return the same pixels, with the notes that a picture without sliders needs."""
    view = contents.view
    return paint_contents(contents, screen).with_notes(*view.kind.static_notes(view))


def cheap_request(view: View, screen: Screen) -> Request:
    """Return a request for a view of an array that is cheap to read as a whole."""
    reader = Reader(view.layer.values)
    if covers_array(view):
        # The read itself then measures the array.
        return Request(reader, view, screen, may_wait=True)
    scan = scan_array(reader.stored, view.layer.quantity)
    return Request(reader, view, screen, scan, may_wait=True)


def draw_array(
    values: HostArray,
    like: View,
    screen: Screen,
    *,
    names: Sequence[str],
    labels: Mapping[Any, Sequence[Any]] | None = None,
) -> Raster:
    """Return a picture of an array that a kind has computed, such as a spectrogram.

    A vector becomes a line, and a matrix becomes a heat map. `names` and `labels` describe the
    axes of `values`, as they do for `show`. The size and the colour settings come from `like`.
    """
    if np.ndim(values) not in (1, 2):
        raise ValueError(f"draw_array takes 1 or 2 axes, but the shape is {np.shape(values)}.")
    settings = {name: like.get(name) for name in ("cmap", "vmin", "vmax", "log_scale", "origin")}
    view = open_view(as_source(values), names=names, labels=labels, cols=-1, **settings)
    view = replace(view, width=like.width, height=like.height, fills_page=like.fills_page)
    raster = paint_contents(read_view(cheap_request(view, screen)), screen)
    titles = [axis_title(view, axis) for axis in view.plane]
    arrows = [view.row_arrow, "→"][-len(titles) :]
    return replace(raster, axis_titles=tuple(map("{} {}".format, titles, arrows)))
