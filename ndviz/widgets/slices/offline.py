"""Saves an explorer as one offline page, in which the sliders work on frames made in advance.

offline.js stands in for the kernel there. It finds each frame by its key. A picture of three planes
would need a frame for every point where they can cross, so its planes are saved one by one, and
the page puts them together.
"""

import zlib
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

import numpy as np
from markupsafe import Markup

from ndviz.analysis.scan import Scan
from ndviz.core.formatting import byte_size, count_text
from ndviz.display.markup import page, render
from ndviz.scene.changes import changed
from ndviz.scene.driver import paint_contents, read_view
from ndviz.scene.kinds.interface import Contents
from ndviz.scene.layout import Screen
from ndviz.scene.legend import Legend, merged_legend
from ndviz.scene.raster import RING_NOTE
from ndviz.scene.view import View
from ndviz.sources.source import EXACT_LIMIT
from ndviz.widgets.slices.controls import controls_of, paging_of
from ndviz.widgets.slices.frame import Caption, caption_of, frame_of, frame_request, volume_message
from ndviz.widgets.slices.protocol import frame_key, with_buffers
from ndviz.widgets.slices.viewer import Viewer

MAX_FRAMES = 2048
MAX_BYTES = 2**26
"""The values of all frames may take this many bytes, before they are compressed."""
_BYTES_PER_LINE_POINT = 5
_MAX_SWATCHES = 36

Frame = dict[str, Any]


def offline_page(viewer: Viewer, view: View, script: str, style: str, title: str) -> str:
    if viewer.why_blank:
        raise ValueError("This array has no values, so it has no slices to save.")
    view = replace(view, fills_page=False)
    stops = _slider_stops(view)
    _check_size(viewer, view, stops)
    scan_job = viewer.scan(view)
    if viewer.source.size <= EXACT_LIMIT:
        scan_job.finish()
    scan = scan_job.value

    frames = {}
    # Equal buffers, such as the palette of every frame, are saved only once.
    blobs: dict[bytes, int] = {}
    for key, frame in _frames(viewer, view, stops, scan):
        content, buffers = with_buffers(frame | {"histograms": []})
        numbers = [blobs.setdefault(zlib.compress(buffer, 3), len(blobs)) for buffer in buffers]
        frames[key] = {"content": content, "blobs": numbers}
    saved = {
        "controls": controls_of(view, scan),
        "index": view.index,
        "turn": view.turn,
        "frames": frames,
        "blobs": [b64encode(blob).decode() for blob in blobs],
    }
    body = render("slices.html", saved=saved, script=Markup(script), style=Markup(style))
    return page(body, title)


def _slider_stops(view: View) -> list[range]:
    """Return, for each axis, the positions that need a frame of their own."""
    stops = []
    for size, per_frame, at in zip(view.shape, paging_of(view), view.index, strict=True):
        if per_frame:
            stops.append(range(0, size, per_frame))
        else:
            stops.append(range(at, at + 1))
    return stops


def _read(viewer: Viewer, view: View, scan: Scan | None) -> Contents:
    return read_view(frame_request(viewer.reader, view, Screen(), scan))


def _check_size(viewer: Viewer, view: View, stops: Sequence[range]) -> None:
    count = prod(len(positions) for positions in stops)
    if view.kind.crosses_at_cursor:
        plane_counts = [len(stops[axis]) for axis in view.spatial]
        count = count // prod(plane_counts) * sum(plane_counts)
    if count > MAX_FRAMES:
        raise _too_large(view, stops, MAX_FRAMES / count, f"{count_text(count)} slices")
    size = count * _frame_bytes(_read(viewer, view, None))
    if size > MAX_BYTES:
        raise _too_large(view, stops, MAX_BYTES / size, f"{byte_size(size)} of pixels")


def _frame_bytes(contents: Contents) -> int:
    """Estimate the size of one frame."""
    if contents.volume:
        return sum(layer.indices.size for layer in contents.volume.layers)
    if not contents.readings:
        return paint_contents(contents, Screen()).indices.size
    first = contents.readings[0]
    size = sum(reading.pooled.mean.size for reading in (first, *first.overlays))
    if first.colouring.kind.has_value_axis:
        size *= _BYTES_PER_LINE_POINT
    return size + sum(len(text) for text in contents.texts or ())


def _too_large(view: View, stops: Sequence[range], share: float, needed: str) -> ValueError:
    """Return an error that offers a crop. `share` is the part of the page that would fit."""
    crop = [":"] * len(stops)
    longest_first = sorted(range(len(stops)), key=lambda axis: -len(stops[axis]))
    for axis in longest_first:
        if share < 1 and (len(stops[axis]) > 1 or axis == longest_first[0]):
            kept = max(1, int(view.shape[axis] * share))
            crop[axis] = f":{kept}"
            # The planes of three axes add up, so each of those axes must be cut by the full share.
            if not view.kind.crosses_at_cursor:
                share *= view.shape[axis] / kept
    code = f"{view.layer.name}[{', '.join(crop).rstrip(':, ')}]"
    return ValueError(
        f"This page would hold {needed}, and the limit is {count_text(MAX_FRAMES)} slices or "
        f"{byte_size(MAX_BYTES)}. Crop the array, as in nv.explore({code}).save(...), or "
        f"collapse {view.phrase(longest_first[0])}."
    )


def _frames(
    viewer: Viewer, view: View, stops: Sequence[range], scan: Scan | None
) -> Iterator[tuple[str, Frame]]:
    """Yield each frame with its key. `keysOf` in offline.js makes the same keys."""
    stops = list(stops)
    if view.kind.crosses_at_cursor:
        for axis in view.spatial:
            stops[axis] = range(view.index[axis], view.index[axis] + 1)
    for index in product(*stops):
        there = changed(view, index=index, viewport=view.viewport)
        contents = _read(viewer, there, scan)
        if view.kind.crosses_at_cursor:
            # The view of the contents has the range that the planes share at the cursor.
            yield from _single_planes(viewer, contents.view, scan).items()
            continue
        frame = frame_of(contents, Screen())
        if contents.volume:
            frame["volume"] = volume_message(contents.volume)
        yield frame_key(there), frame


def _single_planes(viewer: Viewer, view: View, scan: Scan | None) -> dict[str, Frame]:
    """Return every plane of a volume. A walk along the diagonal passes through all of them."""
    normals = view.spatial[::-1]
    frames: dict[str, Frame] = {}
    captions = []
    for step in range(max(view.shape[axis] for axis in normals)):
        index = {axis: min(step, view.shape[axis] - 1) for axis in normals}
        there = changed(view, index=index, viewport=view.viewport)
        contents = _read(viewer, there, scan)
        with np.errstate(all="ignore"):
            raster = paint_contents(contents, Screen())
        captions.append(caption_of(contents, raster))
        frame = frame_of(contents, Screen(), raster)
        planes: list[Frame] = [frame | {"other_planes": {}}, *frame["other_planes"].values()]
        for number, (normal, plane) in enumerate(zip(normals, planes, strict=True)):
            in_plane = [axis for axis in normals if axis != normal]
            coordinates = frame["coordinates"].items()
            own = {axis: text for axis, text in coordinates if axis not in in_plane}
            frames.setdefault(_plane_key(there, number, in_plane), plane | {"coordinates": own})
    # The page can put any three planes together, so they share one caption that covers them all.
    caption = _common_caption(captions).html()
    for frame in frames.values():
        if "caption" in frame:
            frame["caption"] = caption
    return frames


def _plane_key(view: View, number: int, in_plane: Sequence[int]) -> str:
    index = list(view.index)
    for axis in in_plane:
        index[axis] = 0
    return f"{number}:{frame_key(replace(view, index=tuple(index)))}"


def _common_caption(captions: Sequence[Caption]) -> Caption:
    """Return a caption with every colour of any of these, and the notes that hold for all."""
    legend = merged_legend([caption.legend for caption in captions])
    specials = dict.fromkeys(swatch for caption in captions for swatch in caption.specials)
    notes = [note for note in captions[0].notes if all(note in one.notes for one in captions)]
    if any(RING_NOTE in caption.notes for caption in captions) and RING_NOTE not in notes:
        notes.append(RING_NOTE)
    return Caption(legend and _shortened(legend), list(specials), (), notes)


def _shortened(legend: Legend) -> Legend:
    """Cut the swatches, because a whole volume may have far more labels than one of its planes."""
    legend = replace(legend, others=tuple(_shortened(other) for other in legend.others))
    if len(legend.swatches) <= _MAX_SWATCHES:
        return legend
    return replace(legend, swatches=legend.swatches[:_MAX_SWATCHES], has_more=True)
