"""An explorer as one offline page, in which the sliders work on frames made in advance."""

import zlib
from base64 import b64encode
from itertools import product
from math import prod
from typing import Any

from markupsafe import Markup

from ndviz.display.markup import page, render
from ndviz.scene.text import axis_name, byte_size, count_text
from ndviz.sources.source import EXACT_LIMIT
from ndviz.widgets.slices.controls import controls_of, paging_of
from ndviz.widgets.slices.frame import frame_of
from ndviz.widgets.slices.geometry import Room
from ndviz.widgets.slices.messages import frame_key, with_buffers
from ndviz.widgets.slices.pooled import pool
from ndviz.widgets.slices.state import ViewState
from ndviz.widgets.slices.viewer import Viewer

MOST_FRAMES, MOST_BYTES = 2048, 2**26
"""The bytes are those of the frames before compression."""


def page_html(viewer: Viewer, state: ViewState, script: str, style: str, title: str) -> str:
    if viewer.is_blank:
        raise ValueError("this array has no values, so it has no slices to save")
    shape = viewer.source.shape
    stops = [
        range(0, size, per_frame) if per_frame else [at]
        for size, per_frame, at in zip(shape, paging_of(state), state.index, strict=True)
    ]
    count = prod(map(len, stops))
    if count > MOST_FRAMES:
        raise _too_large(state, stops, MOST_FRAMES / count, f"{count_text(count)} slices")
    first = pool(viewer.reader, state, Room())
    bytes_each = 5 if len(state.plane) < 2 else 1  # A line's point has two heights and a mark.
    size = count * (first.tile.mean.size * bytes_each + sum(map(len, first.texts or ())))
    if size > MOST_BYTES:
        raise _too_large(state, stops, MOST_BYTES / size, f"{byte_size(size)} of pixels")

    scan = viewer.scan(state)
    found = scan.finish() if viewer.source.size <= EXACT_LIMIT else scan.value
    frames, blobs = {}, dict[bytes, int]()
    for index in product(*stops):
        at = state.changed(index=index)
        frame = frame_of(pool(viewer.reader, at, Room()), at, viewer.settings, found)
        frame["histogram"] = None
        content, buffers = with_buffers(frame)
        numbers = [blobs.setdefault(zlib.compress(one, 3), len(blobs)) for one in buffers]
        frames[frame_key(at)] = {"content": content, "blobs": numbers}
    saved: dict[str, Any] = {
        "controls": controls_of(viewer.source, state, found),
        "index": state.index,
        "frames": frames,
        "blobs": [b64encode(blob).decode() for blob in blobs],
    }
    return page(
        render("slices.html", saved=saved, script=Markup(script), style=Markup(style)), title
    )


def _too_large(state: ViewState, stops: list[Any], share: float, needed: str) -> ValueError:
    axis = max(range(len(stops)), key=lambda a: len(stops[a]))
    kept = max(1, int(state.subject.shape[axis] * share))
    crop = ", ".join([*[":"] * axis, f":{kept}"])
    return ValueError(
        f"this page would hold {needed}, and the limit is {count_text(MOST_FRAMES)} slices or "
        f"{byte_size(MOST_BYTES)}. Crop the array, as in nv.explore(x[{crop}]).save(...), or "
        f"collapse {axis_name(state.subject.names, axis)}."
    )
