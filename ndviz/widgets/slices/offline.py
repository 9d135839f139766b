"""An explorer as one offline page, in which the sliders work on frames made in advance."""

import zlib
from base64 import b64encode
from itertools import product
from math import prod
from typing import Any

from markupsafe import Markup

from ndviz.display.markup import page, render
from ndviz.scene.changes import changed
from ndviz.scene.layout import Screen
from ndviz.scene.text import byte_size, count_text
from ndviz.scene.view import View
from ndviz.sources.source import EXACT_LIMIT
from ndviz.widgets.slices.controls import controls_of, paging_of
from ndviz.widgets.slices.frame import frame_of, read_frame
from ndviz.widgets.slices.protocol import frame_key, with_buffers
from ndviz.widgets.slices.viewer import Viewer

MOST_FRAMES = 2048
MOST_BYTES = 2**26
"""Of the frames' values, before compression."""


def offline_page(viewer: Viewer, view: View, script: str, style: str, title: str) -> str:
    if viewer.blank:
        raise ValueError("this array has no values, so it has no slices to save")
    shape = viewer.source.shape
    stops = [
        range(0, size, per_frame) if per_frame else [at]
        for size, per_frame, at in zip(shape, paging_of(view), view.index, strict=True)
    ]
    count = prod(map(len, stops))
    if count > MOST_FRAMES:
        raise _too_large(view, stops, MOST_FRAMES / count, f"{count_text(count)} slices")
    first, texts = read_frame(viewer.reader, view, Screen(), None)
    bytes_each = 5 if view.is_line else 1  # About what a line's point takes, once compressed.
    size = count * (first.pooled.mean.size * bytes_each + sum(map(len, texts or ())))
    if size > MOST_BYTES:
        raise _too_large(view, stops, MOST_BYTES / size, f"{byte_size(size)} of pixels")

    job = viewer.scan(view)
    scan = job.finish() if viewer.source.size <= EXACT_LIMIT else job.value
    frames, blobs = {}, dict[bytes, int]()
    for index in product(*stops):
        at = changed(view, index=index)
        frame = frame_of(at, *read_frame(viewer.reader, at, Screen(), scan))
        frame["histogram"] = None
        content, buffers = with_buffers(frame)
        numbers = [blobs.setdefault(zlib.compress(one, 3), len(blobs)) for one in buffers]
        frames[frame_key(at)] = {"content": content, "blobs": numbers}
    saved: dict[str, Any] = {
        "controls": controls_of(view, scan),
        "index": view.index,
        "frames": frames,
        "blobs": [b64encode(blob).decode() for blob in blobs],
    }
    return page(
        render("slices.html", saved=saved, script=Markup(script), style=Markup(style)), title
    )


def _too_large(view: View, stops: list[Any], share: float, needed: str) -> ValueError:
    axis = max(range(len(stops)), key=lambda a: len(stops[a]))
    kept = max(1, int(view.shape[axis] * share))
    crop = ", ".join([*[":"] * axis, f":{kept}"])
    return ValueError(
        f"this page would hold {needed}, and the limit is {count_text(MOST_FRAMES)} slices or "
        f"{byte_size(MOST_BYTES)}. Crop the array, as in nv.explore(x[{crop}]).save(...), or "
        f"collapse {view.name(axis)}."
    )
